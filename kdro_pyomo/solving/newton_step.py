"""The cone program that stands for the master near one decision."""

from dataclasses import dataclass

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.errors import SolverError
from kdro_pyomo.scenarios.outcome import FEASIBILITY
from kdro_pyomo.solving.conic import Solution, solve_conic, widened
from kdro_pyomo.solving.lagrangian import Iterate, Lagrangian
from kdro_pyomo.solving.problem import Layout
from kdro_pyomo.solving.reduced import Reduced

ROWS_AT_ONCE = 200
FIRST_REACH = 10.0


@dataclass(frozen=True, eq=False)
class Proposal:
    """A step in z. Values are in the objective's size, and lengths in the decisions' spans.

    Attributes
    ----------
    gain : float
        The Lagrangian's predicted fall.
    concavity : float
        How much of the step's curvature is owed to mirroring.
    reach : float
        The trust radius that was used.
    """

    solution: Solution
    step: Array
    gain: float
    concavity: float
    length: float
    reach: float


class NewtonStep:
    """Losses and constraints are linearised, and the Lagrangian supplies the curvature."""

    def __init__(
        self, layout: Layout, lagrangian: Lagrangian, here: Iterate, models: list[Reduced]
    ) -> None:
        self.layout, self.lagrangian, self.z, self.models = layout, lagrangian, here.z, models
        outer = self.outer = lagrangian.problem.outer
        self._free = np.arange(len(models), len(here.z))
        self._program = layout.program.extended()
        effects = self._linearise(here.outer)
        self.hessian = lagrangian.hessian(here.z, models) / outer.sizes[0]
        effects = np.maximum(effects, np.sqrt(np.abs(self.hessian.diagonal())))
        room = outer.upper - outer.lower
        spans = np.maximum(np.abs(here.z), np.minimum(room, 1).clip(1e-12))
        self._spans = widened(spans, effects, room)
        values, vectors = np.linalg.eigh(self.hessian * np.outer(self._spans, self._spans))
        vectors /= self._spans[:, None]
        # Negative curvature is mirrored, which keeps the step's length and makes it descend.
        self._curvature = (vectors * (np.abs(values) + 1e-10)) @ vectors.T
        self.is_convex = values[0] >= -1e-7 * max(values[-1], 1)

    def _linear(self, slopes: Array, at: Array, values: Array) -> Affine:
        return Affine.linear(slopes, at, finite(values) - slopes @ self.z[at])

    def _linearise(self, outer_rows: Array) -> Array:
        """Add the outputs and the outer rows; return each variable's steepest effect on a loss."""
        outer, program = self.outer, self._program
        self._slopes = finite(outer.jacobian(self.z)) / outer.sizes[:, None]
        rows = self._linear(self._slopes, np.arange(len(self.z)), outer_rows / outer.sizes)
        self._places = (
            program.equal(rows[outer.outputs], Affine.variables(self.layout.outputs)),
            program.at_most(rows[outer.inequalities], 0),
            program.equal(rows[outer.equalities], 0),
        )
        effects = np.abs(self._slopes[outer.outputs]).max(axis=0)
        self._ties: list[tuple[Array, slice]] = []
        for model, part, at in zip(self.models, self.layout.parts, outer.columns, strict=True):
            scales = np.tile(part.output_scales, len(part.outputs))
            slopes = model.output_slopes() / scales[:, None]
            values = model.outcome.rows[:, : part.outputs.shape[1]].ravel()
            outputs = self._linear(slopes, at, values / scales)
            place = program.equal(outputs, Affine.variables(part.outputs.ravel()))
            self._ties.append((slopes, place))
            effects[at] = np.maximum(effects[at], np.abs(slopes).max(axis=0))
        return effects

    def propose(self, chosen: list[Array], reach: float, deadline: float) -> Proposal:
        """Solve, and update the seeds. `chosen` marks the excesses to respect, and may grow."""
        while True:
            try:
                solution, limits = self._solve(chosen, reach, deadline)
            except SolverError:
                if reach >= 1e6:
                    raise
                reach = max(FIRST_REACH, 1e3 * reach)
                continue
            step, complete = solution.y[: len(self.z)] - self.z, True
            for model, rows, at in zip(self.models, chosen, self.outer.columns, strict=True):
                missed = highest(np.where(rows, 0, model.excess_after(step[at])), 0.1 * FEASIBILITY)
                rows |= missed
                complete &= not missed.any()
            if complete:
                break
        gain = -self._update_seeds(solution, limits, chosen, step)
        concavity = 0.0 if self.is_convex else step @ (self._curvature - self.hessian) @ step
        length = np.abs(step / self._spans)[self._free].max(initial=0)
        return Proposal(solution, step, gain, concavity, length, reach)

    def _solve(
        self, chosen: list[Array], reach: float, deadline: float
    ) -> tuple[Solution, list[tuple[Array, slice]]]:
        program, outer, free, limits = self._program.extended(), self.outer, self._free, []
        box = np.clip(self.z + reach * np.outer([-1, 1], self._spans), outer.lower, outer.upper)
        program.confine(free, *box[:, free])
        for model, rows, at in zip(self.models, chosen, outer.columns, strict=True):
            slopes = np.zeros((0, len(at)))
            if rows.any():
                slopes = model.excess_slopes(*np.nonzero(rows))
            place = program.at_most(self._linear(slopes, at, model.outcome.excess[rows]), 0)
            limits.append((slopes, place))
        sizes = np.ones(program.size)
        sizes[free] = self._spans[free]
        solution = solve_conic(program, self.layout.cost, sizes, self.z, self._curvature, deadline)
        return solution, limits

    def _update_seeds(
        self,
        solution: Solution,
        limits: list[tuple[Array, slice]],
        chosen: list[Array],
        step: Array,
    ) -> float:
        """Returns the new Lagrangian's slope along `step`."""
        outer, free, unit = self.outer, self._free, self.outer.sizes[0]
        prices, multipliers = solution.prices, solution.multipliers
        outputs, inequalities, equalities = self._places
        duals = np.r_[prices[outputs], multipliers[inequalities], prices[equalities]]
        self.lagrangian.outer_seeds = unit * duals / outer.sizes
        change = duals @ self._slopes[:, free] @ step[free]
        for k, (part, at) in enumerate(zip(self.layout.parts, outer.columns, strict=True)):
            (output_slopes, ties), (excess_slopes, held) = self._ties[k], limits[k]
            of_outputs = prices[ties].reshape(part.outputs.shape) / part.output_scales
            of_excesses = np.zeros(chosen[k].shape)
            of_excesses[chosen[k]] = multipliers[held]
            self.lagrangian.seeds[k] = unit * np.hstack([of_outputs, of_excesses])
            change += (prices[ties] @ output_slopes + multipliers[held] @ excess_slopes) @ step[at]
        return change


def highest(excess: Array, floor: float) -> Array:
    """A mask of the highest entries above `floor`, with each constraint's worst point first."""
    mask = np.zeros(excess.shape, dtype=bool)
    if excess.size:
        excess = np.nan_to_num(excess, nan=-1)
        ranks = np.where(excess > floor, excess - floor, 0)
        ranks[ranks.argmax(axis=0), np.arange(ranks.shape[1])] *= 1e6
        above = np.flatnonzero(ranks)
        mask.flat[above[np.argsort(-ranks.flat[above])[:ROWS_AT_ONCE]]] = True
    return mask
