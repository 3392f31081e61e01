"""Kernels that are polynomials in x·y, and so compare moments."""

from collections.abc import Hashable, Sequence
from math import comb
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_count
from kdro_pyomo.kernels.base import Kernel


class DotProduct(Kernel):
    """The base of the kernels (offset + x·y)^degree."""

    offset: float
    degree: int

    def expression(self, x: Sequence[Any], centre: Array, functions: Any) -> Any:
        inner = self.offset + sum(float(c) * v for v, c in zip(x, centre, strict=True))
        return inner if self.degree == 1 else inner**self.degree

    def dot_product_series(self) -> Array:
        p = self.degree
        return np.array([comb(p, n) * self.offset ** (p - n) for n in range(p + 1)])

    def _matrix(self, x: Array, y: Array) -> Array:
        return _power(x @ y.T + self.offset, self.degree)

    def _diagonal(self, x: Array) -> Array:
        return _power(np.vecdot(x, x) + self.offset, self.degree)

    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        inner = x @ y.T + self.offset
        lower = _power(inner, self.degree - 1) * c
        return np.vecdot(lower, inner), self.degree * (lower @ y)

    def _settings(self) -> Hashable:
        return self.degree


class Linear(DotProduct):
    """The kernel x·y, which compares means."""

    offset = 0.0
    degree = 1

    def __repr__(self) -> str:
        return "Linear()"


class Polynomial(DotProduct):
    """The kernel (1 + x·y)^degree, which compares the moments up to that degree.

    Parameters
    ----------
    degree : int
        From 1 to 100.
    """

    offset = 1.0

    def __init__(self, degree: int = 2) -> None:
        self.degree = as_count(degree, "degree", 1, 100)

    def __repr__(self) -> str:
        return f"Polynomial({self.degree})"


def _power(base: Array, exponent: int) -> Array:
    # Past a square `**` calls pow() on each entry, which is far slower than multiplying.
    if exponent <= 2:
        return base**exponent
    square = _power(base, exponent // 2) ** 2
    return square * base if exponent % 2 else square
