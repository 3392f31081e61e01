import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from tests.block.oracles import POINTS, block, newsvendor, newsvendor_loss, wrapped_newsvendor


def test_each_scenario_is_solved_afresh_and_labelled():
    m = wrapped_newsvendor()
    m.unmet = pyo.Expression(expr=m.short / m.xi)
    m.x = 1
    fresh = pd.DataFrame({"xi": [0.2, 7.0, 7.0]}, index=["a", "b", "c"])
    found = m.dro.evaluate(fresh)
    m.x = 3
    np.testing.assert_allclose(found.frame["loss"], newsvendor_loss(1, fresh["xi"]))
    assert list(found.frame.index) == list(found.violations.index) == ["a", "b", "c"]
    assert found.status.tolist() == ["solved"] * 3 and not found.violations.to_numpy().any()
    table = found.values([m.x, "short", m.unmet, m.cost])
    np.testing.assert_allclose(table.loc["b"], [1, 6, 6 / 7, 19])
    assert "3 solved" in str(found) and "3 solved" in found._repr_html_()


def test_a_model_without_constraints():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(mutable=True), pyo.Var(initialize=2)
    m.profit = pyo.Objective(expr=m.x * m.xi, sense=pyo.maximize)
    m.dro = block([m.xi])
    found = m.dro.evaluate(POINTS)
    np.testing.assert_allclose(found.losses, 2 * POINTS)
    assert found.violations.shape == (len(POINTS), 0)


def test_violations_are_given_per_constraint():
    m = pyo.ConcreteModel()
    m.xi, m.x, m.level = pyo.Param(mutable=True), pyo.Var(initialize=1), pyo.Var(bounds=(0.6, None))
    m.law = pyo.Constraint(expr=m.level == m.xi * m.x)
    m.band, m.wish = pyo.Constraint(expr=(0, m.level, 1.5)), pyo.Constraint(expr=m.level == 1)
    m.cost = pyo.Objective(expr=m.level)
    m.dro = block([m.xi], first_stage=[m.x], constraints=[kd.Soft(m.wish, 10)])
    found = m.dro.evaluate([0.5, 1, 2])
    assert found.status.tolist() == ["violated", "solved", "violated"]
    expected = [[0, 0.1, 0.5], [0, 0, 0], [0.5, 0, 1]]
    np.testing.assert_allclose(found.violations[["band", "level", "wish"]], expected)
    np.testing.assert_allclose(found.losses, [5.5, 1, 12])


@pytest.mark.parametrize("power", [1, 2])
def test_infeasible_recourse_is_marked(power):
    m = newsvendor()
    m.short.setub(0.5)
    m.cost.set_value(m.x + 3 * m.short**power)
    m.dro = block([m.xi], first_stage=[m.x])
    m.x = 1
    found = m.dro.evaluate([2, 1, 1.25])
    assert found.status.tolist() == ["infeasible", "solved", "solved"]
    np.testing.assert_allclose(found.losses, [np.nan, 1, 1 + 3 * 0.25**power], atol=1e-6)
    assert found.violations["cover"].tolist() == pytest.approx([0.5, 0, 0], abs=1e-5)
    assert np.isnan(found.values(m.short).iloc[0, 0]) and "no mean" in str(found)
    worst = m.dro.worst_case()
    assert worst.value == np.inf and worst.status[0] == "infeasible" and worst.points[0, 0] > 1.5


def test_a_state_without_a_solution_is_marked():
    m = pyo.ConcreteModel()
    m.xi, m.x, m.root = pyo.Param(mutable=True), pyo.Var(initialize=1), pyo.Var(initialize=1)
    m.law = pyo.Constraint(expr=pyo.exp(m.root) == m.xi - m.x)
    m.cost = pyo.Objective(expr=m.root)
    m.dro = block([m.xi], first_stage=[m.x])
    found = m.dro.evaluate([0.5, 2, 3])
    assert found.status[0] in ("failed", "infeasible")
    np.testing.assert_allclose(found.losses, [np.nan, 0, np.log(2)], atol=1e-8)
    worst = m.dro.worst_case()
    assert not np.isfinite(worst.value) and worst.status[0] in ("failed", "infeasible")


def test_an_undefined_loss_is_marked():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(mutable=True), pyo.Var(initialize=1)
    m.cost = pyo.Objective(expr=m.x * pyo.log(m.xi))
    m.dro = block([m.xi])
    found = m.dro.evaluate([-1, 1])
    assert found.status.tolist() == ["undefined", "solved"] and np.isnan(found.losses.mean())


def test_the_worst_case_shows_solved_recourse():
    m = wrapped_newsvendor()
    kd.solve(m)
    worst = m.dro.worst_case()
    np.testing.assert_allclose(worst.losses, newsvendor_loss(m.x.value, worst.points[:, 0]))
    assert worst.weights @ worst.losses == pytest.approx(worst.value, rel=1e-4)


def test_bad_input():
    m = wrapped_newsvendor()
    with pytest.raises(kd.ModelError, match="x has no value"):
        m.dro.evaluate([1])
    m.x = 1
    with pytest.raises(kd.DataError, match="shape"):
        m.dro.evaluate([[1, 2]])
    with pytest.raises(kd.ModelError, match="cover"):
        m.dro.evaluate([1]).values(m.cover)
