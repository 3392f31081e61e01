import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from pyomo.dae import ContinuousSet

import kdro_pyomo as kd
from tests.block.oracles import (
    POINTS,
    SAMPLES,
    block,
    least_risk,
    newsvendor,
    newsvendor_loss,
    picture,
    setting,
    wrapped_newsvendor,
)
from tests.block.routes import both_routes, by_exchange, close_to


def two_values(samples, **more):
    m = pyo.ConcreteModel()
    m.price, m.x = pyo.Param(["b", "a"], initialize=1.0, mutable=True), pyo.Var()
    m.cost = pyo.Objective(expr=(m.x - m.price["a"]) ** 2 + 10 * m.price["b"])
    choices = {"domain": kd.Box(0, 9), "ambiguity": kd.Empirical()} | more
    m.dro = kd.DRORobustify(uncertain=[m.price], samples=samples, **choices)
    return m


@pytest.mark.parametrize(
    "samples",
    [
        [[5, 1], [7, 3]],
        pd.DataFrame({"price[a]": [1, 3], "note": ["x", "y"], "price[b]": [5, 7]}),
        pd.DataFrame({"a": [1, 3], "b": [5, 7]}),
        {"a": [1, 3], "b": [5, 7]},
    ],
)
def test_columns_follow_the_index_set_or_their_labels(samples):
    m = two_values(samples)
    assert by_exchange(m) == close_to(61)
    assert m.dro.evaluate(pd.Series({"a": 5, "b": 1})).frame["loss"][0] == close_to(19)


def test_labelled_weights_follow_the_rows():
    samples = pd.DataFrame({"a": [1, 1], "b": [5, 7]}, index=["may", "june"])
    m = two_values(samples, weights=pd.Series({"june": 3, "may": 1}))
    assert by_exchange(m) == close_to(65)


@pytest.mark.parametrize(
    "changes",
    [
        {"samples": pd.Series(SAMPLES, name="anything")},
        {"samples": POINTS[[1, 2, 4, 5]], "weights": [1, 2, 1, 0]},
    ],
)
def test_series_and_weights(changes):
    assert by_exchange(wrapped_newsvendor(**changes)) == close_to(least_risk(newsvendor_loss))


@both_routes
@pytest.mark.parametrize("samples", [[[5, 1]], [[5, 1]] * 3, [[5, 0], [5, 2]]])
def test_one_sample_duplicates_and_constant_columns(samples, solve):
    m = two_values(samples, ambiguity=kd.MMDBall(2), domain=kd.Box([5, 0], [5, 2]))
    assert solve(m) == close_to(51)


def with_unused(m):
    m.derived = pyo.Param(initialize=2.0, mutable=True)
    return {"uncertain": [m.derived]}


def with_component(name, component, **arguments):
    def change(m):
        m.add_component(name, component())
        return {key: [m.component(name)] if v is None else v for key, v in arguments.items()}

    return change


def with_equality(m):
    m.exact = pyo.Constraint(expr=m.x == m.xi)
    return {}


def with_sos(m):
    m.either = pyo.Var([1, 2], bounds=(0, 1))
    m.cover.set_value(m.x + m.short + sum(m.either.values()) >= m.xi)
    m.one = pyo.SOSConstraint(var=m.either, sos=1)
    return {}


