"""A bounded intersection of half-spaces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_points
from kdro_pyomo.domains import halfspaces
from kdro_pyomo.domains.base import Domain, NewVariables
from kdro_pyomo.domains.columns import Order, read_rows, take
from kdro_pyomo.domains.geometry import UnitBox, at_most, dot, reciprocal
from kdro_pyomo.errors import DomainError

_UNBOUNDED = 3  # linprog's status
_WORST_CONDITION = 1e6


class Polyhedron(Domain):
    """The points with ``A @ x <= b``, which must form a bounded set.

    Parameters
    ----------
    A : array_like or DataFrame
        One inequality a row; two opposite rows make an equality. A DataFrame's columns are
        matched by label.
    b : array_like
        One right-hand side for each row of `A`.
    """

    def __init__(self, A: Any, b: Any) -> None:
        self.A, self.labels = read_rows(A, "The polyhedron's A")
        self.b = as_points(np.ravel(b), "The polyhedron's b")[:, 0]
        if len(self.b) != len(self.A):
            raise DomainError(
                f"The polyhedron's A has {len(self.A)} rows and its b has {len(self.b)} values; "
                "pass one value for each row."
            )
        self.dim = self.A.shape[1]

    def __repr__(self) -> str:
        return "Polyhedron({} x {})".format(*self.A.shape)

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        for column, label in enumerate(self.labels or []):
            if order is not None and column not in order and (np.abs(self.A[:, column]) > 0).any():
                raise DomainError(
                    f"The polyhedron has coefficients for {label!r}, which is not uncertain; "
                    "move that term into b."
                )
        self.A = take(self.A, order, "The polyhedron's A", names)
        box = UnitBox(*self._bounding_box(samples, names))
        self._free = box.width > 0
        rows, limits = self._rescaled(box.lower, box.width)
        rows = rows[:, self._free]
        if rows.size and (condition := np.linalg.cond(rows)) > _WORST_CONDITION:
            raise DomainError(
                f"The rows of {self!r} are too nearly parallel to tell where it ends (condition "
                f"number {condition:.1g}); add a lower and an upper limit for each column."
            )
        self._centre, self._basis = halfspaces.interior(rows, limits)
        # From here on the set has an interior, with the origin in it.
        self._rows, self._limits = halfspaces.restricted(rows, limits, self._centre, self._basis)
        return box.lower, box.upper

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        if self.points is not None:
            return self.points.repeat(count, axis=0)
        return self._decode(halfspaces.walk(self._rows, self._limits, count, rng))

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        if self.points is not None:
            return self.points[:count]
        found = self._decode(halfspaces.vertices(self._rows, self._limits, max(count, 1), rng))
        rounded = UnitBox(*self.bounds()).encode(found).round(9)
        return at_most(found[np.unique(rounded, axis=0, return_index=True)[1]], count, rng)

    def project(self, points: Array) -> Array:
        unit = UnitBox(*self.bounds()).encode(points)[:, self._free]
        turned = (unit - self._centre) @ self._basis
        for row in np.flatnonzero((turned @ self._rows.T > self._limits + 1e-12).any(axis=1)):
            turned[row] = halfspaces.nearest(self._rows, self._limits, turned[row])
        return self._decode(turned)

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        lower, upper = self.bounds()
        sizes = np.linalg.norm(self.A * (upper - lower), axis=1)
        rows = zip(self.A, self.b, sizes, strict=True)
        return [dot(row / size, x) <= float(limit / size) for row, limit, size in rows if size]

    def _decode(self, turned: Array) -> Array:
        unit = np.zeros((len(turned), len(self._free)))
        unit[:, self._free] = self._centre + turned @ self._basis.T
        return UnitBox(*self.bounds()).decode(unit)

    def _room(self, point: Array) -> Array:
        """b - A @ point, with rounding errors set to zero so that equalities stay consistent."""
        room = self.b - self.A @ point
        return np.where(np.abs(room) > 1e-15 * (np.abs(self.A) @ np.abs(point)), room, 0.0)

    def _rescaled(self, origin: Array, scale: Array) -> tuple[Array, Array]:
        """The inequalities in (x - origin) / scale, with unit normals."""
        rows = self.A * scale
        shrink = reciprocal(np.abs(rows).max(axis=1))
        return halfspaces.normalised(rows * shrink[:, None], self._room(origin) * shrink)

    def _bounding_box(self, samples: Array, names: Sequence[str]) -> tuple[Array, Array]:
        # The solver's tolerances are absolute, so the programs are posed in the data's scale.
        origin, spread = samples[0], np.ptp(samples, axis=0)
        reach = np.abs(self._room(origin)[:, None] * reciprocal(self.A)).max(axis=0)
        scale = np.where(spread > 1e-6 * reach, spread, np.where(reach > 0, reach, 1.0))
        rows, limits = self._rescaled(origin, scale)
        impossible = (self.b[~self.A.any(axis=1)] < 0).any()
        ends = np.empty((2, len(origin)))
        for column, axis in enumerate(np.eye(len(origin))):
            for side, sign in enumerate((1, -1)):
                found = halfspaces.minimise(sign * axis, rows, limits)
                if found.status == _UNBOUNDED:
                    raise DomainError(
                        f"The polyhedron is unbounded: column {names[column]} has no "
                        f"{('lower', 'upper')[side]} limit; add a row that limits it."
                    )
                if impossible or not found.success:
                    raise DomainError(
                        f"{self!r} is empty: no point meets all of A @ x <= b; check the signs."
                    )
                ends[side, column] = found.x[column]
        ends[1] = np.where(ends[1] - ends[0] > 1e-12, ends[1], ends[0])
        return origin + scale * ends[0], origin + scale * ends[1]
