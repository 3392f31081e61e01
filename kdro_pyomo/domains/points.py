"""A finite list of points."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains.base import Domain, NewVariables
from kdro_pyomo.domains.columns import Order, read_rows, take
from kdro_pyomo.domains.geometry import UnitBox, distinct, farthest, mix, outermost, rows_among, tie


class Points(Domain):
    """A finite set: the given points together with the samples.

    Parameters
    ----------
    array : array_like or DataFrame
        One point a row. A DataFrame is matched by label and may hold unused columns.
    """

    _holds_samples = True

    def __init__(self, array: Any) -> None:
        self._rows, self.labels = read_rows(array, "The array of Points")
        self.dim = self._rows.shape[1]

    def __repr__(self) -> str:
        return f"Points({len(self._rows)})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        given = take(self._rows, order, "The array of Points", names)
        self._rows = distinct(np.vstack([given, samples]))
        return self._rows.min(axis=0), self._rows.max(axis=0)

    @property
    def points(self) -> Array:
        self.bounds()  # refuses an unbound domain, which lacks the samples
        view = self._rows.view()
        view.flags.writeable = False
        return view

    def contains(self, points: Array) -> Array:
        points = np.asarray(points, dtype=float)
        # Sorting finds exact members; only the others need comparing with every point.
        inside = rows_among(points, self.points)
        inside[~inside] = super().contains(points[~inside])
        return inside

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        size = len(self.points)
        return self._rows[np.resize(rng.choice(size, min(count, size), replace=False), count)]

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        return self._rows[outermost(UnitBox(*self.bounds()).encode(self._rows), count, rng)]

    def project(self, points: Array) -> Array:
        box = UnitBox(*self.bounds())
        unit = box.encode(self._rows)
        return self._rows[farthest(unit, box.encode(points), -(unit**2).sum(axis=1) / 2)]

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        box = UnitBox(*self.bounds())
        chosen, relations = mix(box.encode(self._rows), new_variables, binary=True)
        return relations + tie(x, box, chosen)