BAD_MODELS = [
    (with_component("p", lambda: pyo.Param(initialize=1), uncertain=None), "p is immutable"),
    (with_component("p", lambda: pyo.Param(initialize=1), uncertain="p"), "p is immutable"),
    (with_component("t", lambda: ContinuousSet(bounds=(0, 1))), "t is not discretised"),
    (with_component("second", lambda: pyo.Objective(expr=0)), "cost, second"),
    (with_unused, "derived occurs in neither"),
    (with_equality, r"exact cannot hold.*kd\.Soft"),
    (with_sos, "SOS constraint one"),
    (lambda m: {"uncertain": [m.x]}, "x is not fixed"),
    (lambda m: {"uncertain": [m.xi, m.xi]}, "xi twice"),
    (lambda m: {"uncertain": []}, "uncertain is empty"),
    (lambda m: {"uncertain": None}, "uncertain is missing"),
    (lambda m: {"uncertain": [2 * m.xi]}, "no Pyomo component"),
    (lambda m: {"uncertain": [m.cover]}, "holds cover"),
    (lambda m: {"uncertain": [1.5]}, "mutable=True"),
    (lambda m: {"first_stage": None}, "enter cover.*first_stage"),
    (lambda m: {"first_stage": [m.xi]}, "variables only"),
    (lambda m: {"first_stage": ["y"]}, "'y', which the model does not have"),
    (lambda m: {"first_stage": [newsvendor().x]}, "another model"),
    (lambda m: {"loss": []}, "empty list"),
    (lambda m: {"loss": m.x <= m.xi}, "numeric expression"),
    (lambda m: {"loss": m.cover}, "numeric expression"),
    (lambda m: {"constraints": [m.cover]}, "wrap each"),
    (lambda m: {"constraints": [kd.Soft(m.x, 1)]}, "no Constraint"),
    (lambda m: {"first_stage": [kd.AffineRule(m.short, on=m.x)]}, "x, which is not uncertain"),
    (lambda m: {"first_stage": [kd.AffineRule(m.short)] * 2}, "two AffineRules"),
]
BAD_DATA = [
    ({"samples": [1, np.nan]}, "nan in row 1"),
    ({"samples": None}, "samples is missing"),
    ({"samples": []}, "at least one row"),
    ({"samples": [[1, 2]]}, r"shape \(1, 2\)"),
    ({"samples": {"xi": 1.0}}, "one list a column"),
    ({"samples": pd.DataFrame({"demand": [1.0]})}, "No column matches 'xi'"),
    ({"weights": [1, 2]}, "4 values"),
    ({"weights": [1, -1, 1, 1]}, "non-negative"),
    ({"domain": kd.Box(0, 1)}, "outside the domain"),
    ({"domain": (0, 3)}, "domain is"),
    ({"ambiguity": 0.1}, "ambiguity is 0.1"),
    ({"kernel": "rbf"}, "kernel is 'rbf'"),
    ({"measure": 0}, "measure is 0"),
    ({"support": [9.0]}, "support.*outside"),
    ({"support": 0}, "support is 0"),
    ({"radius": 0.1}, "no keyword radius"),
]


@pytest.mark.parametrize(
    ("change", "message", "error"),
    [(*case, kd.ModelError) for case in BAD_MODELS]
    + [(lambda m, given=given: given, message, kd.DataError) for given, message in BAD_DATA],
)
def test_bad_input_is_named_and_changes_nothing(change, message, error):
    m = newsvendor()
    arguments = setting(uncertain=[m.xi], first_stage=[m.x]) | change(m)
    before = picture(m)
    with pytest.raises(error, match=message):
        m.dro = kd.DRORobustify(**arguments)
    assert picture(m) == before


def test_bad_settings():
    m = newsvendor()
    with pytest.raises(kd.DataError, match="radius"):
        kd.MMDBall(-0.1)
    with pytest.raises(kd.DataError, match="penalty"):
        kd.Soft(m.cover, -1)
    with pytest.raises(kd.DomainError):
        m.dro = block([m.xi], first_stage=[m.x], domain=kd.Box(0, np.inf))


@both_routes
@pytest.mark.parametrize("function", [pyo.log, pyo.sqrt, lambda x: x**0.5])
def test_a_loss_undefined_on_part_of_the_domain(function, solve):
    m = newsvendor()
    m.cost.set_value(m.cost.expr - function(m.xi - 0.6))
    m.dro = block([m.xi], first_stage=[m.x])
    with pytest.raises(kd.UndefinedError, match=r"loss is undefined at xi = 0\.5"):
        solve(m)
    assert m.x.value is None


def test_a_certain_param_without_a_value():
    m = newsvendor()
    m.price = pyo.Param(mutable=True)
    m.cost.set_value(m.x + m.price * abs(m.short))
    m.dro = block([m.xi], first_stage=[m.x])
    with pytest.raises(kd.ModelError, match="price has no value"):
        kd.solve(m)
    m.price = 3
    assert by_exchange(m) == close_to(least_risk(newsvendor_loss))


def test_integers_under_ipopt_and_a_missing_solver():
    m = wrapped_newsvendor()
    with pytest.raises(kd.SolverUnavailableError, match="no_such_solver"):
        kd.solve(m, solver="no_such_solver")
    m.x.domain = pyo.Integers
    with pytest.raises(kd.ModelError, match="relax x"):
        kd.solve(m, solver="ipopt")
