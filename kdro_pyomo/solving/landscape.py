"""By how much a solution is violated, as a function on the domain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.dual import Condition
from kdro_pyomo.ambiguity.uncertainty import Uncertainty
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.findings import Findings


@dataclass(frozen=True, eq=False)
class Landscape:
    """Its channels are the `conditions`, then the scenario's excesses; each should be at most 0.

    Attributes
    ----------
    conditions : list of tuple
        The number of a signal, and a condition on it in units of that signal's scale.
    evaluator : Evaluator or None
        None if no condition involves the model.
    """

    uncertainty: Uncertainty
    conditions: list[tuple[int, Condition]]
    y: Array
    scales: Array
    evaluator: Any = None

    def solve(self, points: Array, start: Array | None = None, margins: bool = False) -> Outcome:
        if self.evaluator is not None:
            return self.evaluator.solve(points, start, margins=margins)
        none, solved = np.zeros((len(points), 0)), np.zeros(len(points), dtype=int)
        return Outcome(points, none, none, np.zeros((len(points), 1)), none, solved, none)

    def matters(self, points: Array) -> Array:
        """Whether the model must hold at each point."""
        if self.uncertainty.leaves_samples:
            return np.ones(len(points), dtype=bool)
        return self.uncertainty.sample.index_of(points) >= 0

    def heights(self, points: Array, outcome: Outcome) -> Array:
        """Every channel at every point; -∞ where a scenario has no answer to give."""
        count = len(self.conditions)
        heights = np.empty((len(points), count + outcome.excess.shape[1]))
        solved = outcome.state == State.SOLVED
        for channel, (signal, condition) in enumerate(self.conditions):
            heights[:, channel] = -condition.majorant.evaluate(self.y, points)[0]
            if condition.slope:
                values = np.where(solved, outcome.signals[:, signal], -np.inf)
                heights[:, channel] += values * (condition.slope / self.scales[signal])
        heights[:, count:] = outcome.excess
        heights[~(solved & self.matters(points)), count:] = -np.inf
        return heights

    def look(self, points: Array, outcome: Outcome | None = None) -> Findings:
        outcome = self.solve(points) if outcome is None else outcome
        return Findings(points, outcome, self.heights(points, outcome))

    def along(self, points: Array, channels: Array, outcome: Outcome) -> tuple[Array, Array]:
        """One channel at each point, and its gradient."""
        count, every = len(self.conditions), np.arange(len(points))
        heights, slopes = np.zeros(len(points)), np.zeros(points.shape)
        sources, factors = channels - count + outcome.signals.shape[1], np.ones(len(points))
        for channel, (signal, condition) in enumerate(self.conditions):
            if (rows := channels == channel).any():
                values, gradient = condition.majorant.evaluate(self.y, points[rows], True)
                heights[rows], slopes[rows] = -values, -gradient
                sources[rows], factors[rows] = signal, condition.slope / self.scales[signal]
        if self.evaluator is not None:
            values = np.hstack([outcome.signals, outcome.excess])[every, sources]
            gradient = self.evaluator.slopes(points, outcome, sources)
            heights += factors * np.where(outcome.state == State.SOLVED, values, 0)
            slopes += factors[:, None] * finite(gradient)
        return heights, slopes
