"""Seek the points of the domain at which a solution is most violated."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kdro_pyomo.ambiguity.uncertainty import Uncertainty
from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.solving.ascent import ascend, hop
from kdro_pyomo.solving.landscape import Landscape

# Operations that one pass may spend on candidates; dear scenarios get fewer of them.
BUDGET = 1e7
MAX_VERTICES = 4096
AT_ONCE = 50_000
HOPS_FROM = 6


@dataclass(frozen=True, eq=False)
class Findings:
    """The points that a search ended at, their scenarios, and each channel's height there."""

    points: Array
    outcome: Outcome
    heights: Array
    climbed: int = 0  # How many of the last points are the ends of climbs.

    def __getitem__(self, index: Array | slice) -> "Findings":
        return Findings(self.points[index], self.outcome[index], self.heights[index])

    @classmethod
    def joined(cls, parts: list["Findings"]) -> "Findings":
        points, heights = (
            np.vstack([p.points for p in parts]),
            np.vstack([p.heights for p in parts]),
        )
        outcome = Outcome.joined([part.outcome for part in parts])
        return cls(points, outcome, heights, sum(part.climbed for part in parts))


def separated(points: Array, heights: Array, floor: float, count: int, apart: float) -> Array:
    """The highest points above `floor`, skipping any nearer than `apart` to a higher one."""
    order = np.flatnonzero(heights > floor)
    order = order[np.argsort(-heights[order], kind="stable")[: 300 + 4 * count]]
    chosen: list[int] = []
    while len(order) and len(chosen) < count:
        chosen.append(order[0])
        order = order[cdist(points[order[:1]], points[order])[0] > apart]
    return np.array(chosen, dtype=int)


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
        self._affordable = int(np.clip(BUDGET / cost, 12 + 4 * self._dim, 1e6))
        if self._finite is None:
            self._pool = self._candidates(min(self._affordable, 100 + 100 * self._dim, 1000), 1024)
        else:
            count = min(len(self._finite), max(self._affordable // 2, 100), 2500)
            self._pool = self._finite[np.sort(self._rng.permutation(len(self._finite))[:count])]
        self._solved: tuple[bytes, Outcome] | None = None

    def _candidates(self, count: int, vertices: int) -> Array:
        domain, rng = self.uncertainty.domain, self._rng
        lower, upper = domain.bounds()
        inside = domain.sample(count, rng)
        # Every other point is pushed outwards, onto the faces and edges.
        inside[::2] = domain.project(inside[::2] + 0.5 * (inside[::2] - (lower + upper) / 2))
        extremes = domain.extremes(min(vertices, 2 * self._affordable), rng)
        if len(extremes) > 2 ** min(self._dim, 20):  # A curved boundary has no end of them.
            extremes = extremes[: count // 2]
        centre = domain.project((lower + upper)[None] / 2)
        return np.vstack(
            [extremes, centre, inside, self.uncertainty.sample.thinned(count // 4 + 1)]
        )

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
        found = [support, self._look(landscape, self._pool, self._pool_outcome(landscape))]
        if thorough and not self.is_complete(False):
            found += self._look_widely(landscape)
        findings = Findings.joined(found)
        if self._finite is not None:
            return findings
        starts, channels = self._starts(landscape, findings, weights, enough, thorough)
        if not len(starts):
            return findings
        needs = np.r_[enough, np.full(findings.outcome.excess.shape[1], FEASIBILITY)]
        peaks = findings.heights.max(axis=0).clip(0)
        gains = (0.02 * needs + (0.001 if thorough else 0.01) * peaks)[channels]
        points, outcome = findings.points[starts], findings.outcome[starts]
        if self._dim >= HOPS_FROM:
            # The highest starts hop, and those that moved climb as well as their origins.
            budget = (8 if thorough else 1) * self._affordable // self._dim
            some = np.argsort(-findings.heights[starts, channels])[: max(budget // 6, 2)]
            moved, solved = hop(landscape, points[some], outcome[some], channels[some], self._dim)
            new = np.unique(np.c_[moved, channels[some]], axis=0, return_index=True)[1]
            new = new[(moved[new] != points[some[new]]).any(axis=1)]
            points, outcome = (
                np.vstack([points, moved[new]]),
                Outcome.joined([outcome, solved[new]]),
            )
            channels, gains = np.r_[channels, channels[some[new]]], np.r_[gains, gains[some[new]]]
        steps = 100 if thorough else 5
        points, outcome = ascend(landscape, points, outcome, channels, gains, steps)
        tops = Findings(points, outcome, landscape.heights(points, outcome), len(points))
        return Findings.joined([findings, tops])

    def _pool_outcome(self, landscape: Landscape) -> Outcome:
        if landscape.evaluator is None or landscape.evaluator.allowance:
            return landscape.solve(self._pool)
        decision = landscape.evaluator.system.shared.tobytes()
        if self._solved is None or self._solved[0] != decision or self._solved[1].state.any():
            start = landscape.evaluator.starts(self._pool)
            if self._solved is not None:
                solved = self._solved[1].state == State.SOLVED
                start[solved] = self._solved[1].own[solved]
            self._solved = decision, landscape.solve(self._pool, start)
        outcome = self._solved[1]
        if not landscape.evaluator.optimises:  # The rows' sizes may have changed.
            outcome.excess[:] = landscape.evaluator.system.excess(outcome.own, outcome.rows)
        return outcome

    def _starts_near(self, points: Array) -> Array | None:
        """The pool's solutions lie much closer together than the support's."""
        if self._solved is None or self._solved[1].state.any() or not self._solved[1].own.size:
            return None
        widths = self.uncertainty.widths
        return self._solved[1].own[KDTree(self._pool / widths).query(points / widths)[1]]

    def _look(self, landscape: Landscape, points: Array, outcome: Outcome) -> Findings:
        return Findings(points, outcome, landscape.heights(points, outcome))

    def _look_widely(self, landscape: Landscape) -> list[Findings]:
        points, sample = self._finite, self.uncertainty.sample.points
        if points is None:
            count = min(2 * self._affordable, 1000 * self._dim, 4000)
            points = self._candidates(count, MAX_VERTICES)
            if self.uncertainty.singles_out_samples:
                points = np.vstack([points, sample])
        margins = self._finite is None
        size = AT_ONCE if landscape.evaluator is None else landscape.evaluator.points_at_once
        found = []
        for batch in np.array_split(points, -(-len(points) // size)):
            seen = self._look(
                landscape, batch, landscape.solve(batch, self._starts_near(batch), margins)
            )
            found.append(
                seen[_notable(seen, len(landscape.conditions))] if len(points) > 10_000 else seen
            )
        if self._finite is not None:  # What the pool lacked belongs in it.
            news = Findings.joined(found)
            news = news[_notable(news, len(landscape.conditions))]
            self._pool, self._solved = np.unique(np.vstack([self._pool, news.points]), axis=0), None
        return found

    def _starts(
        self,
        landscape: Landscape,
        findings: Findings,
        weights: Array,
        enough: Array,
        thorough: bool,
    ) -> tuple[Array, Array]:
        scaled, conditions = findings.points / self.uncertainty.widths, len(landscape.conditions)
        count = (30 + 15 * self._dim) if thorough else (4 + 2 * self._dim)
        count = min(count, max(self._affordable // (3 if thorough else 8), 3))
        usable = findings.outcome.state == State.SOLVED
        heights, apart = np.where(usable[:, None], findings.heights, -np.inf), 0.04 * self._dim**0.8
        active = np.argsort(-weights)[: min((weights > 1e-5).sum(), self._affordable // 2)]
        starts, channels = [], []
        for channel in np.flatnonzero(np.isfinite(enough)):
            best = separated(scaled, heights[:, channel], -np.inf, count, apart)
            others = touching = active[np.isfinite(heights[active, channel])]
            if thorough:  # The best candidates crowd on a few hills; these reach the others.
                open_ = np.flatnonzero(np.isfinite(heights[:, channel]))
                others = np.r_[others, self._rng.permutation(open_)[: count // 2]]
            starts.append(np.union1d(best, others))
            if thorough:
                starts[-1] = np.union1d(_uphill(scaled, heights[:, channel], starts[-1]), touching)
            channels.append(np.full(len(starts[-1]), channel))
        excess = heights[:, conditions:]
        if excess.size and landscape.uncertainty.leaves_samples:
            # A row that is further from its limit than it varies over the domain is safe.
            tops = excess.max(axis=0)
            spread = tops - np.where(np.isfinite(excess), excess, np.inf).min(axis=0)
            risky = np.flatnonzero((tops + spread > -FEASIBILITY) & (spread > 0))
            risky = risky[np.argsort(-tops[risky] / spread[risky])[: 4 * count]]
            for row in risky:
                each = max(1, count // len(risky))
                starts.append(separated(scaled, excess[:, row], -np.inf, each, 3 * apart))
                channels.append(np.full(len(starts[-1]), conditions + row))
        none = [np.zeros(0, dtype=int)]
        return np.concatenate(starts + none), np.concatenate(channels + none)


def _uphill(points: Array, heights: Array, starts: Array) -> Array:
    """Walk each start to higher close neighbours, which is free, and merges those on one hill."""
    if points.shape[1] > 3:  # Candidates have no close neighbours there.
        return starts
    tree, count = KDTree(points), min(3 * points.shape[1] + 1, len(points))
    for _ in range(20):
        near = tree.query(points[starts], [*range(1, count + 1)])[1]
        starts = np.unique(near[np.arange(len(near)), heights[near].argmax(axis=1)])
    return starts


def _notable(findings: Findings, conditions: int) -> Array:
    """The few points of a large batch that are worth keeping."""
    heights = findings.heights
    columns = [*heights[:, :conditions].T, heights[:, conditions:].max(axis=1, initial=-np.inf)]
    highest = [np.argsort(-column)[:200] for column in columns]
    highest = [top[column[top] > 0] for top, column in zip(highest, columns, strict=True)]
    unsolved = np.flatnonzero(findings.outcome.state != State.SOLVED)[:50]
    return np.unique(np.concatenate([heights.argmax(axis=0), unsolved, *highest]))
