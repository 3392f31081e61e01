"""A landscape as expressions that a global solver can maximise."""

import numpy as np

from kdro_pyomo.block.part import Part
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.peaks import Height, Terrain
from kdro_pyomo.solving.symbolic import FUNCTIONS, alternatives, restated

# How far a state may stray outside its bounds, as a share of its size.
STRAY = 1e-2


class Channels:
    """A landscape on a terrain. Each channel is the largest of its `heights`."""

    def __init__(self, part: Part, landscape: Landscape) -> None:
        system, self.terrain = part.evaluator.system, Terrain(part.uncertainty.domain)
        x, absolute, self.system = self.terrain.x, self.terrain.absolute, system
        self.states = self.terrain.variables(len(system.lower), None, None)
        symbols = [*system.shared.tolist(), *self.states, *x, *system.parameters.tolist()]
        rows, self.guards, self.summits = restated(system.compiled.tape, symbols, absolute)
        scaled = [row / size for row, size in zip(rows, system.row_sizes.tolist(), strict=True)]
        for row in scaled[system.equalities]:
            self.terrain.require_zero(row)
        self.heights = []
        for signal, condition in landscape.conditions:
            factor = float(condition.slope / landscape.scales[signal])
            pieces = alternatives(system.trees[signal], rows, absolute) if factor else []
            tops = [factor * piece for piece in pieces] or [0.0]
            branches = condition.majorant.branches(landscape.y, x, FUNCTIONS)
            self.heights.append([Height(top, branch) for top in tops for branch in branches])
        self.heights += [[Height(row)] for row in scaled[system.inequalities]]
        self.first_bound = len(self.heights)
        for k, sign, limit in zip(*(side.tolist() for side in system.bound_rows()), strict=True):
            beyond = (self.states[k] - limit) * float(sign / system.own_sizes[k])
            self.heights.append([Height(beyond)])

    def confine_states(self, confined: bool) -> None:
        """Bounds rule out the other roots of the equalities, but they too are to be proven.

        On a connected domain a state cannot leave them without crossing a margin around them.
        """
        margins = STRAY * self.system.own_sizes if confined else np.inf
        limits = (self.system.lower - margins).tolist(), (self.system.upper + margins).tolist()
        for state, lower, upper in zip(self.states, *limits, strict=True):
            state.bounds = lower, upper
        if self.states:
            self.terrain.bound(self.states)
