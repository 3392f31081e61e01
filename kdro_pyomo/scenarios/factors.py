"""LU factors of many matrices that have one sparsity pattern."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgbtrf, dgbtrs
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching, reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from kdro_pyomo.arrays import Array

MAX_BANDWIDTH = 80

# From right-hand sides of shape (matrices, size, k), and whether to transpose, to solutions.
Solve = Callable[[Array, bool], Array]


class Factoriser:
    """Narrow matrices go end to end into one LAPACK call; wide ones to SuperLU, one by one.

    A singular matrix gives NaN for its own solutions only.
    """

    def __init__(self, rows: Array, columns: Array, size: int) -> None:
        self.rows, self.columns, self.size = rows, columns, size
        place = rows.astype(np.int32), columns.astype(np.int32)
        pattern = csr_array((np.ones(len(rows)), place), shape=(size, size))
        owners = maximum_bipartite_matching(pattern, perm_type="row")
        if (owners < 0).any():
            owners = np.arange(size)
        self.column_order = reverse_cuthill_mckee(pattern[owners])
        self.row_order = owners[self.column_order]
        self.row_place, self.column_place = map(np.argsort, (self.row_order, self.column_order))
        self.offsets = self.row_place[rows] - self.column_place[columns]
        self.below, self.above = self.offsets.max(initial=0), -self.offsets.min(initial=0)

    def __call__(self, entries: Array) -> Solve:
        narrow = self.below + self.above <= MAX_BANDWIDTH
        return self._banded(entries) if narrow else self._sparse(entries)

    def _banded(self, entries: Array) -> Solve:
        count, below, above = len(entries), self.below, self.above
        broken = ~np.isfinite(entries).all(axis=1)
        band = np.zeros((count, self.size, 2 * below + above + 1))
        band[:, self.column_place[self.columns], below + above + self.offsets] = entries
        band[broken] = 0
        factors, pivots, _ = dgbtrf(band.reshape(-1, band.shape[2]).T, below, above, overwrite_ab=1)
        singular = np.abs(factors[below + above]) < 1e-100
        factors[below + above, singular] = 1
        broken = singular.reshape(count, -1).any(axis=1)

        def solve(sides: Array, transposed: bool) -> Array:
            # In one call, a NaN would spread from one matrix to its neighbours.
            spoilt = broken | ~np.isfinite(sides).all(axis=(1, 2))
            sides = sides[:, self.column_order if transposed else self.row_order]
            sides[spoilt] = 0
            flat = sides.reshape(count * self.size, -1)
            if flat.size:
                flat, _ = dgbtrs(factors, below, above, flat, pivots, trans=int(transposed))
            found = flat.reshape(sides.shape)[
                :, self.row_place if transposed else self.column_place
            ]
            found[spoilt] = np.nan
            return found

        return solve

    @cached_property
    def _sparse_layout(self) -> tuple[Array, Array, csc_array]:
        """A column order that keeps the factors sparse, its inverse, and the pattern in it."""
        values, shape = (
            np.random.default_rng(0).uniform(1, 2, len(self.rows)),
            (self.size, self.size),
        )
        generic = _lu(csc_array((values, (self.rows, self.columns)), shape=shape), "COLAMD")
        place = np.arange(self.size) if generic is None else generic.perm_c
        numbers = np.arange(len(self.rows)), (self.rows, place[self.columns])
        return np.argsort(place), place, csc_array(numbers, shape=shape)

    def _sparse(self, entries: Array) -> Solve:
        order, place, numbers = self._sparse_layout
        pattern = numbers.indices, numbers.indptr
        factors = [
            _lu(csc_array((row[numbers.data], *pattern), numbers.shape), "NATURAL")
            for row in entries
        ]

        def solve(sides: Array, transposed: bool) -> Array:
            found = np.full(sides.shape, np.nan)
            for k, factor in enumerate(factors):
                if factor is not None:
                    found[k] = (
                        factor.solve(sides[k, order], "T")
                        if transposed
                        else factor.solve(sides[k])[place]
                    )
            return found

        return solve


def _lu(matrix: csc_array, ordering: str) -> Any:
    """None for a singular matrix."""
    if not np.isfinite(matrix.data).all():
        return None
    try:  # Supernodes do not pay on matrices as sparse as a model's.
        return splu(matrix, permc_spec=ordering, relax=1, panel_size=1)
    except RuntimeError:
        return None
