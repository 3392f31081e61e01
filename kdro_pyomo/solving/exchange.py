"""The exchange method: solve on a few points, add the worst violators, and repeat."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SolverError
from kdro_pyomo.scenarios.outcome import State
from kdro_pyomo.solving.attempts import Attempts
from kdro_pyomo.solving.conic import OutOfTime
from kdro_pyomo.solving.diagnosis import trouble
from kdro_pyomo.solving.examiner import Prover
from kdro_pyomo.solving.judge import GAP_FLOOR, Candidate, Judge
from kdro_pyomo.solving.problem import Problem, Step
from kdro_pyomo.solving.result import Round, Status
from kdro_pyomo.threads import one_blas_thread

__all__ = ["GAP_FLOOR", "Candidate", "Exchange"]

MAX_ROUNDS = 500
PATIENCE = 30
FROZEN_ROUNDS = 4
ROUGHEST = 3e-2
# Rounds that may pass after the time limit in search of a first decision that holds.
GRACE_ROUNDS = 10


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
        self.judge, self.report = Judge(problem, tol, prover), report
        self.examiners, self.leeway = self.judge.examiners, self.judge.leeway
        self.best: Candidate | None = None
        self.lower, self.most_scenarios = -np.inf, 0
        self._late_rounds = 0
        self._prices = [np.zeros(len(part.measures)) for part in problem.parts]
        self.history: list[Round] = []
        self.notes: list[str] = []
        self._started, self._attempts = monotonic(), Attempts(problem, master)

    def gap(self, candidate: Candidate) -> float:
        return max(candidate.upper - self.lower, 0) / candidate.size

    @one_blas_thread()
    def run(self, z: Array, warm: bool = False, max_rounds: int = MAX_ROUNDS) -> Status:
        try:
            status = self._iterate(z, warm, max_rounds)
        except KeyboardInterrupt:
            if self.best is None:
                raise
            status = Status.INTERRUPTED
        except OutOfTime:
            status = Status.TIME_LIMIT
        except SolverError as error:
            if self.best is None or type(error) is not SolverError:
                raise
            status = Status.TIME_LIMIT if monotonic() >= self.deadline else Status.STALLED
            if status == Status.STALLED:
                self.notes.append(f"The last master problem failed: {error}")
        if self.best is not None and not self.best.complete:
            self._last = self.judge.recheck(self.best)
            self.best = self._last if self._last.feasible else None
        return status if self.best is not None else self._without_feasible(status)

    def _iterate(self, z: Array, warm: bool, max_rounds: int) -> Status:
        problem, judge, frozen, idle, least = self.problem, self.judge, 0, 0, np.inf
        for examiner in self.examiners:
            examiner.protect(whole_start=not problem.is_simple)
        judge.rescale(*problem.defined_start(z))
        accuracy = (0.3 * self.tol if warm else ROUGHEST) * problem.outer.sizes[0]
        start = z
        while len(self.history) < max_rounds and idle <= PATIENCE:
            if not frozen:
                # The first decision is owed, whatever the time.
                step = self._attempts.solve(z, accuracy, self.deadline if self.best else np.inf)
                z, self.lower = step.z, step.value
            candidate = self._checked(step, grown=bool(frozen))
            self._record(candidate)
            if self._closes(candidate):
                enough = self.tol * candidate.size
                better = self._attempts.escape(step, start, warm, enough, self.deadline)
                if better is None:
                    return Status.CONVERGED
                z, start, self.lower, frozen, least = better, better, -np.inf, 0, np.inf
                continue
            self._late_rounds += monotonic() >= self.deadline
            if self._late_rounds > (0 if self.best else GRACE_ROUNDS):
                return Status.TIME_LIMIT
            grew = self._revise(candidate, prune=not frozen)
            accuracy = self._accuracy(candidate, accuracy, grew or bool(frozen) or step.pending)
            if accuracy < 1e-12 * problem.outer.sizes[0]:
                break
            distance = self.gap(candidate) + candidate.doubts()[1]
            idle, least = (0, distance) if distance < 0.95 * least else (idle + 1, least)
            frozen = frozen + 1 if grew and self._stays(candidate, frozen) else 0
        return Status.STALLED

    def _checked(self, step: Step, grown: bool) -> Candidate:
        outer, sizes = self.problem.outer, self.problem.outer.sizes
        candidate = self.judge.check(step, grown)
        # After a far start, the master's tolerances were in a far too coarse or fine unit.
        if not 1e-6 < sizes[0] / outer.sizes[0] < 300:
            self.lower = -np.inf
        # Nor need a master that was cut short have met the constraints.
        doubtful = (sizes > 10 * outer.sizes) | (step.value == -np.inf)
        if doubtful.any() and outer.is_violated(step.z)[doubtful].any():
            return replace(candidate, feasible=False)
        if self._closes(candidate) and not candidate.complete:
            quick, candidate = candidate, self.judge.recheck(candidate)
            # Quick searches have just missed this much, so an earlier bound is as doubtful.
            missed = candidate.upper - quick.upper > 10 * self.tol * quick.size
            if missed and candidate.feasible and self.best and not self.best.complete:
                self.best = None
        return candidate

    def _closes(self, candidate: Candidate) -> bool:
        return candidate.feasible and candidate.settled and self.gap(candidate) <= self.tol

    def _accuracy(self, candidate: Candidate, before: float, changes: bool) -> float:
        """The next master need only be as precise as the support is good."""
        unit, wanted = self.problem.outer.sizes[0], 0.2 * self.tol * candidate.size
        if not self.problem.is_simple:
            wanted = min(wanted, 0.3 * self.leeway * unit)
        accuracy = max(min(0.1 * sum(candidate.doubts()), ROUGHEST) * unit, wanted)
        if changes or self.lower == -np.inf or accuracy <= 0.5 * before:
            return accuracy
        return 0.03 * before  # Only a sharper master can still close the gap.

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

    def _revise(self, candidate: Candidate, prune: bool) -> bool:
        """Set the next master's supports and margins, and say whether it has more rows."""
        step, grew = candidate.step, False
        for k, (examiner, verdict) in enumerate(
            zip(self.examiners, candidate.verdicts, strict=True)
        ):
            part = examiner.part
            examiner.watch(self.lower, candidate.upper - self.lower, self.tol * candidate.size)
            if prune and step.duals and step.pressure:
                weights = step.duals[k].weights()
                weights += 0 if verdict.dual is step.duals[k] else verdict.dual.weights()
                grew |= examiner.revise(verdict, weights, step.pressure[k])
            else:
                grew |= examiner.revise(verdict, None)
            if step.prices and self._attempts.keeps_margins:
                # Without a margin, a limit on a risk would be met only in the limit of rounds.
                budget = 0.4 * self.tol * candidate.size / sum(map(len, step.prices))
                # Limits that take turns to bind would else take turns to get a wide margin.
                prices = self._prices[k] = np.maximum(step.prices[k], 0.8 * self._prices[k])
                part.margins = np.minimum(budget / prices.clip(1e-100), 1e-2 * part.scales)
                if self._late_rounds:  # Out of time, a decision that holds beats a good one.
                    part.margins += 2 * (verdict.upper - verdict.lower)
                part.margins[0] *= candidate.limited[k]
        return grew

    def _record(self, candidate: Candidate) -> None:
        self._last, sign = candidate, self.problem.outer.sign
        # A quick bound that is below the master's optimum has missed something.
        refuted = self.best and not self.best.complete and self.best.upper < self.lower
        if candidate.feasible and (
            not self.best or refuted or self._closes(candidate) or candidate.upper < self.best.upper
        ):
            self.best = candidate
        held = sum(len(part.support) for part in self.problem.parts)
        self.most_scenarios = max(self.most_scenarios, held)
        upper, gap = (
            (candidate.upper, self.gap(candidate)) if candidate.feasible else (np.inf, np.inf)
        )
        number, seconds = len(self.history) + 1, monotonic() - self._started
        self.history.append(Round(number, sign * self.lower, sign * upper, gap, held, seconds))
        if self.report:
            self.report(self.history[-1])

    def _without_feasible(self, status: Status) -> Status:
        pairs = list(zip(self.problem.parts, self._last.verdicts, strict=True))
        states = np.concatenate([verdict.broken.outcome.state for _, verdict in pairs])
        causes = (trouble(part, v.broken) for part, v in pairs if len(v.broken.points))
        cause = next(causes, "a limit on a risk is exceeded")
        if len(states) and (states == State.FAILED).all():
            self.best = self._last
            self.notes.append(f"The objective leaves out unsolved scenarios: {cause}.")
            return status
        if status == Status.INTERRUPTED:
            raise KeyboardInterrupt
        remedy = "raise time_limit" if status == Status.TIME_LIMIT else "check the model there"
        raise SolverError(
            f"The solve ended ({status}) before any decision held on the whole domain: {cause}. "
            f"The model is unchanged; {remedy}."
        )
