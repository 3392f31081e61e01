"""Geometry that several domains share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, merge_duplicates
from kdro_pyomo.domains.base import NewVariables

_CELLS_AT_ONCE = 2**21


class UnitBox:
    """Coordinates in which a bounding box is the unit cube, so that units drop out."""

    def __init__(self, lower: Array, upper: Array) -> None:
        self.lower, self.upper, self.width = lower, upper, upper - lower
        self.scale = reciprocal(self.width)

    def encode(self, points: Array) -> Array:
        """Unit coordinates; zero in a column without width."""
        return (points - self.lower) * self.scale

    def decode(self, unit: Array) -> Array:
        """Points in the user's units, kept inside the box in spite of rounding."""
        return np.clip(self.lower + unit * self.width, self.lower, self.upper)


def reciprocal(values: Array) -> Array:
    """1 / values, and zero where a value is zero."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)


def distinct(points: Array) -> Array:
    """The distinct rows, sorted."""
    return merge_duplicates(points, np.ones(len(points)))[0]


def rows_among(rows: Array, table: Array) -> Array:
    """For each row, whether `table` holds exactly that row."""
    record = f"V{8 * table.shape[1]}"
    rows, table = (np.ascontiguousarray(a + 0.0).view(record)[:, 0] for a in (rows, table))
    return np.isin(rows, table)


def at_most(points: Array, count: int, rng: np.random.Generator) -> Array:
    """All rows if they number at most `count`, else a random choice in their order."""
    return points[np.sort(rng.choice(len(points), min(count, len(points)), replace=False))]


def on_sphere(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Uniform unit vectors."""
    normal = rng.standard_normal((count, dim))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def in_ball(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Uniform points of the unit ball."""
    return on_sphere(count, dim, rng) * rng.random((count, 1)) ** (1 / max(dim, 1))


def directions(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Unit vectors: both ways along each axis first, then random ones."""
    axes = np.kron(np.eye(dim), [[-1.0], [1.0]])[:count]
    return np.vstack([axes, on_sphere(count - len(axes), dim, rng)])


def farthest(points: Array, along: Array, offset: Array | float = 0.0) -> Array:
    """For each row of `along`, the index of the point that maximises point · row + offset."""
    step = max(1, _CELLS_AT_ONCE // len(points))
    best = np.empty(len(along), dtype=int)
    for start in range(0, len(along), step):
        best[start : start + step] = (along[start : start + step] @ points.T + offset).argmax(1)
    return best


def outermost(unit: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices of all points if they number at most `count`, else of vertices of their hull."""
    if len(unit) <= count:
        return np.arange(len(unit))
    return np.unique(farthest(unit, directions(count, unit.shape[1], rng)))


def onto_ellipsoid(points: Array, axes: Array) -> Array:
    """The nearest points of the centred ellipsoid with these semi-axes, of which some may be 0."""
    squares = np.where(axes > 0, axes**2, 1.0)
    pull = (points * axes) ** 2
    multiplier = np.zeros((*points.shape[:-1], 1))
    # Newton's method on 1 / norm - 1, which is concave, rises to the root from zero.
    for _ in range(60):
        shifted = squares + multiplier
        terms = pull / shifted**2
        squared_norm = terms.sum(axis=-1, keepdims=True)
        excess = np.maximum(np.sqrt(squared_norm) - 1, 0)
        if excess.max(initial=0) < 1e-13:
            break
        slope = (terms / shifted).sum(axis=-1, keepdims=True)
        multiplier += excess * squared_norm / np.maximum(slope, 1e-300)
    return points * axes**2 / shifted / (1 + excess)


def dot(coefficients: Array, symbols: Sequence[Any]) -> Any:
    """A symbolic inner product with plain floats as coefficients."""
    return sum(c * symbol for c, symbol in zip(coefficients.tolist(), symbols, strict=True) if c)


def mix(
    unit: Array, new_variables: NewVariables, binary: bool = False
) -> tuple[list[Any], list[Any]]:
    """A symbolic convex combination of the rows (one row, if binary), and its relations."""
    shares = new_variables(len(unit), 0.0, 1.0, binary=binary)
    return [dot(column, shares) for column in unit.T], [sum(shares) == 1]


def tie(x: Sequence[Any], box: UnitBox, unit: Sequence[Any]) -> list[Any]:
    """Relations that give `x` these unit coordinates. Bounds fix the columns without width."""
    columns = zip(x, box.lower.tolist(), box.scale.tolist(), unit, strict=True)
    return [(value - lower) * scale == target for value, lower, scale, target in columns if scale]
