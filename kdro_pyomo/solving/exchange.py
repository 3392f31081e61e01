"""The exchange method: solve on a few points, add the worst violators, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import InfeasibleError, SolverError, UnboundedError
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.diagnosis import infeasibility, trouble
from kdro_pyomo.solving.examiner import Examiner, Prover, Verdict
from kdro_pyomo.solving.frozen import tightest
from kdro_pyomo.solving.problem import Dualised, Problem, Step
from kdro_pyomo.solving.result import Round, Status

MAX_ROUNDS = 500
PATIENCE = 30
FROZEN_ROUNDS = 4
# The gap is relative to at least this share of the objective's spread over the support.
GAP_FLOOR = 1e-2


@dataclass(frozen=True, eq=False)
class Candidate:
    """A checked decision. Its `z` holds each block's upper bound, in the scale of its verdict."""

    z: Array
    own: list[Array]
    verdicts: list[Verdict]
    upper: float
    size: float
    feasible: bool
    settled: bool

    @property
    def complete(self) -> bool:
        return all(verdict.complete for verdict in self.verdicts)


class Exchange:
    """Attributes
    ----------
    best : Candidate or None
        The feasible decision with the least upper bound so far.
    lower : float
        The last master's optimum.
    """

    def __init__(
        self,
        problem: Problem,
        master: Any,
        tol: float,
        deadline: float = np.inf,
        report: Callable[[Round], None] | None = None,
        prover: Prover | None = None,
    ) -> None:
        self.problem, self.master, self.tol, self.deadline = problem, master, tol, deadline
        self.report, self.leeway = report, max(0.01 * tol, 1e-6)
        self.examiners = [Examiner(part, prover) for part in problem.parts]
        self.best: Candidate | None = None
        self.last: Candidate | None = None
        self.lower, self.most_scenarios = -np.inf, 0
        self.history: list[Round] = []
        self.notes: list[str] = []
        self._started = monotonic()
        # Points that a risk needs in order to be finite, though its multipliers may not say so.
        self._protected = [
            set(map(np.ndarray.tobytes, part.support.points))
            if not problem.is_simple
            else set(map(np.ndarray.tobytes, part.uncertainty.sample.points))
            if part.uncertainty.needs_every_sample
            else set()
            for part in problem.parts
        ]

    def gap(self, candidate: Candidate) -> float:
        return max(candidate.upper - self.lower, 0) / candidate.size

    def run(self, z: Array, warm: bool = False, max_rounds: int = MAX_ROUNDS) -> Status:
        try:
            status = self._iterate(z, warm, max_rounds)
        except KeyboardInterrupt:
            if self.best is None:
                raise
            status = Status.INTERRUPTED
        except SolverError as error:
            late = monotonic() >= self.deadline
            if self.best is None or isinstance(error, InfeasibleError | UnboundedError):
                raise
            if not late and type(error) is not SolverError:
                raise
            status = Status.TIME_LIMIT if late else Status.STALLED
            self.notes += [] if late else [f"The last master problem failed: {error}"]
        if self.best is not None and not self.best.complete:
            self.last = self._recheck(self.best)
            self.best = self.last if self.last.feasible else None
        return status if self.best is not None else self._without_feasible(status)

    def _without_feasible(self, status: Status) -> Status:
        assert self.last is not None
        pairs = list(zip(self.problem.parts, self.last.verdicts, strict=True))
        states = np.concatenate([verdict.broken.outcome.state for _, verdict in pairs])
        cause = next((trouble(p, v.broken) for p, v in pairs if len(v.broken.points)), None)
        cause = cause or "a bound on a risk is exceeded"
        if len(states) and (states == State.FAILED).all():
            self.best = self.last
            self.notes.append(f"The objective leaves out unsolved scenarios: {cause}.")
            return Status.STALLED if status == Status.CONVERGED else status
        if status == Status.INTERRUPTED:
            raise KeyboardInterrupt
        remedy = "raise time_limit" if status == Status.TIME_LIMIT else "check the model there"
        raise SolverError(
            f"The solve ended ({status}) before any decision held on the whole domain: {cause}. "
            f"The model is unchanged; {remedy}."
        )

    def _iterate(self, z: Array, warm: bool, max_rounds: int) -> Status:
        problem, frozen, idle, least = self.problem, 0, 0, np.inf
        outcomes = problem.defined_start(z)[1]
        self._rescale(z, [o.own for o in outcomes], outcomes)
        accuracy = (0.3 * self.tol if warm else 3e-2) * problem.outer.sizes[0]
        while len(self.history) < max_rounds:
            self.most_scenarios = max(
                self.most_scenarios, sum(len(p.support) for p in problem.parts)
            )
            unit = problem.outer.sizes[0]
            if not frozen:
                step = self._solve_master(z, accuracy)
                z, self.lower = step.z, step.value
            candidate = self.last = self._check(step, bool(frozen))
            # An optimum that was computed in a far larger unit is not yet precise.
            self.lower = self.lower if unit < 300 * problem.outer.sizes[0] else -np.inf
            if self._closes(candidate) and not candidate.complete:
                candidate = self.last = self._recheck(candidate)
            if candidate.feasible and (
                self.best is None or self._closes(candidate) or candidate.upper < self.best.upper
            ):
                self.best = candidate
            self._record(candidate)
            if self._closes(candidate):
                return Status.CONVERGED
            if monotonic() >= self.deadline and (self.best or len(self.history) >= 10):
                return Status.TIME_LIMIT
            grew = self._revise(step, candidate, prune=not frozen)
            distance = candidate.upper - self.lower
            accuracy, before = self._accuracy(candidate), accuracy
            sharper = accuracy < 0.5 * before or not np.isfinite(self.lower)
            if not grew and not frozen and not sharper:
                if accuracy < 1e-8 * unit:
                    return Status.STALLED
                accuracy = 0.03 * before
            measure = distance / candidate.size + self._unmet(candidate)
            idle, least = (0, measure) if measure < 0.9 * least else (idle + 1, least)
            if idle > PATIENCE:
                break
            frozen = frozen + 1 if grew and self._stays(candidate, frozen) else 0
        return Status.STALLED

    def _solve_master(self, z: Array, accuracy: float) -> Step:
        # The first round is owed, whatever the time: it gives the first decision.
        deadline = self.deadline if self.best else np.inf
        for count in (64, 512, 0):
            try:
                return self.master.solve(z, accuracy, deadline)
            except UnboundedError:
                if not count:
                    break
                for part in self.problem.parts:  # More of the domain may bound the decision.
                    part.support = part.uncertainty.spread(part.support, len(part.support) + count)
            except InfeasibleError as error:
                raise infeasibility(self.problem, z, error) from None
        raise UnboundedError(
            f"The objective {self.problem.outer.objective.name} improves without end; bound the "
            "decision. A block's `risk` must be minimised or bounded above, never rewarded."
        )

    def _check(self, step: Step, frozen: bool) -> Candidate:
        problem, duals = self.problem, []
        problem.decide(step.z)
        outcomes: list[Outcome] = []
        for k, part in enumerate(problem.parts):
            evaluator, points = part.evaluator, part.support.points
            if not frozen:
                evaluator.remember(points, step.own[k])
            if part.is_coupled:  # Only the master knows how recourse shares out the risks.
                outcomes.append(evaluator.given(points, step.own[k]))
            else:
                outcomes.append(evaluator.solve(points))
        self._rescale(step.z, [outcome.own for outcome in outcomes], outcomes)
        for k, (part, outcome) in enumerate(zip(problem.parts, outcomes, strict=True)):
            if step.duals and problem.is_simple and not frozen:
                duals.append(step.duals[k])
            else:
                duals.append(tightest(part, _usable_rows(outcome)))
        return self._judge(step.z, duals, outcomes, thorough=False)

    def _recheck(self, candidate: Candidate) -> Candidate:
        self.problem.decide(candidate.z)
        for part, verdict in zip(self.problem.parts, candidate.verdicts, strict=True):
            part.evaluator.remember(verdict.dual.discretised.support.points, verdict.on_support.own)
        duals = [verdict.dual for verdict in candidate.verdicts]
        return self._judge(candidate.z, duals, [v.on_support for v in candidate.verdicts], True)

    def _judge(
        self, z: Array, duals: list[Dualised], outcomes: list[Outcome], thorough: bool
    ) -> Candidate:
        problem, outer, z, verdicts = self.problem, self.problem.outer, z.copy(), []
        scales = np.array([part.scales[0] for part in problem.parts])
        risks = np.array(
            [d.discretised.certificates[0].bound(d.y)[0] * d.discretised.scales[0] for d in duals]
        )
        z[: len(duals)] = risks / scales
        slopes = outer.measure(z)
        outer.check_direction(slopes)
        size = max(abs(outer.objective_of(outer.values(z))), GAP_FLOOR * outer.sizes[0])
        # The most by which each block's risk may be uncertain, given where it is used.
        leverage = np.abs(slopes[outer.outputs]).max(axis=0).clip(1e-300) / scales
        enough = self.tol * np.minimum(
            np.maximum(np.abs(risks), GAP_FLOOR * scales), size / leverage
        )
        rows, limits = slice(outer.outputs.stop, None), self.leeway * outer.sizes
        if slopes[rows].any():
            spare = (limits - np.minimum(outer.values(z), 0))[rows, None]
            enough = np.minimum(
                enough, (spare / np.abs(slopes[rows]).clip(1e-300)).min(axis=0) * scales
            )
        for examiner, dual, outcome, least in zip(
            self.examiners, duals, outcomes, enough, strict=True
        ):
            verdicts.append(examiner.examine(dual, outcome, least, self.leeway, thorough))
        uppers = np.array([verdict.upper[0] for verdict in verdicts])
        z[: len(duals)] = uppers / scales
        values = outer.values(z)
        on_risk = slopes[outer.inequalities].any(axis=1)
        feasible = (values <= limits)[outer.inequalities][on_risk].all() and all(
            not len(v.broken.points)
            and (v.upper <= self.leeway * v.dual.discretised.scales)[1:].all()
            for v in verdicts
        )
        settled = problem.is_simple or (uppers - risks <= enough).all()
        own = [verdict.on_support.own for verdict in verdicts]
        return Candidate(
            z, own, verdicts, outer.objective_of(values), size, bool(feasible), bool(settled)
        )

    def _closes(self, candidate: Candidate) -> bool:
        return candidate.feasible and candidate.settled and self.gap(candidate) <= self.tol

    def _rescale(self, z: Array, own: list[Array], outcomes: list[Outcome]) -> None:
        z = z.copy()
        for k, (part, outcome) in enumerate(zip(self.problem.parts, outcomes, strict=True)):
            part.rescale(own[k], outcome.signals)
            if not part.evaluator.optimises:
                outcome.excess[:] = part.evaluator.system.excess(outcome.own, outcome.rows)
            z[k] = (
                np.median(np.nan_to_num(outcome.signals[:, 0], posinf=0, neginf=0)) / part.scales[0]
            )
        self.problem.outer.measure(z)

    def _unmet(self, candidate: Candidate) -> float:
        """How far the constraints are from holding, each in its own scale."""
        total = 0.0
        for verdict in candidate.verdicts:
            total += ((verdict.upper - verdict.lower) / verdict.dual.discretised.scales)[1:].sum()
            total += np.nan_to_num(verdict.broken.outcome.excess[:1], posinf=0).max(initial=0)
        return total

    def _accuracy(self, candidate: Candidate) -> float:
        """The next master need only be as precise as the support is good."""
        unit, wanted = self.problem.outer.sizes[0], 0.2 * self.tol * candidate.size
        if not self.problem.is_simple:
            wanted = min(wanted, 0.3 * self.leeway * unit)
        loose = sum(
            ((v.upper - v.lower) / v.dual.discretised.scales)[0] for v in candidate.verdicts
        )
        return float(
            np.clip(0.1 * (loose + self._unmet(candidate)) * unit, wanted, max(3e-2 * unit, wanted))
        )

    def _stays(self, candidate: Candidate, frozen: int) -> bool:
        """Whether to improve the support again before paying for another decision."""
        if self.master.is_cheap or frozen >= FROZEN_ROUNDS:
            return False
        for part, verdict in zip(self.problem.parts, candidate.verdicts, strict=True):
            exceeded = (verdict.lower > self.leeway * verdict.dual.discretised.scales)[1:].any()
            if part.is_coupled or len(verdict.broken.points) or exceeded:
                return False
        doubt = sum(verdict.upper[0] - verdict.lower[0] for verdict in candidate.verdicts)
        return doubt > 0.3 * (candidate.upper - self.lower)

    def _revise(self, step: Step, candidate: Candidate, prune: bool) -> bool:
        grew = False
        for k, (examiner, verdict) in enumerate(
            zip(self.examiners, candidate.verdicts, strict=True)
        ):
            part, before = examiner.part, len(examiner.part.support)
            part.support = part.support.joined(verdict.violators)
            grew |= verdict.learned or len(part.support) > before
            if prune and step.duals and step.pressure:
                weights = step.duals[k].weights() + step.pressure[k] + verdict.dual.weights()
                wanted = set(map(np.ndarray.tobytes, verdict.violators))
                examiner.prune(weights, self._protected[k] | wanted)
        return grew

    def _record(self, candidate: Candidate) -> None:
        sign, held = self.problem.outer.sign, sum(len(part.support) for part in self.problem.parts)
        shown = candidate if candidate.feasible else replace(candidate, upper=np.inf)
        seconds = monotonic() - self._started
        self.history.append(
            Round(
                len(self.history) + 1,
                sign * self.lower,
                sign * shown.upper,
                self.gap(shown),
                held,
                seconds,
            )
        )
        if self.report:
            self.report(self.history[-1])


def _usable_rows(outcome: Outcome) -> Array:
    """An unsolved scenario borrows a solved one's rows; the verdict marks it as broken anyway."""
    solved, rows = outcome.state == State.SOLVED, outcome.rows.copy()
    rows[~solved] = rows[solved][0] if solved.any() else 0
    return rows
