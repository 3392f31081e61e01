"""Sums, products and positive multiples of kernels."""

from collections.abc import Callable, Hashable, Sequence
from operator import add, mul
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyadd, polymul

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels.base import Kernel


class Combination(Kernel):
    """The base of the kernels that join the values of two others."""

    _join: Callable[..., Any]
    _join_series: Callable[..., Any]

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left, self.right = left, right
        self.shift_invariant = left.shift_invariant and right.shift_invariant
        if left.bound is not None and right.bound is not None:
            self.bound = self._join(left.bound, right.bound)

    def expression(self, x: Sequence[Any], centre: Array, functions: Any) -> Any:
        return self._join(*(k.expression(x, centre, functions) for k in (self.left, self.right)))

    def dot_product_series(self) -> Array | None:
        left, right = self.left.dot_product_series(), self.right.dot_product_series()
        return None if left is None or right is None else self._join_series(left, right)

    def _fit(self, samples: Array, weights: Array, fallback: Any) -> Kernel:
        return type(self)(*(k._fit(samples, weights, fallback) for k in (self.left, self.right)))

    def _matrix(self, x: Array, y: Array) -> Array:
        return self._join(self.left._matrix(x, y), self.right._matrix(x, y))

    def _diagonal(self, x: Array) -> Array:
        return self._join(self.left._diagonal(x), self.right._diagonal(x))

    def _settings(self) -> Hashable:
        return self.left, self.right


class KernelSum(Combination):
    """The kernel `left + right`."""

    _join = staticmethod(add)
    _join_series = staticmethod(polyadd)

    def __init__(self, left: Kernel, right: Kernel) -> None:
        super().__init__(left, right)
        self.universal = left.universal or right.universal

    def frequencies(self, count: int, dim: int, rng: np.random.Generator) -> Array:
        # The spectrum is a mixture, in proportion to the parts' heights.
        left, right = (k.frequencies(count, dim, rng) for k in (self.left, self.right))
        share = (self.left.bound or 0.0) / (self.bound or 1.0)
        return np.where(rng.random((count, 1)) < share, left, right)

    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        left, right = self.left._weighted(x, y, c), self.right._weighted(x, y, c)
        return left[0] + right[0], left[1] + right[1]

    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"


class KernelProduct(Combination):
    """The kernel `left * right`."""

    _join = staticmethod(mul)
    _join_series = staticmethod(polymul)

    def __init__(self, left: Kernel, right: Kernel) -> None:
        super().__init__(left, right)
        self.universal = _stays_universal(left, right) or _stays_universal(right, left)

    def frequencies(self, count: int, dim: int, rng: np.random.Generator) -> Array:
        # The spectrum is a convolution.
        return self.left.frequencies(count, dim, rng) + self.right.frequencies(count, dim, rng)

    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        values, gradient = self.left._weighted(x, y, c * self.right._matrix(x, y))
        return values, gradient + self.right._weighted(x, y, c * self.left._matrix(x, y))[1]

    def __repr__(self) -> str:
        return f"{_as_factor(self.left)} * {_as_factor(self.right)}"


class ScaledKernel(Kernel):
    """The kernel `factor * kernel`, for a positive factor."""

    def __init__(self, factor: Any, kernel: Kernel) -> None:
        if not 0 < factor < np.inf:
            raise DataError(f"{kernel!r} is multiplied by {factor}; use a finite positive factor.")
        self.factor, self.kernel = float(factor), kernel
        self.universal, self.shift_invariant = kernel.universal, kernel.shift_invariant
        self.bound = None if kernel.bound is None else self.factor * kernel.bound

    def expression(self, x: Sequence[Any], centre: Array, functions: Any) -> Any:
        return self.factor * self.kernel.expression(x, centre, functions)

    def dot_product_series(self) -> Array | None:
        series = self.kernel.dot_product_series()
        return None if series is None else self.factor * series

    def frequencies(self, count: int, dim: int, rng: np.random.Generator) -> Array:
        return self.kernel.frequencies(count, dim, rng)

    def _fit(self, samples: Array, weights: Array, fallback: Any) -> Kernel:
        return ScaledKernel(self.factor, self.kernel._fit(samples, weights, fallback))

    def _matrix(self, x: Array, y: Array) -> Array:
        return self.factor * self.kernel._matrix(x, y)

    def _diagonal(self, x: Array) -> Array:
        return self.factor * self.kernel._diagonal(x)

    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        return self.kernel._weighted(x, y, self.factor * c)

    def _settings(self) -> Hashable:
        return self.factor, self.kernel

    def __repr__(self) -> str:
        return f"{self.factor:g} * {_as_factor(self.kernel)}"


def _stays_universal(kernel: Kernel, factor: Kernel) -> bool:
    # Convolving keeps a full spectrum full; a constant term keeps the kernel as a summand.
    series = factor.dot_product_series()
    convolves = kernel.shift_invariant and factor.shift_invariant
    return kernel.universal and (convolves or (series is not None and bool(series[0] > 0)))


def _as_factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, KernelSum) else repr(kernel)
