"""`kdro doctor`: try each solver on a problem whose answer is known."""

import platform
from typing import Any

import pyomo.environ as pyo

import kdro_pyomo as kd
from kdro_pyomo.cli.answer import Answer, Exit
from kdro_pyomo.cli.wording import for_command_line, release
from kdro_pyomo.errors import LicenceError, SolverUnavailableError
from kdro_pyomo.solving.external import find_solver, run_solver
from kdro_pyomo.solving.result import aligned

_SOLVERS = {
    "embedded": "the default, for continuous models",
    "scip": "for integer variables and --search global",
    "gurobi": "for integer variables and --search global",
    "ipopt": "the executable, for --solver ipopt",
}
_PACKAGES = ("kdro-pyomo", "pyomo", "casadi", "clarabel", "numpy", "scipy", "pandas")
PIP_LICENCE_VARIABLES = 200
_KNOWN_OPTIMUM = 5


def run(options: Any) -> Answer:
    versions = {"python": platform.python_version()} | {name: release(name) for name in _PACKAGES}
    solvers = {name: _try(name) for name in _SOLVERS}
    lines = [(name, f"{found['status']:9}{found['detail']}") for name, found in solvers.items()]
    text = f"{aligned(lines)}\n\n" + ", ".join(f"{a} {b}" for a, b in versions.items())
    works = solvers["embedded"]["status"] == "works"
    status, code = ("ok", Exit.OK) if works else ("error", Exit.SOLVER)
    return Answer("doctor", status, code, text, {"solvers": solvers, "versions": versions})


def _try(name: str) -> dict[str, str]:
    try:
        result = kd.solve(_known_problem(), None if name == "embedded" else name, progress=False)
        if abs(result.objective - _KNOWN_OPTIMUM) > 1e-2:
            wrong = f"it gives {result.objective:g} for {_KNOWN_OPTIMUM:g}; install it again."
            return {"status": "broken", "detail": wrong}
        limit = _licence_limit() if name == "gurobi" else ""
    except SolverUnavailableError as error:
        return {"status": "missing", "detail": f"{_SOLVERS[name]}. {for_command_line(error)}"}
    except Exception as error:  # A broken installation can raise anything.
        return {"status": "broken", "detail": f"{type(error).__name__}: {for_command_line(error)}"}
    return {"status": "works", "detail": _SOLVERS[name] + limit}


def _known_problem() -> Any:
    """Under the linear kernel the mean price can rise by the radius: min 1.25 x + 5 / x is 5."""
    m = pyo.ConcreteModel()
    m.price, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(bounds=(1, 4), initialize=1)
    m.cost = pyo.Objective(expr=m.price * m.x + 5 / m.x)
    m.dro = kd.DRORobustify(
        uncertain=[m.price],
        samples=[0.5, 1.5],
        domain=kd.Box(0, 2),
        ambiguity=kd.MMDBall(0.25, kd.Linear()),
    )
    return m


def _licence_limit() -> str:
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(PIP_LICENCE_VARIABLES + 1), bounds=(1, 2))
    m.size = pyo.Objective(expr=sum(x**2 for x in m.x.values()))
    try:
        run_solver("gurobi", find_solver("gurobi"), m, 1e-3, float("inf"))
    except LicenceError:
        return f"; its licence allows only {PIP_LICENCE_VARIABLES} variables with a kernel ball"
    return ""
