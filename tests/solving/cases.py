"""Models that several of these tests solve, and the primal problem as their oracle."""

import itertools

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo

import kdro_pyomo as kd
from benchmarks.instances import YIELDS, Data, LeastSquares, farmer, oscillator
from tests.block.oracles import block, features


def scalar(loss, start=0.0, bounds=(None, None), sense=pyo.minimize, **changes):
    """One decision x and one uncertain number xi, in the setting of the block's oracles."""
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(initialize=start, bounds=bounds)
    m.cost = pyo.Objective(expr=loss(m.x, m.xi), sense=sense)
    m.dro = block([m.xi], **changes)
    return m


def square(x, xi):
    return (x - xi) ** 2


def two_points(radius, points=(0, 2)):
    """Example 3.6 of the paper."""
    return scalar(
        lambda x, xi: xi / 2 + x, bounds=(0, 1), samples=[0.0], kernel=kd.Gaussian(2**0.5),
        domain=kd.Points(np.c_[list(points)]), ambiguity=kd.MMDBall(radius),
    )  # fmt: skip


def scarf():
    m = pyo.ConcreteModel()
    m.order, m.demand = pyo.Var(bounds=(0, None)), pyo.Param(initialize=900, mutable=True)
    m.dro = kd.DRORobustify(
        uncertain=[m.demand], samples=[778, 1022], domain=kd.Box([0], [2000]),
        kernel=kd.Polynomial(2), ambiguity=kd.MMDBall(0),
        loss=[15.2 * (m.demand - m.order), 10.1 * (m.order - m.demand)],
    )  # fmt: skip
    m.cost = pyo.Objective(expr=m.dro.risk)
    return m


def vertices(dim):
    return np.array(list(itertools.product([-1.0, 1.0], repeat=dim)))


def robust_farmer(radius, domain=None):
    m = farmer()
    m.dro = kd.DRORobustify(
        uncertain=[m.harvest], samples=np.outer([0.8, 1, 1.2], YIELDS), first_stage=[m.acres],
        domain=domain or kd.Points((1 + 0.3 * vertices(3)) * YIELDS),
        kernel=kd.Gaussian(0.3 * YIELDS), ambiguity=kd.MMDBall(radius),
    )  # fmt: skip
    return m


def robust_oscillator(samples=20, others=40):
    m = oscillator()
    m.dro = Data.draw(2, samples, others).block(m.xi, first_stage=[m.u])
    return m


def least_squares_on_a_box(dim, samples=20):
    problem, data = LeastSquares.draw(dim, size=4), Data.draw(dim, samples, 0)
    m = problem.model()
    m.dro = data.block(m.xi, domain=kd.Box(-1, 1))
    return m, problem, data


def values(variable):
    return np.array([entry.value for entry in variable.values()])


def primal(losses, points, count, bandwidth, radius):
    """The largest mean of `losses` within `radius` of the first `count` of the `points`."""
    phi = features(points, bandwidth)
    phi = phi[:, np.abs(phi).max(axis=0) > 1e-7]
    weights, size = cp.Variable(len(points), nonneg=True), np.abs(losses).max()
    ball = cp.norm(weights @ phi - phi[:count].mean(axis=0)) <= radius
    problem = cp.Problem(cp.Maximize(weights @ losses / size), [cp.sum(weights) == 1, ball])
    return size * problem.solve(solver="CLARABEL")
