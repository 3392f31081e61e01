"""Finite feature maps φ with k(x, y) ≈ φ(x)·φ(y), and the settings that ask for them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, lgamma, log, sqrt
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_count, as_number
from kdro_pyomo.errors import DataError, SizeLimitError
from kdro_pyomo.features.cholesky import pivoted_cholesky
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.kernels.blocks import row_blocks

MAX_FOURIER_COUNT = 100_000
MAX_FREQUENCY_ENTRIES = 100_000_000
MAX_NYSTROEM_RANK = 2_000
MAX_CANDIDATES = 20_000


class FeatureMap(ABC):
    """A map φ from points to `count` features."""

    count: int

    @abstractmethod
    def __call__(self, x: Array) -> Array:
        """The n x `count` matrix of φ(x_i)."""

    @abstractmethod
    def expand(self, x: Array, w: Array) -> Array:
        """The n values w·φ(x_i), in bounded memory."""

    @abstractmethod
    def expand_with_gradient(self, x: Array, w: Array) -> tuple[Array, Array]:
        """`expand`, and its n x d gradient in x."""

    @abstractmethod
    def expression(self, x: Sequence[Any], w: Array, functions: Any) -> Any:
        """w·φ(x) for symbolic scalars `x`, with `functions.cos` and the like."""

    def mean(self, x: Array, weights: Array) -> Array:
        """Σ_i weights_i φ(x_i), in bounded memory."""
        blocks = row_blocks(len(x), self.count)
        return sum((weights[rows] @ self(x[rows]) for rows in blocks), np.zeros(self.count))


class FourierMap(FeatureMap):
    """Cosines and then sines of frequencies @ (x - centre) + phases, times an amplitude.

    Taking both of each frequency halves the matrix product and makes k(x, x) exact. An odd
    `count` leaves out the last sine.
    """

    def __init__(
        self, count: int, frequencies: Array, phases: Array, amplitude: float, centre: Array
    ) -> None:
        self.count, self.frequencies, self.phases = count, frequencies, phases
        self.amplitude, self.centre = amplitude, centre

    def _waves(self, w: Array) -> tuple[Array, Array]:
        """Heights and shifts with w·φ = Σ height cos(angle - shift): one cosine for two."""
        cosines, sines = np.r_[w, np.zeros(self.count % 2)].reshape(2, -1)
        return self.amplitude * np.hypot(cosines, sines), np.arctan2(sines, cosines)

    def _angles(self, x: Array) -> Array:
        angles = (x - self.centre) @ self.frequencies.T
        angles += self.phases
        return angles

    def __call__(self, x: Array) -> Array:
        angles = self._angles(x)
        return self.amplitude * np.hstack([np.cos(angles), np.sin(angles[:, : self.count // 2])])

    def expand(self, x: Array, w: Array) -> Array:
        values, (heights, shifts) = np.empty(len(x)), self._waves(w)
        for rows in row_blocks(len(x), self.count):
            values[rows] = np.cos(self._angles(x[rows]) - shifts) @ heights
        return values

    def expand_with_gradient(self, x: Array, w: Array) -> tuple[Array, Array]:
        values, gradient = np.empty(len(x)), np.empty(x.shape)
        heights, shifts = self._waves(w)
        for rows in row_blocks(len(x), self.count):
            angles = self._angles(x[rows]) - shifts
            values[rows] = np.cos(angles) @ heights
            gradient[rows] = (np.sin(angles) * -heights) @ self.frequencies
        return values, gradient

    def expression(self, x: Sequence[Any], w: Array, functions: Any) -> Any:
        shifted = [v - c for v, c in zip(x, self.centre.tolist(), strict=True)]
        heights, shifts = self._waves(w)
        phases = self.phases - shifts
        waves = zip(heights.tolist(), self.frequencies.tolist(), phases.tolist(), strict=True)
        return sum(
            height * functions.cos(phase + sum(f * v for f, v in zip(row, shifted, strict=True)))
            for height, row, phase in waves
        )


class NystroemMap(FeatureMap):
    """Coordinates in an orthonormal basis of the span of k(landmark, ·)."""

    def __init__(self, kernel: Kernel, landmarks: Array, triangle: Array) -> None:
        self.kernel, self.landmarks = kernel, landmarks
        self.basis = np.linalg.inv(triangle.T)
        self.count = len(landmarks)

    def __call__(self, x: Array) -> Array:
        return self.kernel(x, self.landmarks) @ self.basis

    def expand(self, x: Array, w: Array) -> Array:
        return self.kernel.expand(x, self.landmarks, self.basis @ w)

    def expand_with_gradient(self, x: Array, w: Array) -> tuple[Array, Array]:
        return self.kernel.expand_with_gradient(x, self.landmarks, self.basis @ w)

    def expression(self, x: Sequence[Any], w: Array, functions: Any) -> Any:
        terms = zip((self.basis @ w).tolist(), self.landmarks, strict=True)
        return sum(c * self.kernel.expression(x, landmark, functions) for c, landmark in terms)

    def mean(self, x: Array, weights: Array) -> Array:
        return self.kernel.expand(self.landmarks, x, weights) @ self.basis


class Features(ABC):
    """How the functions of a kernel's space are represented."""

    @abstractmethod
    def build(self, kernel: Kernel, points: Array, order: float = 2) -> FeatureMap | None:
        """The feature map of a fitted kernel; None if the kernel is to be used as it is.

        Parameters
        ----------
        kernel : Kernel
        points : ndarray, shape (n, d)
            The samples, and points spread over the domain.
        order : float
            The m of the ℓ^m norm that will measure the features.
        """


