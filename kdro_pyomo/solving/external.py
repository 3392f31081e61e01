"""The master by a Pyomo solver, on the blocks' own components."""

import logging
from time import monotonic
from typing import Any

import numpy as np
from pyomo.common.log import LoggingIntercept
from pyomo.core import value
from pyomo.opt import SolverFactory, TerminationCondition

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import (
    InfeasibleError,
    KDROError,
    LicenceError,
    SolverError,
    SolverUnavailableError,
    UnboundedError,
)
from kdro_pyomo.solving.problem import Problem, Step, require_defined
from kdro_pyomo.solving.restatement import restate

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


def find_solver(name: str) -> Any:
    with LoggingIntercept(module="pyomo", level=logging.ERROR):
        solver = SolverFactory(_INTERFACES.get(name, name))
        if solver.available(exception_flag=False):
            return solver
    remedy = next((how for key, how in _INSTALL.items() if key in name), "check its name and PATH")
    raise SolverUnavailableError(f"The solver {name!r} is not available; {remedy}.")


def discrete_solvers(purpose: str) -> list[tuple[str, Any]]:
    """The installed solvers that take integers with cones, and prove global optimality."""
    found = []
    for name in _INTERFACES:
        try:
            found.append((name, find_solver(name)))
        except SolverUnavailableError:
            continue
    if not found:
        raise SolverUnavailableError(
            f"{purpose} needs SCIP or Gurobi; pip install pyscipopt, which needs no licence, "
            "or pip install gurobipy."
        )
    return found


def run_solver(name: str, solver: Any, model: Any, gap: float, deadline: float) -> Any:
    """Solve and load the solution, or raise a typed error."""
    seconds, options = deadline - monotonic(), {}
    if "gurobi" in name:
        options = {"MIPGap": gap, "MIPGapAbs": 0, "BarQCPConvTol": 1e-8, "FeasibilityTol": 1e-7}
        options |= {"TimeLimit": max(seconds, 1e-2)} if np.isfinite(seconds) else {}
    elif "scip" in name:
        options = {"limits/gap": gap} | (
            {"limits/time": max(seconds, 1e-2)} if np.isfinite(seconds) else {}
        )
    elif "ipopt" in name and np.isfinite(seconds):
        options = {"max_cpu_time": max(seconds, 1e-2)}
    options = {key: setting for key, setting in options.items() if key not in solver.options}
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
    if condition == TerminationCondition.userInterrupt:
        raise KeyboardInterrupt
    if condition in (TerminationCondition.infeasible, TerminationCondition.infeasibleOrUnbounded):
        raise InfeasibleError(f"{name} reports {condition}.")
    if condition == TerminationCondition.unbounded:
        raise UnboundedError(f"{name} reports {condition}.")
    if condition not in _OPTIMAL:
        raise SolverError(f"The solver {name} stopped with {condition}; try another solver.")
    model.solutions.load_from(results)
    return results


class External:
    """Uses the first of `solvers` whose licence covers the model."""

    is_cheap = False

    def __init__(self, problem: Problem, solvers: list[tuple[str, Any]], tol: float) -> None:
        self.problem, self.solvers, self.tol = problem, solvers, tol

    @property
    def name(self) -> str:
        return self.solvers[0][0]

    def solve(self, z: Array, accuracy: float, deadline: float) -> Step:
        problem, outer = self.problem, self.problem.outer
        z, outcomes = problem.defined_start(z)
        for variable, number in zip(outer.variables, z.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)
        try:
            copies = [restate(p, o) for p, o in zip(problem.parts, outcomes, strict=True)]
            results = self._run(deadline)
        except SolverError:
            for part, outcome in zip(problem.parts, outcomes, strict=True):
                require_defined(part, part.support.points, outcome)
            raise
        z = outer.current()
        z[outer.integer] = z[outer.integer].round()
        lower = outer.sign * value(outer.objective)
        if problem.is_discrete:
            proven = results.problem.lower_bound if outer.sign > 0 else results.problem.upper_bound
            lower = (
                min(lower, outer.sign * proven)
                if proven is not None and np.isfinite(proven)
                else lower
            )
        own = [np.array([[v.value for v in row] for row in rows], dtype=float) for rows in copies]
        return Step(z, lower, own)

    def _run(self, deadline: float) -> Any:
        while True:
            try:
                return run_solver(*self.solvers[0], self.problem.model, 0.2 * self.tol, deadline)
            except LicenceError:
                if len(self.solvers) == 1:
                    raise
                self.solvers = self.solvers[1:]
