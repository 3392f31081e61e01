"""How much of a Newton step the true model bears out."""

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.errors import SolverError
from kdro_pyomo.scenarios.outcome import State
from kdro_pyomo.solving.lagrangian import Iterate, Lagrangian
from kdro_pyomo.solving.newton_step import Proposal
from kdro_pyomo.solving.problem import Layout
from kdro_pyomo.solving.reduced import Reduced

HALVINGS = 12


class LineSearch:
    """Accepts a step that nears the cone program's target, or that lowers the Lagrangian."""

    def __init__(self, layout: Layout, lagrangian: Lagrangian) -> None:
        self.layout, self.lagrangian = layout, lagrangian
        self.problem, self.outer = lagrangian.problem, lagrangian.problem.outer
        self._rows = Affine.stack(layout.program.inequalities)

    def __call__(
        self, here: Iterate, models: list[Reduced], proposal: Proposal
    ) -> tuple[Iterate, float, tuple[float, float]]:
        """The new iterate, the share of the step that was taken, and the shortfalls there."""
        outer, y, fall = self.outer, proposal.solution.y, proposal.gain * self.outer.sizes[0]
        risks = np.arange(len(here.z)) < len(models)
        z, step = np.where(risks, here.z + proposal.step, here.z), np.where(risks, 0, proposal.step)
        here = Iterate(z, outer.values(z), here.outcomes)
        before, level = max(self._shortfalls(here, y)), self.lagrangian.value(here)
        mending = any((outcome.state != State.SOLVED).any() for outcome in here.outcomes)
        for share in 0.5 ** np.arange(HALVINGS):
            z = np.clip(here.z + share * step, outer.lower, outer.upper)
            starts = [
                model.own_after(share * step[at])
                for model, at in zip(models, outer.columns, strict=True)
            ]
            there = Iterate(z, outer.values(z), self.problem.outcomes(z, starts))
            if _loses_a_value(here, there):
                continue
            after = self._shortfalls(there, y)
            if mending or max(after) <= (1 - 0.1 * share) * before + 1e-8:
                return there, share, after
            lower = self.lagrangian.value(there) <= level - 0.1 * share * fall
            if lower and max(after) <= 5 * before:
                return there, share, after
        raise SolverError("Newton's method found no step.")

    def _shortfalls(self, at: Iterate, y: Array) -> tuple[float, float]:
        """How far the true outputs are above what `y` allows, and the worst true constraint."""
        y, outer = y.copy(), self.outer
        rows = finite(at.outer / outer.sizes)
        y[self.layout.outputs] = rows[outer.outputs]
        hard = np.r_[0, rows[outer.inequalities], np.abs(rows[outer.equalities])].max()
        for part, outcome in zip(self.layout.parts, at.outcomes, strict=True):
            outputs = outcome.rows[:, : part.outputs.shape[1]] / part.output_scales
            y[part.outputs] = finite(outputs)
            hard = np.nanmax(outcome.excess, initial=hard)
        return self._rows(y).max(initial=0), hard


def _loses_a_value(here: Iterate, there: Iterate) -> bool:
    return bool((np.isfinite(here.outer) & ~np.isfinite(there.outer)).any()) or any(
        ((old.state == State.SOLVED) & (new.state != State.SOLVED)).any()
        for old, new in zip(here.outcomes, there.outcomes, strict=True)
    )
