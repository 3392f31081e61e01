"""The union of balls about the samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains.base import TOLERANCE, Domain, NewVariables
from kdro_pyomo.domains.columns import Order, brief, read_vector, take
from kdro_pyomo.domains.geometry import (
    UnitBox,
    directions,
    distinct,
    farthest,
    in_ball,
    mix,
    onto_ellipsoid,
    outermost,
    tie,
)
from kdro_pyomo.errors import DomainError

_BALLS_COMPARED = 24


class AroundSamples(Domain):
    """The points x with ``norm((x - sample) / radius) <= 1`` for some sample.

    Parameters
    ----------
    radius : float, array_like, dict or Series
        The balls' radius in the data's units: one value, or one a column. A dict or Series is
        matched by label. With radius 0 the domain is the samples.

    Notes
    -----
    `project` compares the 25 closest balls. Among densely packed balls its result lies in the
    domain, but may be slightly farther than the nearest point.
    """

    _holds_samples = True

    def __init__(self, radius: Any) -> None:
        self.radius, self.labels = read_vector(radius, "The radius of AroundSamples")
        if (self.radius < 0).any():
            raise DomainError(
                f"The radius of AroundSamples is {brief(self.radius)}; pass values of at least 0."
            )
        self.dim = len(self.radius) if self.radius.ndim else None

    def __repr__(self) -> str:
        same = (self.radius == self.radius.flat[0]).all()
        return f"AroundSamples({brief(self.radius.max() if same else self.radius)})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        from scipy.spatial import KDTree

        self.radius = take(self.radius, order, "The radius of AroundSamples", names)
        self._samples = distinct(samples)
        box = UnitBox(samples.min(axis=0) - self.radius, samples.max(axis=0) + self.radius)
        self._centres, self._axes = box.encode(self._samples), self.radius * box.scale
        # One tree finds the ball that holds a point, the other the balls close to a point.
        self._stretch = 1 / np.maximum(self._axes, TOLERANCE)
        self._holding = KDTree(self._centres * self._stretch, balanced_tree=False)
        self._close = KDTree(self._centres, balanced_tree=False)
        return box.lower, box.upper

    @property
    def points(self) -> Array | None:
        self.bounds()  # refuses an unbound domain, which lacks the samples
        return None if self.radius.any() else self._samples.copy()

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        box = UnitBox(*self.bounds())
        size, free = len(self._centres), self._axes > 0
        unit = self._centres[np.resize(rng.choice(size, min(count, size), replace=False), count)]
        unit[:, free] += in_ball(count, free.sum(), rng) * self._axes[free]
        return box.decode(unit)

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        box = UnitBox(*self.bounds())
        if not self.radius.any():
            return self._samples[outermost(self._centres, count, rng)]
        along = directions(count, len(self._axes), rng)
        pulled = along * self._axes
        pulled /= np.linalg.norm(pulled, axis=1, keepdims=True) + 1e-300
        unit = self._centres[farthest(self._centres, along)] + pulled * self._axes
        return box.decode(distinct(unit) if count else unit)

    def project(self, points: Array) -> Array:
        box = UnitBox(*self.bounds())
        unit = box.encode(points)
        reach, holding = self._holding.query(unit * self._stretch)
        nearest = np.where(self._axes > 0, unit, self._centres[holding])
        outside = reach > 1
        if outside.any():
            close = self._close.query(unit[outside], min(_BALLS_COMPARED, len(self._centres)))[1]
            centres = self._centres[np.column_stack([holding[outside], close])]
            offsets = unit[outside, None] - centres
            moves = onto_ellipsoid(offsets, self._axes) - offsets
            best = (moves**2).sum(axis=2).argmin(axis=1)
            nearest[outside] = unit[outside] + moves[np.arange(len(best)), best]
        return box.decode(nearest)

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        box = UnitBox(*self.bounds())
        centre, relations = mix(self._centres, new_variables, binary=True)
        ball = new_variables(len(x), -1.0, 1.0)
        unit = [c + a * u for c, a, u in zip(centre, self._axes.tolist(), ball, strict=True)]
        return [*relations, sum(value**2 for value in ball) <= 1, *tie(x, box, unit)]
