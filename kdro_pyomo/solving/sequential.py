"""The master in the decision alone, by a sequence of cone programs.

Where scenarios have no recourse, their states are eliminated and the losses linearised; the
Lagrangian's Hessian supplies the curvature. This is Newton's method, so from the last round's
decision one or two small cone programs do what takes an NLP solver twenty large steps.
"""

from dataclasses import replace

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SolverError, UnboundedError
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.solving.lagrangian import Iterate, Lagrangian
from kdro_pyomo.solving.line_search import LineSearch
from kdro_pyomo.solving.newton_step import FIRST_REACH, ROWS_AT_ONCE, NewtonStep, Proposal, highest
from kdro_pyomo.solving.problem import Problem, Step, require_defined
from kdro_pyomo.solving.reduced import Reduced

MAX_VARIABLES = 600
MAX_TANGENT_ENTRIES = 100_000_000
MAX_STEPS = 40
LARGEST_RISK = 1e6  # In its scale. Past it the exchange must measure the model afresh.
NOISE = 1e-8  # A gain that the cone solver cannot tell from none.


def suits(problem: Problem) -> bool:
    size = len(problem.outer.variables)
    entries = sum(len(p.support) * p.evaluator.system.compiled.width for p in problem.parts) * size
    recourse = any(part.evaluator.optimises for part in problem.parts)
    return size <= MAX_VARIABLES and entries <= MAX_TANGENT_ENTRIES and not recourse


class Sequential:
    """Keeps its multipliers from round to round. It raises `SolverError` to give up."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.lagrangian = problem, Lagrangian(problem)

    def solve(self, z: Array, outcomes: list[Outcome], accuracy: float, deadline: float) -> Step:
        """Minimise to within `accuracy`, in the user's units."""
        outer, layout, lagrangian = self.problem.outer, self.problem.layout(), self.lagrangian
        lagrangian.recall(outcomes)
        chosen = [
            (seeds > 1e-6 * outer.sizes[0])
            | (seeds.size <= ROWS_AT_ONCE)
            | highest(o.excess, -1e-2)
            for seeds, o in zip(lagrangian.of_excesses(), outcomes, strict=True)
        ]
        search, here = LineSearch(layout, lagrangian), Iterate(z, outer.values(z), outcomes)
        reach = FIRST_REACH
        for _ in range(MAX_STEPS):
            models = self._models(here)
            newton = NewtonStep(layout, lagrangian, here, models)
            proposal = newton.propose(chosen, reach, deadline)
            here, share, (soft, hard) = search(here, models, proposal)
            near = max(soft, abs(proposal.gain)) <= accuracy / outer.sizes[0]
            settled = near and hard <= 0.3 * FEASIBILITY and _is_last(proposal)
            if np.abs(here.z[len(models) :]).max(initial=0) > 1e15:
                raise UnboundedError("The objective improves without end.")
            outgrown = np.abs(here.z[: len(models)]).max() > LARGEST_RISK
            if share == 1 and (settled or outgrown):
                return self._finish(newton, proposal, here, settled)
            length = proposal.length
            reach = max(proposal.reach, 4 * length) if share == 1 else 2 * share * length
        raise SolverError("Newton's method did not converge.")

    def _models(self, here: Iterate) -> list[Reduced]:
        if all(np.isin(o.state, (State.SOLVED, State.UNDEFINED)).all() for o in here.outcomes):
            self.problem.decide(here.z)
            models = [
                Reduced(part.evaluator.system, outcome)
                for part, outcome in zip(self.problem.parts, here.outcomes, strict=True)
            ]
            if all(np.isfinite(model.tangents).all() for model in models):
                return models
        raise SolverError("Newton's method needs solved and regular scenarios.")

    def _finish(self, newton: NewtonStep, proposal: Proposal, at: Iterate, settled: bool) -> Step:
        problem, unit, solution = self.problem, self.problem.outer.sizes[0], proposal.solution
        for part, outcome in zip(problem.parts, at.outcomes, strict=True):
            require_defined(part, part.support.points, outcome)
        self.lagrangian.remember()
        pressure = [seeds.sum(axis=1) / unit for seeds in self.lagrangian.of_excesses()]
        own = [outcome.own for outcome in at.outcomes]
        step = problem.step(newton.layout, solution.y, solution.multipliers, own, pressure)
        # Along a concave direction the true values lie below the linearised ones.
        value = step.value - unit * proposal.concavity if settled else -np.inf
        return replace(step, value=value, hessian=None if newton.is_convex else newton.hessian)


def _is_last(proposal: Proposal) -> bool:
    """A small gain says nothing if the trust region cut it short, or if it is about to grow."""
    if proposal.length >= 0.99 * proposal.reach:
        return proposal.reach >= FIRST_REACH and proposal.gain <= NOISE
    return proposal.gain <= NOISE or proposal.concavity <= proposal.gain
