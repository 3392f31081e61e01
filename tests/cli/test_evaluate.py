import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

# A file as version 1 wrote it, less the keys that are not read. It must stay readable.
VERSION_1 = {
    "format": "kdro-pyomo",
    "version": 1,
    "command": "solve",
    "status": "converged",
    "decision": {"order": 12.0},
    "roles": {
        "uncertain": ["demand"],
        "first_stage": ["order"],
        "chance": {},
        "soft": {},
        "in_expectation": [],
    },
}
LINE = "evaluate news.py --decision saved.json --samples history.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_is_scored_as_by_hand(kdro, demand, encoding):
    Path("saved.json").write_text(json.dumps(VERSION_1), encoding=encoding)
    scores = kdro(f"{LINE} --tail 0.2 --output rows.csv --json").json["scores"]
    profits = 3 * np.minimum(demand, 12) - 12
    assert scores["mean"] == pytest.approx(profits.mean())
    assert scores["mean_se"] == pytest.approx(profits.std(ddof=1) / np.sqrt(10))
    assert scores["tail"] == pytest.approx(np.sort(profits)[:2].mean())
    assert pd.read_csv("rows.csv")["loss"].to_numpy() == pytest.approx(profits)


def test_a_saved_decision_keeps_its_treatments(kdro, put):
    solve = "solve capacity.py --samples history.csv --first-stage size --set empirical"
    printed = kdro(f"{solve} --soft enough=4 --output saved.json --json")
    assert Path("saved.json").read_text() == printed.out
    put("later.csv", "demand\n12\n19\n")
    answer = kdro("evaluate capacity.py --decision saved.json --samples later.csv --json").json
    assert answer["objective"] == pytest.approx(13 + 4 * 6 / 2, rel=1e-4)
    assert answer["violations"] == {"enough": 0.5}


def test_a_row_without_a_solution_leaves_no_mean(kdro, put):
    put("saved.json", json.dumps(VERSION_1))
    put("history.csv", "demand\n12\n-1\n")
    outcome = kdro(f"{LINE} --json")
    assert (outcome.code, outcome.json["objective"]) == (4, None)
    assert outcome.json["scores"]["unsolved"] == 0.5
    assert "50.0% of the rows have no solution" in kdro(LINE).out


def test_recourse_gets_no_allowance_from_the_test_rows(kdro, put, demand):
    roles = VERSION_1["roles"] | {"chance": {"wanted": 0.5}}
    put("saved.json", json.dumps(VERSION_1 | {"roles": roles}))
    answer = kdro(f"{LINE} --json").json
    assert answer["objective"] == pytest.approx(3 * np.minimum(demand, 12).mean() - 12)
    assert "wanted" in answer["notes"][0]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"version": 2}, "--upgrade"),
        ({"format": None}, "no saved decision"),
        ({"decision": None, "status": "infeasible"}, "its status is infeasible"),
        ({"decision": {"order": "12"}}, "decision.order"),
        ({"decision": {}}, "no value for order"),
        ({"decision": {"order": 1, "rent": 2}}, "names rent"),
        ({"decision": {"order": 35}}, "breaks budget"),
        ({"decision": {"order": -1}}, "bounds or domain of order"),
        ({"roles": {"uncertain": "demand"}}, "roles.uncertain"),
        ({"roles": {"uncertain": ["rain"]}}, "uncertain rain"),
    ],
)
def test_a_decision_that_does_not_fit_is_refused(kdro, put, changes, said):
    put("saved.json", json.dumps(VERSION_1 | changes))
    outcome = kdro(LINE)
    assert outcome.code == 2 and said in outcome.err and not outcome.out
