"""One small setting, and answers on it that are computed without the package."""

from functools import cache

import clarabel
import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import identify_variables
from scipy.optimize import minimize_scalar
from scipy.sparse import csc_matrix

import kdro_pyomo as kd

POINTS = np.linspace(0.5, 2.0, 7)
SAMPLES = POINTS[[1, 2, 2, 4]]
BANDWIDTH, RADIUS = 0.5, 0.2


def setting(**changes):
    return {
        "samples": SAMPLES,
        "domain": kd.Points(POINTS[:, None]),
        "kernel": kd.Gaussian(BANDWIDTH),
        "ambiguity": kd.MMDBall(RADIUS),
    } | changes


def block(uncertain, **changes):
    return kd.DRORobustify(uncertain=uncertain, **setting(**changes))


def features(points, bandwidth):
    scaled = np.reshape(points, (len(points), -1)) / bandwidth
    gram = np.exp(-0.5 * ((scaled[:, None] - scaled[None]) ** 2).sum(axis=2))
    values, vectors = np.linalg.eigh(gram)
    return vectors * np.sqrt(values.clip(0))


def worst_mean(losses, radius=RADIUS):
    """The largest mean of the losses at POINTS, over the distributions in the ball."""
    return _primal(tuple(np.broadcast_to(losses, POINTS.shape)), radius)


@cache
def _primal(losses, radius):
    count, phi = len(POINTS), features(POINTS, BANDWIDTH).T
    masses = (POINTS[:, None] == SAMPLES).mean(axis=1)
    rows = np.vstack([np.ones(count), -np.eye(count), np.zeros(count), -phi])
    sides = np.r_[1, np.zeros(count), radius, -phi @ masses]
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(count)]
    cones.append(clarabel.SecondOrderConeT(count + 1))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    problem = csc_matrix((count, count)), -np.array(losses, float), csc_matrix(rows), sides, cones
    return -clarabel.DefaultSolver(*problem, settings).solve().obj_val


def least_risk(loss, lower=0.0, upper=4.0, radius=RADIUS):
    """The least worst mean of loss(x, POINTS) over one number x."""

    def risk(x):
        return worst_mean(loss(x, POINTS), radius)

    inner = minimize_scalar(risk, bounds=(lower, upper), options={"xatol": 1e-6}).fun
    return min(inner, risk(lower), risk(upper))


def clone_per_point(build, first_stage, points, masses, bandwidth, radius):
    """Program (7) from a whole model for each point, solved by the IPOPT executable."""
    m, phi = pyo.ConcreteModel(), features(points, bandwidth)
    m.f0, m.w = pyo.Var(initialize=0), pyo.Var(range(len(phi)), initialize=0.1)
    m.rows, copies = pyo.ConstraintList(), [build(point) for point in points]
    for j, copy in enumerate(copies):
        m.add_component(f"copy{j}", copy)
        (objective,) = copy.component_data_objects(pyo.Objective, active=True)
        objective.deactivate()
        sign = 1 if objective.is_minimizing() else -1
        m.rows.add(sign * objective.expr <= m.f0 + sum(p * m.w[k] for k, p in enumerate(phi[j])))
        shared = set(map(id, first_stage(copy)))
        for row in copy.component_data_objects(pyo.Constraint):
            if j and all(id(v) in shared for v in identify_variables(row.expr)):
                row.deactivate()  # The first copy has it, and IPOPT refuses repeated equalities.
        for ours, first in zip(first_stage(copy), first_stage(copies[0]), strict=True):
            if j and not ours.fixed:
                m.rows.add(ours == first)
    mean = sum(p * m.w[k] for k, p in enumerate(masses @ phi))
    m.risk = pyo.Objective(expr=m.f0 + mean + radius * pyo.sqrt(sum(w**2 for w in m.w.values())))
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(m))
    return sign * pyo.value(m.risk)


def newsvendor():
    """Order x at 1 a unit; a shortage is bought at 3 once the demand xi is known."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=1.0, mutable=True)
    m.x, m.short = pyo.Var(bounds=(0, 4)), pyo.Var(within=pyo.NonNegativeReals)
    m.cover = pyo.Constraint(expr=m.x + m.short >= m.xi)
    m.cost = pyo.Objective(expr=m.x + 3 * m.short)
    return m


def newsvendor_loss(x, xi, price=3):
    return x + price * np.maximum(xi - x, 0)


def wrapped_newsvendor(**changes):
    m = newsvendor()
    m.dro = block([m.xi], **{"first_stage": [m.x]} | changes)
    return m


def picture(model):
    """What a call that fails, or `remove`, must leave as it was."""
    variables = model.component_data_objects(pyo.Var)
    rows = model.component_data_objects((pyo.Constraint, pyo.Objective, pyo.Expression))
    return (
        [component.name for component in model.component_objects()],
        [(v.name, v.bounds, v.fixed) for v in variables],
        [(row.name, str(row.expr), row.active) for row in rows],
    )
