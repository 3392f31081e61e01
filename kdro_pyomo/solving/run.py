"""Set up an exchange on a model, and write its outcome back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.uncertainty import Support
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import LastSolution, Part
from kdro_pyomo.block.takeover import take_over
from kdro_pyomo.block.watch import Watch
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.components import names_of
from kdro_pyomo.solving.delegated import Delegated
from kdro_pyomo.solving.embedded import Embedded
from kdro_pyomo.solving.exchange import Candidate
from kdro_pyomo.solving.external import discrete_solvers, find_solver
from kdro_pyomo.solving.nonempty import meeting
from kdro_pyomo.solving.problem import Problem
from kdro_pyomo.threads import one_blas_thread

LARGEST_GIVEN_START = 100
_CONTINUOUS_ONLY = ("ipopt", "conopt", "snopt", "minos")


def choose_master(problem: Problem, solver: Any, tol: float) -> Any:
    ordered = bool(problem.outer.ordered.any())
    if solver is None:
        if not problem.is_discrete:
            return Embedded(problem)
        return Delegated(problem, discrete_solvers("A model with integer variables", ordered), tol)
    name = solver if isinstance(solver, str) else str(getattr(solver, "name", solver)).lower()
    if problem.is_discrete and any(word in name for word in _CONTINUOUS_ONLY):
        every = [*problem.outer.variables, *(v for p in problem.parts for v in p.template.own)]
        integers = [variable for variable in every if not variable.is_continuous()]
        raise ModelError(
            f"{name} would silently relax {names_of(integers) if integers else 'the SOS rows'}, "
            "which must be integer; leave `solver` out, or pass 'gurobi' or 'scip'."
        )
    if not isinstance(solver, str) and not hasattr(solver, "solve"):
        raise ModelError(f"solver is {solver!r}; pass a Pyomo solver or its name.")
    found = find_solver(name, ordered) if isinstance(solver, str) else solver
    return Delegated(problem, [(name, found)], tol)


def start_support(part: Part) -> None:
    """The last solve's support, or else a few samples and extreme points."""
    uncertainty, support = part.uncertainty, part.support
    solved = part.block.last_solution is not None
    if not support.masses.any() and not solved:
        core = uncertainty.core()
        if len(support) <= LARGEST_GIVEN_START:
            core = core.joined(support.points)
        support = uncertainty.spread(core, len(core) + 4 + 4 * min(len(uncertainty.widths), 6))
    part.support = meeting(
        uncertainty, replace(support, routes=dict(_routes(support))), part.measures[0]
    )


def _routes(support: Support) -> Iterator[tuple[bytes, set[int]]]:
    return ((point, set(senders)) for point, senders in (support.routes or {}).items())


@one_blas_thread()
def start_decision(problem: Problem) -> tuple[Array, bool]:
    """Where to start, and whether that is an earlier solve's decision."""
    for part in problem.parts:
        start_support(part)
    z, lower, upper = problem.origin.copy(), problem.outer.lower, problem.outer.upper
    # A model may have no value, or a false optimum, right on a bound.
    inset = 1e-2 * np.minimum(upper - lower, np.abs(z).clip(1))
    problem.origin = np.clip(z, lower + inset, upper - inset)
    warm = all(part.block.last_solution is not None for part in problem.parts)
    return (z if warm else problem.origin), warm


@contextmanager
def restoring(problem: Problem) -> Iterator[Callable[[], None]]:
    """Put the model back as it was unless the yielded function is called."""
    blocks, kept = [part.block for part in problem.parts], []
    variables = [*problem.outer.variables, *(block.f0 for block in blocks)]
    values = [(variable, variable.value, variable.stale) for variable in variables]
    states = [
        (b.loss_scale.value, b.working_support, len(b.specification.taken), b.stated)
        for b in blocks
    ]
    try:
        yield lambda: kept.append(True)
    finally:
        if not kept:
            for variable, number, stale in values:
                variable.set_value(number, skip_validation=True)
                variable.stale = stale
            for block, (scale, support, taken, stated) in zip(blocks, states, strict=True):
                block.loss_scale.set_value(scale)
                block.working_support = support
                for constraint in block.specification.taken[taken:]:
                    constraint.activate()
                del block.specification.taken[taken:]
                if block.stated is not stated:
                    block.clear_program()


def load(problem: Problem, candidate: Candidate) -> None:
    """Give the model the decision, and each block the support that it was checked on."""
    outer = problem.outer
    for variable, number in zip(
        outer.variables, np.clip(candidate.z, outer.lower, outer.upper).tolist(), strict=True
    ):
        variable.set_value(number, skip_validation=True)
    for part in problem.parts:
        take_over(part.template)
    for part, verdict in zip(problem.parts, candidate.verdicts, strict=True):
        block, discretised = part.block, verdict.dual.discretised
        block.clear_program()
        block.loss_scale.set_value(float(discretised.scales[0]))
        block.bound.set_value(float(verdict.upper[0] / discretised.scales[0]))
        block.f0.set_value(
            float(discretised.certificates[0].f0(verdict.dual.y)[0] * discretised.scales[0])
        )
        block.working_support = discretised.support
        block.support_is_fixed = bool(discretised.support.masses.any())
        block.last_solution = LastSolution(
            part.template.own, discretised.support.points, verdict.on_support.own
        )
        block.suited = Watch(block, part.template)
