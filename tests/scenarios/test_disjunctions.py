import pandas as pd
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunct, Disjunction

import kdro_pyomo as kd
from tests.block.oracles import POINTS, SAMPLES, block, picture, setting, worst_mean
from tests.block.routes import by_exchange, close_to


def plant(xi=None, place="body"):
    """Either the stock x covers the demand, or a rush order costs 2.5."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=0.5, mutable=True)
    xi = m.xi if xi is None else xi
    m.x, m.fee = pyo.Var(bounds=(0, 4)), pyo.Var(bounds=(0, 9 * xi if place == "bound" else 9))
    m.enough, m.rush = Disjunct(), Disjunct()
    m.enough.cover = pyo.Constraint(expr=m.x / xi >= 1 if place == "body" else m.x >= xi)
    m.rush.pay = pyo.Constraint(expr=m.fee >= 2.5)
    m.choice = Disjunction(expr=[m.enough, m.rush])
    m.cost = pyo.Objective(expr=m.x + m.fee)
    return m


def transformed(m, method, **options):
    pyo.TransformationFactory(f"gdp.{method}").apply_to(m, **options)
    return m


def optimum():
    return min(worst_mean(x + 2.5 * (x < POINTS)) for x in [0, *POINTS])


def test_active_disjuncts_are_refused_with_the_step_to_take():
    m = plant()
    before = picture(m)
    with pytest.raises(kd.ModelError, match=r"enough is active.*gdp\.bigm.*from_factory"):
        m.dro = block([m.xi], first_stage=[m.x])
    assert picture(m) == before


@pytest.mark.scip
@pytest.mark.parametrize(
    ("place", "method", "options"),
    [
        ("body", "bigm", {"bigM": 10}),
        ("bound", "bigm", {"bigM": 10}),
        ("side", "bigm", {}),
        ("side", "binary_multiplication", {}),
    ],
)
def test_reformulations_that_hold_on_the_whole_domain(place, method, options):
    m = transformed(plant(place=place), method, **options)
    m.dro = block([m.xi], first_stage=[m.x])
    assert by_exchange(m) == close_to(optimum())


@pytest.mark.scip
def test_a_first_stage_choice():
    m = transformed(plant(), "bigm", bigM=10)
    m.dro = block([m.xi], first_stage=[m.x, m.enough.indicator_var, m.rush.indicator_var])
    assert by_exchange(m) == close_to(2)
    assert m.enough.indicator_var.value


@pytest.mark.scip
@pytest.mark.parametrize("method", ["bigm", "hull"])
def test_a_factory_reformulates_at_each_point(method):
    m = kd.from_factory(
        lambda xi: transformed(plant(xi), method),
        first_stage=["x"],
        **setting(samples=pd.DataFrame({"xi": SAMPLES})),
    )
    assert by_exchange(m) == close_to(optimum())


@pytest.mark.parametrize(
    ("place", "method", "cause"),
    [
        ("body", "bigm", r"enough\.cover at the nominal value of xi"),
        ("body", "hull", r"enough\.cover at the nominal value of xi"),
        ("bound", "bigm", r"rush\.pay.*bounds of fee"),
        ("bound", "hull", "nominal value"),
    ],
)
def test_numbers_from_the_nominal_data_are_refused(place, method, cause):
    m = transformed(plant(place=place), method).clone()
    with pytest.raises(kd.ModelError, match=f"gdp.{method} .*{cause}"):
        m.dro = block([m.xi], first_stage=[m.x])


@pytest.mark.gurobi
def test_multiple_big_m_is_refused():
    m = transformed(plant(place="side"), "mbigm", solver=pyo.SolverFactory("gurobi_direct"))
    with pytest.raises(kd.ModelError, match=r"gdp\.mbigm"):
        m.dro = block([m.xi], first_stage=[m.x])


def test_a_bound_pretransformation_is_refused():
    m = transformed(transformed(plant(place="side"), "bound_pretransformation"), "bigm", bigM=10)
    with pytest.raises(kd.ModelError, match="bound_pretransformation"):
        m.dro = block([m.xi], first_stage=[m.x])


def test_the_hull_is_refused_where_it_has_erased_an_uncertain_bound():
    m = plant(xi=1.0, place="side")
    m.fee.setub(9 * m.xi)
    m.cost.set_value(m.xi * m.x + m.fee)
    transformed(m, "hull")
    with pytest.raises(kd.ModelError, match="hull has replaced the bounds"):
        m.dro = block([m.xi], first_stage=[m.x])


def test_nested_disjuncts_are_checked():
    m = plant(place="side")
    m.rush.how = Disjunction(expr=[[m.xi * m.fee >= 1], [m.fee >= 2]])
    transformed(m, "bigm")
    with pytest.raises(kd.ModelError, match=r"rush\.how_disjuncts"):
        m.dro = block([m.xi], first_stage=[m.x])
