"""Keep a working support small."""

from collections import Counter

import numpy as np

from kdro_pyomo.ambiguity import Mean
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part

IDLE_WEIGHT = 1e-6


class Pruner:
    """Attributes
    ----------
    setbacks : int
        How often pruning seems to have undone progress. It is more patient each time.
    """

    def __init__(self, part: Part) -> None:
        self.part, self.setbacks = part, 0
        self._optimum, self._flat_rounds = -np.inf, 0
        self._protected: set[bytes] = set()
        self._idle: Counter[bytes] = Counter()
        self._drops: Counter[bytes] = Counter()

    def protect(self, whole_start: bool) -> None:
        """Keep for good the points that a risk needs to be finite, whatever its multipliers say."""
        uncertainty = self.part.uncertainty
        if whole_start or type(self.part.measures[0]) is not Mean:
            support = self.part.support
            self._protected.update(map(np.ndarray.tobytes, support.points[support.serving(None)]))
        elif uncertainty.needs_every_sample:
            self._protected.update(map(np.ndarray.tobytes, uncertainty.sample.points))

    def watch(self, optimum: float, gap: float, enough: float) -> None:
        """Hear of a round's optimum on the support, its gap, and a gap too small to matter.

        If it falls, points with little mass but much say were lost. If it stays put while the gap
        is wide, f is not unique, and only idle points hold it down.
        """
        rise = optimum - self._optimum if optimum > -np.inf else np.inf
        flat = rise < 0.1 * enough and gap > 10 * enough
        self._optimum, self._flat_rounds = optimum, self._flat_rounds + 1 if flat else 0
        self.setbacks += rise < -0.3 * enough or self._flat_rounds > 3

    def prune(self, weights: Array, wanted: set[bytes]) -> None:
        """Drop the idle points. One that has come back before must stay idle for longer."""
        support, keep = self.part.support, []
        for j, key in enumerate(map(np.ndarray.tobytes, support.points)):
            needed = support.masses[j] or key in wanted or key in self._protected
            idle = j < len(weights) and weights[j] < IDLE_WEIGHT and not needed
            self._idle[key] = self._idle[key] + 1 if idle else 0
            if self._idle[key] > 2 * (self._drops[key] + max(self.setbacks - 1, 0)):
                self._drops[key] += 1
                self._idle[key] = 0
            else:
                keep.append(j)
        self.part.support = support[np.array(keep or [0])]
