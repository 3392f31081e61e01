import math
import pickle
import random

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from pyomo.environ import units as u
from pyomo.util.check_units import assert_units_consistent

import kdro_pyomo as kd
from tests.block.oracles import POINTS, SAMPLES, least_risk, newsvendor_loss, setting, worst_mean
from tests.block.routes import both_routes, by_exchange, close_to


def wrap(factory, **changes):
    given = {"samples": pd.DataFrame({"xi": SAMPLES}), "first_stage": ["x"]} | changes
    return kd.from_factory(factory, **setting(**given))


def shop(xi, place="float"):
    m = pyo.ConcreteModel()
    m.x, m.short = pyo.Var(bounds=(0, 4)), pyo.Var(within=pyo.NonNegativeReals)
    if place == "float":
        m.demand = math.exp(math.log(xi))
    elif place in ("immutable", "mutable"):
        m.demand = pyo.Param(initialize=xi, mutable=place == "mutable")
    elif place == "named":
        m.demand = pyo.Expression(expr=xi)
    elif place == "bound":
        m.demand = pyo.Var(within=pyo.NonNegativeReals, bounds=(xi, None))
    elif place == "domain":
        m.span = pyo.RangeSet(xi, 9, 0)
        m.demand = pyo.Var(within=m.span)
    else:
        m.demand = pyo.Var()
        m.demand.fix(xi)
    m.cover = pyo.Constraint(expr=m.x + m.short >= m.demand)
    m.cost = pyo.Objective(expr=m.x + 3 * m.short)
    return m


def with_loss(loss):
    def factory(xi):
        m = pyo.ConcreteModel()
        m.x = pyo.Var(bounds=(0.1, 4), initialize=1.3)
        m.cost = pyo.Objective(expr=loss(m.x, xi))
        return m

    return factory


@both_routes
@pytest.mark.parametrize(
    "place", ["float", "immutable", "mutable", "named", "bound", "domain", "fixed"]
)
def test_where_the_data_may_sit(place, solve):
    assert solve(wrap(lambda xi: shop(xi, place))) == close_to(least_risk(newsvendor_loss))


# xi = 1 is a point of the domain, at which Pyomo would drop a factor, a term or an exponent.
LOSSES = {
    "special values": lambda x, xi: (xi * x + (xi - 1)) ** 2 * (x + (xi - 1) + 1) / xi - 9 * x**xi,
    "zero factor": lambda x, xi: (xi - 1) * x + ((xi - 1) - x) ** 2 + x ** (xi - 1),
    "like terms": lambda x, xi: xi * (x - 1) ** 2 + (x - xi) ** 2 + 2 * (x - 3) ** 2,
    "kink": lambda x, xi: xi * abs(x - xi),
    "clipped": lambda x, xi: (x - max(xi, 1)) ** 2 + round(xi) * x,
    "branch": lambda x, xi: (x - xi) ** 2 if xi < 1.4 else 1 / x + x,
    "branch at one value": lambda x, xi: (x - 2) ** 2 + (x**4 if xi == 1 else 0),
    "undefined elsewhere": lambda x, xi: (x - 1) ** 2 + ((x + xi - 1.5) ** -0.5 if xi > 1.6 else 0),
}


@both_routes
@pytest.mark.parametrize("name", LOSSES)
def test_simplifications_and_branches(name, solve):
    m, oracle = wrap(with_loss(LOSSES[name])), np.vectorize(LOSSES[name], otypes=[float])
    np.testing.assert_allclose(m.dro.evaluate(POINTS).losses, oracle(1.3, POINTS), rtol=1e-12)
    assert solve(m) == close_to(least_risk(oracle, 0.1, 4))


@both_routes
@pytest.mark.parametrize("how", ["skipped", "component", "list", "range"])
def test_an_inequality_at_some_points_only(how, solve):
    def factory(xi):
        m = shop(xi)
        m.rules = pyo.ConstraintList()
        if how == "skipped":
            m.cap = pyo.Constraint([1], rule=lambda m, _: m.x <= xi if xi < 0.6 else m.cover.Skip)
        elif xi < 0.6 and how == "list":
            m.rules.add(m.x <= xi)
        elif xi < 0.6:
            m.cap = pyo.Constraint(expr=(-xi if how == "range" else None, m.x, xi))
        return m

    assert solve(wrap(factory)) == close_to(worst_mean(newsvendor_loss(0.5, POINTS)))


def test_a_condition_on_a_variable():
    m = wrap(with_loss(lambda x, xi: pyo.Expr_if(x >= xi, x - xi, 2 * xi)))
    expected = np.where(POINTS <= 1.3, 1.3 - POINTS, 2 * POINTS)
    np.testing.assert_allclose(m.dro.evaluate(POINTS).losses, expected)
    assert m.dro.describe().split()[:3] == ["uncertain", "xi", "shared"]


def reactor(rate, feed):
    m = pyo.ConcreteModel()
    m.flow, m.left = pyo.Var(bounds=(0.1, 5), initialize=1), pyo.Var(initialize=1)
    m.balance = pyo.Constraint(expr=m.flow * (feed - m.left) == pyo.exp(rate) * m.left**2)
    m.profit = pyo.Objective(expr=m.flow * (feed - m.left - 0.3 * feed**2), sense=pyo.maximize)
    return m


