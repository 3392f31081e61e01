"""The places in a model where uncertain data can sit."""

import numpy as np
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from tests.block.oracles import (
    POINTS,
    SAMPLES,
    block,
    least_risk,
    newsvendor,
    newsvendor_loss,
    worst_mean,
)
from tests.block.routes import both_routes, by_exchange, close_to


def fixed_variable(m):
    m.demand = pyo.Var(bounds=(0.9, 1.1))
    m.demand.fix(1)
    return m.demand, m.demand


def without_a_value(m):
    m.demand = pyo.Param(mutable=True)
    return m.demand, m.demand


def with_a_default(m):
    m.demand = pyo.Param(["a"], default=1.0, mutable=True)
    return m.demand, m.demand["a"]


def sparse(m):
    m.demand = pyo.Param(range(3), range(3), initialize={(1, 2): 1.0}, mutable=True)
    return m.demand, m.demand[1, 2]


def sliced(m):
    m.feed = pyo.Var([0], ["A", "B"], initialize=2)
    m.feed.fix()
    return m.feed[:, "A"], m.feed[0, "A"] * m.feed[0, "B"] / 2


def referenced(m):
    m.site = pyo.Block([1])
    m.site[1].demand = pyo.Param(initialize=1.0, mutable=True)
    m.view = pyo.Reference(m.site[:].demand)
    return m.view, m.site[1].demand


def unattached_reference(m):
    m.feed = pyo.Var([0], ["A", "B"], initialize=2)
    m.feed.fix()
    return pyo.Reference(m.feed[:, "A"]), m.feed[0, "A"]


@both_routes
@pytest.mark.parametrize(
    "declare",
    [
        fixed_variable,
        without_a_value,
        with_a_default,
        sparse,
        sliced,
        referenced,
        unattached_reference,
    ],
)
def test_kinds_of_data(declare, solve):
    m = newsvendor()
    uncertain, demand = declare(m)
    m.cover.set_value(m.x + m.short >= demand)
    m.short.setub(None if demand.is_potentially_variable() else 2 * demand)
    m.dro = block([uncertain], first_stage=[m.x])
    assert solve(m) == close_to(least_risk(newsvendor_loss))


def test_a_series_may_be_used_in_part():
    m = newsvendor()
    m.demand = pyo.Param([0, 1], mutable=True)
    m.cover.set_value(m.x + m.short >= m.demand[1])
    m.dro = kd.DRORobustify(
        uncertain=m.demand,
        samples=np.c_[0 * SAMPLES, SAMPLES],
        domain=kd.Box(0, 2),
        ambiguity=kd.Empirical(),
        first_stage=m.x,
    )
    assert by_exchange(m) == close_to(min(newsvendor_loss(x, SAMPLES).mean() for x in SAMPLES))


@both_routes
@pytest.mark.parametrize("where", ["variable", "constraint", "range"])
def test_uncertain_bounds_of_recourse(where, solve):
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=9.0, mutable=True)
    m.x, m.sold = pyo.Var(bounds=(0, 4)), pyo.Var(within=pyo.NonNegativeReals)
    m.stock = pyo.Constraint(expr=m.sold <= m.x)
    if where == "variable":
        m.sold.setub(m.xi)
    else:
        m.market = pyo.Constraint(expr=(-m.xi if where == "range" else None, m.sold, m.xi))
    m.cost = pyo.Objective(expr=m.x - 3 * m.sold)
    m.dro = block([m.xi], first_stage=[m.x])
    assert solve(m) == close_to(least_risk(lambda x, xi: x - 3 * np.minimum(x, xi)))


@both_routes
@pytest.mark.parametrize("nominal", [0.01, 1.0, 9.0])
def test_an_uncertain_bound_of_the_decision_holds_everywhere(nominal, solve):
    m = newsvendor()
    m.xi = nominal
    m.x.bounds = 0.3 * m.xi, 1.5 * m.xi
    m.dro = block([m.xi], first_stage=[m.x])
    assert solve(m) == close_to(least_risk(newsvendor_loss, 0.6, 0.75))


@both_routes
def test_named_expressions_are_left_untouched(solve):
    m = newsvendor()
    m.gap = pyo.Expression(expr=m.xi - m.x)
    m.rest = pyo.Expression(expr=m.gap - m.short)
    m.cover.set_value(m.rest <= 0)
    gap, rest = m.gap.expr, m.rest.expr
    m.dro = block([m.xi], first_stage=[m.x])
    assert solve(m) == close_to(least_risk(newsvendor_loss))
    assert m.gap.expr is gap and m.rest.expr is rest and m.xi.value == 1


@both_routes
def test_references_to_variables_and_constraints_count_once(solve):
    m = pyo.ConcreteModel()
    m.shop = newsvendor()
    m.order, m.rows = pyo.Reference(m.shop.x), pyo.Reference(m.shop.cover)
    m.dro = block([m.shop.xi], first_stage=[m.order])
    assert solve(m) == close_to(least_risk(newsvendor_loss))
    assert "copied constraints  shop.cover\n" in m.dro.describe()


