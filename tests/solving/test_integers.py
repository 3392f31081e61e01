"""Integer decisions and integer recourse, against enumeration."""

import itertools

import numpy as np
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from tests.block.oracles import POINTS, block, least_risk, newsvendor, worst_mean
from tests.solving.cases import scalar, square

pytestmark = pytest.mark.parametrize(
    "solver", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("gurobi", "scip")]
)


def assert_solves(model, solver, expected):
    result = kd.solve(model, solver, tol=1e-4)
    assert result.status == "converged"
    assert result.objective == pytest.approx(expected, rel=3e-4)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_an_integer_decision(solver, unit):
    m = scalar(lambda x, xi: unit * square(0.3 * x, xi), bounds=(0, 9))
    m.x.domain = pyo.Integers
    risks = [worst_mean(square(0.3 * x, POINTS)) for x in range(10)]
    assert_solves(m, solver, unit * min(risks))
    assert m.x.value == np.argmin(risks)


def test_integer_recourse_after_a_continuous_decision(solver):
    m = newsvendor()
    m.short.domain = pyo.NonNegativeIntegers
    m.cover.set_value(m.x + 0.5 * m.short >= m.xi)
    m.cost.set_value(m.x + 0.7 * m.short)
    m.dro = block([m.xi], first_stage=[m.x])
    # Between the steps of the recourse, a larger order only costs more.
    orders = np.arange(0, 2.01, 0.25)
    risks = [worst_mean(x + 0.7 * np.ceil(2 * (POINTS - x)).clip(0)) for x in orders]
    assert_solves(m, solver, min(risks))


def test_binary_and_continuous_decisions_with_recourse(solver):
    rents, capacities = np.array([0.2, 0.25, 0.9]), np.array([0.5, 0.6, 2])
    m = newsvendor()
    m.open = pyo.Var(range(3), within=pyo.Binary)
    m.room = pyo.Constraint(expr=m.x <= sum(c * m.open[k] for k, c in enumerate(capacities)))
    m.cost.set_value(m.x + 4 * m.short + sum(r * m.open[k] for k, r in enumerate(rents)))
    m.dro = block([m.xi], first_stage=[m.x, m.open])
    risks = [
        rents @ chosen
        + least_risk(lambda x, xi: x + 4 * (xi - x).clip(0), upper=capacities @ chosen)
        for chosen in itertools.product([0, 1], repeat=3)
    ]
    assert_solves(m, solver, min(risks))


def test_a_special_ordered_set(solver):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(range(2), bounds=(0, 0.8))
    m.only_one = pyo.SOSConstraint(var=m.x, sos=1)
    m.cost = pyo.Objective(expr=square(m.x[0] + 0.5 * m.x[1], m.xi))
    m.dro = block([m.xi])
    assert_solves(m, solver, least_risk(square, upper=0.8))
    assert m.x[1].value == pytest.approx(0, abs=1e-6)
