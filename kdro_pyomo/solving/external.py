"""Find Pyomo solvers, and call them so that every outcome is a solution or a typed error."""

import logging
from time import monotonic
from typing import Any

import numpy as np
from pyomo.common.log import LoggingIntercept
from pyomo.opt import SolverFactory, TerminationCondition

from kdro_pyomo.errors import (
    InfeasibleError,
    KDROError,
    LicenceError,
    SolverError,
    SolverUnavailableError,
    UnboundedError,
)

_INSTALL = {
    "gurobi": "pip install gurobipy",
    "scip": "pip install pyscipopt",
    "ipopt": "conda install -c conda-forge ipopt, or leave `solver` out for the embedded one",
}
# The interfaces that need only the solver's Python package, and take cones and nonlinear rows.
_INTERFACES = {"gurobi": "gurobi_direct_minlp", "scip": "scip_direct"}
_OPTIMAL = (
    TerminationCondition.optimal,
    TerminationCondition.locallyOptimal,
    TerminationCondition.globallyOptimal,
)


def find_solver(name: str, ordered_sets: bool = False) -> Any:
    # Gurobi's nonlinear interface takes no SOS rows.
    interface = (
        "gurobi_direct" if name == "gurobi" and ordered_sets else _INTERFACES.get(name, name)
    )
    with LoggingIntercept(module="pyomo", level=logging.ERROR):
        solver = SolverFactory(interface)
        if solver.available(exception_flag=False):
            return solver
    remedy = next((how for key, how in _INSTALL.items() if key in name), "check its name and PATH")
    raise SolverUnavailableError(f"The solver {name!r} is not available; {remedy}.")


def discrete_solvers(purpose: str, ordered_sets: bool = False) -> list[tuple[str, Any]]:
    """The installed solvers that take integers with cones, and prove global optimality."""
    found = []
    for name in _INTERFACES:
        try:
            found.append((name, find_solver(name, ordered_sets)))
        except SolverUnavailableError:
            continue
    if not found:
        raise SolverUnavailableError(
            f"{purpose} needs SCIP or Gurobi; pip install pyscipopt, which needs no licence, "
            "or pip install gurobipy."
        )
    return found


def _options(name: str, gap: float, deadline: float) -> dict[str, float]:
    known = {
        "gurobi": (
            {"MIPGap": gap, "MIPGapAbs": 0, "BarQCPConvTol": 1e-7, "FeasibilityTol": 1e-7},
            "TimeLimit",
        ),
        "scip": ({"limits/gap": gap}, "limits/time"),
        # Relaxed bounds would put the optimistic end out of reach of an objective of 0.
        "ipopt": ({"bound_relax_factor": 1e-12}, "max_cpu_time"),
    }
    for word, (options, clock) in known.items():
        if word in name:
            seconds = max(deadline - monotonic(), 1e-2)
            return options | ({clock: seconds} if np.isfinite(seconds) else {})
    return {}


def run_solver(name: str, solver: Any, model: Any, gap: float, deadline: float) -> Any:
    """Solve and load the solution, or raise a typed error. The solver's own options prevail."""
    options = {k: v for k, v in _options(name, gap, deadline).items() if k not in solver.options}
    try:
        with LoggingIntercept(module="pyomo", level=logging.ERROR):
            results = solver.solve(model, load_solutions=False, options=options)
    except KDROError:
        raise
    except Exception as error:  # Each interface has exception types of its own.
        if "too large" in str(error).lower() or "license" in str(error).lower():
            raise LicenceError(
                f"Gurobi's licence does not cover this model ({error}). The pip licence allows "
                "200 variables once a term is quadratic; get a full one, or use solver='scip' "
                "(pip install pyscipopt), or for a continuous model leave `solver` out."
            ) from None
        raise SolverError(f"The solver {name} cannot take this model: {error}") from error
    condition = results.solver.termination_condition
    # SCIP and Gurobi catch Ctrl-C themselves, which Pyomo reports under either name.
    if condition in (TerminationCondition.userInterrupt, TerminationCondition.resourceInterrupt):
        raise KeyboardInterrupt
    if condition in (TerminationCondition.infeasible, TerminationCondition.infeasibleOrUnbounded):
        raise InfeasibleError(f"{name} reports {condition}.")
    if condition == TerminationCondition.unbounded:
        raise UnboundedError(f"{name} reports {condition}.")
    if condition not in _OPTIMAL:
        raise SolverError(f"The solver {name} stopped with {condition}; try another solver.")
    model.solutions.load_from(results)
    return results
