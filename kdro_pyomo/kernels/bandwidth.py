"""The median heuristic, on standardised columns."""

from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, merge_duplicates
from kdro_pyomo.errors import DataError

MAX_ROWS = 500
_ROUNDING = 64 * np.finfo(float).eps


def median_bandwidth(samples: Array, weights: Array, fallback: Any = None) -> Array:
    """One bandwidth a column: its deviation times the median standardised distance.

    The median is over pairs of distinct rows, weighted by the product of their weights. Past
    `MAX_ROWS` distinct rows it is taken on an even subsample. A column that does not vary gets
    half its `fallback` width, or 1.
    """
    bandwidth = _half_widths(fallback, samples.shape[1])
    if not weights.all():
        samples, weights = samples[weights > 0], weights[weights > 0]
    columns = np.ascontiguousarray(samples.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    varies = high - low > _ROUNDING * np.maximum(-low, high)
    if not varies.any():
        return bandwidth
    # Dividing by the range first keeps the squares from overflowing or underflowing.
    span = (high - low)[varies]
    unit = (columns[varies] - low[varies, None]) / span[:, None]
    unit -= (unit @ weights)[:, None]
    deviation = span * np.sqrt(np.square(unit, out=unit) @ weights)
    rows, mass = _thin(*merge_duplicates(samples if varies.all() else samples[:, varies], weights))
    # Centred on medians, the bulk keeps its digits beside an offset or an outlier.
    middle = np.partition(rows, len(rows) // 2, axis=0)[len(rows) // 2]
    bandwidth[varies] = deviation * _median_distance((rows - middle) / deviation, mass)
    return bandwidth


def _half_widths(fallback: Any, dim: int) -> Array:
    if fallback is None:
        return np.ones(dim)
    try:
        width = np.broadcast_to(np.asarray(fallback, dtype=float), dim)
    except (TypeError, ValueError):
        raise DataError(f"fallback is {fallback!r}; pass {dim} widths, one a column.") from None
    return np.where(np.isfinite(width) & (width > 0), width / 2, 1.0)


def _thin(rows: Array, weights: Array) -> tuple[Array, Array]:
    """About `MAX_ROWS` rows that stand for all: the heavy ones, and the rest at even steps."""
    if len(rows) <= MAX_ROWS:
        return rows, weights
    heavy = np.flatnonzero(weights > 2 / MAX_ROWS)
    light = weights.copy()
    light[heavy] = 0
    total, count = np.cumsum(light), MAX_ROWS - len(heavy)
    # Irrational offsets neither tie with a cumulative weight nor resonate with a grid.
    offsets = np.arange(1, count + 1) * (np.sqrt(5) - 1) / 2 % 1
    picks = np.searchsorted(total, (np.arange(count) + offsets) * (total[-1] / count))
    picks, repeats = np.unique(picks, return_counts=True)
    return rows[np.r_[heavy, picks]], np.r_[weights[heavy], repeats * (total[-1] / count)]


def _median_distance(rows: Array, weights: Array) -> float:
    pairs = ~np.tri(len(rows), dtype=bool)
    norms, ones = np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))
    squares = (np.column_stack([-2 * rows, norms, ones]) @ np.vstack([rows.T, ones, norms]))[pairs]
    if np.ptp(weights) <= _ROUNDING * weights[0]:
        half = len(squares) // 2
        squares.partition(half)
        middle = np.array([squares[: len(squares) - half].max(), squares[half]])
    else:
        order = np.argsort(squares)
        total = np.cumsum(np.outer(weights, weights)[pairs][order])
        # Where half the weight falls between two distances, take both, as np.median does.
        middle = squares[order[np.searchsorted(total, total[-1] * (0.5 + np.r_[-1e-11, 1e-11]))]]
    # Rows that differ only by rounding must not give a bandwidth of zero.
    return float(np.sqrt(np.maximum(middle, 0)).mean()) or 1.0
