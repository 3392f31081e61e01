"""The dual's polynomial term from explicit features."""

from collections.abc import Callable, Iterator

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.kernels.blocks import row_blocks
from kdro_pyomo.learning.svr.form import Form, real_matrix
from kdro_pyomo.learning.svr.multisets import multiset_count, multisets, products


class Monomials:
    """The features ρ_ν^(1/m) x^ν of a finite series: by degree, then in lexicographic order."""

    def __init__(self, series: Array, dim: int, order: int) -> None:
        self.series, self.dim, self.order = series, dim, order
        self.degrees = np.flatnonzero(series).tolist()
        self.count = sum(multiset_count(dim, degree) for degree in self.degrees)

    def blocks(self, x: Array) -> Iterator[tuple[slice, Array]]:
        """Some features' positions and their values (one row a feature), until all are seen."""
        columns, start = np.ascontiguousarray(x.T), 0
        for degree in self.degrees:
            indices, orderings = multisets(self.dim, degree)
            scales = (self.series[degree] * orderings) ** (1 / self.order)
            for rows in row_blocks(len(indices), len(x)):
                block = products(columns, indices[rows])
                block *= scales[rows, None]
                yield slice(start, start + len(block)), block
                start += len(block)


def weights_of(v: Array, order: int) -> Array:
    """The primal weights |v|^(m - 2) v."""
    return (v * v.conj()).real ** (order // 2 - 1) * v


class ExplicitForm(Form):
    """The form, stored as the D x n matrix of features."""

    def __init__(self, monomials: Monomials, x: Array) -> None:
        self.order = monomials.order
        self.features = np.empty((monomials.count, len(x)), dtype=x.dtype)
        self.means = np.empty(monomials.count, dtype=x.dtype)
        for rows, block in monomials.blocks(x):
            # Since Σu = 0 centring changes only the intercept, and it keeps an offset's digits.
            self.means[rows] = block.mean(axis=1)
            np.subtract(block, self.means[rows, None], out=self.features[rows])

    def _combine(self, u: Array) -> Array:
        return (self.features @ u.conj()).conj()

    def weights(self, u: Array) -> Array:
        """The primal weights that belong to u."""
        return weights_of(self._combine(u), self.order)

    def gradient(self, u: Array) -> Array:
        return self.weights(u) @ self.features

    def hessian(self, u: Array) -> Array:
        half, v = self.order // 2, self._combine(u)
        scales = np.abs(v) ** (half - 1)
        plain = np.zeros((len(u), len(u)), dtype=u.dtype)
        conjugate = np.zeros_like(plain)
        for rows in row_blocks(len(v), min(len(u), 64)):
            block = self.features[rows] * scales[rows, None]
            plain += block.T @ block.conj()
            if np.iscomplexobj(u):
                block *= np.sign(v[rows, None])
                conjugate += block.T @ block
        return real_matrix(half * plain, (half - 1) * (conjugate if np.iscomplexobj(u) else plain))

    def line(self, u: Array, du: Array) -> Callable[[float], float]:
        v, dv = self._combine(u), self._combine(du)
        return lambda t: float(np.vdot(dv, weights_of(v + t * dv, self.order)).real)
