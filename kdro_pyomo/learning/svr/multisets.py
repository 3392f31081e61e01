"""Sorted index tuples, which number both monomials and the entries of a symmetric tensor."""

from math import comb

import numpy as np

from kdro_pyomo.arrays import Array


def multiset_count(items: int, size: int) -> int:
    """The number of rows of `multisets(items, size)`."""
    return comb(items + size - 1, size)


def multisets(items: int, size: int) -> tuple[Array, Array]:
    """Every sorted tuple of `size` indices below `items`, and its number of orderings.

    The rows are in lexicographic order.
    """
    rows = np.zeros((1, 0), dtype=np.int32)
    orderings, last, run = np.ones(1), np.zeros(1, dtype=int), np.zeros(1)
    for length in range(1, size + 1):
        choices = items - last
        parent = np.repeat(np.arange(len(rows)), choices)
        step = np.arange(len(parent)) - (np.cumsum(choices) - choices)[parent]
        last, run = last[parent] + step, np.where(step == 0, run[parent] + 1, 1)
        rows = np.column_stack([rows[parent], last.astype(np.int32)])
        orderings = orderings[parent] * length / run
    return rows, orderings


def products(values: Array, rows: Array) -> Array:
    """For each row of indices, the product of those entries (or rows) of `values`."""
    if rows.shape[1] == 0:
        return np.ones((len(rows), *values.shape[1:]), dtype=values.dtype)
    result = values[rows[:, 0]]
    for column in rows.T[1:]:
        result *= values[column]
    return result
