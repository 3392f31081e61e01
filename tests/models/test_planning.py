import itertools
import math
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from models import facility, farmer, newsvendor, study


def farmers_cost(acres, yields):
    wheat, corn, beets = (yields * acres - [200, 240, 0]).T
    sales = np.minimum(170 * wheat, 238 * wheat) + np.minimum(150 * corn, 210 * corn)
    return acres @ [150, 230, 260] - sales - np.minimum(36 * beets, 10 * beets + 26 * 6000)


def test_farmer(run):
    comparison = run(farmer)
    acres, fresh = study.decisions(comparison, farmer.create_model().acres), comparison.loc["fresh"]
    assert acres.loc["nominal"].tolist() == pytest.approx([120, 80, 300], abs=0.01)
    assert fresh.loc["nominal", "objective"] == pytest.approx(-118_600, rel=1e-5)
    assert fresh["objective"].is_monotonic_increasing
    for name, planted in acres.iterrows():
        costs = farmers_cost(planted.to_numpy(), farmer.draw_yields(100, seed=1))
        assert fresh.loc[name, "mean"] == pytest.approx(costs.mean(), rel=1e-5)
    assert fresh.loc["Kernel DRO", "mean"] < fresh.loc["Kernel DRO", "objective"]


def test_the_farmers_history_is_the_generated_one():
    history = pd.read_csv(farmer.HISTORY, sep=";", decimal=",", index_col="date")
    assert list(history) == [member.name for member in farmer.create_model().Yield.values()]
    assert history.to_numpy() == pytest.approx(farmer.draw_yields(30, seed=0), abs=0.005)


def test_the_farmer_loads_without_the_other_studies(monkeypatch):
    monkeypatch.setitem(sys.modules, "models", None)
    model = runpy.run_path(farmer.__file__)["create_model"]()
    assert list(model.acres) == ["WHEAT", "CORN", "BEETS"]


def test_newsvendor(run):
    rule, comparison = run(newsvendor)
    assert rule["cost"].tolist() == pytest.approx(rule["Scarf's cost"].tolist(), rel=1e-5)
    assert rule["order"].tolist() == pytest.approx(rule["Scarf's order"].tolist(), rel=1e-3)
    # On [400, 1400], the worst case balances the two ends.
    ends = 1000 * 15.2 * 10.1 / (15.2 + 10.1)
    assert comparison.loc[("fresh", "worst case"), "objective"] == pytest.approx(ends, rel=1e-3)


def test_scarfs_own_example():
    row = newsvendor.against_scarf(np.array([778.0, 1022.0]), [15.2]).loc[15.2]
    assert row.tolist() == pytest.approx([925.11, 1511.62] * 2, rel=5e-4)


def facility_cost(opened, demand):
    places, capacities, rents = zip(*facility.DEPOTS.values(), strict=True)
    distances = np.array([[math.dist(p, town) for town in facility.TOWNS.values()] for p in places])
    depots, towns = distances.shape
    rows = np.vstack([np.repeat(np.eye(depots), towns, axis=1), np.tile(np.eye(towns), depots)])
    limits = np.r_[np.multiply(capacities, opened), demand]
    saved = linprog((distances - facility.UNSERVED).ravel(), rows, limits).fun
    return np.dot(rents, opened) + facility.UNSERVED * demand.sum() + saved


@pytest.mark.scip
def test_facility_location(run):
    comparison = run(facility, "--solver", "scip")
    fresh, usual = comparison.loc["fresh"], np.array(list(facility.DEMAND.values()))
    assert (fresh["status"] == "converged").all()
    choices = list(itertools.product([0, 1], repeat=len(facility.DEPOTS)))
    for name, demand in {"nominal": usual, "worst case": 1.6 * usual}.items():
        least = min(facility_cost(opened, demand) for opened in choices)
        assert fresh.loc[name, "objective"] == pytest.approx(least, rel=1e-2)
    assert fresh["objective"].is_monotonic_increasing
    shifted = comparison.loc["25% more demand", "mean"]
    assert shifted["Kernel DRO"] < shifted["nominal"]
