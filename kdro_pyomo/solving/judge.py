"""From a master's solution to a checked decision with an upper bound."""

from dataclasses import dataclass

import numpy as np

from kdro_pyomo.ambiguity import KernelCVaR
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.scenarios.outcome import Outcome
from kdro_pyomo.scenarios.sizes import blurred
from kdro_pyomo.solving.examiner import Examiner, Prover
from kdro_pyomo.solving.frozen import tightest, usable_rows
from kdro_pyomo.solving.problem import Dualised, Problem, Step
from kdro_pyomo.solving.verdict import Verdict

# The gap is relative to at least this share of the objective's spread over the support.
GAP_FLOOR = 1e-2
BINDING = 1e-2  # The least price, in the scales of a risk and of the objective.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A checked decision.

    Attributes
    ----------
    upper : float
        The objective as a minimum, with each risk at its upper bound.
    size : float
        What the gap is relative to.
    settled : bool
        Whether each block's own risk is known to the tolerance.
    limited : ndarray
        For each block, whether its risk is in a constraint.
    """

    step: Step
    verdicts: list[Verdict]
    upper: float
    size: float
    feasible: bool
    settled: bool
    limited: Array

    @property
    def z(self) -> Array:
        return self.step.z

    @property
    def complete(self) -> bool:
        return all(verdict.complete for verdict in self.verdicts)

    def doubts(self) -> tuple[float, float]:
        """In their own scales, how unsure the losses are, and how far the constraints are off."""
        loss = constraints = 0.0
        for verdict in self.verdicts:
            doubt = verdict.doubts
            worst = np.nan_to_num(verdict.broken.outcome.excess[:1], posinf=0).max(initial=0)
            loss, constraints = (
                loss + doubt[0],
                constraints + doubt[1:][verdict.upper[1:] > 0].sum() + worst,
            )
        return loss, constraints


class Judge:
    """Attributes
    ----------
    leeway : float
        The share of its scale by which a risk may exceed its limit.
    """

    def __init__(self, problem: Problem, tol: float, prover: Prover | None) -> None:
        self.problem, self.tol, self.leeway = problem, tol, float(np.clip(1e-3 * tol, 1e-6, 1e-5))
        self.examiners = [Examiner(part, prover) for part in problem.parts]

    def rescale(self, z: Array, outcomes: list[Outcome]) -> None:
        problem, z = self.problem, z.copy()
        for k, (part, outcome) in enumerate(zip(problem.parts, outcomes, strict=True)):
            part.rescale(outcome.own, outcome.signals)
            if not part.evaluator.optimises:
                outcome.excess[:] = part.evaluator.system.excess(outcome.own, outcome.rows)
            losses = finite(outcome.signals[:, 0])
            if np.abs(losses).max() <= 1e-3 * part.scales[0] and not part.evaluator.optimises:
                near = problem.outcomes(blurred(z))[k].signals[:, 0]
                change = np.abs(near - losses)
                part.scales[0] = change[np.isfinite(change)].max(initial=part.scales[0])
                problem.decide(z)
            z[k] = losses.mean() / part.scales[0]
        problem.outer.measure(z)

    def check(self, step: Step, grown: bool) -> Candidate:
        """A quick check; `grown` if the supports have more points than `step` was solved on."""
        problem, outcomes = self.problem, []
        problem.decide(step.z)
        for part, own in zip(problem.parts, step.own, strict=True):
            evaluator, points = part.evaluator, part.support.points
            if not grown:
                evaluator.remember(points, own)
            # Only the master knows how coupled recourse shares out the risks.
            outcomes.append(
                evaluator.given(points, own) if part.is_coupled else evaluator.solve(points)
            )
        self.rescale(step.z, outcomes)
        duals = step.duals
        if not duals or grown or not (problem.is_simple or self._all_bind(step)):
            duals = [
                tightest(p, usable_rows(o)) for p, o in zip(problem.parts, outcomes, strict=True)
            ]
        return self._judge(step, duals, outcomes, thorough=False)

    def _all_bind(self, step: Step) -> bool:
        """Whether every risk has a price, so that the master has already made it least."""
        parts, unit = self.problem.parts, self.problem.outer.sizes[0]
        if not step.prices or any(isinstance(part.measures[0], KernelCVaR) for part in parts):
            return False
        pairs = zip(step.prices, parts, strict=True)
        return all((prices * part.scales > BINDING * unit).all() for prices, part in pairs)

    def recheck(self, candidate: Candidate) -> Candidate:
        """The same solution, searched thoroughly."""
        self.problem.decide(candidate.z)
        for part, verdict in zip(self.problem.parts, candidate.verdicts, strict=True):
            part.evaluator.remember(verdict.dual.discretised.support.points, verdict.on_support.own)
        duals = [verdict.dual for verdict in candidate.verdicts]
        return self._judge(candidate.step, duals, [v.on_support for v in candidate.verdicts], True)

    def _judge(
        self, step: Step, duals: list[Dualised], outcomes: list[Outcome], thorough: bool
    ) -> Candidate:
        outer, z, count = self.problem.outer, step.z.copy(), len(duals)
        scales = np.array([part.scales[0] for part in self.problem.parts])
        risks = np.array([dual.risks()[0] for dual in duals])
        z[:count] = risks / scales
        slopes = outer.measure(z)
        outer.check_direction(slopes)
        size = max(abs(outer.objective_of(outer.values(z))), GAP_FLOOR * outer.sizes[0])
        # How unsure each risk may be: for its own sake, the objective's, and its constraints'.
        leverage = np.abs(slopes[outer.outputs]).max(axis=0).clip(1e-100) / scales
        enough = self.tol * np.minimum(
            np.maximum(np.abs(risks), GAP_FLOOR * scales), size / leverage
        )
        limited = np.asarray(slopes[outer.outputs.stop :].any(axis=0))
        allowed = step.granted + self.leeway * scales
        needs = np.where(limited, np.clip(allowed - risks, self.leeway * scales, enough), enough)
        verdicts = [
            examiner.examine(dual, outcome, need, self.leeway, thorough)
            for examiner, dual, outcome, need in zip(
                self.examiners, duals, outcomes, needs, strict=True
            )
        ]
        uppers = np.array([verdict.upper[0] for verdict in verdicts])
        z[:count] = uppers / scales
        values = outer.values(z)
        feasible = self._is_feasible(verdicts, values, slopes, uppers <= allowed)
        settled = self.problem.is_simple or (uppers - risks <= enough).all()
        return Candidate(
            step, verdicts, outer.objective_of(values), size, feasible, bool(settled), limited
        )

    def _is_feasible(
        self, verdicts: list[Verdict], values: Array, slopes: Array, granted: Array
    ) -> bool:
        """`granted` marks the risks that are no higher than the master allowed them to be."""
        outer = self.problem.outer
        # A higher risk may still be within every limit.
        met = (values <= self.leeway * outer.sizes)[:, None] | granted
        met[outer.equalities] = granted
        return bool((met | (slopes == 0))[outer.outputs.stop :].all()) and all(
            not len(v.broken.points)
            and (v.upper <= self.leeway * v.dual.discretised.scales)[1:].all()
            for v in verdicts
        )
