"""Say where and why a model cannot be made robust."""

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import InfeasibleError, SolverError
from kdro_pyomo.scenarios.outcome import State
from kdro_pyomo.solving.findings import Findings
from kdro_pyomo.solving.full_space import FullSpace, LeastInfeasible
from kdro_pyomo.solving.problem import Problem


def trouble(part: Part, broken: Findings) -> str:
    """A clause about the first of the `broken` points."""
    where, state = part.describe_point(broken.points[0]), broken.outcome.state[0]
    if state == State.FAILED:
        return f"the scenario at {where} could not be solved"
    verb = "is undefined" if state == State.UNDEFINED else "is violated"
    return f"{part.evaluator.culprit(broken.outcome)} {verb} at {where}"


def infeasibility(problem: Problem, z: Array, error: InfeasibleError) -> InfeasibleError:
    """Blame the point and constraint that are worst off at the least infeasible decision."""
    for part in problem.parts:
        part.evaluator.allowance = None
    if not isinstance(error, LeastInfeasible):
        try:
            z = FullSpace(problem).solve_nonlinear(z, problem.outcomes(z), {"max_iter": 300}).z
        except SolverError as relaxed:
            error = relaxed if isinstance(relaxed, LeastInfeasible) else error
    z = z if getattr(error, "z", None) is None else error.z  # type: ignore[attr-defined]
    problem.decide(z)
    causes = []
    for part in problem.parts:
        points = part.support.points
        outcome = part.evaluator.solve(points, careful=True, margins=True)
        worst = np.nan_to_num(outcome.excess).max(axis=1, initial=-1)
        worst[outcome.state != State.SOLVED] += 1e6
        if worst.max() > -1e-4:
            j = worst.argmax(keepdims=True)
            name, where = part.evaluator.culprit(outcome[j]), part.describe_point(points[j[0]])
            causes.append(f"{name} at {where}")
        causes += [f"{signal.name} in distribution" for signal in part.template.signals[1:]]
    outer = problem.outer
    rows = np.nan_to_num(outer.values(z) / outer.sizes)
    rows[outer.equalities] = np.abs(rows[outer.equalities]) - 2e-4
    tight = [
        outer.rows[k]
        for k in np.argsort(-rows[outer.outputs.stop :])[:3]
        if rows[outer.outputs.stop + k] > -1e-4
    ]
    causes += [row.name for row in tight]
    return InfeasibleError(
        f"No decision meets {' together with '.join(causes) or 'the constraints'}. Shrink the "
        "domain, relax a limit, or treat the constraint with kd.Soft or kd.Chance."
    )
