"""Model files, and the columns that pick their components."""

import sys
from pathlib import Path

import pandas as pd
import pytest

HEAD = "import pyomo.environ as pyo\n"
ABSTRACT = f"""{HEAD}
model = pyo.AbstractModel()
model.I = pyo.Set()
model.cost = pyo.Param(model.I, mutable=True)
model.least = pyo.Param(default=1)
model.x = pyo.Var(model.I, bounds=lambda m, i: (m.least, 5))
model.total = pyo.Objective(rule=lambda m: sum(m.cost[i] * m.x[i] for i in m.I))
"""
DATA = "set I := OATS RYE;\nparam cost := OATS 1 RYE 100;\n"
SOLVE = "solve model.py model.dat --samples costs.csv --set empirical"


@pytest.fixture
def costs(put):
    put("model.py", ABSTRACT)
    put("model.dat", DATA)
    return lambda text: put("costs.csv", text)


def test_members_without_a_column_keep_their_value(kdro, costs):
    costs(" COST[oats] ;when\n2,5;May\n3,5;June\n")
    answer = kdro(f"{SOLVE} --json").json
    assert answer["objective"] == pytest.approx(103)
    assert answer["roles"]["uncertain"] == ["cost[OATS]"] and "cost[RYE]" in answer["notes"][0]


@pytest.mark.parametrize("header", ["cost[RY]", "cots[RYE]", "cost_RYE", "RYE", "cost[RYE] (EUR)"])
def test_a_misspelt_column_is_not_dropped(kdro, costs, header):
    costs(f"cost[OATS],{header}\n1,200\n3,400\n")
    outcome = kdro(SOLVE)
    assert outcome.code == 2 and "looks like cost[RYE]" in outcome.err
    assert kdro(SOLVE, "--json", "--ignore", header).json["objective"] == pytest.approx(102)


def test_an_immutable_param_gets_its_remedy(kdro, costs):
    costs("cost[OATS],least\n1,2\n3,2\n")
    said = kdro(SOLVE).err
    assert "Add mutable=True where model.py" in said and "--ignore least" in said
    assert kdro(f"{SOLVE} --ignore least").code == 0


def test_a_table_without_a_known_header_is_told_the_names(kdro, costs):
    costs("a,b\n1,2\n")
    assert "can be: cost[OATS], cost[RYE]" in kdro(SOLVE).err


def test_a_constant_column_is_pointed_out(kdro, costs):
    costs("cost[OATS],cost[RYE]\n1,2\n3,2\n")
    assert "same in all rows, so certain: cost[RYE]" in kdro(SOLVE).out


def test_decimal_and_sheet(kdro, costs):
    costs("cost[OATS];note\n1.500;a\n2.500;b\n")
    assert "--decimal" in kdro(SOLVE).err
    assert kdro(f"{SOLVE} --decimal . --json").json["objective"] == pytest.approx(102)
    with pd.ExcelWriter("costs.xlsx") as book:
        for name, level in (("old", 1.0), ("new", 7.0)):
            pd.DataFrame({"cost[OATS]": [level]}).to_excel(book, sheet_name=name, index=False)
    line = SOLVE.replace(".csv", ".xlsx")
    assert "--sheet" in kdro(line).err
    assert kdro(f"{line} --sheet new --json").json["objective"] == pytest.approx(107)


def test_data_files_are_neither_missed_nor_ignored(kdro, costs, put):
    costs("cost[OATS]\n1\n")
    assert "give its .dat file" in kdro(SOLVE.replace(" model.dat", "")).err
    assert "is concrete" in kdro("solve news.py model.dat --samples history.csv").err
    put("model.dat", "set I := OATS RYE;\nparam cost := OATS 1;")
    assert "cost[RYE] has no value" in kdro(SOLVE).err
    put("model.dat", "set I := ;; param")
    assert "check model.dat" in kdro(SOLVE).err


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("m = news.create_model()", ""),
        ("def pyomo_create_model(options, model_options): return news.create_model()", ""),
        ("def create_model():\n    import late\n    return late.create_model()", ""),
        ("def make(size=3): return news.create_model()", "--model-name make"),
        ("a, b = news.pyo.ConcreteModel(), news.create_model()", "--model-name b"),
        ("import argparse\nargparse.ArgumentParser().parse_args()\nm = news.create_model()", ""),
    ],
)
def test_the_model_is_found_and_may_import_its_neighbours(kdro, put, text, options):
    put("plant/shop.py", Path("news.py").read_text())
    put("plant/late.py", "from shop import create_model")
    put("plant/study.py", f"import shop as news\n{text}\n")
    line = f"solve plant/study.py --samples history.csv --first-stage order --set any {options}"
    try:
        assert kdro(f"{line} --json").json["objective"] == pytest.approx(7.5, rel=2e-3)
    finally:
        for name in ("shop", "late", "study"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("x = 1\ny = z", "model.py, line 3, raised NameError"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(0)", "__main__"),
        ("def make(): pass", "--model-name (found: make)"),
        ("a, b = pyo.ConcreteModel(), pyo.ConcreteModel()", "several models"),
        ("def create_model(size): pass", "needs size"),
        ("def create_model(): pass", "returns None"),
    ],
)
def test_a_faulty_model_file(kdro, put, text, said):
    put("model.py", HEAD + text)
    outcome = kdro("solve model.py --samples history.csv")
    assert outcome.code == 2 and said in outcome.err
