"""Fit a tensor-kernel regression to real or complex data."""

import warnings
from typing import Any

import numpy as np

from kdro_pyomo.arrays import as_count, as_number
from kdro_pyomo.errors import DataError
from kdro_pyomo.learning.svr.costs import choose_method
from kdro_pyomo.learning.svr.dual import solve_dual
from kdro_pyomo.learning.svr.explicit import ExplicitForm, Monomials
from kdro_pyomo.learning.svr.kernels import make_kernel
from kdro_pyomo.learning.svr.losses import Loss
from kdro_pyomo.learning.svr.model import TensorModel, as_inputs
from kdro_pyomo.learning.svr.packed import PackedForm

MAX_ORDER = 64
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
    monomials = None if function.series is None else Monomials(function.series, x.shape[1], order)
    method = choose_method(
        function, monomials, x, order, method, as_number(max_memory, "max_memory")
    )
    # Shifting the inputs of a linear kernel moves only the intercept, and saves an offset's digits.
    linear = monomials is not None and max(monomials.degrees) == 1
    with np.errstate(all="ignore"):  # overflow is either stepped back from or reported
        explicit = (
            ExplicitForm(monomials, x) if monomials and (linear or method == "features") else None
        )
        if explicit and method == "features":
            solution = solve_dual(explicit, terms, targets, tol, max_iter)
        else:
            tensor = PackedForm(function, x - x.mean(axis=0) if linear else x, order)
            solution = solve_dual(tensor, terms, targets, tol, max_iter)
    if not solution.gap <= max(tol, _ACCEPTED_GAP):
        warnings.warn(
            f"The duality gap is {solution.gap:.1e} after {solution.iterations} steps; "
            "standardise X and y, lower C or the order, or raise tol or max_iter.",
            GapWarning,
            stacklevel=2,
        )
    weights = None
    if explicit:
        weights = explicit.weights(solution.u)
        solution = solution._replace(intercept=solution.intercept - weights @ explicit.means)
    return TensorModel(function, order, x, solution, method, weights)
