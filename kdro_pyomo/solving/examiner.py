"""Check one block's solution on its whole domain."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.block.part import Part
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.solving.findings import Findings, separated
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.problem import Dualised
from kdro_pyomo.solving.revision import Reviser
from kdro_pyomo.solving.search import Search
from kdro_pyomo.solving.verdict import Verdict

# From a landscape and the least gains that matter: more points, and a proven top of each channel.
Prover = Callable[[Part, Landscape, Array], tuple[Array, Array]]


class Examiner(Reviser):
    def __init__(self, part: Part, prover: Prover | None = None) -> None:
        super().__init__(part)
        self.prover, self.search = prover, Search(part.uncertainty, part.evaluator.cost)

    @property
    def kind(self) -> str:
        return "global" if self.prover and self.search.kind == "local" else self.search.kind

    def landscape(self, dual: Dualised, leeway: float) -> Landscape:
        """`leeway` is the share of its scale by which a constraint's risk may exceed 0."""
        part, discretised = self.part, dual.discretised
        conditions = [
            (signal, condition)
            for signal, certificate in enumerate(discretised.certificates)
            for condition in certificate.all_conditions
            # Coupled recourse is made to respect these, so a violation shows as infeasibility.
            if condition.everywhere and not (part.is_coupled and signal and condition.slope)
        ]
        part.evaluator.allowance = partial(_allowance, dual, leeway) if part.is_coupled else None
        return Landscape(part.uncertainty, conditions, dual.y, discretised.scales, part.evaluator)

    def examine(
        self, dual: Dualised, outcome: Outcome | None, enough: float, leeway: float, thorough: bool
    ) -> Verdict:
        """`outcome` holds the scenarios on the support; `enough` is a loss too small to matter."""
        coupled, scales = self.part.is_coupled, dual.discretised.scales
        landscape, bounds, weights = (
            self.landscape(dual, leeway),
            dual.risks() / scales,
            dual.weights(),
        )
        known = landscape.look(dual.discretised.support.points, None if coupled else outcome)
        signals = np.array([signal for signal, _ in landscape.conditions], dtype=int)
        spare = _spare(bounds[1:], leeway) if coupled else 0
        room = np.r_[enough / scales[0], leeway - bounds[1:].clip(max=0) - spare]
        needs = (room / np.bincount(signals, minlength=len(room)).clip(1))[signals]
        findings = self.search.run(landscape, known, weights, needs, thorough)
        tops = findings.heights.max(axis=0)
        if thorough and self.kind == "global" and self.prover:
            more, proven = self.prover(self.part, landscape, needs)
            findings = Findings.joined([findings, replace(landscape.look(more), climbed=len(more))])
            tops = np.maximum(findings.heights.max(axis=0), proven)
        upper = bounds + np.bincount(signals, tops[: len(signals)].clip(0), len(bounds))
        upper[1:] += spare
        broken, widths = _broken(landscape, findings, len(weights)), self.part.uncertainty.widths
        sharing = len(bounds) if self.part.splits_support else 1
        count = max(8 + 2 * len(widths), int(0.7 * (weights > 1e-5).sum() / sharing))
        ranks = -np.arange(len(broken.points))
        worst = broken.points[separated(broken.points / widths, ranks, -np.inf, count // 2, 0.1)]
        highest, learned = self._highest(landscape, findings, len(weights), needs, count)
        return Verdict(
            dual,
            known.outcome,
            bounds * scales,
            upper * scales,
            landscape,
            needs,
            highest,
            broken,
            worst,
            self.search.is_complete(thorough),
            learned,
        )

    def _highest(
        self, landscape: Landscape, findings: Findings, known: int, needs: Array, count: int
    ) -> tuple[list[Array], bool]:
        """Each condition's violators, and whether its majorant gained rows by hearing of them."""
        scaled, fresh = (
            findings.points / self.part.uncertainty.widths,
            np.arange(0 if self.part.splits_support else known, len(findings.points)),
        )
        if findings.climbed:  # Candidates on one hill would crowd out the tops of the others.
            best = findings.heights[:, : len(needs)].argmax(axis=0)
            fresh = np.union1d(fresh[-findings.climbed :], best)
        apart = 0.01 if self.search.kind == "local" else 0.05 * np.sqrt(scaled.shape[1])
        chosen, learned = [], False
        for heights, need, (_, condition) in zip(
            findings.heights.T, needs, landscape.conditions, strict=False
        ):
            floor = max(0.3 * need, 0.03 * heights.max())
            new = fresh[separated(scaled[fresh], heights[fresh], floor, count, apart)]
            chosen.append(findings.points[new])
            if len(short := np.r_[np.flatnonzero(heights[:known] > 0.1 * need), new]):
                learned |= condition.majorant.learn(
                    landscape.y, findings.points[short], heights[short]
                )
        return chosen, learned


def _broken(landscape: Landscape, findings: Findings, known: int) -> Findings:
    """The points that break a constraint or have no solution, the most telling first."""
    excess = findings.heights[:, len(landscape.conditions) :]
    worst = excess.max(axis=1, initial=-np.inf)
    # No new point can remove what the master's own tolerance leaves on its support.
    tolerance = np.clip(2 * worst[:known].max(), FEASIBILITY, 100 * FEASIBILITY)
    rank = np.where(worst > tolerance, worst, 0)
    if excess.size:  # Each constraint's own worst point goes first.
        rank[excess.argmax(axis=0)] *= 1e3
    state = np.where(landscape.matters(findings.points), findings.outcome.state, State.SOLVED)
    unsolved = state != State.SOLVED
    rank[unsolved] = 1e6 * (1 + finite(findings.outcome.excess[unsolved]).max(axis=1, initial=0))
    rank[state == State.FAILED] = 1e-9
    return findings[np.argsort(-rank, kind="stable")[: np.count_nonzero(rank)]]


def _spare(bound: Array, leeway: float) -> Array:
    """The part of what a constraint's bound leaves unused that recourse is free to spend."""
    return 0.7 * (np.maximum(-bound, 0) + leeway)


def _allowance(dual: Dualised, leeway: float, points: Array) -> tuple[Array, Array]:
    """The most that each signal but the loss may be at `points`, and the gradients of that."""
    certificates, scales = dual.discretised.certificates[1:], dual.discretised.scales[1:]
    values, slopes = np.zeros((len(points), len(scales))), np.zeros((len(scales), *points.shape))
    for k, certificate in enumerate(certificates):
        condition, spare = certificate.conditions[0], _spare(certificate.bound(dual.y)[0], leeway)
        heights, gradient = condition.majorant.evaluate(dual.y, points, True)
        values[:, k] = (heights.clip(max=1e6) + spare) * scales[k] / condition.slope
        slopes[k] = gradient * scales[k] / condition.slope
    return values, slopes.swapaxes(0, 1)
