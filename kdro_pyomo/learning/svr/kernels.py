"""Tensor kernels K(x1, ..., xm), which depend on the entrywise product of their arguments."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from math import comb
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polytrim

from kdro_pyomo.arrays import Array, as_count, as_number
from kdro_pyomo.errors import DataError, DomainError
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.learning.svr.series import evaluate, read_series

NAMES = ("linear", "polynomial", "exponential", "binomial", "szego", "bergman")


class TensorKernel(ABC):
    """A kernel that is a power series in the products p_t = x1_t ... xm_t."""

    #: The coefficients of the powers of s = Σ p_t, if there are finitely many.
    series: Array | None = None
    #: The time to treat one column of one entry, in multiplications of a matrix product.
    column_cost = 1.0

    @abstractmethod
    def __call__(self, left: Array, right: Array) -> Array:
        """The matrix of K at p = left_i * right_j."""

    @abstractmethod
    def check(self, x: Array, order: int) -> None:
        """Refuse rows at which the series diverges."""


class SumKernel(TensorKernel):
    """K = function(gamma · s), which converges while gamma · |s| < radius."""

    def __init__(self, function: Callable[[Array], Array], gamma: float, radius: float) -> None:
        self.function, self.gamma, self.radius = function, gamma, radius

    def __call__(self, left: Array, right: Array) -> Array:
        s = left @ right.T
        s *= self.gamma
        return self.function(s)

    def check(self, x: Array, order: int) -> None:
        if self.radius < np.inf:
            _check_norms(x, order, (self.radius / self.gamma) ** (1 / order))


class FiniteKernel(TensorKernel):
    """K = Σ_g series_g s^g."""

    series: Array

    def __init__(self, series: Array, gamma: float) -> None:
        self.series = polytrim(series * gamma ** np.arange(len(series)))

    def __call__(self, left: Array, right: Array) -> Array:
        s = left @ right.T
        values = np.full_like(s, self.series[-1])
        for coefficient in self.series[-2::-1]:
            values *= s
            values += coefficient
        return values

    def check(self, x: Array, order: int) -> None:
        """A polynomial converges everywhere."""


class DiscKernel(TensorKernel):
    """K = Π_t (1 - gamma · p_t)^-power: Szegő's kernel for power 1, Bergman's for 2."""

    column_cost = 40.0

    def __init__(self, power: int, gamma: float) -> None:
        self.power, self.gamma = power, gamma

    def __call__(self, left: Array, right: Array) -> Array:
        product = np.ones((len(left), len(right)), dtype=np.result_type(left, right))
        for a, b in zip(left.T, self.gamma * right.T, strict=True):
            product *= 1 - np.outer(a, b)
        return 1 / product**self.power

    def check(self, x: Array, order: int) -> None:
        _check_norms(x, np.inf, self.gamma ** (-1 / order))


def make_kernel(kernel: Any, degree: int, gamma: float, coef0: float, alpha: float) -> TensorKernel:
    """The tensor kernel for a name, a dot-product `Kernel` or a SymPy function."""
    gamma = as_number(gamma, "gamma", 1e-300)
    if isinstance(kernel, Kernel):
        if (series := kernel.dot_product_series()) is None:
            raise DataError(
                f"kernel is {kernel!r}, which is no series in x·y and so has no tensor form; "
                f"use Linear, Polynomial, their sums and products, or one of {NAMES}."
            )
        return FiniteKernel(series, gamma)
    if not isinstance(kernel, str):
        formula, series, radius = read_series(kernel)
        if series is not None:
            return FiniteKernel(series, gamma)
        return SumKernel(partial(evaluate, formula), gamma, radius)
    match kernel:
        case "linear":
            return FiniteKernel(np.array([0.0, 1.0]), 1.0)
        case "polynomial":
            g, c = as_count(degree, "degree", 1, 100), as_number(coef0, "coef0")
            return FiniteKernel(np.array([comb(g, k) * c ** (g - k) for k in range(g + 1)]), gamma)
        case "exponential":
            return SumKernel(np.exp, gamma, np.inf)
        case "binomial":
            return SumKernel(partial(_binomial, as_number(alpha, "alpha", 1e-300)), gamma, 1.0)
        case "szego" | "bergman":
            return DiscKernel(1 if kernel == "szego" else 2, gamma)
    raise DataError(f"kernel is {kernel!r}; pass one of {NAMES}, or a SymPy function.")


def _binomial(alpha: float, s: Array) -> Array:
    return (1 - s) ** -alpha


def _check_norms(x: Array, order: float, limit: float) -> None:
    norms = np.linalg.norm(x, order, axis=1)
    if norms.max() >= limit:
        raise DomainError(
            f"Row {norms.argmax()} of X has the {order:g}-norm {norms.max():.6g}, but the kernel "
            f"converges only below {limit:.6g}; scale the inputs down, or lower gamma."
        )
