"""The empirical distribution."""

from dataclasses import dataclass

import numpy as np

from kdro_pyomo.arrays import Array


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct points in lexicographic order, with positive weights that sum to one."""

    points: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.points)

    @property
    def mean(self) -> Array:
        return self.weights @ self.points

    def index_of(self, points: Array) -> Array:
        """The position of each row in the sample; -1 for a row that is no sample."""
        record = np.dtype([("", float)] * self.points.shape[1])
        own, asked = (np.ascontiguousarray(x).view(record)[:, 0] for x in (self.points, points))
        position = np.searchsorted(own, asked).clip(max=len(self) - 1)
        return np.where((self.points[position] == points).all(axis=1), position, -1)

    def thinned(self, count: int) -> Array:
        """At most `count` points that stand for the sample, its outermost among them."""
        if len(self) <= count:
            return self.points
        # Golden-ratio steps do not fall in step with a sample that lies on a grid.
        quantiles = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
        drawn = np.searchsorted(np.cumsum(self.weights), quantiles).clip(max=len(self) - 1)
        chosen = np.r_[self.points.argmin(axis=0), self.points.argmax(axis=0), drawn]
        return self.points[np.unique(chosen[:count])]
