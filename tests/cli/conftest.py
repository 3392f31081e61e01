import json
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest

from kdro_pyomo.cli.main import main

NEWSVENDOR = """
import pyomo.environ as pyo

def create_model():
    m = pyo.ConcreteModel()
    m.demand = pyo.Param(initialize=10, mutable=True)
    m.price = pyo.Param(initialize=3)
    m.order = pyo.Var(bounds=(0, 40))
    m.sales = pyo.Var(bounds=(0, None))
    m.stocked = pyo.Constraint(expr=m.sales <= m.order)
    m.wanted = pyo.Constraint(expr=m.sales <= m.demand)
    m.budget = pyo.Constraint(expr=m.order <= 30)
    m.profit = pyo.Objective(expr=m.price * m.sales - m.order, sense=pyo.maximize)
    return m
"""
CAPACITY = """
import pyomo.environ as pyo

model = pyo.ConcreteModel()
model.demand = pyo.Param(initialize=10, mutable=True)
model.size = pyo.Var(bounds=(0, 20))
model.enough = pyo.Constraint(expr=model.size >= model.demand)
model.cost = pyo.Objective(expr=model.size)
"""
DEMAND = np.array([9, 12, 8, 14, 10, 11, 7, 13, 15, 6.0])


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is no JSON"))


@pytest.fixture
def demand():
    return DEMAND


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Write a file into the working folder, which starts with two models and a history."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")

    write("news.py", NEWSVENDOR)
    write("capacity.py", CAPACITY)
    write("history.csv", "day,demand\n" + "".join(f"d{k},{d}\n" for k, d in enumerate(DEMAND)))
    return write


@pytest.fixture
def kdro(put, capfd):
    """Run a command line in this process."""

    def run(line, *more):
        code = main([*line.split(), *more])
        outcome = Outcome(code, *capfd.readouterr())
        assert "Traceback" not in outcome.err and "unexpected" not in outcome.err, outcome.err
        return outcome

    return run
