"""Guess a radius's decision and support from the two radii before it.

A guess only shortens the exchange, which checks the whole domain as it always does.
"""

from dataclasses import dataclass

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.solving.exchange import Exchange
from kdro_pyomo.solving.pruning import IDLE_WEIGHT

CANDIDATES_AN_ACTIVE_POINT = 1.75
# A scenario is kept while one of its constraints is within this share of its limit.
NEARLY_BINDING = 1e-2


@dataclass(frozen=True, eq=False)
class _Solution:
    """`heights` is loss - f0 - f on a finite domain; `needed` masks the support."""

    radius: float
    z: Array
    heights: Array | None = None
    needed: Array | None = None


class Forecast:
    def __init__(self) -> None:
        self._past: list[_Solution] = []

    def record(self, radius: float, exchange: Exchange) -> None:
        best, part = exchange.best, exchange.problem.parts[0]
        assert best is not None
        heights = needed = None
        verdict, examiner = best.verdicts[0], exchange.examiners[0]
        if exchange.problem.is_simple and _can_watch(part) and examiner.search.is_complete(False):
            # A quick pass covers this domain, and its scenarios are still there from the last one.
            landscape = examiner.landscape(verdict.dual, exchange.leeway)
            none, count = verdict.broken[np.arange(0)], len(landscape.conditions)
            found = examiner.search.run(landscape, none, np.zeros(0), np.zeros(count), False)
            heights = found.heights[:, :count].max(axis=1) * part.scales[0]
            binding = (verdict.on_support.excess > -NEARLY_BINDING).any(axis=1)
            needed = binding | (verdict.dual.weights() > IDLE_WEIGHT)
        self._past = [*self._past[-1:], _Solution(radius, best.z, heights, needed)]

    def decision(self, radius: float, z: Array) -> Array:
        """`z`, the last decision, moved on along its trend."""
        if len(self._past) < 2:
            return z
        return z + self._stride(radius) * (self._past[1].z - self._past[0].z)

    def revise_support(self, radius: float, part: Part) -> None:
        """Swap the idle points for those whose slack is about to run out."""
        if not self._past or not _can_watch(part):
            return
        before, last, points = self._past[0], self._past[-1], part.uncertainty.domain.points
        if last.heights is None or last.needed is None or len(last.needed) != len(part.support):
            return
        assert points is not None
        heights = last.heights
        if before is not last and before.heights is not None:
            with np.errstate(invalid="ignore"):  # Unsolved points have no finite height.
                heights = heights + self._stride(radius) * (heights - before.heights)
        rising = np.argsort(-heights)[: int(CANDIDATES_AN_ACTIVE_POINT * last.needed.sum())]
        part.support = part.support[last.needed].joined(points[rising])

    def _stride(self, radius: float) -> float:
        """The step to `radius` in units of the last one; a trend is not trusted far."""
        before, last = (solution.radius for solution in self._past)
        return float(np.clip((radius - last) / (last - before), 0, 1.5))


def _can_watch(part: Part) -> bool:
    uncertainty = part.uncertainty
    if uncertainty.domain.points is None or part.support.masses.any():
        return False
    plain = uncertainty.leaves_samples and not uncertainty.singles_out_samples
    return plain and not uncertainty.needs_every_sample and not part.evaluator.optimises
