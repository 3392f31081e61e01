"""A second-order cone program as data, which every solver back end reads."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.arrays import Array


@dataclass(frozen=True, eq=False)
class Cones:
    """For each i, ‖y[vectors[i]]‖² ≤ y[first[i]] · y[second[i]], with both factors at least 0."""

    vectors: Array
    first: Array
    second: Array


class Program:
    """Variables with bounds, linear rows, and rotated cones."""

    def __init__(self) -> None:
        self.size = 0
        self.named: dict[str, list[int]] = {}
        self.inequalities: list[Affine] = []
        self.equalities: list[Affine] = []
        self.cones: list[Cones] = []
        self._bounds: list[tuple[Array, Any, Any]] = []
        self._row_count = 0
        # Variables that stand for a norm of the given order, or with None for a maximum.
        self._definitions: list[tuple[Array, Affine, float | None]] = []

    def variables(
        self, count: int, lower: Any = -np.inf, upper: Any = np.inf, name: str | None = None
    ) -> Affine:
        """`count` new variables."""
        columns = np.arange(self.size, self.size + count)
        self.size += count
        self.confine(columns, lower, upper)
        if name:
            self.named.setdefault(name, []).extend(columns.tolist())
        return Affine.variables(columns)

    def extended(self) -> "Program":
        """A copy that can take more rows and variables."""
        other = Program()
        vars(other).update({name: copy.copy(part) for name, part in vars(self).items()})
        return other

    def confine(self, columns: Array, lower: Any, upper: Any) -> None:
        """Replace the bounds of some variables."""
        self._bounds.append((columns, lower, upper))

    def bounds(self) -> tuple[Array, Array]:
        lower, upper = np.empty((2, self.size))
        for columns, low, high in self._bounds:
            lower[columns], upper[columns] = low, high
        return lower, upper

    def at_most(self, small: Any, large: Any) -> slice:
        """Require small ≤ large, and return the place of those rows among the inequalities."""
        rows = Affine.of(small) - large
        self.inequalities.append(rows)
        self._row_count += len(rows)
        return slice(self._row_count - len(rows), self._row_count)

    def equal(self, left: Any, right: Any) -> slice:
        """Require left = right, and return the place of those rows among the equalities."""
        start = sum(map(len, self.equalities))
        self.equalities.append(Affine.of(left) - right)
        return slice(start, start + len(self.equalities[-1]))

    def maximum(self, entries: Affine) -> Affine:
        """An upper bound on all entries, which minimising makes their maximum."""
        top = self.variables(1)
        self.at_most(entries, top)
        self._definitions.append((top.columns, entries, None))
        return top

    def norm(self, vector: Affine, dual_order: int = 2) -> Affine:
        """An upper bound on the norm dual to ℓ^dual_order, which minimising makes tight."""
        if not len(vector):
            return Affine.of(0)
        plain = vector
        if not vector.is_variables:
            plain = self.variables(len(vector))
            self.equal(plain, vector)
        length = self.variables(1, lower=0)
        if dual_order == 2:
            self.cones.append(Cones(plain.columns[None], length.columns, length.columns))
        else:
            self._bound_dual_norm(plain, length, dual_order)
        self._definitions.append((length.columns, vector, dual_order / (dual_order - 1)))
        return length

    def tightened(self, y: Array) -> Array:
        """`y` with every norm and maximum recomputed, so that no solver tolerance is left."""
        y = np.clip(y, *self.bounds())
        for columns, argument, order in self._definitions:
            y[columns] = argument(y).max() if order is None else np.linalg.norm(argument(y), order)
        return y

    def _bound_dual_norm(self, w: Affine, length: Affine, order: int) -> None:
        """|w_k|^order ≤ share_k^(order - 1) · length and Σ share ≤ length, as a tree of cones."""
        count = len(w)
        shares = self.variables(count, lower=0)
        self.at_most(np.ones(count) @ shares, length)
        leaves = [shares.columns] * (order - 1) + [np.repeat(length.columns, count)]
        if padding := 2 ** (order - 1).bit_length() - order:
            size = self.variables(count, lower=0)
            self.at_most(Affine.stack([w, -w]), Affine.stack([size, size]))
            leaves, w = leaves + [size.columns] * padding, size
        while len(leaves) > 2:
            pairs, leaves = zip(leaves[::2], leaves[1::2], strict=True), []
            for first, second in pairs:
                mean = first if first is second else self.variables(count, lower=0).columns
                if first is not second:
                    self.cones.append(Cones(mean[:, None], first, second))
                leaves.append(mean)
        self.cones.append(Cones(w.columns[:, None], *leaves))
