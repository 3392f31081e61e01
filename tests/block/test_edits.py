"""Changes to a model after its block was added, or solved."""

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
    picture,
    worst_mean,
    wrapped_newsvendor,
)
from tests.block.routes import both_routes, by_exchange, close_to


def priced():
    m = newsvendor()
    m.price = pyo.Param(initialize=3, mutable=True)
    m.extra = pyo.Expression(expr=m.price * m.short)
    m.cost.set_value(m.x + m.extra)
    m.limits = pyo.Block()
    m.limits.most = pyo.Constraint(expr=m.x <= 2.4 * m.xi)
    m.dro = block([m.xi], first_stage=[m.x])
    return m


def add_row(m):
    m.late = pyo.Constraint(expr=m.short <= 0.1 * m.xi + 0.65)


# Each edit, with the price and the range of the order that it amounts to.
EDITS = {
    "param": (lambda m: m.price.set_value(1.5), 1.5, 0, 1.2),
    "expression": (lambda m: m.extra.set_value(6 * m.short), 6, 0, 1.2),
    "objective": (lambda m: m.cost.set_value(m.x + 6 * m.short), 6, 0, 1.2),
    "bound": (lambda m: m.x.setub(0.3), 3, 0, 0.3),
    "uncertain bound": (lambda m: m.x.setub(m.xi), 3, 0, 0.5),
    "fix": (lambda m: m.x.fix(0.3), 3, 0.3, 0.3),
    "own bound": (lambda m: (m.price.set_value(0.5), m.short.setub(1)), 0.5, 1, 1.2),
    "new row": (lambda m: (m.price.set_value(0.5), add_row(m)), 0.5, 1.15, 1.2),
    "changed row": (lambda m: m.limits.most.set_value(m.x <= m.xi), 3, 0, 0.5),
    "deleted row": (lambda m: m.limits.del_component("most"), 3, 0, 4),
    "deactivated block": (lambda m: m.limits.deactivate(), 3, 0, 4),
    "nominal value": (lambda m: m.xi.set_value(0.01), 3, 0, 1.2),
}


@both_routes
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_after_a_solve_counts(edit, solve):
    m, (change, price, lower, upper) = priced(), EDITS[edit]
    solve(m)
    change(m)
    expected = least_risk(lambda x, xi: newsvendor_loss(x, xi, price), lower, upper)
    assert solve(m) == close_to(expected)


@both_routes
def test_a_new_bound_replaces_one_that_the_block_took(solve):
    m = newsvendor()
    m.x.setub(2 * m.xi)
    m.dro = block([m.xi], first_stage=[m.x])
    m.x.setub(0.3)
    assert solve(m) == close_to(worst_mean(newsvendor_loss(0.3, POINTS)))
    m.dro.remove()
    assert m.x.ub == 0.3


@pytest.mark.ipopt
def test_the_support_follows_an_edit_outside_the_scenarios():
    m = pyo.ConcreteModel()
    m.xi, m.target = (pyo.Param(range(5), initialize=0, mutable=True) for _ in range(2))
    m.x = pyo.Var(range(5))
    m.set = pyo.Constraint(range(5), rule=lambda m, k: m.x[k] == m.target[k])
    m.cost = pyo.Objective(expr=-sum((m.x[k] - m.xi[k]) ** 2 for k in m.x))
    m.dro = kd.DRORobustify(
        uncertain=m.xi, samples=[[0] * 5], domain=kd.Box(-1, 1), ambiguity=kd.AnyDistribution()
    )
    for target in (0.3, -0.6):
        m.target[:] = target
        pyo.SolverFactory("ipopt").solve(m)
        assert pyo.value(m.dro.risk) == pytest.approx(0, abs=1e-3)


def test_a_first_stage_container_may_grow():
    m = newsvendor()
    m.stock = pyo.VarList(bounds=(0, 4))
    m.x.fix(0)
    m.dro = block([m.xi], first_stage=[m.stock])
    order = m.stock.add()
    m.cover.set_value(order + m.short >= m.xi)
    m.cost.set_value(order + 3 * m.short)
    assert by_exchange(m) == close_to(least_risk(newsvendor_loss))


@both_routes
@pytest.mark.parametrize("how", ["replace", "delete", "deactivate"])
def test_a_dropped_block_does_not_take_constraints_with_it(how, solve):
    m = newsvendor()
    m.x.setub(2 * m.xi)
    m.dro = block([m.xi], first_stage=[m.x], ambiguity=kd.Empirical())
    if how == "delete":
        del m.dro
    elif how == "deactivate":
        m.dro.deactivate()
    setattr(m, "dro" if how == "replace" else "second", block([m.xi], first_stage=[m.x]))
    assert solve(m) == close_to(least_risk(newsvendor_loss, 0, 1))


@pytest.mark.ipopt
def test_deactivating_gives_the_nominal_model_and_activating_the_robust_one():
    m = wrapped_newsvendor()
    m.dro.deactivate()
    pyo.SolverFactory("ipopt").solve(m)
    assert m.x.value == close_to(1)
    m.dro.activate()
    assert by_exchange(m) == close_to(least_risk(newsvendor_loss))


@both_routes
def test_update(solve):
    m = wrapped_newsvendor(samples=POINTS[:2], ambiguity=kd.MMDBall(0.01))
    solve(m)
    m.dro.update(samples=SAMPLES[::-1], radius=0.5)
    assert solve(m) == close_to(least_risk(newsvendor_loss, radius=0.5))
    np.testing.assert_array_equal(m.dro.observations[0][:, 0], SAMPLES[::-1])
    m.dro.update(ambiguity=kd.AnyDistribution(), domain=kd.Box(0, 3))
    assert solve(m) == close_to(3)


@pytest.mark.parametrize(
    "change",
    [
        {"radius": -1},
        {"samples": [np.nan]},
        {"weights": [1, 1, 1, 1]},
        {"domain": kd.Box(0, 1)},
        {"samples": [1.0], "ambiguity": 0.1},
    ],
)
def test_a_failed_update_changes_nothing(change):
    m = wrapped_newsvendor()
    with pytest.raises(kd.DataError):
        m.dro.update(**change)
    assert by_exchange(m) == close_to(least_risk(newsvendor_loss))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.cost.set_sense(pyo.maximize), "cost changed its sense"),
        (lambda m: m.del_component(m.xi), "no longer on the model"),
        (lambda m: m.cost.activate(), "one active objective"),
    ],
)
def test_an_edit_that_the_block_cannot_follow_is_refused(change, message):
    m = wrapped_newsvendor()
    change(m)
    with pytest.raises(kd.ModelError, match=message):
        kd.solve(m)


def test_a_failed_solve_leaves_the_model_as_it_was():
    m = wrapped_newsvendor()
    kd.solve(m)
    m.tight = pyo.Constraint(expr=m.x + m.short <= 3.5 - m.xi)
    before = m.x.value, pyo.value(m.dro.risk)
    with pytest.raises(kd.InfeasibleError, match=r"(tight|cover) at xi = 2"):
        kd.solve(m)
    assert (m.x.value, pyo.value(m.dro.risk)) == before and m.tight.active
    m.del_component(m.tight)
    m.dro.remove()
    assert picture(m) == picture(newsvendor())
