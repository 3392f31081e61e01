"""`kd.solve`."""

from concurrent.futures import Executor
from time import monotonic
from typing import Any

import numpy as np

from kdro_pyomo.arrays import as_number
from kdro_pyomo.solving.progress import reporting
from kdro_pyomo.solving.result import Result


def solve(
    model: Any,
    solver: Any = None,
    tol: float = 1e-3,
    time_limit: float | None = None,
    progress: Any = None,
    executor: Executor | None = None,
    *,
    search: str = "local",
) -> Result:
    """Solve a model with `DRORobustify` blocks on their whole domains, and load the decision.

    A second call starts from the first one's support and solution. A call that raises leaves
    the model as it was.

    Parameters
    ----------
    model : Block
    solver : str or Pyomo solver, optional
        For the master problems. Left out, it is the embedded IPOPT and Clarabel, or with
        integer variables Gurobi or SCIP.
    tol : float
        The relative gap to reach.
    time_limit : float, optional
        In seconds. The first decision and the final check of the best one are always finished.
    progress : bool or callable, optional
        Left out, a slow solve shows its rounds on a terminal. A callable gets each `Round`.
    executor : concurrent.futures.Executor, optional
        For the scenario solves.
    search : {"local", "global"}
        "global" has Gurobi or SCIP prove that no violator was missed.

    Raises
    ------
    InfeasibleError, UnboundedError, SolverError, ModelError
    """
    from kdro_pyomo.analysis.constraint_risks import constraint_risks
    from kdro_pyomo.block.description import assumptions
    from kdro_pyomo.solving.exchange import Exchange
    from kdro_pyomo.solving.global_search import choose_prover
    from kdro_pyomo.solving.problem import Problem
    from kdro_pyomo.solving.run import choose_master, load, restoring, start_decision

    started, tol = monotonic(), as_number(tol, "tol", 1e-9, 1)
    deadline = np.inf if time_limit is None else started + as_number(time_limit, "time_limit")
    problem = Problem(model, executor)
    master = choose_master(problem, solver, tol)
    prover = choose_prover(search, problem.parts, solver, deadline)
    with restoring(problem) as keep, reporting(progress) as report:
        exchange = Exchange(problem, master, tol, deadline, report, prover)
        status = exchange.run(*start_decision(problem))
        best, outer = exchange.best, problem.outer
        assert best is not None
        risks = constraint_risks(exchange, best)
        load(problem, best)
        keep()
    kinds = {examiner.kind for examiner in exchange.examiners}
    return Result(
        status=status,
        objective=outer.sign * best.upper,
        gap=exchange.gap(best),
        search=next(kind for kind in ("local", "global", "exhaustive") if kind in kinds),
        rounds=len(exchange.history),
        scenarios=exchange.most_scenarios,
        optimistic=outer.sign * min(exchange.lower, best.upper),
        seconds=monotonic() - started,
        solver_name=master.name,
        decision={v.name: v.value for v in outer.variables[len(problem.parts) :]},
        assumptions={p.block.name: assumptions(p.block, p.template) for p in problem.parts},
        constraints=risks,
        notes=exchange.notes,
        history=exchange.history,
    )
