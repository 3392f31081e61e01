"""Spaces of functions, and the finite bases in which one program sees them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.features.maps import FeatureMap
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Basis:
    """The functions f = w·φ that matter on some points.

    Attributes
    ----------
    values : ndarray
        φ at those points, one row a point.
    mean : ndarray
        The sample mean of φ.
    features, rotation
        φ(x) = features(x) @ rotation.
    metric, order
        ‖f‖ is the dual of the ℓ^order norm, taken of metric @ w. None is the identity.
    """

    values: Array
    mean: Array
    features: FeatureMap
    rotation: Array
    metric: Array | None = None
    order: int = 2


class Space(ABC):
    """The functions that test how far a distribution is from the sample."""

    def __init__(self, kernel: Kernel, sample: Sample) -> None:
        self.kernel, self.sample = kernel, sample

    @abstractmethod
    def basis(self, points: Array, radius: float, rough: bool = False) -> Basis:
        """A basis that loses nothing on `points` which a ball of `radius` could tell.

        With `rough`, the sample mean may be approximate.
        """


def rank_tolerance(radius: float) -> float:
    """The squared length below which a direction is left out.

    Leaving one out only restricts f, so the risk can rise but never fall; it rises with the
    square of length / radius.
    """
    return float(np.clip((1e-3 * radius) ** 2, 1e-14, 1e-9))


class MappedSpace(Space):
    """The span of finitely many features."""

    def __init__(self, kernel: Kernel, sample: Sample, features: FeatureMap, order: int) -> None:
        super().__init__(kernel, sample)
        self.features, self.order = features, order
        self.mean = features.mean(sample.points, sample.weights)

    def basis(self, points: Array, radius: float, rough: bool = False) -> Basis:
        values = self.features(points)
        if self.order != 2:  # Only the Euclidean norm survives a rotation.
            return Basis(values, self.mean, self.features, np.eye(len(self.mean)), None, self.order)
        _, lengths, directions = np.linalg.svd(np.vstack([values, self.mean]), full_matrices=False)
        rotation = directions[lengths**2 > rank_tolerance(radius) * min(lengths[0] ** 2, 1)].T
        return Basis(values @ rotation, self.mean @ rotation, self.features, rotation)
