import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kdro_pyomo as kd
from kdro_pyomo.cli.commands import doctor
from kdro_pyomo.cli.model_file import load_model

ROOT = Path(__file__).parents[2]
NEWS = "solve news.py --samples history.csv --first-stage order"
CAPACITY = "solve capacity.py --samples history.csv --first-stage size"


def test_the_command_agrees_with_the_library(kdro, demand):
    answer = kdro(f"{NEWS} --radius 0.1 --margin 0.25 --json").json
    m = load_model(Path("news.py"))
    m.dro = kd.DRORobustify(
        uncertain=[m.demand],
        samples=demand,
        domain=kd.Box(3.75, 17.25),
        ambiguity=kd.MMDBall(0.1),
        first_stage=[m.order],
    )
    assert answer["objective"] == pytest.approx(kd.solve(m).objective)
    assert answer["decision"] == pytest.approx({"order": m.order.value})
    assert (answer["version"], answer["status"], answer["sense"]) == (1, "converged", "maximize")
    assert 0 <= answer["gap"] <= 1e-3
    assert answer["samples"]["ignored_columns"] == ["day"]


def test_the_summary_names_the_decision_and_the_ignored_columns(kdro):
    outcome = kdro(f"{NEWS} --set empirical")
    assert outcome.code == 0 and not outcome.err
    lines = [line.split() for line in outcome.out.splitlines()]
    assert ["ignored", "columns", "day"] in lines and ["per", "scenario", "sales"] in lines
    assert lines[-1][0] == "order" and float(lines[-1][1]) == pytest.approx(12)


@pytest.mark.parametrize(
    ("options", "objective"),
    [
        ("--set empirical", 17.7),  # Order 12: 3 mean(min(12, demand)) - 12.
        ("--radius 0", 17.7),
        ("--set sample-hull", 12),
        ("--set any", 7.5),
        ("--set any --margin 0.5", 3),
        ("--set any --bounds DEMAND=5:", 10),
        ("--set contamination --radius 1", 7.5),
        ("--set wasserstein --radius 0.1", 17.4),
        ("--set empirical --measure cvar --tail 0.1", 12),
    ],
)
def test_sets_measures_and_bounds(kdro, options, objective):
    assert kdro(f"{NEWS} {options} --json").json["objective"] == pytest.approx(objective, rel=2e-3)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ("--radius 0.1", 17.25),
        ("--set empirical --chance enough=0.2", 14.5),
        ("--set empirical --in-expectation enough", 10.5),
        ("--set empirical --soft enough=4", 13),
        ("--kernel linear --radius 1 --in-expectation enough", 11.5),
    ],
)
def test_treatments(kdro, options, size):
    decision = kdro(f"{CAPACITY} {options} --json").json["decision"]
    assert decision["size"] == pytest.approx(size, rel=2e-3)


def test_the_radius_is_the_bootstraps_unless_given(kdro, demand):
    answer = kdro(f"{NEWS} --kernel laplacian --bandwidth 3 --json").json
    assert answer["radius"] == pytest.approx(kd.radius.bootstrap(demand, kd.Laplacian(3)))
    assert answer["assumptions"]["ambiguity"].startswith(f"MMDBall({answer['radius']:g}")


def test_a_validated_radius(kdro):
    outcome = kdro(f"{NEWS} --set contamination --radius cv")
    assert outcome.code == 0 and "by cross-validation" in outcome.out


@pytest.mark.parametrize(
    "solver", [pytest.param(s, marks=getattr(pytest.mark, s)) for s in ("ipopt", "gurobi", "scip")]
)
def test_solvers(kdro, solver):
    answer = kdro(f"{NEWS} --set any --solver {solver} --json").json
    assert answer["solver"] == solver and answer["objective"] == pytest.approx(7.5, rel=2e-3)


def test_the_margin_stops_where_the_model_says(kdro, put):
    assert "below 0 for demand" in kdro(f"{CAPACITY} --set empirical --margin 1").out
    text = Path("news.py").read_text()
    put("news.py", text.replace("mutable=True", "mutable=True, within=pyo.NonNegativeReals"))
    assert kdro(f"{NEWS} --set any --margin 1 --json").json["domain"] == {"demand": [0, 24]}


def test_a_time_limit_gives_a_decision_and_its_own_exit_code(kdro):
    outcome = kdro(f"{NEWS} --radius 0.1 --tol 1e-8 --time-limit 0 --json")
    assert (outcome.code, outcome.json["status"]) == (4, "time_limit")
    assert np.isfinite(outcome.json["decision"]["order"])


