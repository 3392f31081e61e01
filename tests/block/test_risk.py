"""Objectives, `risk`, and several blocks."""

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression
from scipy.optimize import brentq, minimize_scalar

import kdro_pyomo as kd
from tests.block.oracles import POINTS, block, least_risk, newsvendor, newsvendor_loss, worst_mean
from tests.block.routes import both_routes, by_exchange, close_to


def bare():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1.0, mutable=True), pyo.Var(bounds=(0, 4), initialize=0.6)
    return m


@both_routes
def test_a_maximised_profit_gets_its_worst_case_low(solve):
    m = newsvendor()
    m.cost.set_value(10 - m.cost.expr)
    m.cost.sense = pyo.maximize
    m.dro = block([m.xi], first_stage=[m.x])
    expected = close_to(10 - least_risk(newsvendor_loss))
    assert solve(m) == expected
    assert pyo.value(m.dro.risk) == expected and m.dro.worst_case().value == expected


@both_routes
@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_risk_in_an_objective(sense, solve):
    m = bare()
    m.dro = block([m.xi], loss=(m.x - m.xi) ** 2)
    m.total = pyo.Objective(expr=int(sense) * (m.x + 3 * m.dro.risk), sense=sense)
    assert solve(m) == close_to(int(sense) * least_risk(lambda x, xi: x + 3 * (x - xi) ** 2))
    assert pyo.value(m.dro.risk) == close_to(worst_mean((m.x.value - POINTS) ** 2))


@both_routes
def test_risk_in_a_constraint(solve):
    m = newsvendor()
    m.cost.set_value(m.x)
    m.dro = block([m.xi], loss=m.short, first_stage=[m.x])
    m.limit = pyo.Constraint(expr=m.dro.risk <= 0.2)
    assert solve(m) == close_to(brentq(lambda x: worst_mean((POINTS - x).clip(0)) - 0.2, 0, 2))
    assert pyo.value(m.dro.risk) == close_to(0.2)


def test_risk_in_a_slack_constraint_is_still_the_risk():
    m = bare()
    m.dro = block([m.xi], loss=(m.x - m.xi) ** 2)
    m.limit, m.cost = pyo.Constraint(expr=m.dro.risk <= 50), pyo.Objective(expr=(m.x - 3) ** 2)
    by_exchange(m)
    assert len(m.dro.majorant) == len(POINTS)
    assert pyo.value(m.dro.risk) == close_to(worst_mean((3 - POINTS) ** 2))


@both_routes
@pytest.mark.parametrize("same_data", [True, False])
def test_two_blocks(same_data, solve):
    m = bare()
    m.eta = pyo.Param(initialize=1.0, mutable=True)
    other = m.xi if same_data else m.eta
    m.state = pyo.Var()
    m.law = pyo.Constraint(expr=m.state == m.x - m.xi)
    m.first = block([m.xi], loss=m.state**2, first_stage=[m.x])
    miss = m.state + 1 if same_data else m.x - other + 1
    m.second = block([other], loss=2 * miss**2, first_stage=[m.x], ambiguity=kd.MMDBall(0.4))
    m.total = pyo.Objective(expr=m.first.risk + m.second.risk)

    def total(x):
        return worst_mean((x - POINTS) ** 2) + worst_mean(2 * (x - POINTS + 1) ** 2, 0.4)

    assert solve(m) == close_to(minimize_scalar(total, bounds=(0, 4)).fun)
    m.second.remove()
    assert not m.law.active
    m.first.remove()
    assert m.law.active


@both_routes
def test_an_indexed_block(solve):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param([1, 2], initialize=1.0, mutable=True), pyo.Var(bounds=(0, 4))
    m.dro = kd.DRORobustify(
        [1, 2],
        uncertain=lambda m, k: m.xi[k],
        loss=lambda m, k: k * (m.x - m.xi[k]) ** 2,
        samples=[1.0],
        domain=kd.Box(0, 3),
        ambiguity=kd.AnyDistribution(),
    )
    m.total = pyo.Objective(expr=m.dro[1].risk + m.dro[2].risk)
    assert solve(m) == close_to(3 * 1.5**2)
    m.dro[2].remove()
    assert list(m.dro) == [1]


