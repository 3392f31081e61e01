"""Points of the domain with their scenarios and violations."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import Outcome, State


@dataclass(frozen=True, eq=False)
class Findings:
    """Points, their scenarios, and each channel's height there."""

    points: Array
    outcome: Outcome
    heights: Array
    climbed: int = 0  # How many of the last points are the ends of climbs.

    def __getitem__(self, index: Array | slice) -> "Findings":
        return Findings(self.points[index], self.outcome[index], self.heights[index])

    @classmethod
    def joined(cls, parts: list["Findings"]) -> "Findings":
        return cls(
            np.vstack([part.points for part in parts]),
            Outcome.joined([part.outcome for part in parts]),
            np.vstack([part.heights for part in parts]),
            sum(part.climbed for part in parts),
        )

    def notable(self, conditions: int) -> "Findings":
        """The few points of a large batch that are worth keeping."""
        excess = self.heights[:, conditions:].max(axis=1, initial=-np.inf)
        kept = [
            self.heights.argmax(axis=0),
            np.flatnonzero(self.outcome.state != State.SOLVED)[:50],
        ]
        for column in [*self.heights[:, :conditions].T, excess]:
            above = np.flatnonzero(column > 0)
            kept.append(above[np.argsort(-column[above])[:200]])
        return self[np.unique(np.concatenate(kept))]


def separated(points: Array, heights: Array, floor: float, count: int, apart: float) -> Array:
    """The highest points above `floor`, skipping any nearer than `apart` to a higher one."""
    order = np.flatnonzero(heights > floor)
    order = order[np.argsort(-heights[order], kind="stable")[: 300 + 4 * count]]
    chosen: list[int] = []
    while len(order) and len(chosen) < count:
        chosen.append(order[0])
        order = order[cdist(points[order[:1]], points[order])[0] > apart]
    return np.array(chosen, dtype=int)
