import importlib.util
import shutil

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

MISSING = {
    "ipopt": not shutil.which("ipopt") and "no ipopt on PATH: install conda-forge's ipopt",
    "gurobi": not importlib.util.find_spec("gurobipy") and "gurobipy is not installed",
    "scip": not importlib.util.find_spec("pyscipopt") and "PySCIPOpt is not installed",
}


def pytest_runtest_setup(item):
    for marker, reason in MISSING.items():
        if reason and item.get_closest_marker(marker):
            pytest.skip(reason)
