"""Solve the dual by Newton's method along a barrier path.

The dual is: minimise F(u) + epsilon Σ|u_i| + q Σ|u_i|² / 2 - Re yᴴu, with Σu = 0 and |u_i| <= cap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.optimize import brentq

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DomainError
from kdro_pyomo.learning.svr.form import Form, real_matrix
from kdro_pyomo.learning.svr.losses import Loss

_SHRINK = 0.1
_PATIENCE = 8


class Solution(NamedTuple):
    """A dual point, with the primal objective and the relative gap that it certifies."""

    u: Array
    intercept: complex
    objective: float
    gap: float
    iterations: int


def solve_dual(form: Form, loss: Loss, y: Array, tol: float, max_iter: int) -> Solution:
    """The iterate of least duality gap: the first within `tol`, if rounding allows one."""
    level = y.mean()
    y = y - level
    u, outputs = np.zeros_like(y), np.zeros_like(y)
    best = _certify(form, loss, y, u, outputs, 0.0)
    mu, centred, stalls, iteration = best.objective / len(y), False, 0, 0
    while best.gap > tol and iteration < max_iter and stalls < _PATIENCE:
        iteration += 1
        # Taking the curvature before mu shrinks makes the step follow the path's tangent.
        a, b = loss.barrier(u, mu)
        hessian = form.hessian(u)
        hessian += real_matrix(np.diag(a + b * np.abs(u) ** 2 / 2), np.diag(b * u * u / 2))
        floor = 0.01 * tol * best.objective / len(y)
        if centred:
            mu = max(_SHRINK * mu, min(mu, floor))
        gradient = outputs - y + loss.barrier(u, mu)[0] * u
        du, multiplier = _newton_step(hessian, gradient)
        decrement = -np.vdot(du, gradient + multiplier).real - form.rounding(u)
        centred = decrement < 0.5 * len(y) * mu
        u = u + _step_length(form, loss, y - multiplier, u, du, mu) * du
        outputs = form.gradient(u)
        candidate = _certify(form, loss, y, u, outputs, multiplier)
        settled = decrement < tol * best.objective and (mu <= floor or loss.cap == np.inf)
        stalls += settled and candidate.gap > best.gap / 2
        best = min(best, candidate, key=lambda solution: solution.gap)
    return best._replace(intercept=best.intercept + level, iterations=iteration)


def _certify(
    form: Form, loss: Loss, y: Array, u: Array, outputs: Array, multiplier: complex
) -> Solution:
    intercept = loss.intercept(y - outputs, multiplier)
    power = np.vdot(u, outputs).real  # both K[u^m] and ||w||_r^r
    primal = loss.primal(y - outputs - intercept) + abs(power) * (1 - 1 / form.order)
    dual = np.vdot(u, y).real - power / form.order - loss.dual(u)
    gap = (abs(primal - dual) + form.rounding(u)) / primal if primal else 0.0
    return Solution(u, intercept, float(primal), float(gap), 0)


def _newton_step(hessian: Array, gradient: Array) -> tuple[Array, complex]:
    """The Newton step that keeps Σu = 0, and that constraint's multiplier."""
    units = np.array([1, 1j] if np.iscomplexobj(gradient) else [1.0])
    flat = (units.conj()[:, None] * gradient).real.ravel()
    sums = np.repeat(np.eye(len(units)), len(gradient), axis=0)
    solved = cho_solve(_factor(hessian), np.column_stack([flat, sums]), check_finite=False)
    multiplier = -np.linalg.solve(sums.T @ solved[:, 1:], sums.T @ solved[:, 0])
    step = -(solved[:, 0] + solved[:, 1:] @ multiplier).reshape(len(units), -1)
    # Rounding leaves a small sum; give it to the entries that are freest to move.
    freedom = 1 / hessian.diagonal().reshape(step.shape)
    step -= freedom * (step.sum(axis=1) / freedom.sum(axis=1))[:, None]
    return units @ step, units @ multiplier


def _factor(hessian: Array) -> tuple[Array, bool]:
    """Cholesky's factor, after raising the diagonal as far as rounding makes necessary."""
    diagonal = np.abs(hessian.diagonal())
    if np.isfinite(diagonal).all():
        for shift in [0, *np.logspace(-15, 6, 22)]:
            np.fill_diagonal(hessian, diagonal * (1 + shift))
            try:
                return cho_factor(hessian.T, lower=True, check_finite=False)
            except LinAlgError:
                continue
    raise DomainError(
        f"The dual's curvature reaches {diagonal.max():.3g} and cannot be factored; "
        "standardise X and y, or lower C or the order."
    )


def _step_length(form: Form, loss: Loss, y: Array, u: Array, du: Array, mu: float) -> float:
    """Minimise along du. Slopes keep their digits where differences of values would not."""
    polynomial, linear = form.line(u, du), np.vdot(du, y).real

    def slope(t: float) -> float:
        point = u + t * du
        return polynomial(t) + np.vdot(du, loss.barrier(point, mu)[0] * point).real - linear

    return _first_root(slope, min(0.99 * loss.reach(u, du), form.order))


def _first_root(slope: Callable[[float], float], high: float) -> float:
    """The root of an increasing function in [0, high], or the end nearest to it."""
    if not slope(0) < 0:
        return 0.0
    if slope(high) <= 0:
        return high
    while high > 1e-300 and not slope(high / 8) < 0:  # also steps back from an overflow
        high /= 8
    return brentq(slope, high / 8, high, xtol=1e-4 * high) if slope(high) < np.inf else high / 8
