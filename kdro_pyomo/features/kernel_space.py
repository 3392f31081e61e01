"""Exact features: the span of the kernel at a few points, and of the sample's embedding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.lapack import dpstrf

from kdro_pyomo.arrays import Array
from kdro_pyomo.features.cholesky import pivoted_cholesky
from kdro_pyomo.features.maps import FeatureMap
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.features.space import Basis, Space, rank_tolerance
from kdro_pyomo.kernels import Kernel

UNCOMPRESSED = 200
LANDMARK_POOL = 1500


class Atoms(FeatureMap):
    """The features k(z, ·) for each z of `points`, and last Σ_i heights_i k(centres_i, ·)."""

    def __init__(self, kernel: Kernel, points: Array, centres: Array, heights: Array) -> None:
        self.kernel, self.heights = kernel, heights
        self.centres, self.count = np.vstack([points, centres]), len(points) + 1

    def _coefficients(self, w: Array) -> Array:
        return np.concatenate([w[:-1], w[-1] * self.heights])

    def __call__(self, x: Array) -> Array:
        points, centres = np.split(self.centres, [self.count - 1])
        return np.c_[self.kernel(x, points), self.kernel.expand(x, centres, self.heights)]

    def expand(self, x: Array, w: Array) -> Array:
        return self.kernel.expand(x, self.centres, self._coefficients(w))

    def expand_with_gradient(self, x: Array, w: Array) -> tuple[Array, Array]:
        return self.kernel.expand_with_gradient(x, self.centres, self._coefficients(w))

    def expression(self, x: Sequence[Any], w: Array, functions: Any) -> Any:
        terms = zip(self._coefficients(w).tolist(), self.centres, strict=True)
        return sum(c * self.kernel.expression(x, centre, functions) for c, centre in terms if c)


class KernelSpace(Space):
    """A kernel's own space.

    A large sample's embedding enters the basis in compressed form, but means are always taken
    over the whole sample. Compression can therefore restrict f, never understate its cost.
    """

    def __init__(self, kernel: Kernel, sample: Sample) -> None:
        super().__init__(kernel, sample)
        self._means: dict[bytes, float] = {}
        self._compressions: dict[float, tuple[Array, Array, float, float]] = {}

    def basis(self, points: Array, radius: float, rough: bool = False) -> Basis:
        centres, heights, square, overlap = self._embedding(radius)
        atoms = Atoms(self.kernel, points, centres, heights)
        rows = atoms(points)
        gram = np.vstack([rows, np.r_[rows[:, -1], square]])
        exact = rough or centres is self.sample.points
        means = gram[-1] if exact else np.r_[self._sample_means(points), overlap]
        largest = gram.diagonal().max()
        tolerance = max(rank_tolerance(radius) * min(largest, 1), 1e-14 * largest)
        factor, pivots, rank, _ = dpstrf(gram, tol=tolerance, lower=1)
        factor, pivots = np.tril(factor[:, :rank]), pivots - 1
        rotation = np.zeros((len(gram), rank))
        rotation[pivots[:rank]] = solve_triangular(factor[:rank], np.eye(rank), lower=True).T
        values = factor[np.argsort(pivots)]
        mean = solve_triangular(factor[:rank], means[pivots[:rank]], lower=True)
        return Basis(values[:-1], mean, atoms, rotation)

    def _sample_means(self, points: Array) -> Array:
        keys = [point.tobytes() for point in points]
        if new := [j for j, key in enumerate(keys) if key not in self._means]:
            means = self.kernel.expand(points[new], self.sample.points, self.sample.weights)
            self._means.update(zip((keys[j] for j in new), means.tolist(), strict=True))
        return np.array([self._means[key] for key in keys])

    def _embedding(self, radius: float) -> tuple[Array, Array, float, float]:
        """Centres and heights of the embedding, its squared norm, and its sample mean."""
        # Radii of one decade share a compression.
        decade = 10 ** np.floor(np.log10(np.clip(radius, 1e-4, 0.1)))
        if decade not in self._compressions:
            centres, heights, means = self._compress((2e-3 * decade) ** 2)
            square = heights @ self.kernel.expand(centres, centres, heights)
            self._compressions[decade] = centres, heights, float(square), float(heights @ means)
        return self._compressions[decade]

    def _compress(self, squared_error: float) -> tuple[Array, Array, Array]:
        points, weights = self.sample.points, self.sample.weights
        if len(points) > UNCOMPRESSED:
            pool = self.sample.thinned(LANDMARK_POOL)
            tolerance = max(squared_error, 1e-12 * self.kernel.diagonal(pool).max())
            pivots, factor = pivoted_cholesky(self.kernel, pool, tolerance, len(pool) // 2)
            # Landmarks that fall short of the tolerance serve only where all else is too slow.
            if 0 < len(pivots) < len(pool) // 2 or len(points) > 10 * LANDMARK_POOL:
                means = self._sample_means(pool[pivots])
                return pool[pivots], cho_solve((factor[pivots], True), means), means
        return points, weights, self.kernel.expand(points, points, weights)
