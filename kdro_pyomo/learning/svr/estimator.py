"""Tensor-kernel regression as a scikit-learn estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kdro_pyomo.arrays import Array
from kdro_pyomo.learning.svr.fitting import fit_tensor_svr


class TensorSVR(RegressorMixin, BaseEstimator):
    """Support vector regression with an ℓ^r penalty, r = order / (order - 1).

    It minimises C Σ_i L(y_i - w·φ(x_i) - b) + ||w||_r^r / r through the dual. Order 2 is
    ordinary support vector regression; higher orders approach the lasso's sparsity. For complex
    data use `fit_tensor_svr`.

    Parameters
    ----------
    order : int
        The kernel's number of arguments m: even, from 2 to 64.
    kernel : str, Kernel or SymPy function
        With p_t = gamma x1_t ... xm_t and s = Σ_t p_t: "linear" is s with gamma 1, "polynomial"
        (coef0 + s)^degree, "exponential" exp(s), "binomial" (1 - s)^-alpha, "szego"
        Π_t (1 - p_t)^-1 and "bergman" Π_t (1 - p_t)^-2. A SymPy function of s must have no
        negative Taylor coefficient. `Linear`, `Polynomial`, and their sums and products work too.
    loss : {"squared", "epsilon_insensitive", "absolute", "huber"}
        The squared loss is t² / 2.
    C : float
        The factor of the sum of the losses.
    epsilon : float
        The half-width of the ε-insensitive tube.
    rho : float
        The residual at which Huber's loss turns from t² / 2 to linear.
    degree, gamma, coef0, alpha
        See `kernel`.
    method : {"auto", "features", "tensor"}
        Store explicit features or the Gram tensor. "auto" takes the cheaper one that fits.
    tol : float
        The relative duality gap at which to stop. If rounding or `max_iter` leaves a gap above
        both this and 1e-6, there is a warning.
    max_iter : int
        The most Newton steps.
    max_memory : float
        Refuse a problem that is estimated to take more than this many megabytes.

    Attributes
    ----------
    dual_coef_ : ndarray, shape (n,)
        The dual variables u.
    intercept_ : float
    objective_ : float
        The primal objective.
    duality_gap_ : float
        The gap as a share of `objective_`.
    n_iter_ : int
    method_ : {"features", "tensor"}
    """

    def __init__(
        self,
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
    ) -> None:
        self.order, self.kernel, self.loss, self.C = order, kernel, loss, C
        self.epsilon, self.rho = epsilon, rho
        self.degree, self.gamma, self.coef0, self.alpha = degree, gamma, coef0, alpha
        self.method, self.tol, self.max_iter, self.max_memory = method, tol, max_iter, max_memory

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of `X` and the targets `y`."""
        X, y = validate_data(self, X, y, y_numeric=True)
        model = self.model_ = fit_tensor_svr(X, y, **self.get_params(deep=False))
        self.dual_coef_, self.intercept_ = model.dual, float(model.intercept.real)
        self.objective_, self.duality_gap_ = model.objective, model.gap
        self.n_iter_, self.method_ = model.iterations, model.method
        return self

    def predict(self, X: Any) -> Array:
        """The fitted function at each row of `X`."""
        check_is_fitted(self)
        return self.model_.predict(validate_data(self, X, reset=False))

    @property
    def coef_(self) -> Array:
        """The weights of finitely many features, in the order of `PolynomialFeatures`.

        Degrees that the kernel lacks are left out, so the linear kernel has one weight a column.
        """
        check_is_fitted(self)
        if (weights := self.model_.weights) is None:
            raise AttributeError(f"The kernel {self.kernel} has infinite features, so no coef_.")
        return weights
