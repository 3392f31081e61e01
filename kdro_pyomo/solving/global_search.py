"""Prove that no violator was missed."""

from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import DataError, ModelError, SolverError
from kdro_pyomo.scenarios.outcome import FEASIBILITY, State
from kdro_pyomo.solving.examiner import Prover
from kdro_pyomo.solving.external import discrete_solvers
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.peaks import Peak, Terrain
from kdro_pyomo.solving.symbolic import FUNCTIONS, alternatives, restated

# Seconds that a search gets even after the time limit, in which it mostly proves some bound.
GRACE = 1.0
# How far a state may stray outside its bounds, as a share of its size.
STRAY = 1e-2
PROBES = 200
# It goes first unless Gurobi is asked for, since it copes better with narrow peaks.
PREFERRED = "scip"


def choose_prover(
    search: str, parts: list[Part], solver: Any = None, deadline: float = np.inf
) -> Prover | None:
    """What proves the bounds of the `parts`; None if nothing is to, or nothing has to."""
    if search not in ("local", "global"):
        raise DataError(f"search is {search!r}; pass 'local' or 'global'.")
    searched = [part for part in parts if part.uncertainty.finite_points is None]
    if search == "local" or not searched:
        return None
    for part in searched:
        if part.template.specification.lift is not None:
            raise ModelError(
                f"search='global' needs expressions in the data, which a factory hides from "
                f"{part.block.name}; use DRORobustify with mutable Params, or a Points domain."
            )
        if part.evaluator.optimises:
            raise ModelError(
                f"search='global' cannot take recourse, and {part.block.name} optimises variables "
                "in each scenario. Put them in first_stage or under an AffineRule, or use a "
                "Points domain, which is searched exhaustively."
            )
    first = "gurobi" if "gurobi" in str(getattr(solver, "name", solver)).lower() else PREFERRED
    solvers = sorted(discrete_solvers("search='global'"), key=lambda pair: pair[0] != first)
    return GlobalSearch(solvers, deadline)


class Channels:
    """A landscape on a terrain. Each channel is the largest of its `heights`."""

    def __init__(self, part: Part, landscape: Landscape) -> None:
        system, self.terrain = part.evaluator.system, Terrain(part.uncertainty.domain)
        x, absolute, self.system = self.terrain.x, self.terrain.absolute, system
        self.states = self.terrain.variables(len(system.lower), None, None)
        symbols = [*system.shared.tolist(), *self.states, *x, *system.parameters.tolist()]
        rows, self.guards = restated(system.compiled.tape, symbols, absolute)
        scaled = [row / size for row, size in zip(rows, system.row_sizes.tolist(), strict=True)]
        for row in scaled[system.equalities]:
            self.terrain.require_zero(row)
        self.heights = []
        for signal, condition in landscape.conditions:
            factor = float(condition.slope / landscape.scales[signal])
            pieces = alternatives(system.trees[signal], rows, absolute) if factor else []
            tops = [factor * piece for piece in pieces] or [0.0]
            branches = condition.majorant.branches(landscape.y, x, FUNCTIONS)
            self.heights.append([top - branch for top in tops for branch in branches])
        self.heights += [[row] for row in scaled[system.inequalities]]
        self.first_bound = len(self.heights)
        for k, sign, limit in zip(*(side.tolist() for side in system.bound_rows()), strict=True):
            self.heights.append([(self.states[k] - limit) * float(sign / system.own_sizes[k])])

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


@dataclass(eq=False)
class GlobalSearch:
    """A `Prover` that checks what its `solvers` claim against points whose heights it knows."""

    solvers: list[tuple[str, Any]]
    deadline: float

    def __call__(self, part: Part, landscape: Landscape, needs: Array) -> tuple[Array, Array]:
        try:
            return self._prove(part, landscape, needs, max(self.deadline, monotonic() + GRACE))
        except KeyboardInterrupt:
            self.deadline = -np.inf  # The final check should not need a second interrupt.
            raise

    def _prove(
        self, part: Part, landscape: Landscape, needs: Array, stop: float
    ) -> tuple[Array, Array]:
        channels, count = Channels(part, landscape), len(needs)
        terrain, points = channels.terrain, [part.support.points[:1]]
        channels.confine_states(terrain.is_connected)
        probes = terrain.domain.sample(PROBES, np.random.default_rng(0))
        probes = np.vstack([probes, part.support.points])
        # At a sample the majorant may be lower than its branches.
        probes = probes[part.uncertainty.sample.index_of(probes) < 0]
        seen = landscape.heights(probes, landscape.solve(probes)).max(axis=0)
        gaps = 0.3 * np.r_[needs, np.full(len(seen) - count, FEASIBILITY)]
        tops, in_doubt = np.full(len(seen), np.inf), False
        # A solver takes a point at which the model has no value for one outside the domain.
        for peak in self._peaks(terrain, [-g for g in channels.guards], FEASIBILITY, stop, -np.inf):
            points += [peak.point] if peak.bound >= 0 and peak.point is not None else []
            in_doubt |= not peak.finished and peak.bound > 0
        for channel in np.flatnonzero(np.isfinite(gaps))[::-1]:  # The states' bounds go first.
            peaks = self._peaks(
                terrain, channels.heights[channel], gaps[channel], stop, seen[channel]
            )
            top = max(peaks, key=lambda peak: peak.bound, default=Peak(-np.inf))
            points += [peak.point for peak in peaks if peak.point is not None and peak.bound > 0]
            tops[channel], broken = top.bound, channel >= count and top.bound > FEASIBILITY
            if top.finished:
                _confirm(part, landscape, channel, top, max(10 * gaps[channel], 100 * FEASIBILITY))
            in_doubt |= broken and not all(peak.finished for peak in peaks)
            if channel >= channels.first_bound and top.bound > STRAY / 2:
                channels.confine_states(False)
        if in_doubt:  # A decision that is not known to be feasible has no known risk.
            tops[0] = np.inf
        return np.vstack(points), tops

    def _peaks(
        self, terrain: Terrain, heights: list[Any], gap: float, stop: float, seen: float
    ) -> list[Peak]:
        """The peak of each height. Together they must reach what was `seen` at known points."""
        for first in range(len(self.solvers)):
            peaks = [terrain.peak(height, self.solvers[first:], gap, stop) for height in heights]
            if not peaks or max(peak.bound for peak in peaks) >= seen - max(gap, 10 * FEASIBILITY):
                return peaks
        raise SolverError(
            "The global search claimed a bound that a known point exceeds; rescale the model, or "
            "use search='local'."
        )


def _confirm(part: Part, landscape: Landscape, channel: int, peak: Peak, noise: float) -> None:
    """A violator that the scenario's own solution does not show could never be removed."""
    if peak.point is None or peak.bound <= noise:
        return
    outcome = landscape.solve(peak.point)
    height = landscape.heights(peak.point, outcome)[0, channel]
    if outcome.state[0] == State.SOLVED and -np.inf < height < 0.3 * peak.bound:
        raise SolverError(
            f"The global search found a violation at {part.describe_point(peak.point[0])} that "
            "the scenario there does not show. If its equalities have several solutions, bound "
            "the states so that one is left; otherwise raise tol, or use search='local'."
        )
