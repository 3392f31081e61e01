"""Prove that no violator was missed."""

import contextlib
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import DataError, ModelError, SolverError
from kdro_pyomo.scenarios.outcome import FEASIBILITY, State
from kdro_pyomo.solving.channels import STRAY, Channels
from kdro_pyomo.solving.examiner import Prover
from kdro_pyomo.solving.external import discrete_solvers
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.peaks import Height, Peak, Terrain

# Seconds that a search gets even after the time limit, in which it mostly proves some bound.
GRACE = 1.0
PROBES = 200
GAP = 0.3  # Of a proof, as a share of the least violation that matters.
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
        # A solver takes a point at which the model has no value for one outside the domain.
        guards = [Height(-guard) for guard in channels.guards]
        holes = self._peaks(terrain, guards, FEASIBILITY, stop)
        points += [p.point for p in holes if p.bound >= 0 and p.point is not None]
        in_doubt = any(not peak.finished and peak.bound > 0 for peak in holes)
        probes = self._probes(part, channels, stop)
        heights = landscape.heights(probes, landscape.solve(probes))
        points.append(probes[np.unique(heights.argmax(axis=0))])
        seen, tops = heights.max(axis=0), np.full(heights.shape[1], np.inf)
        gaps = GAP * np.r_[needs, np.full(len(seen) - count, FEASIBILITY)]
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

    def _probes(self, part: Part, channels: Channels, stop: float) -> Array:
        """Points to test the solvers' claims on. A spike's centre is easier to find than it."""
        domain, found = part.uncertainty.domain, [part.support.points]
        for summit in channels.summits:
            with contextlib.suppress(SolverError):
                soon = min(stop, monotonic() + GRACE)
                point = channels.terrain.peak(Height(summit), self.solvers, 1e-9, soon).point
                found += [] if point is None else [point]
        probes = np.vstack([*found, domain.sample(PROBES, np.random.default_rng(0))])
        # At a sample the majorant may be lower than its branches.
        return probes[part.uncertainty.sample.index_of(probes) < 0]

    def _peaks(
        self,
        terrain: Terrain,
        heights: list[Height],
        gap: float,
        stop: float,
        seen: float = -np.inf,
    ) -> list[Peak]:
        """The peak of each height. Together they must reach what was `seen` at known points."""
        for first in range(len(self.solvers)):
            peaks = [terrain.peak(height, self.solvers[first:], gap, stop) for height in heights]
            if not peaks or max(peak.bound for peak in peaks) >= seen - max(gap, 10 * FEASIBILITY):
                return peaks
        raise SolverError(
            "The global search claimed a bound that a known point exceeds; install both SCIP and "
            "Gurobi, rescale the model, or use search='local'."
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
