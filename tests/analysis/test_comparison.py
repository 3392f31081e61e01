from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from kdro_pyomo.analysis.scores import scores

DEMAND = np.array([9, 12, 8, 14, 10, 11, 7, 13, 15, 6.0])
LATER = np.random.default_rng(0).uniform(4, 16, 50)
NAMES = ["nominal", "sample average", "Kernel DRO", "worst case"]
DATA = {"samples": DEMAND, "domain": kd.Box(4, 18), "ambiguity": kd.MMDBall(0.2)}


def plain(demand=10):
    m = pyo.ConcreteModel()
    m.demand = pyo.Param(mutable=True, **({} if demand is None else {"initialize": demand}))
    m.order, m.sales = pyo.Var(bounds=(0, 17)), pyo.Var(bounds=(0, None))
    m.stocked = pyo.Constraint(expr=m.sales <= m.order)
    m.wanted = pyo.Constraint(expr=m.sales <= m.demand)
    m.profit = pyo.Objective(expr=3 * m.sales - m.order, sense=pyo.maximize)
    return m


def newsvendor(demand=10, serve_all=False, **changes):
    m = plain(demand)
    if serve_all:
        m.served = pyo.Constraint(expr=m.sales >= m.demand)
    m.dro = kd.DRORobustify(**{"uncertain": [m.demand], "first_stage": [m.order]} | DATA | changes)
    return m


def orders(table):
    return {name: values["order"] for name, values in table.attrs["decisions"].items()}


def test_each_row_is_its_decision_scored_by_hand():
    m = newsvendor()
    tests = {"later": LATER, "earlier": pd.DataFrame({"demand": LATER - 2})}
    table = kd.compare(m, tests, tail=0.1)
    assert m.order.value is None and m.dro.uncertainty.ambiguity.radius == 0.2
    assert list(table.index) == [(data, name) for data in tests for name in NAMES]
    robust = kd.solve(m)
    expected = dict(zip(NAMES, [10, 12, m.order.value, 4], strict=True))
    assert orders(table) == pytest.approx(expected, rel=1e-3)
    assert table.loc[("later", "Kernel DRO"), "objective"] == pytest.approx(robust.objective)
    profits = {name: 3 * np.minimum(LATER - 2, q) - q for name, q in orders(table).items()}
    for name, own in profits.items():
        row, excess = table.loc["earlier", name], own - profits["Kernel DRO"]
        wanted = [own.mean(), own.std(ddof=1) / 50**0.5, np.sort(own)[:5].mean(), excess.mean()]
        found = row[["mean", "mean_se", "tail", "difference"]].tolist()
        assert found == pytest.approx(wanted, abs=1e-5)
        assert row["difference_se"] == pytest.approx(excess.std(ddof=1) / 50**0.5, abs=1e-5)


@pytest.mark.parametrize("placeholder", [None, 0])
def test_the_sample_mean_stands_in_for_missing_nominal_values(placeholder):
    table = kd.compare(newsvendor(placeholder), {"demand": LATER})
    assert orders(table)["nominal"] == pytest.approx(10.5)
    assert "sample mean" in table.loc[("test", "nominal"), "note"]


@pytest.mark.parametrize(
    "changes", [{"support": np.linspace(4, 18, 15)}, {"measure": kd.KernelCVaR(0.2)}]
)
def test_the_rivals_do_not_inherit_the_support(changes):
    found = orders(kd.compare(newsvendor(**changes), LATER))
    assert [found[name] for name in NAMES if name != "Kernel DRO"] == pytest.approx([10, 12, 4])


def test_a_factorys_nominal_decision_is_for_the_sample_mean():
    def create(demand):
        m = plain()
        m.wanted.set_value(m.sales <= float(demand) / 2)
        return m

    data = DATA | {"samples": pd.DataFrame({"demand": DEMAND})}
    found = orders(kd.compare(kd.from_factory(create, first_stage=["order"], **data), LATER))
    assert [found[name] for name in NAMES if name != "Kernel DRO"] == pytest.approx([5.25, 6, 2])


def test_the_nominal_decision_does_not_inherit_a_rules_gains():
    m = plain()
    stages = [m.order, kd.AffineRule(m.sales)]
    m.dro = kd.DRORobustify(uncertain=[m.demand], first_stage=stages, **DATA)
    kd.solve(m)
    table = kd.compare(m, [8, 12])
    assert table.loc[("test", "nominal"), ["mean", "violation_rate"]].tolist() == pytest.approx(
        [20, 0.5]
    )


def test_infeasible_scenarios_and_missing_decisions_are_marked():
    table = kd.compare(newsvendor(serve_all=True), [8, 12, 14, 16]).loc["test"]
    assert list(table["status"]) == ["converged", "converged", "infeasible", "infeasible"]
    average = table.loc["sample average"]
    assert average["mean"] == average["tail"] == -np.inf
    assert average["unsolved"] == average["violation_rate"] == 0.25
    assert average["solved_mean"] == pytest.approx(3 * 34 / 3 - 15)
    assert table.loc["worst case", ["mean", "violation_rate"]].isna().all()
    assert "No decision" in table.loc["worst case", "note"]


def test_workers_give_the_serial_table():
    m = newsvendor()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(kd.compare(m, LATER, executor=pool), kd.compare(m, LATER))


def test_standard_errors_match_the_spread_over_repeats():
    draws = np.random.default_rng(1).normal(size=(400, 400))
    table = pd.DataFrame(
        scores(losses, np.where(losses > 1, "violated", "solved"), 1, 0.1) for losses in draws
    )
    for name in ("mean", "tail", "violation_rate"):
        assert table[f"{name}_se"].mean() == pytest.approx(table[name].std(), rel=0.12)
    assert (table["unsolved_se"] > 0).all()


@pytest.mark.parametrize(
    ("tests", "options", "said"),
    [
        ({}, {}, "tests is empty"),
        ({"late": [[1, 2]]}, {}, "late"),
        (LATER, {"tail": 0}, "tail"),
    ],
)
def test_bad_input(tests, options, said):
    with pytest.raises(kd.DataError, match=said):
        kd.compare(newsvendor(), tests, **options)


def test_a_model_without_a_block():
    with pytest.raises(kd.ModelError, match="DRORobustify"):
        kd.compare(plain(), LATER)
