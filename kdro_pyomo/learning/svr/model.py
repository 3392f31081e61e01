"""A fitted tensor-kernel regression."""

from functools import cached_property
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_points
from kdro_pyomo.errors import DataError, DomainError, SizeLimitError
from kdro_pyomo.kernels.blocks import row_blocks
from kdro_pyomo.learning.svr.dual import Solution
from kdro_pyomo.learning.svr.explicit import Monomials, weights_of
from kdro_pyomo.learning.svr.kernels import TensorKernel
from kdro_pyomo.learning.svr.multisets import multiset_count, multisets, products

MAX_WEIGHTS = 50_000_000


class TensorModel:
    """The function f(x) = w·φ(x) + b that `fit_tensor_svr` returns.

    Attributes
    ----------
    dual : ndarray, shape (n,)
        The dual variables u, one a training point.
    intercept : float or complex
    objective : float
        The primal objective.
    gap : float
        The duality gap as a share of `objective`, with an allowance for the tensor's rounding.
    iterations : int
        The number of Newton steps.
    method : {"features", "tensor"}
        How the dual was stored.
    """

    def __init__(
        self,
        kernel: TensorKernel,
        order: int,
        x: Array,
        solution: Solution,
        method: str,
        weights: Array | None,
    ) -> None:
        self.kernel, self.order, self.x, self._weights = kernel, order, x, weights
        self.dual, self.intercept, self.objective, self.gap, self.iterations = solution
        self.method = method

    @cached_property
    def _monomials(self) -> Monomials | None:
        series = self.kernel.series
        return None if series is None else Monomials(series, self.x.shape[1], self.order)

    @property
    def weights(self) -> Array | None:
        """The weights w, by degree and then in lexicographic order; None if they are infinite."""
        if self._weights is None and self._monomials is not None:
            if self._monomials.count > MAX_WEIGHTS:
                raise SizeLimitError(
                    f"The model has {self._monomials.count:,} weights, and at most "
                    f"{MAX_WEIGHTS:,} are listed; lower the degree, or use predict alone."
                )
            v = [block.conj() @ self.dual for _, block in self._monomials.blocks(self.x)]
            self._weights = weights_of(np.concatenate(v), self.order)
        return self._weights

    def predict(self, X: Any) -> Array:
        """The value of f at each row of `X`."""
        x = as_inputs(X, "X")
        if x.shape[1] != self.x.shape[1]:
            raise DataError(
                f"X has shape {x.shape}; pass {self.x.shape[1]} columns, as in the fit."
            )
        self.kernel.check(x, self.order)
        # A term of the kernel expansion costs about as much as ten features.
        affordable = min(10 * multiset_count(len(self.x), self.order - 1), MAX_WEIGHTS)
        finite = self._monomials is not None and self._monomials.count <= affordable
        expand = self._by_features if finite or self._weights is not None else self._by_kernel
        with np.errstate(all="ignore"):
            values = np.concatenate([expand(x[rows]) for rows in row_blocks(len(x), 32)])
        if not np.isfinite(values).all():
            raise DomainError(
                f"The kernel overflows at row {np.argmin(np.isfinite(values))} of X; "
                "scale the inputs down, or lower gamma."
            )
        return values + self.intercept

    def _by_features(self, x: Array) -> Array:
        weights, monomials = self.weights, self._monomials
        assert weights is not None and monomials is not None
        return sum((weights[rows] @ block for rows, block in monomials.blocks(x)), np.zeros(len(x)))

    def _by_kernel(self, x: Array) -> Array:
        """Σ K(x, x_i1, ..., x_i(m-1)) u_i1 ... u_i(m-1), over sorted tuples."""
        u, total = self.dual, np.zeros(len(x))
        # Of complex points m/2 are conjugated, and only the order within each group is free.
        size = self.order // 2 if np.iscomplexobj(u) else self.order - 1
        first, first_orderings = multisets(len(u), size)
        second, second_orderings = multisets(len(u), self.order - 1 - size)
        shares = second_orderings * products(u, second).conj()
        for rows in row_blocks(len(first), max(x.shape)):
            centres = products(self.x, first[rows]).conj()
            coefficients = first_orderings[rows] * products(u, first[rows])
            for share, factor in zip(shares, products(self.x, second), strict=True):
                total = total + share * (self.kernel(x * factor, centres) @ coefficients)
        return total


def as_inputs(values: Any, name: str) -> Array:
    """`as_points` for values that may be complex."""
    try:
        is_complex = np.iscomplexobj(values)
    except ValueError:  # ragged rows, which `as_points` reports
        is_complex = False
    if not is_complex:
        return as_points(values, name)
    values = np.asarray(values)
    return as_points(values.real, name) + 1j * as_points(values.imag, name)
