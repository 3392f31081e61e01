"""A range for each uncertain value."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.domains.base import Domain, NewVariables
from kdro_pyomo.domains.columns import Order, brief, read_rows, read_vector, take
from kdro_pyomo.domains.geometry import UnitBox
from kdro_pyomo.errors import DomainError

# Roots of g^(d + 1) = g + 1, whose powers make an evenly spread sequence in d dimensions.
_GOLDEN_RATIOS = {1: 1.618033988749895, 2: 1.324717957244746, 3: 1.2207440846057596}


class Box(Domain):
    """The points with ``lower <= x <= upper``.

    Parameters
    ----------
    lower, upper : float, array_like, dict or Series
        Finite bounds. A scalar holds for every column; a dict or Series is matched by label.
    """

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower, labels = read_vector(lower, "The box's lower bound")
        self.upper, self.labels = read_vector(upper, "The box's upper bound", labels)
        sizes = {len(side) for side in (self.lower, self.upper) if side.ndim}
        if len(sizes) > 1:
            raise DomainError(
                f"The box has {len(self.lower)} lower and {len(self.upper)} upper bounds; "
                "pass one of each for every column."
            )
        self.dim = sizes.pop() if sizes else None

    @classmethod
    def around(cls, samples: Any, margin: float = 0.25) -> Self:
        """The samples' bounding box, widened.

        Parameters
        ----------
        samples : array_like or DataFrame
            One point a row. A DataFrame is matched by label and may hold unused columns.
        margin : float
            Each side moves out by this share of the column's range, so a constant column
            stays constant.
        """
        rows, labels = read_rows(samples, "samples")
        lower, upper = rows.min(axis=0), rows.max(axis=0)
        with np.errstate(invalid="ignore"):  # an unused column may hold infinities
            extra = as_number(margin, "margin") * (upper - lower)
            lower, upper = lower - extra, upper + extra
        box = cls(dict(enumerate(lower)), dict(enumerate(upper)))
        box.labels = labels
        return box

    def __repr__(self) -> str:
        return f"Box({brief(self.lower)}, {brief(self.upper)})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        self.lower = take(self.lower, order, "The box's lower bound", names)
        self.upper = take(self.upper, order, "The box's upper bound", names)
        for name, lower, upper in zip(names, self.lower, self.upper, strict=True):
            if lower > upper:
                raise DomainError(
                    f"The box is empty: column {name} runs from {lower:g} down to {upper:g}; "
                    "pass the lower bound first."
                )
        return self.lower, self.upper

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        box = UnitBox(*self.bounds())
        free = np.flatnonzero(box.width)
        unit = np.zeros((count, len(box.width)))
        unit[:, free] = _spread(count, len(free), rng)
        return box.decode(unit)

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        lower, upper = self.bounds()
        free = np.flatnonzero(upper > lower)
        high = np.zeros((min(count, 2 ** len(free)), len(lower)), dtype=bool)
        high[:, free] = _corners(len(high), len(free), rng)
        return np.where(high, upper, lower)

    def project(self, points: Array) -> Array:
        return np.clip(points, *self.bounds())

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        return []


def _spread(count: int, dim: int, rng: np.random.Generator) -> Array:
    """Points of the unit cube: a shifted Kronecker sequence, or a Latin hypercube."""
    if dim in _GOLDEN_RATIOS:
        steps = _GOLDEN_RATIOS[dim] ** -np.arange(1.0, dim + 1)
        return (rng.random(dim) + np.outer(np.arange(count), steps)) % 1
    strata = rng.random((count, dim)).argsort(axis=0)
    return (strata + rng.random((count, dim))) / count


def _corners(count: int, dim: int, rng: np.random.Generator) -> Array:
    """`count` distinct rows of bits, among them all zeros and all ones."""
    coded = min(dim, 62)  # distinct codes in these bits keep the rows distinct
    if count in (0, 2**dim):
        codes = np.arange(count)
    else:
        inner = 1 + rng.choice(2**coded - 2, max(count - 2, 0), replace=False)
        codes = np.r_[0, 2**coded - 1, inner][:count]
    rest = rng.integers(2, size=(count, dim - coded))
    rest[:1], rest[1:2] = 0, 1
    return np.hstack([codes[:, None] >> np.arange(coded) & 1, rest])
