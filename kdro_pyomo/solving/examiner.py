"""Check one block's solution on its whole domain, and revise the support by what is found."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdro_pyomo.ambiguity import Mean
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.problem import Dualised
from kdro_pyomo.solving.search import Findings, Search, separated

# From a landscape and the least gains that matter: more points, and a proven top of each channel.
Prover = Callable[[Part, Landscape, Array], tuple[Array, Array]]

IDLE_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a search made of one block's solution.

    Attributes
    ----------
    lower, upper : ndarray
        Each signal's risk, in the user's units, on the support and on the whole domain.
    violators : ndarray
        The points to add.
    broken : Findings
        The points at which a constraint is violated or a scenario is unsolved, worst first.
    complete : bool
        Whether the search was the hardest there is.
    """

    dual: Dualised
    on_support: Outcome
    lower: Array
    upper: Array
    violators: Array
    broken: Findings
    complete: bool
    learned: bool


class Examiner:
    def __init__(self, part: Part, prover: Prover | None = None) -> None:
        self.part, self.prover = part, prover
        self.search = Search(part.uncertainty, part.evaluator.cost)
        self._protected: set[bytes] = set()
        self._idle: Counter[bytes] = Counter()
        self._drops: Counter[bytes] = Counter()

    @property
    def kind(self) -> str:
        return "global" if self.prover and self.search.kind == "local" else self.search.kind

    def landscape(self, dual: Dualised, leeway: float) -> Landscape:
        """`leeway` is the share of its scale by which a constraint's risk may exceed 0."""
        part, (certificates, scales) = (
            self.part,
            (dual.discretised.certificates, dual.discretised.scales),
        )
        conditions = [
            (signal, condition)
            for signal, certificate in enumerate(certificates)
            for condition in certificate.all_conditions
            # Coupled recourse is made to respect these, so a violation shows as infeasibility.
            if condition.everywhere and not (part.is_coupled and signal and condition.slope)
        ]

        def allowance(points: Array) -> tuple[Array, Array]:
            values, slopes = (
                np.zeros((len(points), len(scales))),
                np.zeros((len(scales), *points.shape)),
            )
            for k, certificate in enumerate(certificates[1:], 1):
                condition, spare = (
                    certificate.conditions[0],
                    _spare(certificate.bound(dual.y)[0], leeway),
                )
                values[:, k], slopes[k] = condition.majorant.evaluate(dual.y, points, True)
                values[:, k] = (values[:, k].clip(max=1e6) + spare) * scales[k] / condition.slope
                slopes[k] *= scales[k] / condition.slope
            return values[:, 1:], slopes[1:].swapaxes(0, 1)

        part.evaluator.allowance = allowance if part.is_coupled else None
        return Landscape(part.uncertainty, conditions, dual.y, scales, part.evaluator)

    def examine(
        self, dual: Dualised, outcome: Outcome | None, enough: float, leeway: float, thorough: bool
    ) -> Verdict:
        """`outcome` holds the scenarios on the support; `enough` is a loss too small to matter."""
        part, discretised = self.part, dual.discretised
        landscape, points = self.landscape(dual, leeway), discretised.support.points
        if outcome is None or part.is_coupled:
            outcome = landscape.solve(points)
        known = Findings(points, outcome, landscape.heights(points, outcome))
        bounds = np.array(
            [certificate.bound(dual.y)[0] for certificate in discretised.certificates]
        )
        signals = np.array([signal for signal, _ in landscape.conditions], dtype=int)
        room = np.r_[enough / discretised.scales[0], leeway - bounds[1:].clip(max=0)]
        room[1:] *= 0.3 if part.is_coupled else 1
        needs = (room / np.bincount(signals, minlength=len(room)).clip(1))[signals]
        findings = self.search.run(landscape, known, dual.weights(), needs, thorough)
        tops = findings.heights.max(axis=0)
        if thorough and self.kind == "global" and self.prover:
            more, proven = self.prover(part, landscape, needs)
            seen = landscape.solve(more)
            findings = Findings.joined(
                [findings, Findings(more, seen, landscape.heights(more, seen), len(more))]
            )
            tops = np.maximum(findings.heights.max(axis=0), proven)
        upper = bounds + np.bincount(signals, tops[: len(signals)].clip(0), len(bounds))
        if part.is_coupled:
            upper[1:] += _spare(bounds[1:], leeway)
        broken = self._broken(landscape, findings, len(points))
        scaled, chosen, learned = findings.points / part.uncertainty.widths, [], False
        count = max(8 + 2 * scaled.shape[1], int(0.7 * (dual.weights() > 1e-5).sum()))
        apart = 0.01 if self.search.kind == "local" else 0.05 * np.sqrt(scaled.shape[1])
        # Candidates on one hill would crowd out the tops of the others.
        fresh = np.arange(len(points), len(scaled))
        if findings.climbed:
            fresh = np.union1d(
                fresh[-findings.climbed :], findings.heights[:, : len(signals)].argmax(axis=0)
            )
        for channel, (_, condition) in enumerate(landscape.conditions):
            heights, floor = (
                findings.heights[:, channel],
                max(0.3 * needs[channel], 0.03 * tops[channel]),
            )
            new = fresh[separated(scaled[fresh], heights[fresh], floor, count, apart)]
            chosen.append(findings.points[new])
            short = np.r_[np.flatnonzero(heights[: len(points)] > 0.1 * needs[channel]), new]
            if len(short):
                learned |= condition.majorant.learn(dual.y, findings.points[short], heights[short])
        worst = separated(
            broken.points / part.uncertainty.widths,
            -np.arange(len(broken.points)),
            -np.inf,
            count // 2,
            0.1,
        )
        violators = np.vstack([broken.points[worst], *chosen])
        complete = self.search.is_complete(thorough)
        scales = discretised.scales
        return Verdict(
            dual, outcome, bounds * scales, upper * scales, violators, broken, complete, learned
        )

    def _broken(self, landscape: Landscape, findings: Findings, known: int) -> Findings:
        excess = findings.heights[:, len(landscape.conditions) :]
        worst = excess.max(axis=1, initial=-np.inf)
        # No new point can remove what the master's own tolerance leaves on its support.
        tolerance = np.clip(2 * worst[:known].max(), FEASIBILITY, 100 * FEASIBILITY)
        state = np.where(landscape.matters(findings.points), findings.outcome.state, State.SOLVED)
        distance = np.nan_to_num(findings.outcome.excess, posinf=0).max(axis=1, initial=0)
        rank = np.where(worst > tolerance, worst, 0)
        if excess.size:  # Each constraint's own worst point goes first.
            rank[excess.argmax(axis=0)] *= 1e3
        rank = np.where(
            state == State.SOLVED, rank, np.where(state == State.FAILED, 1e-9, 1e6 * (1 + distance))
        )
        return findings[np.argsort(-rank, kind="stable")[: np.count_nonzero(rank)]]

    def protect(self, whole_start: bool) -> None:
        """Keep for good the points that a risk needs to be finite, whatever its multipliers say."""
        uncertainty = self.part.uncertainty
        if whole_start or type(self.part.measures[0]) is not Mean:
            self._protected.update(map(np.ndarray.tobytes, self.part.support.points))
        elif uncertainty.needs_every_sample:
            self._protected.update(map(np.ndarray.tobytes, uncertainty.sample.points))

    def prune(self, weights: Array, wanted: set[bytes]) -> None:
        """Drop the idle points. One that has come back before must stay idle for longer."""
        support, keep = self.part.support, []
        for j, point in enumerate(support.points):
            key = point.tobytes()
            idle = j < len(weights) and weights[j] < IDLE_WEIGHT and not support.masses[j]
            self._idle[key] = (
                self._idle[key] + 1
                if idle and key not in wanted and key not in self._protected
                else 0
            )
            if self._idle[key] >= 1 + 2 * self._drops[key]:
                self._drops[key] += 1
                self._idle[key] = 0
            else:
                keep.append(j)
        self.part.support = support[np.array(keep or [0])]


def _spare(bound: Array, leeway: float) -> Array:
    """The part of what a constraint's bound leaves unused that recourse is free to spend."""
    return 0.7 * (np.maximum(-bound, 0) + leeway)