@both_routes
def test_a_reference_into_an_inactive_block(solve):
    m = pyo.ConcreteModel()
    m.shop = newsvendor()
    m.rows, m.cost = pyo.Reference(m.shop.cover), pyo.Objective(expr=m.shop.cost.expr)
    m.shop.deactivate()
    m.dro = block([m.shop.xi], first_stage=[m.shop.x])
    assert solve(m) == close_to(least_risk(newsvendor_loss))


@both_routes
@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_a_soft_equality(sense, solve):
    m = pyo.ConcreteModel()
    m.xi, m.x, m.end = pyo.Param(initialize=1.0, mutable=True), pyo.Var(), pyo.Var()
    m.motion = pyo.Constraint(expr=m.end == m.xi * m.x)
    m.target = pyo.Constraint(expr=m.end == 1)
    m.cost = pyo.Objective(expr=int(sense) * m.x**2, sense=sense)
    m.dro = block([m.xi], first_stage=[m.x], constraints=[kd.Soft(m.target, 2)])
    assert solve(m) == close_to(int(sense) * least_risk(lambda x, xi: x**2 + 2 * abs(xi * x - 1)))


@both_routes
def test_nonlinear_recourse(solve):
    m = newsvendor()
    m.other = pyo.Var(bounds=(0, None))
    m.cover.set_value(m.x + m.short + m.other >= m.xi)
    m.cost.set_value(m.x + 3 * m.short**2 + 6 * m.other**2)
    m.dro = block([m.xi], first_stage=[m.x])
    assert solve(m) == close_to(least_risk(lambda x, xi: x + 2 * (xi - x).clip(0) ** 2))
    shares = m.dro.evaluate(POINTS).values([m.short, m.other])
    np.testing.assert_allclose(shares["short"], 2 / 3 * (POINTS - m.x.value).clip(0), atol=1e-3)


@both_routes
def test_first_stage_constraints_stay_single(solve):
    m = newsvendor()
    m.parts = pyo.Var([1, 2], bounds=(0, 0.3))
    m.total = pyo.Constraint(expr=m.x == sum(m.parts.values()))
    m.dro = block([m.xi], first_stage=[m.x, m.parts])
    assert solve(m) == close_to(worst_mean(newsvendor_loss(0.6, POINTS)))
    assert m.total.active and len(m.dro.scenario[0].rows) == 1


@both_routes
def test_a_condition_on_the_data(solve):
    m = newsvendor()
    m.cost.set_value(m.cost.expr + pyo.Expr_if(m.xi > 1, m.x * pyo.log(m.xi - 1) ** 2, m.x**2))
    m.dro = block([m.xi], first_stage=[m.x])

    def loss(x, xi):
        return newsvendor_loss(x, xi) + [x * np.log(p - 1) ** 2 if p > 1 else x**2 for p in xi]

    assert solve(m) == close_to(least_risk(loss))


def network(arcs):
    """Ship xi from node 0 to node 2. One of the three balances follows from the other two."""
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1.0, mutable=True), pyo.Var(bounds=(0, 4))
    m.flow = pyo.Var(list(arcs), bounds=(0, None))

    @m.Constraint(range(3))
    def balance(m, node):
        net = sum(m.flow[a, b] * ((a == node) - (b == node)) for a, b in arcs if node in (a, b))
        return net == (1 - node) * m.xi

    m.capacity = pyo.Constraint(expr=m.flow[0, 1] <= m.x)
    m.cost = pyo.Objective(expr=m.x + sum(price * m.flow[arc] for arc, price in arcs.items()))
    m.dro = block([m.xi], first_stage=[m.x])
    return m


@both_routes
def test_a_redundant_balance_does_not_hide_a_choice(solve):
    m = network({(0, 1): 0, (1, 2): 0, (0, 2): 3})
    assert "1 a scenario" in m.dro.describe()
    assert solve(m) == close_to(least_risk(newsvendor_loss))


def test_a_redundant_balance_is_no_impossible_equality():
    assert by_exchange(network({(0, 1): 1, (1, 2): 0})) == close_to(2 + worst_mean(POINTS))


@both_routes
def test_causal_disturbance_feedback(solve):
    m = pyo.ConcreteModel()
    m.w = pyo.Param(range(2), initialize=0, mutable=True)
    m.u, m.x = pyo.Var(range(2)), pyo.Var(range(3))
    m.x[0].fix(0)
    m.step = pyo.Constraint(range(2), rule=lambda m, t: m.x[t + 1] == m.x[t] + m.u[t] + m.w[t])
    m.cost = pyo.Objective(expr=m.x[1] ** 2 + m.x[2] ** 2)
    m.dro = kd.DRORobustify(
        uncertain=[m.w],
        samples=[[0, 0]],
        domain=kd.Box(-1, 1),
        ambiguity=kd.AnyDistribution(),
        first_stage=[kd.AffineRule(m.u, on=lambda t: [m.w[s] for s in range(t)])],
    )
    # Each state keeps its own step's disturbance, and the rule cancels the earlier one.
    assert solve(m) == close_to(2)
    assert {key: gain.value for key, gain in m.dro.gain.items()} == {("u[1]", "w[0]"): close_to(-1)}