@pytest.mark.parametrize(
    "domain", [kd.Box([-0.5, 0.5], [0.5, 1.5]), kd.ConvexHull([[-1, 0.6], [1, 0.6], [0, 2]])]
)
def test_a_continuous_domain_agrees_with_mutable_params(domain):
    rng, calls = np.random.default_rng(0), []
    samples = pd.DataFrame({"rate": rng.uniform(-0.2, 0.2, 20), "feed": rng.uniform(0.8, 1.2, 20)})
    given = {"samples": samples, "domain": domain, "ambiguity": kd.MMDBall(0.2)}

    def factory(rate, feed):
        calls.append((rate, feed))
        return reactor(rate, feed)

    m = kd.from_factory(factory, first_stage=["flow"], **given)
    twin = pyo.ConcreteModel()
    twin.rate, twin.feed = pyo.Param(mutable=True), pyo.Param(mutable=True)
    twin.unit = reactor(twin.rate, twin.feed)
    twin.dro = kd.DRORobustify(
        uncertain=[twin.rate, twin.feed], first_stage=[twin.unit.flow], **given
    )
    assert kd.solve(m).objective == pytest.approx(kd.solve(twin, tol=1e-5).objective, rel=1e-3)
    assert domain.bind(samples.to_numpy()).contains(np.array(calls)).all()
    assert len(calls) < 1.2 * len(set(calls))


def test_treatments_and_loss_by_name():
    def factory(xi):
        m = shop(xi)
        m.cap = pyo.Constraint(expr=m.short <= 0)
        m.bill = pyo.Expression(expr=m.x + xi * m.short)
        m.cost.deactivate()
        return m

    m = wrap(factory, loss="bill", constraints=[kd.Soft("cap", 2)])
    m.total = pyo.Objective(expr=m.dro.risk)
    assert by_exchange(m) == close_to(least_risk(lambda x, xi: newsvendor_loss(x, xi, xi + 2)))
    found = m.dro.evaluate({"xi": [2.0]})
    assert found.values("bill").iloc[0, 0] == close_to(newsvendor_loss(m.x.value, 2, 2))


def test_a_loss_function_sees_each_points_data():
    m = wrap(lambda xi: shop(xi, "immutable"), loss=lambda m: m.x + m.demand * m.short)
    m.x = 1
    assert m.dro.evaluate([2, 1.5]).losses == close_to([3, 1.75])


def test_an_affine_rule_is_on_the_columns():
    m = wrap(with_loss(lambda x, xi: (x - xi) ** 2 + 1), first_stage=[kd.AffineRule("x")])
    assert by_exchange(m) == close_to(1)
    assert [gain.value for gain in m.dro.gain.values()] == pytest.approx([1], abs=1e-2)


def test_units_and_constant_columns():
    def factory(xi, price):
        m = pyo.ConcreteModel()
        m.x = pyo.Var(units=u.kg)
        m.cost = pyo.Objective(expr=price * (m.x - xi * u.kg) ** 2)
        return m

    m = kd.from_factory(
        factory,
        samples={"xi": [0, 2], "price": [3, 3]},
        domain=kd.Box([0, 3], [2, 3]),
        ambiguity=kd.AnyDistribution(),
    )
    assert by_exchange(m) == close_to(3)
    assert_units_consistent(m)
    assert m.dro.evaluate({"xi": [3], "price": [5]}).losses == pytest.approx([20], rel=1e-3)


def test_copies():
    m = wrap(shop)
    kd.solve(m)
    for twin in (m.clone(), pickle.loads(pickle.dumps(m))):
        twin.x.setub(0.3)
        assert by_exchange(twin) == close_to(worst_mean(newsvendor_loss(0.3, POINTS)))
        assert twin.dro.evaluate([7.7]).losses == close_to([22.5])


@pytest.mark.parametrize(
    "loss",
    [lambda x, xi: (x - xi) ** 2 + 5 * (xi > 9), lambda x, xi: x * xi + (x**2 if xi > 9 else 0)],
)
def test_a_branch_that_no_probe_showed(loss):
    with pytest.raises(kd.ModelError, match=r"xi=10\.0, the factory changes cost.*probes="):
        wrap(with_loss(loss)).dro.evaluate([10])
    assert wrap(with_loss(loss), probes=[10]).dro.evaluate([10]).losses == close_to([loss(1.3, 10)])


def changing(change):
    def factory(xi):
        m = shop(xi)
        if xi > 1.9:
            change(m)
        return m

    return factory


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (changing(lambda m: m.x.fix(1)), r"x is fixed at xi=2\.0"),
        (changing(lambda m: m.x.setub(None)), "x is continuous with lower bound"),
        (changing(lambda m: setattr(m.short, "domain", pyo.Binary)), "short is integer"),
        (changing(lambda m: m.cost.set_sense(pyo.maximize)), "cost is maximised"),
        (changing(lambda m: m.cover.set_value(m.x == 1)), "cover is an equality"),
        (changing(lambda m: m.add_component("e", pyo.Constraint(expr=m.x == 1))), "e is missing"),
        (changing(lambda m: 1 / 0), r"fails at xi=2\.0 \(ZeroDivisionError"),
        (lambda demand: shop(demand), "unexpected keyword argument 'xi'"),
        (lambda xi: shop(1), "No number.*changes with xi"),
        (lambda xi: shop(xi + random.random()), "differ in cover"),
        (lambda xi: None, "returns None"),
        (shop(1), "needs the function"),
    ],
)
def test_factories_that_are_refused(factory, message):
    with pytest.raises(kd.ModelError, match=message):
        wrap(factory)


def test_a_constraint_in_expectation_cannot_come_and_go():
    with pytest.raises(kd.ModelError, match=r"cover is missing at xi=2\.0"):
        wrap(changing(lambda m: m.cover.deactivate()), constraints=[kd.InExpectation("cover")])


def test_samples_need_labels():
    with pytest.raises(kd.DataError, match="not labelled"):
        wrap(shop, samples=SAMPLES)


def test_pyomos_simplifications_are_restored():
    x = wrap(shop).x
    assert x**1 is x and (0 * x).is_expression_type()
