"""What every kernel offers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_points, as_weights
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels.blocks import row_blocks


class Kernel(ABC):
    """A positive semidefinite function k(x, y) of two points.

    Kernels are values: they compare by their settings and never change. `a + b`, `a * b` and
    `2 * a` are kernels too. Points are the rows of an n x d array.

    Attributes
    ----------
    universal : bool
        True only when the mean embedding is known to tell all distributions apart.
    shift_invariant : bool
        True when k depends on x - y alone, and so has random Fourier features.
    bound : float or None
        The supremum of k(x, x), or None if it is infinite or unknown.
    """

    universal: bool = False
    shift_invariant: bool = False
    bound: float | None = None
    __array_ufunc__ = None  # so that a NumPy scalar times a kernel reaches __rmul__

    def fit(self, samples: Any, weights: Any = None, fallback: Any = None) -> "Kernel":
        """This kernel with its bandwidth resolved, and checked against the samples.

        Parameters
        ----------
        samples : array_like, shape (n, d)
        weights : array_like, shape (n,), optional
            Uniform if left out.
        fallback : array_like, shape (d,), optional
            The domain's width. A column in which the samples do not vary gets half of it as
            its bandwidth, or 1 if there is no width.
        """
        points = as_points(samples, "samples")
        return self._fit(points, as_weights(weights, len(points)), fallback)

    def __call__(self, x: Any, y: Any) -> Array:
        """The n x m matrix of k(x_i, y_j)."""
        x, y = _pair(x, y)
        return self._matrix(x, y) if len(x) and len(y) else np.zeros((len(x), len(y)))

    def diagonal(self, x: Any) -> Array:
        """The n values k(x_i, x_i)."""
        return self._diagonal(_rows(x))

    def expand(self, x: Any, centres: Any, coefficients: Any) -> Array:
        """The n values Σ_j coefficients_j k(x_i, centres_j), in bounded memory."""
        x, centres = _pair(x, centres)
        coefficients = _coefficients(coefficients, centres)
        values = np.zeros(len(x))
        for columns in row_blocks(len(centres), min(len(x), 256)):
            block = centres[columns]
            for rows in row_blocks(len(x), len(block)):
                values[rows] += self._matrix(x[rows], block) @ coefficients[columns]
        return values

    def expand_with_gradient(self, x: Any, centres: Any, coefficients: Any) -> tuple[Array, Array]:
        """`expand`, and its n x d gradient in x. A centre adds no slope at its own kink."""
        x, centres = _pair(x, centres)
        coefficients = _coefficients(coefficients, centres)
        values, gradient = np.zeros(len(x)), np.zeros(x.shape)
        for columns in row_blocks(len(centres), min(len(x), 256)):
            block = centres[columns]
            for rows in row_blocks(len(x), len(block)):
                value, slope = self._weighted(x[rows], block, coefficients[columns])
                values[rows] += value
                gradient[rows] += slope
        return values, gradient

    @abstractmethod
    def expression(self, x: Sequence[Any], centre: Array, functions: Any) -> Any:
        """k(x, centre) for symbolic scalars `x`, with `functions.exp` and the like."""

    def dot_product_series(self) -> Array | None:
        """The finite list a with k = Σ_n a_n (x·y)^n, or None if there is none."""
        return None

    def frequencies(self, count: int, dim: int, rng: np.random.Generator) -> Array:
        """`count` x `dim` draws ω, with k(x, y) = bound · E cos(ω·(x - y))."""
        raise DataError(
            f"{self!r} is not known to be shift-invariant, so it has no random Fourier "
            "features; use Nystroem or Exact features, or a Gaussian, Laplacian or Matern kernel."
        )

    def _fit(self, samples: Array, weights: Array, fallback: Any) -> "Kernel":
        return self

    @abstractmethod
    def _matrix(self, x: Array, y: Array) -> Array:
        """`__call__` on checked arrays. The caller may overwrite the result."""

    @abstractmethod
    def _diagonal(self, x: Array) -> Array:
        """`diagonal` on a checked array."""

    @abstractmethod
    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        """Σ_j c_ij k(x_i, y_j) and Σ_j c_ij ∇k(x_i, y_j), for c of shape (m,) or (n, m)."""

    @abstractmethod
    def _settings(self) -> Hashable:
        """What tells two kernels of one class apart."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash((type(self), self._settings()))

    def __add__(self, other: "Kernel") -> "Kernel":
        from kdro_pyomo.kernels.algebra import KernelSum

        return KernelSum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from kdro_pyomo.kernels.algebra import KernelProduct, ScaledKernel

        if isinstance(other, Kernel):
            return KernelProduct(self, other)
        return ScaledKernel(other, self) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__


def _rows(values: Any) -> Array:
    # Unlike `as_points` this neither copies nor scans: it runs in the solver's inner loop.
    points = np.asarray(values, dtype=float)
    if points.ndim not in (1, 2):
        raise DataError(f"The points have shape {points.shape}; pass n x d values.")
    return points if points.ndim == 2 else points[:, None]


def _pair(x: Any, y: Any) -> tuple[Array, Array]:
    x, y = _rows(x), _rows(y)
    if x.shape[1] != y.shape[1]:
        raise DataError(
            f"The two sets of points have shapes {x.shape} and {y.shape}; "
            "pass the same number of columns in both."
        )
    return x, y


def _coefficients(values: Any, centres: Array) -> Array:
    coefficients = np.asarray(values, dtype=float)
    if coefficients.shape != (len(centres),):
        raise DataError(
            f"coefficients has shape {coefficients.shape}; pass one a centre, {len(centres)}."
        )
    return coefficients
