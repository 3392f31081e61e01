"""Turn what users pass as points, weights and settings into checked numbers."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdro_pyomo.errors import DataError

Array = NDArray[Any]


def column_labels(table: Any) -> list[Hashable] | None:
    """The column labels of a DataFrame; None for anything else."""
    return list(table.columns) if hasattr(table, "columns") else None


def as_points(values: Any, name: str, dim: int | None = None) -> Array:
    """A finite N x d array. A 1-D array is N values of one column."""
    try:
        points = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be a table of numbers, one row a point: {error}") from None
    given = points.shape
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or points.size == 0:
        raise DataError(f"{name} has shape {given}; pass N x d values with at least one row.")
    if dim is not None and points.shape[1] != dim:
        raise DataError(
            f"{name} has shape {given}, but there are {dim} uncertain values; "
            f"pass an N x {dim} array, one row a point."
        )
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        labels = column_labels(values)
        raise DataError(
            f"{name} holds {points[row, column]} in row {row}, column "
            f"{labels[column] if labels else column}; fill that cell or drop the row."
        )
    return points


def as_weights(weights: Any, count: int, name: str = "weights") -> Array:
    """`count` non-negative weights that sum to one; uniform for None."""
    if weights is None:
        return np.full(count, 1 / count)
    values = as_points(weights, name)
    if values.shape != (count, 1):
        raise DataError(f"{name} has shape {np.shape(weights)}; pass {count} values in a list.")
    if values.min() < 0 or values.sum() == 0:
        raise DataError(
            f"{name} range from {values.min():g} to {values.max():g}; "
            "pass non-negative values, at least one of them positive."
        )
    return values[:, 0] / values.sum()


def as_number(value: Any, name: str, low: float = 0.0, high: float = np.inf) -> float:
    """A finite number from `low` to `high`, both included."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not (np.isfinite(number) and low <= number <= high):
        span = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise DataError(f"{name} is {value!r}; pass a finite number {span}.")
    return number


def as_count(value: Any, name: str, low: int = 1, high: float = np.inf) -> int:
    """A whole number from `low` to `high`, both included."""
    number = as_number(value, name, low, high)
    if not number.is_integer():
        raise DataError(f"{name} is {value!r}; pass a whole number.")
    return int(number)


def merge_duplicates(points: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct rows of positive weight, sorted, so that order and repeats change nothing."""
    order = np.flatnonzero(weights > 0)
    order = order[np.argsort(points[order, 0])]
    if (np.diff(points[order, 0]) == 0).any():
        order = order[np.lexsort(points[order].T[::-1])]
    ordered = points[order] + 0.0  # -0.0 becomes 0.0
    starts = np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
    return ordered[starts], np.add.reduceat(weights[order], starts)


def finite(values: Array) -> Array:
    """`values` with 0 in place of each NaN and infinity."""
    return np.where(np.isfinite(values), values, 0.0)
