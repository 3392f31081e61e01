"""Seek the points of the domain at which a solution is most violated."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kdro_pyomo.ambiguity.uncertainty import Uncertainty
from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.solving import starts
from kdro_pyomo.solving.ascent import ascend, hop, leap
from kdro_pyomo.solving.findings import Findings
from kdro_pyomo.solving.landscape import Landscape

# Operations that one pass may spend on candidates; dear scenarios get fewer of them.
BUDGET = 1e7
FEWEST_VERTICES, MOST_VERTICES = 1024, 4096
AT_ONCE = 50_000
HOPS_FROM = 6


class Search:
    """Quick passes look at a pool of candidates and climb a little; a thorough one looks hard.

    Attributes
    ----------
    kind : str
        "exhaustive" if a thorough pass sees every point, else "local".
    """

    def __init__(self, uncertainty: Uncertainty, cost: float = 50) -> None:
        self.uncertainty, self._rng = uncertainty, np.random.default_rng(0)
        self._finite, self._dim = uncertainty.finite_points, len(uncertainty.widths)
        self.kind = "local" if self._finite is None else "exhaustive"
        self._affordable = affordable = int(np.clip(BUDGET / cost, 12 + 4 * self._dim, 1e6))
        if self._finite is None:
            count = min(affordable, 100 + 100 * self._dim, 1000)
            self._pool = self._candidates(count, min(2 * affordable, 1024), count // 4 + 1)
        else:
            count = min(len(self._finite), max(affordable // 2, 100), 2500)
            self._pool = self._finite[np.sort(self._rng.permutation(len(self._finite))[:count])]
        self._solved: tuple[bytes, Outcome] | None = None
        self._peaks: list[Array] = []

    def is_complete(self, thorough: bool) -> bool:
        """Whether such a pass is the hardest look there is."""
        return thorough or (self._finite is not None and len(self._pool) == len(self._finite))

    def run(
        self, landscape: Landscape, support: Findings, weights: Array, enough: Array, thorough: bool
    ) -> Findings:
        """The findings, which begin with `support`.

        `weights` say which support points to climb from, and `enough` the least gain that
        matters in each condition.
        """
        found = [support, landscape.look(self._pool, self._pool_outcome(landscape))]
        if thorough and not self.is_complete(False):
            found += self._look_widely(landscape, support.points[weights > 1e-5])
        findings = Findings.joined(found)
        if self._finite is None:
            if thorough and landscape.uncertainty.leaves_samples:
                findings = Findings.joined([findings, *self._leaps(landscape, findings)])
            chosen = self._starts(landscape, findings, weights, enough, thorough)
            if any(map(len, chosen.values())):
                tops = self._climb(landscape, findings, chosen, enough, thorough)
                findings = Findings.joined([findings, tops])
            if findings.heights.size:  # A narrow peak, once met, must not be lost again.
                self._peaks.append(findings.points[np.unique(findings.heights.argmax(axis=0))[:20]])
        return findings

    def _candidates(self, count: int, vertices: int, samples: int) -> Array:
        domain, rng = self.uncertainty.domain, self._rng
        middle, inside = np.mean(domain.bounds(), axis=0), domain.sample(count, rng)
        # Most points are pushed outwards, onto faces of every dimension down to the edges.
        pushed = inside[: 3 * len(inside) // 4]
        stretch = np.geomspace(1.2, max(1.5, self._dim), len(pushed))[:, None]
        pushed[:] = domain.project(middle + stretch * (pushed - middle))
        extremes = domain.extremes(vertices, rng)
        if len(extremes) > 2 ** min(self._dim, 20):  # A curved boundary has no end of them.
            extremes = extremes[: max(count // 2, 2 ** min(self._dim, 10))]
        centre = domain.project(middle[None])
        return np.vstack([extremes, centre, inside, self.uncertainty.sample.thinned(samples)])

    def _beside(self, touching: Array, count: int) -> Array:
        """Touching points with one coordinate redrawn: edges are too many to sample blindly."""
        domain, rng = self.uncertainty.domain, self._rng
        if not count or not len(touching):
            return touching[:0]
        redrawn = np.eye(self._dim, dtype=bool)[rng.integers(self._dim, size=count)]
        points = np.where(redrawn, domain.sample(count, rng), rng.choice(touching, count))
        return domain.project(points)

    def _pool_outcome(self, landscape: Landscape) -> Outcome:
        evaluator = landscape.evaluator
        if evaluator is None or evaluator.allowance:
            return landscape.solve(self._pool)
        decision = evaluator.system.shared.tobytes()
        if self._solved is None or self._solved[0] != decision or self._solved[1].state.any():
            start = evaluator.starts(self._pool)
            if self._solved is not None:
                solved = self._solved[1].state == State.SOLVED
                start[solved] = self._solved[1].own[solved]
            self._solved = decision, landscape.solve(self._pool, start)
        outcome = self._solved[1]
        if not evaluator.optimises:  # The rows' sizes may have changed.
            outcome.excess[:] = evaluator.system.excess(outcome.own, outcome.rows)
        return outcome

    def _near_pool(self, points: Array) -> Array | None:
        """Starting values from the pool, which lies much closer together than the support."""
        if self._solved is None or self._solved[1].state.any() or not self._solved[1].own.size:
            return None
        widths = self.uncertainty.widths
        return self._solved[1].own[KDTree(self._pool / widths).query(points / widths)[1]]

    def _look_widely(self, landscape: Landscape, touching: Array) -> list[Findings]:
        points, affordable, conditions = self._finite, self._affordable, len(landscape.conditions)
        if points is None:
            vertices = int(np.clip(8 * affordable, FEWEST_VERTICES, MOST_VERTICES))
            every = self.uncertainty.singles_out_samples
            samples = len(self.uncertainty.sample) if every else min(4 * affordable, 2000)
            count = min(2 * affordable, 1000 * self._dim, 4000)
            beside = self._beside(touching, count // 2 * (self._dim > 3))
            points = np.vstack([self._candidates(count, vertices, samples), beside, *self._peaks])
            if landscape.evaluator is not None and len(poles := landscape.evaluator.poles(points)):
                points = np.vstack([points, poles[self.uncertainty.domain.contains(poles)]])
        size = AT_ONCE if landscape.evaluator is None else landscape.evaluator.points_at_once
        found = []
        for batch in np.array_split(points, -(-len(points) // size)):
            outcome = landscape.solve(batch, self._near_pool(batch), margins=self._finite is None)
            seen = landscape.look(batch, outcome)
            small = self._finite is None and len(points) <= 12_000
            found.append(seen if small else seen.notable(conditions))
        if self._finite is not None:  # What the pool lacked belongs in it.
            news = Findings.joined(found).notable(conditions).points
            self._pool, self._solved = np.unique(np.vstack([self._pool, news]), axis=0), None
        return found

    def _leaps(self, landscape: Landscape, findings: Findings) -> list[Findings]:
        """Where the constraints would be worst if they were linear in the data."""
        conditions, count = len(landscape.conditions), min(2 * self._affordable, 200)
        points, solved = (
            findings.points / self.uncertainty.widths,
            findings.outcome.state == State.SOLVED,
        )
        excess = np.where(solved[:, None], findings.heights[:, conditions:], -np.inf)
        if not (rows := starts.for_constraints(points, excess, count, 200)):
            return []
        index, channels = _flattened(rows)
        ends = leap(
            landscape, findings.points[index], findings.outcome[index], conditions + channels
        )
        return [landscape.look(ends, landscape.solve(ends, self._near_pool(ends), margins=True))]

    def _starts(
        self,
        landscape: Landscape,
        findings: Findings,
        weights: Array,
        enough: Array,
        thorough: bool,
    ) -> dict[int, Array]:
        """For each channel, the findings to climb from."""
        points, conditions = findings.points / self.uncertainty.widths, len(landscape.conditions)
        wanted, share = (30 + 15 * self._dim, 3) if thorough else (4 + 2 * self._dim, 8)
        count, rng = min(wanted, max(self._affordable // share, 3)), self._rng if thorough else None
        solved = findings.outcome.state == State.SOLVED
        heights = np.where(solved[:, None], findings.heights, -np.inf)
        touching = np.argsort(-weights)[: (weights > 1e-5).sum()]
        chosen = {}
        for channel in np.flatnonzero(np.isfinite(enough)).tolist():
            own = touching[heights[touching, channel] > (-0.01 if conditions > 3 else -np.inf)]
            own = own if thorough else own[: self._affordable // 2]
            chosen[channel] = starts.for_condition(points, heights[:, channel], own, count, rng)
        if landscape.uncertainty.leaves_samples:
            most = max(4 * count, 200 * thorough)
            rows = starts.for_constraints(points, heights[:, conditions:], count, most)
            chosen |= {conditions + row: best for row, best in rows.items()}
        return chosen

    def _climb(
        self,
        landscape: Landscape,
        findings: Findings,
        chosen: dict[int, Array],
        enough: Array,
        thorough: bool,
    ) -> Findings:
        index, channels = _flattened(chosen)
        points, outcome = findings.points[index], findings.outcome[index]
        if self._dim >= HOPS_FROM:  # The highest hop, and those that moved climb too.
            count = max((6 if thorough else 1) * self._affordable // self._dim, 2)
            count = min(count, (20 if thorough else 1) * self._dim)
            some = np.argsort(-findings.heights[index, channels])[:count]
            ends, solved = hop(landscape, points[some], outcome[some], channels[some], self._dim)
            new = np.unique(np.c_[ends, channels[some]], axis=0, return_index=True)[1]
            new = new[(ends[new] != points[some[new]]).any(axis=1)]
            points, channels = np.vstack([points, ends[new]]), np.r_[channels, channels[some[new]]]
            outcome = Outcome.joined([outcome, solved[new]])
        needs = np.r_[enough, np.full(outcome.excess.shape[1], FEASIBILITY)]
        peaks, (share, steps) = findings.heights.max(axis=0), (1e-3, 100) if thorough else (1e-2, 5)
        gains = (0.02 * needs + share * peaks.clip(0))[channels]
        tops = landscape.look(*ascend(landscape, points, outcome, channels, gains, steps))
        return replace(tops, climbed=len(channels))


def _flattened(chosen: dict[int, Array]) -> tuple[Array, Array]:
    """All the chosen findings, and the channel of each."""
    counts = list(map(len, chosen.values()))
    return np.concatenate(list(chosen.values())), np.repeat(list(chosen), counts)
