"""Fit a tensor-kernel regression to real or complex data."""

import warnings
from bisect import bisect
from decimal import Decimal
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_count, as_number
from kdro_pyomo.errors import DataError, SizeLimitError
from kdro_pyomo.learning.svr.dual import solve_dual
from kdro_pyomo.learning.svr.explicit import ExplicitForm, Monomials
from kdro_pyomo.learning.svr.kernels import TensorKernel, make_kernel
from kdro_pyomo.learning.svr.losses import Loss
from kdro_pyomo.learning.svr.model import TensorModel, as_inputs
from kdro_pyomo.learning.svr.multisets import multiset_count
from kdro_pyomo.learning.svr.packed import PackedForm, tensor_entries

MAX_ORDER = 64
_TYPICAL_ITERATIONS = 15
_ACCEPTED_GAP = 1e-6


class GapWarning(UserWarning):
    """The fit ended with a duality gap above the tolerance."""


def fit_tensor_svr(
    X: Any,
    y: Any,
    order: int = 4,
    kernel: Any = "linear",
    loss: str = "squared",
    C: float = 1.0,
    *,
    epsilon: float = 0.1,
    rho: float = 1.0,
    degree: int = 2,
    gamma: float = 1.0,
    coef0: float = 1.0,
    alpha: float = 1.0,
    method: str = "auto",
    tol: float = 1e-10,
    max_iter: int = 300,
    max_memory: float = 2000.0,
) -> TensorModel:
    """`TensorSVR` as a function, which needs no scikit-learn and also takes complex data.

    If `X` or `y` is complex, so are the weights and predictions, and the loss is that of each
    residual's modulus.

    Parameters
    ----------
    X : array_like, shape (n, d)
    y : array_like, shape (n,)
    order, kernel, loss, C, epsilon, rho, degree, gamma, coef0, alpha
        As for `TensorSVR`.
    method, tol, max_iter, max_memory
        As for `TensorSVR`.

    Returns
    -------
    TensorModel
    """
    x, targets = as_inputs(X, "X"), as_inputs(y, "y")
    if targets.shape != (len(x), 1):
        raise DataError(f"y has shape {np.shape(y)}; pass {len(x)} values, one a row of X.")
    order = as_count(order, "order", 2, MAX_ORDER)
    if order % 2:
        raise DataError(f"order is {order}; pass an even number such as 2, 4 or 6.")
    dtype = np.result_type(x, targets)
    x, targets = x.astype(dtype, copy=False), targets[:, 0].astype(dtype)
    terms = Loss.named(loss, C, epsilon, rho)
    tol, max_iter = as_number(tol, "tol", 1e-15, 1), as_count(max_iter, "max_iter")
    function = make_kernel(kernel, degree, gamma, coef0, alpha)
    function.check(x, order)
    monomials = _choose(function, x, order, method, as_number(max_memory, "max_memory"))
    with np.errstate(all="ignore"):  # overflow is either stepped back from or reported
        form = PackedForm(function, x, order) if monomials is None else ExplicitForm(monomials, x)
        solution = solve_dual(form, terms, targets, tol, max_iter)
    if not solution.gap <= max(tol, _ACCEPTED_GAP):
        warnings.warn(
            f"The duality gap is {solution.gap:.1e} after {solution.iterations} steps; "
            "standardise X and y, lower C or the order, or raise tol or max_iter.",
            GapWarning,
            stacklevel=2,
        )
    if not isinstance(form, ExplicitForm):
        return TensorModel(function, order, x, solution)
    weights = form.weights(solution.u)
    solution = solution._replace(intercept=solution.intercept - weights @ form.means)
    return TensorModel(function, order, x, solution, weights)


def _choose(
    kernel: TensorKernel, x: Array, order: int, method: str, megabytes: float
) -> Monomials | None:
    """The explicit features if they are the cheapest method that fits; None for the tensor."""
    if method not in ("auto", "features", "tensor"):
        raise DataError(f"method is {method!r}; pass 'auto', 'features' or 'tensor'.")
    (count, dim), is_complex = x.shape, np.iscomplexobj(x)
    monomials = None if kernel.series is None else Monomials(kernel.series, dim, order)
    if monomials is None and method == "features":
        raise DataError("The kernel has infinitely many features; pass method='tensor' or 'auto'.")

    def needs(name: str, n: int) -> tuple[int, int]:
        """The bytes and the multiplications that a method takes for n points."""
        if name == "features" and monomials is not None:
            stored = monomials.count * (n + 8 + max(monomials.degrees))
            work = monomials.count * n * (n // 2 + 60) * _TYPICAL_ITERATIONS
        else:
            entries = tensor_entries(n, order, is_complex)
            stored = entries * (3 if is_complex else 1)
            stored += multiset_count(n, order // 2) * (2 * dim + n + 2 * order)
            work = entries * (int(kernel.column_cost * dim) + 20 * order * _TYPICAL_ITERATIONS)
        return x.itemsize * (stored + 7 * n * n), work  # with the Newton system and its parts

    names = [name for name in ("features", "tensor") if method in ("auto", name)]
    names = names if monomials is not None else ["tensor"]
    fitting = [name for name in names if needs(name, count)[0] <= 1e6 * megabytes]
    if fitting:
        cheapest = min(fitting, key=lambda name: needs(name, count)[1])
        return monomials if cheapest == "features" else None
    name = min(names, key=lambda name: needs(name, count)[0])
    most = bisect(range(1, count), 1e6 * megabytes, key=lambda n: needs(name, n)[0])
    raise SizeLimitError(
        f"The {name} of {count:,} points at order {order} would take "
        f"{Decimal(needs(name, count)[0]) / 10**6:.3g} MB, above max_memory={megabytes:g} MB, "
        f"which holds {most:,} points; use fewer points or a lower order, or raise max_memory."
    )