@dataclass(frozen=True)
class Exact(Features):
    """Use the kernel itself, with no approximation."""

    def build(self, kernel: Kernel, points: Array, order: float = 2) -> None:
        return None


@dataclass(frozen=True)
class RandomFourier(Features):
    """Random Fourier features of a shift-invariant kernel.

    Parameters
    ----------
    count : int
        The number of features, at most 100,000. The kernel's error falls as 1 / sqrt(count).
    seed : int
        The seed of the frequencies and phases.
    """

    count: int
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", _as_size(self.count, "count", MAX_FOURIER_COUNT))
        object.__setattr__(self, "seed", as_count(self.seed, "seed", 0))

    def build(self, kernel: Kernel, points: Array, order: float = 2) -> FourierMap:
        m, dim = as_number(order, "order", 1), points.shape[1]
        if self.count * dim > MAX_FREQUENCY_ENTRIES:
            raise SizeLimitError(
                f"{self.count:,} features of {dim:,} columns are past the limit of "
                f"{MAX_FREQUENCY_ENTRIES:,} frequency entries; use fewer features."
            )
        rng = np.random.default_rng(self.seed)
        frequencies = kernel.frequencies((self.count + 1) // 2, dim, rng)
        phases = rng.uniform(0, 2 * np.pi, len(frequencies))
        # 2 (binom(m, m/2) count)^(-1/m) makes the expected ℓ^m norm free of the count.
        scale = 2 * exp(-(lgamma(m + 1) - 2 * lgamma(m / 2 + 1) + log(self.count)) / m)
        # A centre that moves with the data makes the features free of the data's origin.
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        return FourierMap(
            self.count, frequencies, phases, scale * sqrt(kernel.bound or 1.0), centre
        )


@dataclass(frozen=True)
class Nystroem(Features):
    """Features from the kernel at landmarks, chosen by pivoted Cholesky.

    Parameters
    ----------
    rank : int
        The most landmarks, at most 2,000. Fewer are used if they reproduce the kernel to 1e-10.
    """

    rank: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "rank", _as_size(self.rank, "rank", MAX_NYSTROEM_RANK))

    def build(self, kernel: Kernel, points: Array, order: float = 2) -> NystroemMap:
        if order != 2:
            raise DataError(
                f"Nystroem features have no ℓ^{order} norm, since their basis is arbitrary; "
                "use RandomFourier features, or order 2."
            )
        points = _candidates(points)
        tol = 1e-10 * kernel.diagonal(points).max()
        pivots, factor = pivoted_cholesky(kernel, points, tol, self.rank)
        return NystroemMap(kernel, points[pivots], factor[pivots])


def _as_size(value: Any, name: str, limit: int) -> int:
    size = as_count(value, name)
    if size > limit:
        raise SizeLimitError(f"{name} is {size:,}; pass at most {limit:,}, or use Exact().")
    return size


def _candidates(points: Array) -> Array:
    """At most `MAX_CANDIDATES` rows: an even subsample, and the outermost, which pivots favour."""
    if len(points) <= MAX_CANDIDATES:
        return points
    half, spread = MAX_CANDIDATES // 2, points.std(axis=0)
    scaled = (points - points.mean(axis=0)) / np.where(spread > 0, spread, 1)
    outermost = np.argpartition(np.vecdot(scaled, scaled), -half)[-half:]
    return points[np.union1d(outermost, np.linspace(0, len(points) - 1, half).astype(int))]