def test_infeasibility_is_an_answer_with_a_remedy_in_options(kdro):
    outcome = kdro(f"{CAPACITY} --radius 0.1 --margin 1 --json")
    assert (outcome.code, outcome.json["status"], outcome.json["decision"]) == (
        3,
        "infeasible",
        None,
    )
    assert "--soft" in outcome.err and "kd." not in outcome.err


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("solve news.py --samples history.csv", 2, "--first-stage; the others"),
        ("solve news.py --samples history.csv", 2, "candidates: order, sales"),
        ("solve news.py --samples history.csv --first-stage ordr", 2, "choose from order, sales"),
        ("solve news.py --samples history.csv --first-stage demand", 2, "no Var"),
        ("solve news.py --samples history.csv --first-stage order[[", 2, "no Var"),
        ("solve news.py --samples nowhere.csv", 2, "nowhere.csv cannot be read"),
        ("solve news.py history.csv", 2, "--samples"),
        ("", 2, "--help"),
        (f"{NEWS} --radius 0,1", 2, "'0,1' is not a number"),
        (f"{NEWS} --radius nan", 2, "'nan' is not a number"),
        (f"{NEWS} --set any --radius 0.1", 2, "has no radius"),
        (f"{NEWS} --set wasserstein", 2, "no automatic radius"),
        (f"{NEWS} --tail 0.1", 2, "--measure cvar"),
        (f"{NEWS} --bounds demand=7:", 2, "run from 6 to 15"),
        (f"{NEWS} --bounds cost=0:1", 2, "use a column: demand"),
        (f"{NEWS} --bounds demand=3", 2, "LOW:HIGH"),
        (f"{NEWS} --chance order=0.1", 2, "choose from stocked, wanted, budget"),
        (f"{NEWS} --output history.csv", 2, "would overwrite"),
        (f"{NEWS} --report no/page.html", 2, "does not exist"),
        (f"{NEWS} --test history.csv", 2, "--report"),
        (f"{NEWS} --solver nonesuch", 5, "'nonesuch' is not available"),
    ],
)
def test_bad_input_gets_a_message_and_an_object(kdro, line, code, said):
    outcome = kdro(line, "--json")
    assert outcome.code == code and said in outcome.err
    assert outcome.json["status"] == "error" and said in outcome.json["error"]["message"]


def test_stdout_holds_only_the_object_whatever_the_model_prints(put):
    noise = """
        import atexit, logging, os, sys
        print("imported")
        sys.__stdout__.write("original")
        os.write(1, b"descriptor")
        logging.getLogger("pyomo").warning("logged")
        atexit.register(print, "ending")
    """
    put("noise.py", noise)
    put("news.py", "import noise\n" + Path("news.py").read_text())
    files = [str(Path(word).resolve()) if "." in word else word for word in NEWS.split()]
    command = [sys.executable, "-m", "kdro_pyomo", *files, "--set", "any", "--json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["objective"] == pytest.approx(7.5, rel=2e-3)
    assert all(w in done.stderr for w in ("imported", "original", "descriptor", "logged", "ending"))


def test_an_interrupt_has_the_shells_exit_code(kdro, put):
    put("news.py", "raise KeyboardInterrupt")
    outcome = kdro(f"{NEWS} --json")
    assert (outcome.code, outcome.json["status"]) == (130, "interrupted")


def test_sweep(kdro, demand):
    line = "sweep news.py --samples history.csv --first-stage order --set contamination"
    rows = kdro(f"{line} --radii 0 1 --output table.csv --json").json["rows"]
    assert [row["objective"] for row in rows] == pytest.approx([17.7, 7.5], rel=2e-3)
    assert [row["decision"]["order"] for row in rows] == pytest.approx([12, 3.75], rel=2e-3)
    assert Path("table.csv").read_text().startswith("radius,status,objective,gap")


def test_a_sweep_marks_the_radii_without_a_decision(kdro, put):
    put("later.csv", "demand\n14\n16\n")
    line = "sweep capacity.py --samples history.csv --first-stage size --margin 1 --radii 0 0.1"
    outcome = kdro(f"{line} --test later.csv")
    assert outcome.code == 4
    table = [row.split() for row in outcome.out.splitlines()[-2:]]
    assert table[0][-2] == "50.0%" and table[1][:3] == ["0.1", "infeasible", "-"]
    assert kdro(f"{line} --json").json["rows"][1]["decision"] is None


def test_doctor_tries_the_solvers_and_says_how_to_get_one(kdro, monkeypatch):
    monkeypatch.setitem(doctor._SOLVERS, "ipopt_elsewhere", "a solver that is not installed")
    outcome = kdro("doctor --json")
    solvers = outcome.json["solvers"]
    assert outcome.code == 0 and solvers["embedded"]["status"] == "works"
    assert "broken" not in {solver["status"] for solver in solvers.values()}
    assert solvers["ipopt_elsewhere"]["status"] == "missing"
    assert "conda install" in solvers["ipopt_elsewhere"]["detail"]
