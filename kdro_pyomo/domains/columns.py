"""Read a domain's data, whose columns may carry labels and need not all be used."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_points, column_labels
from kdro_pyomo.errors import DomainError

Labels = list[Hashable] | None
Order = list[int] | None


def read_rows(table: Any, name: str) -> tuple[Array, Labels]:
    """An M x d array and its labels. A labelled column that is not numeric becomes NaN."""
    labels = column_labels(table)
    if labels is not None:
        columns = [column for _, column in table.items()]
    elif isinstance(table, dict):
        labels, columns = list(table), list(table.values())
    else:
        return as_points(table, name), None
    arrays = [_numbers(column) for column in columns]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1 or not arrays[0].size:
        raise DomainError(
            f"{name} has columns of shapes {[array.shape for array in arrays]}; "
            "pass columns of one length, with at least one row."
        )
    return np.column_stack(arrays), labels


def read_vector(values: Any, name: str, labels: Labels = None) -> tuple[Array, Labels]:
    """A scalar or a vector and its labels, arranged to follow `labels` if those are given."""
    if hasattr(values, "keys"):
        own = list(values.keys())
        cells = [_numbers(value) for _, value in values.items()]
        if not cells or any(cell.ndim for cell in cells):
            raise DomainError(f"{name} is {values!r}; pass one number for each label.")
        labels = labels or own
        return np.array(cells)[positions(own, labels, name)], labels
    vector = _numbers(values)
    if vector.ndim > 1 or not vector.size or np.isnan(vector).any():
        raise DomainError(f"{name} is {values!r}; pass a number, or one number a column.")
    return vector, labels


def positions(own: list[Hashable], labels: list[Hashable], name: str) -> list[int]:
    """Where each of `labels` stands in `own`, which must hold the same labels."""
    if own == labels:
        return list(range(len(own)))
    if len(own) != len(labels) or set(own) != set(labels):
        raise DomainError(f"{name} has the labels {own}; give it the labels {labels}.")
    return [own.index(label) for label in labels]


def take(values: Array, order: Order, name: str, names: Sequence[str]) -> Array:
    """The columns in use, in the samples' order, checked to be finite. A scalar is repeated."""
    if values.ndim == 0:
        values = np.full(len(names), values)
    elif order is not None:
        values = values[..., order]
    if not np.isfinite(values).all():
        index = tuple(np.argwhere(~np.isfinite(values))[0])
        row = f"row {index[0]}, " if values.ndim == 2 else ""
        cause = "a domain must be bounded" if np.isinf(values[index]) else "missing or not numeric"
        raise DomainError(
            f"{name} is {values[index]} in {row}column {names[index[-1]]} ({cause}); "
            "pass finite numbers."
        )
    return values


def brief(values: Array) -> str:
    """A scalar or a vector as short text."""
    if values.ndim == 0:
        return f"{values:.4g}"
    cells = [f"{value:.4g}" for value in values]
    return f"[{', '.join(cells if len(cells) <= 4 else [*cells[:2], '...', cells[-1]])}]"


def _numbers(values: Any) -> Array:
    # NumPy would turn dates into numbers without complaint.
    if getattr(getattr(values, "dtype", None), "kind", None) in ("M", "m"):
        return np.full(np.shape(values), np.nan)
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError):
        return np.full(np.array(values, dtype=object).shape, np.nan)
