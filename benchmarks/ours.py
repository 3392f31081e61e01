"""Our side of each workload, from building the Pyomo model to the result."""

import numpy as np
import pyomo.environ as pyo

import kdro_pyomo as kd
from benchmarks.column import column
from benchmarks.instances import farmer, oscillator
from kdro_pyomo.scenarios.compiled import compile_tape

TOLERANCE = 1e-4


def solved(model, tol=TOLERANCE):
    result = kd.solve(model, tol=tol)
    if result.status != "converged":
        raise RuntimeError(f"The solve did not converge:\n{result}")
    return result.objective


def least_squares(problem, data, tol=TOLERANCE, **changes):
    m = problem.model()
    m.dro = data.block(m.xi, **changes)
    return solved(m, tol)


def control(data, **changes):
    m = oscillator()
    m.dro = data.block(m.xi, first_stage=[m.u], **changes)
    return solved(m)


def farming(data):
    m = farmer()
    m.dro = data.block(m.harvest, first_stage=[m.acres])
    return solved(m)


def evaluate(data, controls, points):
    m = oscillator()
    m.dro = data.block(m.xi, first_stage=[m.u])
    m.u.set_values(dict(enumerate(controls)))
    return m.dro.evaluate(points).losses.mean()


def sweep(problem, data, radii):
    m = problem.model()
    m.dro = data.block(m.xi)
    return kd.sweep(m, radii, tol=TOLERANCE).objective.sum()


def cold_solves(problem, data, radii):
    return sum(least_squares(problem, data, ambiguity=kd.MMDBall(radius)) for radius in radii)


def receding_horizon(data, warm, steps=10):
    """The summed optima along a path of initial states, from one model or a new one each."""
    m, total = None, 0.0
    for angle in 0.1 * np.arange(steps):
        if m is None or not warm:
            compile_tape.cache_clear()
            m = oscillator()
            m.dro = data.block(m.xi, first_stage=[m.u], domain=kd.Box(-1, 1))
        m.x[0].fix(np.cos(angle))
        m.v[0].fix(-np.sin(angle))
        total += solved(m)
    return total


def robust_column(samples):
    m = column()
    m.dro = kd.DRORobustify(
        uncertain=[m.volatility, m.feed_fraction],
        samples=samples,
        domain=kd.Box.around(samples),
        ambiguity=kd.MMDBall(0.1),
        first_stage=[m.reflux],
    )
    return solved(m)


def nominal_column():
    m = column()
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(m))
    return pyo.value(m.cost)