KINKS = {
    "pieces": (
        lambda m: (slope * (m.xi - m.x) for slope in (2, -1)),
        lambda x, xi: np.maximum(2 * (xi - x), x - xi),
    ),
    "abs": (lambda m: 2 * abs(m.x - m.xi) + 0.1 * m.x, lambda x, xi: 2 * abs(x - xi) + 0.1 * x),
    "max": (lambda m: m.x + 3 * MaxExpression((m.xi - m.x, 0)), newsvendor_loss),
    "min": (lambda m: m.x - 3 * MinExpression((m.x - m.xi, 0)), newsvendor_loss),
    "uncertain price": (
        lambda m: m.xi * abs(m.x - m.xi) + abs(m.x - 1) / m.xi,
        lambda x, xi: xi * abs(x - xi) + abs(x - 1) / xi,
    ),
    "nested": (
        lambda m: MaxExpression((abs(m.x - m.xi) - 0.2, 0)),
        lambda x, xi: (abs(x - xi) - 0.2).clip(0),
    ),
}


@both_routes
@pytest.mark.parametrize("name", KINKS)
def test_kinks(name, solve):
    m, (loss, oracle) = bare(), KINKS[name]
    m.dro = block([m.xi], loss=loss(m))
    m.cost = pyo.Objective(expr=m.dro.risk)
    assert solve(m) == close_to(least_risk(oracle))


@pytest.mark.scip
def test_an_uncertain_price_of_a_kink_reaches_a_solver_without_abs():
    m, (loss, oracle) = bare(), KINKS["uncertain price"]
    m.x.domain = pyo.Integers
    m.cost = pyo.Objective(expr=loss(m))
    m.dro = block([m.xi])
    expected = min(worst_mean(oracle(x, POINTS)) for x in range(5))
    assert kd.solve(m, solver="scip", tol=1e-4).objective == close_to(expected)


def test_a_kink_with_a_price_of_either_sign_keeps_its_value():
    m = bare()
    m.dro = block([m.xi], loss=(m.xi - 1) * abs(m.x - m.xi))
    m.x = 3
    np.testing.assert_allclose(m.dro.evaluate(POINTS).losses, (POINTS - 1) * (3 - POINTS))


@both_routes
def test_a_kink_in_a_constraint(solve):
    m = bare()
    m.near = pyo.Constraint(expr=abs(m.x - m.xi) <= 1)
    m.cost = pyo.Objective(expr=m.x * m.xi)
    m.dro = block([m.xi], first_stage=[m.x])
    assert solve(m) == close_to(worst_mean(POINTS))


def test_a_risk_that_is_rewarded_is_refused():
    m = bare()
    m.dro = block([m.xi], loss=m.x * m.xi)
    m.cost = pyo.Objective(expr=m.x)
    m.floor = pyo.Constraint(expr=m.dro.risk >= 1)
    with pytest.raises(kd.ModelError, match="floor rewards"):
        kd.solve(m)


def test_a_risk_among_per_scenario_quantities_is_refused():
    m = newsvendor()
    m.cost.set_value(m.x)
    m.dro = block([m.xi], loss=m.short, first_stage=[m.x])
    m.limit = pyo.Constraint(expr=m.dro.risk <= m.short)
    with pytest.raises(kd.ModelError, match=r"dro\.risk is in"):
        kd.solve(m)


@both_routes
def test_an_objective_at_nominal_data_is_refused(solve):
    m = newsvendor()
    m.dro = block([m.xi], loss=m.short, first_stage=[m.x])
    with pytest.raises(kd.ModelError, match="cost uses short"):
        solve(m)


@both_routes
def test_recourse_that_two_blocks_share_is_refused(solve):
    m = newsvendor()
    m.first = block([m.xi], loss=m.short, first_stage=[m.x])
    m.second = block([m.xi], loss=(m.short - 5) ** 2, first_stage=[m.x])
    m.cost.set_value(m.first.risk + m.second.risk)
    with pytest.raises(kd.ModelError, match="first chooses short"):
        solve(m)
