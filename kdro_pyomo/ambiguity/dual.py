"""What a set is given to write its support function with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.majorants import Constant, Majorant, Total
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import Array, as_points, as_weights
from kdro_pyomo.errors import DataError
from kdro_pyomo.features.space import Basis, Space

# For each support point, as bytes, the samples that may send it mass.
Routes = dict[bytes, set[int]]


@dataclass(frozen=True, eq=False)
class Condition:
    """slope · signal(ξ) ≤ majorant(ξ), which `rows` state at the support's `points`."""

    slope: float
    majorant: Majorant
    rows: list[slice]
    points: Array
    everywhere: bool = True


@dataclass(eq=False)
class Dual:
    """The dual of a worst-case expectation on a support, while it is being written.

    Attributes
    ----------
    radius : float
        The smallest distance that the bases must resolve.
    anchors : ndarray
        Points besides the support that the set's own description uses.
    shares : ndarray
        The weight of each support point in a measure that averages over them.
    routes : dict or None
        The transport routes found so far; None for all of them.
    needs_every_sample : bool
        Set by a set that is unbounded unless the support holds all samples.
    singles_out_samples : bool
        Set by a set whose majorant is lower at the samples than next to them.
    """

    program: Program
    setting: Setting
    support: Array
    radius: float
    anchors: Array
    shares: Array
    routes: Routes | None = None
    bases: dict[Space, Basis] = field(default_factory=dict)
    side_conditions: list[Condition] = field(default_factory=list)
    needs_every_sample: bool = False
    singles_out_samples: bool = False

    @cached_property
    def at_sample(self) -> Array:
        return self.setting.sample.index_of(self.support) >= 0

    def function(self, space: Space, free_of_norm: bool = False) -> "Function":
        """A new unknown function of a space.

        Where its norm costs nothing, a part that is constant on the support changes nothing.
        That part is left out, since IPOPT would run away along it.
        """
        if space not in self.bases:
            self.bases[space] = space.basis(np.vstack([self.support, self.anchors]), self.radius)
        basis = self.bases[space]
        if not free_of_norm:
            return Function(self, space, self.program.variables(len(basis.mean), name="w"))
        _, lengths, directions = np.linalg.svd(basis.values - basis.mean, full_matrices=False)
        varying = directions[lengths > 1e-11 * np.abs(basis.values).max(initial=0)]
        return Function(self, space, varying.T @ self.program.variables(len(varying), name="w"))

    def offsets(self, count: int) -> Affine:
        """Levels of which the first is 0, since f0 already supplies a common one."""
        return Affine.stack([0, self.program.variables(count - 1)])

    def shifted(self, majorant: Majorant, level: Any) -> Majorant:
        return Total(majorant, Constant(level, len(self.support)))

    def require(self, slope: float, pieces: Sequence[Affine], majorant: Majorant) -> Condition:
        """Hold `majorant` above `slope` times each piece, wherever it is finite."""
        margins = [piece * slope - majorant.values for piece in pieces] if slope else []
        margins = margins or [-majorant.values]
        points = np.arange(len(self.support))
        if not majorant.leaves_samples:
            points = points[self.at_sample]
            margins = [margin[points] for margin in margins]
        rows = [self.program.at_most(margin, 0) for margin in margins]
        return Condition(slope, majorant, rows, points)


class Function(Majorant):
    """An unknown function f of a kernel's space, as a support function sees it.

    Its methods return affine expressions, which add, scale, and go into `f.maximum`.
    """

    def __init__(self, dual: Dual, space: Space, weights: Affine) -> None:
        self.dual, self.space, self.weights = dual, space, weights
        self.basis = dual.bases[space]

    @cached_property
    def values(self) -> Affine:  # type: ignore[override]
        return self.basis.values[: len(self.dual.support)] @ self.weights

    def __neg__(self) -> "Function":
        return Function(self.dual, self.space, -self.weights)

    def __sub__(self, other: "Function") -> "Function":
        return Function(self.dual, self.space, self.weights - other.weights)

    def at(self, points: Any) -> Affine:
        """The values of f at `points`, which must be among the set's `anchors`."""
        points = as_points(points, "points", self.dual.support.shape[1])
        # Elsewhere the basis may lack the best f, and the risk would be too high.
        places = {point.tobytes(): k for k, point in enumerate(self.dual.anchors + 0.0)}
        if missing := [point for point in points + 0.0 if point.tobytes() not in places]:
            raise DataError(
                f"A support function evaluates f at {missing[0]}; list that point in the set's "
                "`anchors` attribute."
            )
        rows = [len(self.dual.support) + places[point.tobytes()] for point in points + 0.0]
        return self.basis.values[rows] @ self.weights

    def mean(self, points: Any = None, weights: Any = None) -> Affine:
        """The mean of f over the sample, or over other weighted `points`."""
        if points is None:
            return self.basis.mean @ self.weights
        return as_weights(weights, len(points)) @ self.at(points)

    def norm(self, radius: float = 1.0) -> Affine:
        """radius · ‖f‖."""
        if radius == 0:
            return Affine.of(0)
        program, basis = self.dual.program, self.basis
        if basis.metric is None:
            return radius * program.norm(self.weights, basis.order)
        # Inside the norm, the radius cancels the data's units.
        return program.norm((radius * basis.metric) @ self.weights, basis.order)

    def maximum(self, *entries: Affine) -> Affine:
        """The largest of all the entries."""
        return self.dual.program.maximum(Affine.stack(entries))

    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        features, heights = self.basis.features, self.basis.rotation @ self.weights(y)
        if slopes:
            return features.expand_with_gradient(points, heights)
        return features.expand(points, heights), 0.0

    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        heights = self.basis.rotation @ self.weights(y)
        return [self.basis.features.expression(x, heights, functions)]
