import re
import shlex
import shutil
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import kdro_pyomo as kd
from kdro_pyomo.cli.options import make_parser
from kdro_pyomo.cli.report import evidence, findings
from kdro_pyomo.cli.study import Study

ROOT = Path(__file__).parents[2]
NEWS = "solve news.py --samples history.csv --first-stage order"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", {}
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            kind, content = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            picture = ElementTree.fromstring(b64decode(content))
            self.pictures[attributes["alt"]] = " ".join(picture.itertext())

    def handle_data(self, data):
        self.text += data


def test_the_manuals_commands_turn_the_farmer_into_a_report(kdro):
    shutil.copytree(ROOT / "models", "models", ignore=shutil.ignore_patterns("__pycache__"))
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8").replace("\\\n", "")
    lines = re.findall(r"^kdro (.*)$", manual, re.MULTILINE)
    assert {line.split()[0] for line in lines} == {"solve", "sweep", "evaluate", "doctor"}
    for line in lines:
        outcome = kdro("", *shlex.split(line))
        assert outcome.code == 0 and not outcome.err, line
    Path("decision.json").write_text(re.findall(r"```json(.*?)```", manual, re.DOTALL)[0])
    assert kdro(next(line for line in lines if line.startswith("evaluate"))).code == 0
    page = Page("report.html")
    assert len(page.pictures) == 5 and "could not be made" not in page.text
    assert "acres[WHEAT]" in page.text and "the last 10 of the 30 rows" in page.text


def test_the_users_text_stays_text_and_states_get_a_fan(kdro, put):
    name = "<b>$^^$&"
    model = f"""
        import pyomo.environ as pyo
        m = pyo.ConcreteModel()
        m.rate = pyo.Param([{name!r}], initialize=1, mutable=True)
        m.u = pyo.Var(["<script>"], bounds=(0, 9))
        m.x = pyo.Var(range(8))
        step = m.rate[{name!r}] - m.u["<script>"]
        m.path = pyo.Constraint(range(8), rule=lambda m, t: m.x[t] == t * step)
        m.cost = pyo.Objective(expr=m.x[7] ** 2)
    """
    put("m.py", model)
    put("rates.csv", f"rate[{name}],<iframe>\n1,a\n2,b\n4,c\n")
    outcome = kdro("solve m.py --samples rates.csv --first-stage u --set any --report page.html")
    page = Page("page.html")
    assert not page.tags & {"script", "iframe", "link"}
    assert "<iframe>" in page.text and "<script>" in page.text
    assert name in page.pictures["The worst case"] and "median" in page.pictures["x"]
    assert outcome.code == 0 and "too few" in outcome.err and "too few" in page.text


@pytest.mark.scip
def test_an_integer_decision_gets_a_whole_report(kdro, put):
    put("news.py", Path("news.py").read_text().replace("(0, 40)", "(0, 40), within=pyo.Integers"))
    outcome = kdro(f"{NEWS} --radius 0.1 --report page.html --json")
    assert outcome.json["decision"] == {"order": 12} and not outcome.err
    assert len(Page("page.html").pictures) == 5


def study(line):
    found = Study(make_parser().parse_args(line.split()))
    kd.solve(found.model)
    return found


def test_held_out_rows_reach_neither_domain_nor_radius_nor_decision(put, demand):
    found = []
    for last in ([13, 15, 6], [2, 30, 1]):
        put("history.csv", "demand\n" + "\n".join(map(str, [*demand[:7], *last])))
        found.append(evidence.gather(study(f"{NEWS} --radius auto --bounds demand=0:")))
    first, second = (pd.DataFrame(each.comparison.attrs["decisions"]) for each in found)
    pd.testing.assert_frame_equal(first, second)
    order = second.loc["order", "Kernel DRO"]
    means = found[1].comparison.xs("Kernel DRO", level="decision")["mean"]
    assert means[0] == pytest.approx(3 * np.minimum([2, 30, 1], order).mean() - order)
    assert found[0].step["demand"] == pytest.approx(-demand[:7].std())


def test_a_shift_heads_for_the_constraint_where_the_cost_is_flat(put):
    put("later.csv", "demand\n9\n14.5\n")
    line = "solve capacity.py --samples history.csv --first-stage size --radius 0.1"
    found = evidence.gather(study(f"{line} --test later.csv"))
    assert found.step["demand"] > 0 and "1 also occur among the samples" in found.source
    rows = {row["name"]: row for row in findings.rows(found.comparison, 1.0, 1e-3)}
    assert rows["sample average"]["verdict"] == "better mean; violates more often"


def test_a_sorted_table_is_not_tested_on_its_extremes():
    fitted, test, source = evidence.split(pd.DataFrame({"x": np.arange(30.0)}))
    assert "sorted" in source and test["x"].min() < 15
    assert sorted([*fitted["x"], *test["x"]]) == list(range(30))
