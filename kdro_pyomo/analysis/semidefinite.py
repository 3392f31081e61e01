"""The worst weights on given points, from the semidefinite dual (25).

For centred features D, with one row a point, the primal is

    max l·α   over   α ≥ 0,   Σα = 1,   ‖Dᵀα‖² ≤ ε².

Its Lagrangian is at most t for every α exactly when, with c = l + x + y and y ≥ 0,

    [[λ DDᵀ, -c/2], [-cᵀ/2, t + x - λε²]] ⪰ 0.

DDᵀ is singular to rounding, so that matrix has no interior. It forces c = Dv, which leaves the
congruent [[κ I, -εv/2], [-εvᵀ/2, t + x - κ]] ⪰ 0 with κ = λε². That form also holds at ε = 0.
"""

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SizeLimitError, SolverError, SolverUnavailableError
from kdro_pyomo.features.space import Space

MAX_POINTS = 1000


def semidefinite_weights(space: Space, radius: float, points: Array, losses: Array) -> Array:
    """The weights in the ball that maximise the mean of `losses`: the multipliers of y ≥ 0."""
    try:
        import cvxpy as cp
    except ImportError:
        raise SolverUnavailableError(
            "method='sdp' needs CVXPY; pip install 'kdro-pyomo[sdp]', or use method='support', "
            "which has the same optimum."
        ) from None
    if len(points) > MAX_POINTS:
        raise SizeLimitError(
            f"method='sdp' takes at most {MAX_POINTS:,} points, not {len(points):,}; pass a "
            "smaller support, or use method='support', which has the same optimum."
        )
    basis = space.basis(points, radius)
    rank = len(basis.mean)
    v, t, x, kappa = cp.Variable(rank), cp.Variable(), cp.Variable(), cp.Variable()
    stretch = radius * (np.eye(rank) if basis.metric is None else basis.metric)
    edge = cp.reshape(-stretch @ v / 2, (rank, 1), order="C")
    corner = cp.reshape(t + x - kappa, (1, 1), order="C")
    matrix = cp.bmat([[kappa * np.eye(rank), edge], [edge.T, corner]])
    scaled = (losses - losses.min()) / (np.ptp(losses) or 1)
    covered = scaled + x <= (basis.values - basis.mean) @ v
    problem = cp.Problem(cp.Minimize(t), [covered, matrix >> 0])
    try:
        problem.solve(solver=cp.CLARABEL)
    except cp.SolverError as error:
        raise SolverError(f"The semidefinite program failed ({error}); use 'support'.") from error
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise SolverError(f"The semidefinite program is {problem.status}; use method='support'.")
    weights = np.clip(covered.dual_value, 0, None)
    return weights / weights.sum()
