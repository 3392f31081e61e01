"""The multipliers of the sequential master, and the function that they weigh."""

from dataclasses import dataclass

import numpy as np

from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.scenarios.outcome import Outcome
from kdro_pyomo.solving.problem import Problem
from kdro_pyomo.solving.reduced import Reduced


@dataclass(frozen=True, eq=False)
class Iterate:
    """A decision, the outer model's rows there, and each block's scenarios."""

    z: Array
    outer: Array
    outcomes: list[Outcome]


class Lagrangian:
    """Seeds are multipliers in the user's units, so they outlast a change of scale.

    Attributes
    ----------
    outer_seeds : ndarray
        One for each of the outer model's rows.
    seeds : list of ndarray
        For each block and support point, those of the outputs and then of the excesses.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.outer_seeds = np.zeros(problem.outer.compiled.height)
        self.outer_seeds[0] = 1
        self.seeds: list[Array] = []
        self._widths = [part.evaluator.system.outputs.stop for part in problem.parts]
        self._known: list[dict[bytes, Array]] = [{} for _ in problem.parts]

    def recall(self, outcomes: list[Outcome]) -> None:
        """Take up the seeds of the points that were in the last support."""
        self.seeds = []
        for k, (part, outcome) in enumerate(zip(self.problem.parts, outcomes, strict=True)):
            seeds = np.zeros((len(outcome), self._widths[k] + outcome.excess.shape[1]))
            for row, point in zip(seeds, part.support.points, strict=True):
                row[:] = self._known[k].get(point.tobytes(), 0)
            if not seeds.any():
                loss = part.template.signals[0].outputs
                seeds[:, loss] = 1 / seeds[:, loss].size
            self.seeds.append(seeds)

    def remember(self) -> None:
        self._known = [
            dict(zip(map(np.ndarray.tobytes, part.support.points), seeds, strict=True))
            for part, seeds in zip(self.problem.parts, self.seeds, strict=True)
        ]

    def of_excesses(self) -> list[Array]:
        return [seeds[:, width:] for seeds, width in zip(self.seeds, self._widths, strict=True)]

    def value(self, at: Iterate) -> float:
        total = self.outer_seeds @ at.outer
        for width, seeds, outcome in zip(self._widths, self.seeds, at.outcomes, strict=True):
            total += np.vdot(seeds, np.hstack([outcome.rows[:, :width], outcome.excess]))
        return float(total)

    def hessian(self, z: Array, models: list[Reduced]) -> Array:
        outer, total = self.problem.outer, np.zeros((len(z), len(z)))
        second = outer.compiled.hessian
        (entries,) = second(self.outer_seeds[None], z[None], z[None, :0], outer.parameters)
        total[second.rows, second.columns] = finite(entries[0])
        for model, seeds, columns in zip(models, self.seeds, outer.columns, strict=True):
            total[np.ix_(columns, columns)] += model.curvature(seeds)
        return total
