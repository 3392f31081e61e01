"""The distribution of the set that is worst for the decision now in the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kdro_pyomo.analysis.evaluation import Evaluation, decide_as_in_model, solved_carefully
from kdro_pyomo.analysis.mmd import witness
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import SolverError, UnboundedError
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.examiner import Examiner, Prover
from kdro_pyomo.solving.exchange import GAP_FLOOR, MAX_ROUNDS, PATIENCE, Exchange
from kdro_pyomo.solving.findings import Findings
from kdro_pyomo.solving.frozen import tightest
from kdro_pyomo.solving.nonempty import meeting
from kdro_pyomo.solving.problem import Dualised, Problem, require_defined
from kdro_pyomo.solving.run import choose_master, restoring, start_decision, start_support
from kdro_pyomo.solving.verdict import Verdict
from kdro_pyomo.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

NEGLIGIBLE_WEIGHT = 1e-2  # As a share of the tolerance.


@dataclass(frozen=True, eq=False, kw_only=True)
class WorstCase(Evaluation):
    """The worst distribution, with its scenarios as in `Evaluation`.

    Attributes
    ----------
    value : float
        The decision's worst-case risk, in the objective's sense: the pessimistic end. It is
        infinite if a scenario is infeasible, and NaN if one could not be solved.
    attained : float
        The risk under `weights` on `points`: the other end.
    weights : ndarray
        A point at which the decision breaks a constraint is listed even if its weight is 0.
    search : str
        "exhaustive", "global" or "local", or the method that was asked for.
    """

    value: float
    attained: float
    weights: Array
    search: str
    _dual: Dualised | None = field(default=None, repr=False)

    @cached_property
    def frame(self) -> "pd.DataFrame":
        return super().frame.assign(weight=self.weights)

    def majorant(self, points: Any) -> Array:
        """f0 + f. Under `Mean` it bounds the loss on the domain and touches it at `points`."""
        if self._dual is None:
            raise SolverError("This worst case has no majorant; use the default method.")
        block, discretised = self._part.block, self._dual.discretised
        points = read_points(points, "points", block.columns, block.aliases)
        values, _ = discretised.certificates[0].majorant.evaluate(self._dual.y, points)
        return self._part.template.sign * discretised.scales[0] * values

    @cached_property
    def witness(self) -> Callable[[Any], Array]:
        """The function of norm one that best tells this distribution from the sample."""
        uncertainty = self._part.uncertainty
        kernel = next(iter(uncertainty.spaces), None) or uncertainty.setting.space()
        sample = uncertainty.sample
        return witness(
            self.points,
            sample.points,
            kernel.kernel,
            x_weights=self.weights,
            y_weights=sample.weights,
        )

    def summary(self) -> list[tuple[str, str]]:
        head = ("worst case", f"{self.value:.7g} (attained {self.attained:.7g}; {self.search})")
        return [head, super().summary()[0]]


@one_blas_thread()
def worst_case(part: Part, tol: float, prover: Prover | None = None) -> WorstCase:
    decide_as_in_model(part)
    examiner = Examiner(part, prover)
    found = coupled_verdict(part, tol, prover) if part.is_coupled else _tighten(examiner, tol)
    sign, dimension = part.template.sign, len(part.uncertainty.widths)
    if isinstance(found, Findings):
        require_defined(part, found.points, found.outcome)
        value = sign * np.inf if found.outcome.state[0] == State.INFEASIBLE else np.nan
        return WorstCase(
            found.points[:1], part, found.outcome[:1],
            value=value, attained=value, weights=np.ones(1), search=examiner.kind,
        )  # fmt: skip
    weights = found.dual.discretised.certificates[0].weights(found.dual.multipliers)
    kept, broken = weights > NEGLIGIBLE_WEIGHT * tol, found.broken[:1]
    points = found.dual.discretised.support.points[kept].reshape(-1, dimension)
    outcome, weights = found.on_support[kept], weights[kept] / weights[kept].sum()
    if len(broken.points) and not (points == broken.points).all(axis=1).any():
        points, weights = np.vstack([points, broken.points]), np.r_[weights, 0]
        outcome = outcome.joined([outcome, broken.outcome])
    return WorstCase(
        points, part, outcome,
        value=float(sign * found.upper[0]), attained=float(sign * found.lower[0]),
        weights=weights, search=examiner.kind, _dual=found.dual,
    )  # fmt: skip


def _tighten(examiner: Examiner, tol: float) -> Verdict | Findings:
    """The exchange with the decision fixed; or the first scenario that has no loss."""
    part, idle, least = examiner.part, 0, np.inf
    checked: tuple[Dualised, Outcome] | None = None
    start_support(part)
    examiner.protect(whole_start=len(part.measures) > 1)
    outcome = solved_carefully(part, part.support.points)
    for number in range(MAX_ROUNDS):
        points = part.support.points
        if (unsolved := outcome.state != State.SOLVED).any():
            return Findings(points, outcome, np.zeros((len(points), 0)))[unsolved]
        part.evaluator.remember(points, outcome.own)
        part.rescale(outcome.own, outcome.signals)
        try:
            checked = tightest(part, outcome.rows), outcome
        except UnboundedError:  # Pruning has left no distribution of the set.
            part.support = meeting(part.uncertainty, part.support, part.measures[0])
            if len(part.support) == len(points):
                raise
            outcome = part.evaluator.solve(part.support.points, careful=True)
            continue
        except SolverError:  # The last bound stands, if less tight than was asked.
            if checked is None or idle > PATIENCE:
                raise
            idle = PATIENCE + 1
        (dual, outcome), risk = checked, checked[0].risks()[0]
        enough = tol * max(abs(risk), GAP_FLOOR * part.scales[0])
        last = idle > PATIENCE or number == MAX_ROUNDS - 1
        for thorough in (False, True):
            verdict = examiner.examine(dual, outcome, enough, np.inf, thorough)
            lacking = verdict.broken.outcome.state != State.SOLVED
            gap = verdict.upper[0] - verdict.lower[0]
            if verdict.complete or ((gap > enough or lacking.any()) and not last):
                break
        final = verdict.complete and not lacking.any()
        if final and (gap <= enough or last):
            return verdict
        examiner.watch(risk, gap, enough)
        weights = None if part.uncertainty.needs_every_sample else dual.weights()
        if not (grew := examiner.revise(verdict, weights)) and final:
            return verdict
        idle, least = (0, gap) if gap < 0.9 * least else (idle + (1 if grew else PATIENCE), least)
        outcome = part.evaluator.solve(part.support.points, careful=True)
    return verdict.broken[lacking]


def coupled_verdict(part: Part, tol: float, prover: Prover | None = None) -> Verdict:
    """Where recourse shares out several risks, that is an optimisation: the solve, with the
    decision fixed. It also gives the part's evaluator the recourse's allowance.
    """
    whole = Problem(part.block.model())
    held = [v for v in whole.outer.variables[len(whole.parts) :] if v.value is not None]
    try:
        for variable in held:
            variable.fix()
        problem = Problem(part.block.model(), part.executor)
        with restoring(problem):
            exchange = Exchange(
                problem, choose_master(problem, None, tol), max(tol, 1e-4), prover=prover
            )
            exchange.run(*start_decision(problem))
    finally:
        for variable in held:
            variable.unfix()
    assert exchange.best is not None
    k = [other.block for other in problem.parts].index(part.block)
    verdict, twin = exchange.best.verdicts[k], problem.parts[k]
    exchange.examiners[k].landscape(verdict.dual, exchange.leeway)
    part.evaluator.allowance = twin.evaluator.allowance
    part.evaluator.measure(verdict.on_support.own, verdict.dual.discretised.support.points)
    return verdict
