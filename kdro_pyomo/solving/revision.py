"""From a verdict to the next support."""

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.solving.problem import telling
from kdro_pyomo.solving.pruning import Pruner
from kdro_pyomo.solving.sliding import Slider
from kdro_pyomo.solving.verdict import Verdict

KEPT_VIOLATORS = 2
SLOW_ROUNDS = 3


class Reviser(Pruner):
    def __init__(self, part: Part) -> None:
        super().__init__(part)
        self._slider, self._doubt, self._slow_rounds = Slider(part), np.inf, 0

    def revise(self, verdict: Verdict, weights: Array | None, pressure: Array | float = 0) -> bool:
        """Set the next support, and say whether the program gains rows.

        With `weights`, the risks' multipliers, drop the points that neither these nor the
        `pressure` of their own constraints hold.
        """
        part, before = self.part, self.part.support
        doubt = verdict.doubts.sum()
        # Where sliding does not close the gap, the plain exchange goes on beside it, then alone.
        gaining, self._doubt = doubt < 0.5 * self._doubt, doubt
        self._slow_rounds += not gaining and not verdict.complete
        if self._slow_rounds > SLOW_ROUNDS:
            self._slider.retire()
        slid, trusted = self._slider.slide(verdict), gaining and not self.setbacks
        added = list(slid.points.items())
        for (signal, _), points in zip(
            verdict.landscape.conditions, verdict.violators, strict=True
        ):
            replaced = trusted and signal in slid.points
            added.append((signal, points[:KEPT_VIOLATORS] if replaced else points))
        support = before.joined(verdict.breakers)
        for signal, points in added:
            support = support.joined(points, signal if part.splits_support else None)
        part.support = support
        if weights is not None:
            weights = np.where(slid.redundant, 0, weights) if trusted and slid.points else weights
            wanted = np.vstack([verdict.breakers, *(points for _, points in added)]) + 0.0
            self.prune(telling(part, weights + pressure), set(map(np.ndarray.tobytes, wanted)))
        return verdict.learned or len(support) > len(before) or support.owners != before.owners
