"""The convex hull of points, in any dimension."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains.base import Domain, NewVariables
from kdro_pyomo.domains.columns import Order, read_rows, take
from kdro_pyomo.domains.geometry import UnitBox, distinct, mix, outermost, rows_among, tie

# Beyond this dimension a hull has too many facets to list.
_MOST_FACET_DIMENSIONS = 5
_VERTICES_AT_ONCE = 400


class ConvexHull(Domain):
    """The convex combinations of some points. The hull may be flat.

    Parameters
    ----------
    points : array_like or DataFrame, optional
        One point a row; the samples if left out. A DataFrame is matched by label and may hold
        unused columns.

    Notes
    -----
    `sample` is uniform on hulls of up to five dimensions, and mixes random points beyond.
    """

    def __init__(self, points: Any = None) -> None:
        self._rows: Array | None = None
        if points is not None:
            self._rows, self.labels = read_rows(points, "The points of ConvexHull")
            self.dim = self._rows.shape[1]

    def __repr__(self) -> str:
        return f"ConvexHull({'' if self._rows is None else len(self._rows)})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        self._holds_samples = self._rows is None
        given = samples if self._rows is None else self._rows
        rows = distinct(take(given, order, "The points of ConvexHull", names))
        box = UnitBox(rows.min(axis=0), rows.max(axis=0))
        unit = box.encode(rows)
        self._origin = unit.mean(axis=0)
        axes = np.linalg.svd(unit - self._origin, full_matrices=False)[2]
        turned = (unit - self._origin) @ axes.T
        extent = np.ptp(turned, axis=0)
        self._basis, self._extent = axes[extent > 1e-9], extent[extent > 1e-9]
        self._facets: Array | None = None
        vertices = np.arange(len(rows))
        if 1 <= len(self._basis) <= _MOST_FACET_DIMENSIONS:
            # Equal extents keep a thin hull within Qhull's precision.
            round_hull = turned[:, extent > 1e-9] / self._extent
            self._facets, simplices = _facets(round_hull)
            simplices = np.sort(simplices, axis=1)
            simplices = simplices[np.lexsort(simplices.T)]
            volumes = np.abs(np.linalg.det(round_hull[simplices]))
            vertices = np.unique(simplices)
            self._simplices = np.searchsorted(vertices, simplices)
            self._shares = volumes / volumes.sum()
        self._rows = self._vertices = rows[vertices]
        self._unit = unit[vertices]
        return box.lower, box.upper

    def contains(self, points: Array) -> Array:
        points = np.asarray(points, dtype=float)
        self.bounds()  # refuses an unbound domain
        # Without facets each row costs a least-squares solve, which the hull's own points skip.
        inside = rows_among(points, self._vertices)
        inside[~inside] = super().contains(points[~inside])
        return inside

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        box = UnitBox(*self.bounds())
        if self._facets is None:
            corners = self._unit[rng.integers(len(self._unit), size=(count, 3))]
        else:  # the hull is the union of the pyramids from its origin to each facet
            base = self._unit[rng.choice(self._simplices, count, p=self._shares)]
            corners = np.concatenate([base, np.tile(self._origin, (count, 1, 1))], axis=1)
        shares = rng.dirichlet(np.ones(corners.shape[1]), count)
        return box.decode(np.einsum("nk,nkd->nd", shares, corners))

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        self.bounds()  # refuses an unbound domain
        return self._vertices[outermost(self._unit, count, rng)]

    def project(self, points: Array) -> Array:
        box = UnitBox(*self.bounds())
        turned = (box.encode(points) - self._origin) @ self._basis.T
        unit = self._origin + turned @ self._basis
        for row in np.flatnonzero(~self._within_facets(turned / self._extent)):
            unit[row] = _nearest_combination(self._unit, unit[row])
        return box.decode(unit)

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        box = UnitBox(*self.bounds())
        combination, relations = mix(self._unit, new_variables)
        return relations + tie(x, box, combination)

    def _within_facets(self, turned: Array) -> Array:
        if self._facets is None:
            return np.full(len(turned), len(self._basis) == 0)
        inside = np.ones(len(turned), dtype=bool)
        for start in range(0, len(self._facets), 512):
            facets = self._facets[start : start + 512]
            inside &= (turned @ facets[:, :-1].T + facets[:, -1]).max(axis=1) <= 1e-12
        return inside


def _facets(points: Array) -> tuple[Array, Array]:
    """Rows (a, c) with a · x + c <= 0 on the hull, and the corners of each facet."""
    if points.shape[1] == 1:
        ends = np.array([[points.argmin()], [points.argmax()]])
        return np.array([[-1, points.min()], [1, -points.max()]]), ends
    from scipy import spatial

    hull = spatial.ConvexHull(points, qhull_options="Qx Q12")  # Q12 accepts rounded facets
    return hull.equations, hull.simplices


def _nearest_combination(vertices: Array, point: Array) -> Array:
    """The hull's nearest point. Vertices join a working set for as long as some would help."""
    if len(vertices) <= _VERTICES_AT_ONCE:
        return _shares(vertices, point) @ vertices
    working = np.arange(0, len(vertices), len(vertices) // 64)
    distance = np.inf
    while True:
        shares = _shares(vertices[working], point)
        nearest = shares @ vertices[working]
        previous, distance = distance, float(np.linalg.norm(point - nearest))
        gain = vertices @ (point - nearest) - nearest @ (point - nearest)
        if distance < 1e-12 or distance >= previous or gain.max() <= 1e-12 * distance:
            return nearest
        working = np.union1d(working[shares > 0], np.argpartition(gain, -64)[-64:])


def _shares(vertices: Array, point: Array) -> Array:
    from scipy.optimize import nnls

    # Minimising |Σ u (v - point)|² + (Σ u - 1)² over u >= 0 gives a multiple of the shares.
    offsets = (vertices - point).T
    matrix = np.vstack([offsets / max(np.abs(offsets).max(), 1.0), np.ones(len(vertices))])
    target = np.zeros(len(matrix))
    target[-1] = 1
    shares = nnls(matrix, target, maxiter=100 * max(matrix.shape))[0]
    return shares / shares.sum()
