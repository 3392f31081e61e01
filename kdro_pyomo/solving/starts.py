"""Which candidates to climb from. Points here are in widths of the domain."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import FEASIBILITY
from kdro_pyomo.solving.findings import separated

MOST_HILLS = 1000  # Among more, no candidate is remote, and the distances would fill the memory.


def for_condition(
    points: Array, heights: Array, touching: Array, count: int, rng: np.random.Generator | None
) -> Array:
    """The best candidates and the `touching` ones; with `rng`, random ones too."""
    starts = separated(points, heights, -np.inf, count, _apart(points))
    if 0 < len(touching) <= MOST_HILLS:
        # The best candidates crowd on the known hills. One that is high far from those is new.
        remoteness = cdist(points, points[touching], "sqeuclidean").min(axis=1) + 1e-4
        remote = separated(points, (heights - 1e-4) / remoteness, -np.inf, count, _apart(points))
        starts = np.r_[starts[: count // 2 + 1], remote]
    if rng is not None:
        others = rng.permutation(np.flatnonzero(np.isfinite(heights)))[: count // 2]
        starts = _uphill(points, heights, np.r_[starts, others])
    return np.union1d(starts, touching[np.isfinite(heights[touching])])


def for_constraints(points: Array, excess: Array, count: int, most: int) -> dict[int, Array]:
    """For at most `most` of the constraints, those nearest to failing, their best candidates."""
    tops = excess.max(axis=0, initial=-np.inf)
    spread = tops - np.where(np.isfinite(excess), excess, np.inf).min(axis=0, initial=np.inf)
    # A row that is further from its limit than it varies over the domain is safe.
    risky = np.flatnonzero((spread > 0) & (tops + spread > -FEASIBILITY))
    risky = risky[np.argsort(-tops[risky] / spread[risky])[:most]]
    each, apart = max(1, count // max(len(risky), 1)), 3 * _apart(points)
    return {row: separated(points, excess[:, row], -np.inf, each, apart) for row in risky.tolist()}


def _apart(points: Array) -> float:
    return 0.04 * points.shape[1] ** 0.8


def _uphill(points: Array, heights: Array, starts: Array) -> Array:
    """Walk each start to higher close neighbours, which is free, and merges those on one hill."""
    if points.shape[1] > 3 or not len(starts):  # Above 3, candidates have no close neighbours.
        return starts
    tree, count = KDTree(points), min(3 * points.shape[1] + 1, len(points))
    for _ in range(20):
        near = tree.query(points[starts], [*range(1, count + 1)])[1]
        starts = np.unique(near[np.arange(len(near)), heights[near].argmax(axis=1)])
    return starts
