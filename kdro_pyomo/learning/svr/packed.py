"""The dual's polynomial term from the Gram tensor, with each distinct entry stored once."""

from collections.abc import Callable
from itertools import combinations
from math import comb

import numpy as np
from scipy.sparse import csc_array

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DomainError
from kdro_pyomo.kernels.blocks import row_blocks
from kdro_pyomo.learning.svr.form import Form, real_matrix
from kdro_pyomo.learning.svr.kernels import TensorKernel
from kdro_pyomo.learning.svr.multisets import multiset_count, multisets, products

# Taking a few j at once stores some zeros, but makes the matrix products wide enough to be fast.
_GROUP = 3


def tensor_entries(count: int, order: int, is_complex: bool) -> int:
    """About the number of entries that `PackedForm` stores for `count` points."""
    if is_complex or order == 2:
        return multiset_count(count, order // 2) ** 2
    return multiset_count(count + _GROUP // 2, order)


class PackedForm(Form):
    """The form as m F(u) = 2 Re Rᴴ T R, where R lists the monomials of degree m/2 in u.

    A sorted m-tuple splits into a lower half that ends in some j and an upper half that starts
    at j or later. So T is one dense block for each j, and each block is one matrix product.
    Complex entries are symmetric only within each half, and take one square block.
    """

    def __init__(self, kernel: TensorKernel, x: Array, order: int) -> None:
        self.order, self.half = order, order // 2
        self.halves, self.orderings = multisets(len(x), self.half)
        points = np.empty((len(self.halves), x.shape[1]), dtype=x.dtype)
        for rows in row_blocks(*points.shape):
            points[rows] = products(x, self.halves[rows])
        #: The lower halves, the first upper half, and the transposed block of T.
        self.blocks: list[tuple[Array, int, Array]] = []
        self.height = 0.0
        if np.iscomplexobj(x) or order == 2:
            block = self._entries(kernel, points.conj(), points)
            block /= 2
            self.blocks.append((np.arange(len(points)), 0, block))
            return
        sizes = range(self.half + 1)
        splits = np.array([[comb(a + b, a) for a in sizes] for b in sizes])
        first, last = self.halves[:, 0], self.halves[:, -1]
        leading = (self.halves == first[:, None]).sum(axis=1)
        trailing = (self.halves == last[:, None]).sum(axis=1)
        for j in range(0, len(x), _GROUP):
            lower = np.flatnonzero((j <= last) & (last < j + _GROUP))
            start, stop = np.searchsorted(first, [j, j + _GROUP])
            block = self._entries(kernel, points[start:], points[lower])
            # R counts the orderings within each half; this adds those across the halves.
            block *= comb(order, self.half) / 2
            step = first[start:stop, None] - last[lower]
            shared = splits[np.ix_(leading[start:stop], trailing[lower])]
            block[: stop - start] *= (step > 0) + (step == 0) / shared
            self.blocks.append((lower, int(start), block))

    def _entries(self, kernel: TensorKernel, left: Array, right: Array) -> Array:
        block = kernel(left, right)
        height = np.abs(block).max() if np.iscomplexobj(block) else max(block.max(), -block.min())
        if not np.isfinite(height):
            raise DomainError(
                f"The kernel is {height} on these inputs, past the largest float (1.8e308); "
                "scale the inputs down, or lower gamma."
            )
        self.height = max(self.height, height)
        return block

    def _apply(self, monomials: Array) -> Array:
        """(T + Tᴴ) @ monomials."""
        result = np.zeros_like(monomials)
        for lower, start, block in self.blocks:
            result[lower] += block.T @ monomials[start:]
            result[start:] += (block @ monomials[lower].conj()).conj()
        return result

    def _monomials(self, u: Array, *left_out: int) -> Array:
        """R, or its derivative in the factors `left_out`."""
        return self.orderings * products(u, np.delete(self.halves, left_out, axis=1))

    def _jacobian(self, slopes: Array, count: int, start: int = 0) -> csc_array:
        """The transposed Jacobian of R[start:]."""
        values, rows = slopes[start:].ravel(), self.halves[start:].ravel()
        offsets = np.arange(0, len(rows) + 1, self.half, dtype=rows.dtype)
        return csc_array((values, rows, offsets), shape=(count, len(offsets) - 1))

    def _slopes(self, u: Array) -> Array:
        return np.column_stack([self._monomials(u, slot) for slot in range(self.half)])

    def gradient(self, u: Array) -> Array:
        jacobian = self._jacobian(self._slopes(u).conj(), len(u))
        return jacobian @ self._apply(self._monomials(u)) / self.half

    def hessian(self, u: Array) -> Array:
        count, slopes = len(u), self._slopes(u)
        applied = np.empty((len(self.halves), count), dtype=u.dtype)
        for lower, start, block in self.blocks:
            applied[lower] = (self._jacobian(slopes, count, start) @ block).T
        plain = self._jacobian(slopes.conj(), count) @ applied
        conjugate, pull = np.zeros_like(plain), self._apply(self._monomials(u))
        for a, b in combinations(range(self.half), 2):
            cells = self.halves[:, a], self.halves[:, b]
            np.add.at(conjugate, cells, pull * self._monomials(u, a, b).conj())
        return real_matrix(plain + plain.conj().T, conjugate + conjugate.T) / self.half

    def line(self, u: Array, du: Array) -> Callable[[float], float]:
        # Column k holds the coefficient of t^k in R(u + t du).
        terms = np.zeros((len(self.halves), self.half + 1), dtype=u.dtype)
        terms[:, 0] = self.orderings
        for factor in self.halves.T:
            terms = terms * u[factor, None] + np.roll(terms, 1, axis=1) * du[factor, None]
        pairs = sum(
            (terms[start:].T @ block) @ terms[lower].conj() for lower, start, block in self.blocks
        )
        powers = np.add.outer(np.arange(self.half + 1), np.arange(self.half + 1))
        slope = np.bincount(powers.ravel(), (powers * np.real(pairs)).ravel())[:0:-1] / self.half
        return lambda t: float(np.polyval(slope, t))

    def rounding(self, u: Array) -> float:
        # Each entry is rounded on its own, however much the exact entries cancel.
        return float(np.finfo(float).eps * self.height * np.linalg.norm(u) ** self.order)
