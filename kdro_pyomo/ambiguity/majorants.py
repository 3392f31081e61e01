"""Functions on the domain that are linear in a program's variables, or minima of such.

A set proves "E g ≤ b for all my distributions" by a majorant that lies above g. Each majorant
gives its values on the support as affine expressions, and evaluates anywhere once solved.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.arrays import Array
from kdro_pyomo.features.sample import Sample


class Majorant(ABC):
    """A function that is +∞ where no distribution of the set puts mass.

    Attributes
    ----------
    values : Affine
        One entry a support point; meaningless where the function is infinite.
    leaves_samples : bool
        False if it is infinite everywhere but at the samples.
    parts : sequence of Majorant
    """

    values: Affine
    leaves_samples = True
    parts: Sequence["Majorant"] = ()

    @abstractmethod
    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        """The values at `points` for the solution `y`, and with `slopes` their gradient (or 0)."""

    @abstractmethod
    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        """Expressions in symbolic `x` whose minimum is the function, away from the samples."""

    def walk(self) -> Iterator["Majorant"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def learn(self, y: Array, points: Array, shortfall: Array) -> bool:
        """Hear that the function is too low at `points`; say whether that adds rows."""
        return sum(part.learn(y, points, shortfall) for part in self.parts) > 0


class Constant(Majorant):
    def __init__(self, level: Any, count: int) -> None:
        self.level = Affine.of(level)
        self.values = self.level + np.zeros(count)

    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        return np.full(len(points), self.level(y)[0]), 0.0

    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        return self.level(y).tolist()


class AtSamples(Majorant):
    """levels[i] at sample i, and +∞ elsewhere."""

    leaves_samples = False

    def __init__(self, levels: Affine, sample: Sample, support: Array) -> None:
        self.levels, self.sample = levels, sample
        self.values = levels[sample.index_of(support)]

    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        index = self.sample.index_of(points)
        return np.where(index >= 0, self.levels(y)[index], np.inf), 0.0

    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        return []


class Total(Majorant):
    def __init__(self, *parts: Majorant) -> None:
        self.parts = parts
        self.values = sum((part.values for part in parts[1:]), parts[0].values)
        self.leaves_samples = all(part.leaves_samples for part in parts)

    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        values, gradients = zip(*(p.evaluate(y, points, slopes) for p in self.parts), strict=True)
        return sum(values[1:], values[0]), sum(gradients)

    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        sums: list[Any] = [0]
        for part in self.parts:
            sums = [total + branch for branch in part.branches(y, x, functions) for total in sums]
        return sums


class Lowest(Majorant):
    def __init__(self, parts: Sequence[Majorant], program: Program, at_sample: Array) -> None:
        self.parts = parts
        self.leaves_samples = any(part.leaves_samples for part in parts)
        self.values = program.variables(len(at_sample))
        for part in parts:
            finite = at_sample | part.leaves_samples
            program.at_most(self.values[finite], part.values[finite])

    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        lowest, gradient = self.parts[0].evaluate(y, points, slopes)
        for part in self.parts[1:]:
            values, slope = part.evaluate(y, points, slopes)
            gradient = np.where((values < lowest)[:, None], slope, gradient)
            lowest = np.minimum(values, lowest)
        return lowest, gradient

    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        return [branch for part in self.parts for branch in part.branches(y, x, functions)]
