"""Scenarios as numbers: what goes into solving them, and what comes out."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.compiled import Compiled

# An inequality holds if it is violated by at most this share of the size of its terms.
FEASIBILITY = 1e-6


class State(IntEnum):
    SOLVED = 0
    INFEASIBLE = 1
    FAILED = 2
    UNDEFINED = 3


@dataclass(frozen=True, eq=False)
class Outcome:
    """One row a scenario.

    Attributes
    ----------
    rows : ndarray
        The outputs, inequalities and equalities at `own`.
    signals : ndarray
    excess : ndarray
        What must be at most 0, over its size: each inequality and bound, or with recourse their
        least largest value.
    state : ndarray of State
    slopes : ndarray
        With recourse, the gradients of the loss and of the excess in the data and allowances.
    """

    data: Array
    own: Array
    rows: Array
    signals: Array
    excess: Array
    state: Array
    slopes: Array

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, index: Any) -> "Outcome":
        return Outcome(*(getattr(self, field.name)[index] for field in fields(self)))

    def __setitem__(self, index: Any, other: "Outcome") -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(other, field.name)

    @classmethod
    def joined(cls, parts: list["Outcome"]) -> "Outcome":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(eq=False)
class System:
    """A compiled template with the numbers of one decision. It holds nothing of Pyomo.

    Attributes
    ----------
    trees : list
        The signals' trees.
    outputs, inequalities, equalities : slice
        Their places among the compiled rows.
    lower, upper, integer : ndarray
        Of the own variables.
    row_sizes, own_sizes : ndarray
        The magnitudes against which violations are measured.
    """

    compiled: Compiled
    parameters: Array
    trees: list[Any]
    outputs: slice
    inequalities: slice
    equalities: slice
    lower: Array
    upper: Array
    integer: Array
    shared: Array
    row_sizes: Array
    own_sizes: Array

    def variables(self, own: Array) -> Array:
        both = np.empty((len(own), self.compiled.width))
        both[:, : len(self.shared)], both[:, len(self.shared) :] = self.shared, own
        return both

    def rows(self, own: Array, data: Array) -> Array:
        return self.compiled.values(self.variables(own), data, self.parameters)[0]

    def signals(self, rows: Array) -> Array:
        return np.stack([kinks.evaluate(tree, rows) for tree in self.trees], axis=1)

    def bound_rows(self) -> tuple[Array, Array, Array]:
        """Each finite bound as sign · (own[index] - limit) ≤ 0: index, sign and limit."""
        limits = np.concatenate([self.lower, self.upper])
        finite = np.flatnonzero(np.isfinite(limits))
        count = max(len(self.lower), 1)
        return finite % count, 2.0 * (finite // count) - 1, limits[finite]

    def excess(self, own: Array, rows: Array) -> Array:
        """Each inequality and then each bound, over its size."""
        index, sign, limit = self.bound_rows()
        bounds = (own[:, index] - limit) * (sign / self.own_sizes[index])
        return np.hstack([rows[:, self.inequalities] / self.row_sizes[self.inequalities], bounds])

    def spread(self, seeds: Array) -> tuple[Array, Array]:
        """Weights of the outputs and excesses, as weights of the rows and of the own variables."""
        stop, (index, sign, _) = self.inequalities.stop, self.bound_rows()
        of_rows, of_own = (
            np.zeros((len(seeds), n)) for n in (self.compiled.height, len(self.lower))
        )
        of_rows[:, :stop] = seeds[:, :stop]
        of_rows[:, self.inequalities] /= self.row_sizes[self.inequalities]
        for side in (-1, 1):
            of_own[:, index[sign == side]] += side * seeds[:, stop:][:, sign == side]
        return of_rows, of_own / self.own_sizes
