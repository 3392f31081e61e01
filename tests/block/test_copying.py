import copy
import io
import pickle
from functools import partial

import pyomo.environ as pyo
import pytest
from pyomo.environ import units as u
from pyomo.util.check_units import assert_units_consistent

import kdro_pyomo as kd
from tests.block.oracles import (
    POINTS,
    block,
    least_risk,
    newsvendor,
    newsvendor_loss,
    picture,
    worst_mean,
    wrapped_newsvendor,
)
from tests.block.routes import both_routes, by_exchange, close_to

COPIERS = {
    "clone": lambda m: m.clone(),
    "deepcopy": copy.deepcopy,
    "pickle": lambda m: pickle.loads(pickle.dumps(m)),
}
STAGES = {
    "new": lambda m: None,
    "solved": kd.solve,
    "filled": lambda m: (kd.solve(m), len(m.dro.majorant)),
}


@pytest.fixture(scope="module")
def optimum():
    return least_risk(newsvendor_loss)


@both_routes
@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_is_complete_and_independent(copier, stage, solve, optimum):
    m = wrapped_newsvendor()
    STAGES[stage](m)
    twin, before = COPIERS[copier](m), m.x.value
    twin.x.setub(0.2)
    assert solve(twin) == close_to(worst_mean(newsvendor_loss(0.2, POINTS)))
    twin.dro.remove()
    assert twin.cover.active and twin.cost.active
    assert m.x.value == before and not m.cover.active and not m.cost.active
    assert by_exchange(m) == close_to(optimum)


@pytest.mark.parametrize("copier", COPIERS)
def test_treatments_rules_and_slices_are_copied(copier):
    m = newsvendor()
    m.rate = pyo.Param([1], ["a"], initialize=1.0, mutable=True)
    m.cover.set_value(m.x + m.short >= m.rate[1, "a"])
    m.cap = pyo.Constraint(expr=m.short <= 0.3)
    m.dro = block(
        [m.rate[:, "a"]],
        first_stage=[m.x, kd.AffineRule(m.short)],
        constraints=[kd.Soft(m.cap, 2)],
    )
    twin = COPIERS[copier](m)
    assert by_exchange(twin) == close_to(by_exchange(m))


@both_routes
@pytest.mark.parametrize("how", ["components", "names", "functions"])
def test_abstract_model(how, solve):
    a = pyo.AbstractModel()
    a.products = pyo.Set()
    a.price, a.xi = pyo.Param(), pyo.Param(a.products, mutable=True)
    a.x = pyo.Var(bounds=(0, 4))
    a.short = pyo.Var(a.products, bounds=(0, None))
    a.cover = pyo.Constraint(a.products, rule=lambda m, p: m.x + m.short[p] >= m.xi[p])
    a.cap = pyo.Constraint(a.products, rule=lambda m, p: m.short[p] <= 0)
    a.cost = pyo.Objective(rule=lambda m: m.x + m.price * sum(m.short.values()))
    uncertain, first, soft = {
        "components": ([a.xi], [a.x], [kd.Soft(a.cap, 1)]),
        "names": (["xi"], ["x"], [kd.Soft("cap", 1)]),
        "functions": (lambda m: m.xi[:], lambda m: [m.x], lambda m: kd.Soft(m.cap, 1)),
    }[how]
    a.dro = block(uncertain, first_stage=first, constraints=soft)
    a.late = pyo.Constraint(a.products, rule=lambda m, p: m.x <= 2.2 * m.xi[p])
    for price in (1, 5):
        m = a.create_instance({None: {"products": {None: ["tea"]}, "price": {None: price}}})
        expected = least_risk(partial(newsvendor_loss, price=price + 1), 0, 1.1)
        assert solve(m) == close_to(expected)
    with pytest.raises(kd.ModelError, match="create_instance"):
        kd.solve(a)


@both_routes
@pytest.mark.parametrize("where", ["inner", "top", "attached later"])
def test_nested_blocks(where, solve, optimum):
    m, shop = pyo.ConcreteModel(), newsvendor()
    if where == "attached later":
        shop.dro = block([shop.xi], first_stage=[shop.x])
    m.site = pyo.Block([1, 2])
    m.site[2].shop = shop
    if where != "attached later":
        (shop if where == "inner" else m).dro = block([shop.xi], first_stage=[shop.x])
    assert solve(m.clone()) == close_to(optimum)
    assert solve(m) == close_to(optimum)


def test_a_sub_block_can_be_solved_and_cloned_alone(optimum):
    m = pyo.ConcreteModel()
    m.one, m.other = wrapped_newsvendor(), wrapped_newsvendor()
    assert by_exchange(m.one) == close_to(optimum)
    assert m.other.x.value is None
    assert by_exchange(m.other.clone()) == close_to(optimum)


@both_routes
def test_units(solve):
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=1.0, mutable=True, units=u.kg)
    m.x = pyo.Var(bounds=(0, 4), units=u.kg)
    m.short = pyo.Var(bounds=(0, 1000 * m.xi / u.kg * u.g), units=u.g)
    m.cover = pyo.Constraint(expr=m.x + u.convert(m.short, u.kg) >= m.xi)
    m.cap = pyo.Constraint(expr=m.short <= 0 * u.g)
    m.cost = pyo.Objective(expr=m.x * u.s / u.kg + 0.002 * m.short * u.s / u.g)
    m.dro = block([m.xi], first_stage=[m.x], constraints=[kd.Soft(m.cap, 0.001)])
    assert_units_consistent(m)
    assert str(u.get_units(m.dro.risk)) == "s"
    assert solve(m) == close_to(least_risk(newsvendor_loss))
    assert_units_consistent(m)


def test_units_in_an_affine_rule():
    m = pyo.ConcreteModel()
    m.xi, m.y = pyo.Var(units=u.kg), pyo.Var(units=u.m)
    m.xi.fix(1)
    m.cost = pyo.Objective(expr=(m.y - 2 * m.xi * u.m / u.kg) ** 2 + 1 * u.m**2)
    m.dro = block([m.xi], first_stage=[kd.AffineRule(m.y)])
    assert by_exchange(m) == close_to(1)
    assert_units_consistent(m)


def test_printing_shows_the_program_and_keeps_the_risk(optimum, caplog):
    m, text = wrapped_newsvendor(), io.StringIO()
    m.pprint(ostream=text)
    kd.solve(m, tol=1e-5)
    decision = m.x.value
    m.pprint(ostream=text)
    m.display(ostream=text)
    assert all(name in text.getvalue() for name in ("majorant", "f0", "scenario[0]", "risk"))
    assert (m.x.value, pyo.value(m.dro.risk)) == (decision, close_to(optimum))
    assert not caplog.records


@pytest.mark.parametrize("stage", STAGES)
def test_remove_restores_the_model(stage):
    m = newsvendor()
    m.x.setub(3 * m.xi)
    m.idle = pyo.Constraint(expr=m.x <= 0.1 * m.xi)
    m.idle.deactivate()
    m.cap = pyo.Constraint(expr=m.short <= 1)
    before = picture(m)
    m.dro = block([m.xi], first_stage=[m.x], constraints=[kd.Soft(m.cap, 1)])
    STAGES[stage](m)
    m.dro.remove()
    assert picture(m) == before
    m.xi = 0.5
    assert m.x.ub == 1.5
