"""What a skilled user writes by hand. Each solves on `data.points` and returns the optimum."""

import logging

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
from pyomo.contrib import pyros
from pyomo.core.expr import LinearExpression
from scipy.spatial.distance import cdist

from benchmarks.instances import STEPS, add_oscillator, oscillator


def gram(data, x, y):
    return np.exp(-0.5 * cdist(x / data.bandwidth, y / data.bandwidth, "sqeuclidean"))


def low_rank_features(data, tolerance=1e-7):
    """Pivoted Cholesky, to the loosest tolerance that keeps the optimum within 1e-4."""
    count = len(data.points)
    factor, left, rank = np.zeros((min(count, 2000), count)), np.ones(count), 0
    while rank < len(factor) and left.max() >= tolerance:
        pivot = left.argmax()
        row = gram(data, data.points[[pivot]], data.points)[0]
        factor[rank] = (row - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(left[pivot])
        left -= factor[rank] ** 2
        rank += 1
    return factor[:rank].T


def majorant_and_risk(data):
    features = low_rank_features(data)
    f0, w = cp.Variable(), cp.Variable(features.shape[1])
    mean = features[: len(data.samples)].mean(axis=0)
    return f0 + features @ w, f0 + mean @ w + data.radius * cp.norm(w)


def least_squares_as_published(problem, data):
    """The paper's program: a full kernel expansion, and one constraint a point."""
    kernel = gram(data, data.points, data.points)
    spectrum, vectors = np.linalg.eigh(kernel)
    root = vectors * np.sqrt(spectrum.clip(0))
    theta, f0, beta = cp.Variable(len(problem.b)), cp.Variable(), cp.Variable(len(kernel))
    f = kernel @ beta
    below = [
        cp.sum_squares(matrix @ theta - problem.b) <= f0 + f[j]
        for j, matrix in enumerate(problem.matrices(data.points))
    ]
    risk = f0 + cp.mean(f[: len(data.samples)]) + data.radius * cp.norm(beta @ root)
    # At its default 1e-8, Clarabel gives up on the smallest instance; this is accurate enough.
    loose = {"tol_gap_rel": 1e-5, "tol_feas": 1e-5}
    return cp.Problem(cp.Minimize(risk), below).solve(solver="CLARABEL", **loose)


def least_squares_tuned(problem, data):
    """Low-rank features, and all losses in one vectorised cone."""
    (majorant, risk), theta = majorant_and_risk(data), cp.Variable(len(problem.b))
    matrices = problem.matrices(data.points)
    products = matrices.reshape(-1, len(problem.b)) @ theta - np.tile(problem.b, len(matrices))
    residuals = cp.reshape(products, matrices.shape[:2], order="C")
    column = cp.reshape(majorant - 1, (len(matrices), 1), order="C")
    below = cp.SOC(majorant + 1, cp.hstack([2 * residuals, column]), axis=1)
    return cp.Problem(cp.Minimize(risk), [below]).solve(solver="CLARABEL")


def farmer_extensive_form(data):
    """One vectorised copy of the recourse a point, in units that make all its numbers near 1."""
    (majorant, risk), count = majorant_and_risk(data), len(data.points)
    acres = 100 * cp.Variable(3, nonneg=True)
    buy, sell = (1000 * cp.Variable((count, width), nonneg=True) for width in (2, 4))
    crops = [data.points[:, k] * acres[k] for k in range(3)]
    cost = acres @ [150, 230, 260] + buy @ [238, 210] - sell @ [170, 150, 36, 10]
    rows = [crops[k] + buy[:, k] - sell[:, k] >= need for k, need in enumerate([200, 240])]
    rows += [sell[:, 2] + sell[:, 3] <= crops[2], sell[:, 2] <= 6000, cp.sum(acres) <= 500]
    rows = [row.expr / 1000 <= 0 for row in rows] + [cost / 1e5 <= majorant]
    return 1e5 * cp.Problem(cp.Minimize(risk), rows).solve(solver="CLARABEL")


def control_by_cloning(data):
    """Pyomo with one copy of the dynamics a point, low-rank features, and IPOPT."""
    features = low_rank_features(data)
    m = pyo.ConcreteModel()
    m.u = pyo.Var(range(STEPS), bounds=(-1, 1), initialize=0)
    m.f0, m.w = pyo.Var(initialize=0), pyo.Var(range(features.shape[1]), initialize=0)
    m.length = pyo.Var(bounds=(1e-7, None), initialize=1)
    w = list(m.w.values())

    def above(row):
        return m.f0 + LinearExpression(linear_coefs=row.tolist(), linear_vars=w)

    @m.Block(range(len(features)))
    def copy(block, j):
        cost = add_oscillator(block, m.u, data.points[j].tolist())
        block.below = pyo.Constraint(expr=cost <= above(features[j]))

    norm = (sum(weight**2 for weight in w) / m.length + m.length) / 2
    m.risk = pyo.Objective(expr=above(features[: len(data.samples)].mean(0)) + data.radius * norm)
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(m))
    return pyo.value(m.risk)


def control_by_pyros(lower, upper):
    """The oscillator's worst case on a square, with local solves throughout, as ours are."""
    m, ipopt, quiet = oscillator(), pyo.SolverFactory("ipopt"), logging.getLogger("pyomo")
    quiet.setLevel(logging.ERROR)
    results = pyo.SolverFactory("pyros").solve(
        m,
        first_stage_variables=list(m.u.values()),
        second_stage_variables=[],
        uncertain_params=list(m.xi.values()),
        uncertainty_set=pyros.BoxSet([(lower, upper)] * 2),
        local_solver=ipopt,
        global_solver=ipopt,
        objective_focus=pyros.ObjectiveType.worst_case,
        bypass_global_separation=True,
        progress_logger=quiet,
    )
    return results.final_objective_value


def evaluate_by_loop(controls, points):
    """Set the Params and call IPOPT, once a sample, on one model."""
    m, ipopt, losses = oscillator(), pyo.SolverFactory("ipopt"), []
    for t, control in enumerate(controls):
        m.u[t].fix(control)
    for point in points:
        m.xi.store_values(dict(enumerate(point)))
        pyo.assert_optimal_termination(ipopt.solve(m))
        losses.append(pyo.value(m.cost))
    return np.mean(losses)
