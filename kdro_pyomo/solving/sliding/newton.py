"""A damped Gauss-Newton step of a swarm's masses and points together."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from kdro_pyomo.arrays import Array
from kdro_pyomo.solving.sliding.payoff import Payoff, Standing
from kdro_pyomo.solving.sliding.swarm import LEAST_MASS, Swarm

# In the payoff's lengths: the step of finite differences, and how near a face counts as on it.
NUDGE, CONTACT = 1e-4, 1e-3


class Quadratic:
    """The payoff near one standing. Its unknowns are the masses, and each mass times its moves.

    Attributes
    ----------
    violation : float
        An estimate of how far the heights rise above 0 near the points.
    """

    def __init__(self, payoff: Payoff, here: Standing) -> None:
        self.payoff, self.here, swarm = payoff, here, here.swarm
        nudged, self._ways = _ways(payoff, here)
        self._free = free = np.count_nonzero(self._ways, axis=2) > 0
        owners = np.nonzero(free)[0]
        near, turns = replace(swarm[owners], points=nudged[free]), np.zeros(self._ways.shape)
        turns[free] = (payoff.field(swarm, near)[2] - here.slopes[owners]) / NUDGE
        bends = turns @ self._ways.mT
        # Upward curvature is mirrored, so that the step climbs.
        values, vectors = np.linalg.eigh((bends + bends.mT) / 2)
        self._bends = (vectors * np.abs(values)[:, None]) @ vectors.mT
        slopes = np.einsum("nkd,nd->nk", self._ways, here.slopes)
        rise = np.einsum("nk,nkj->nj", slopes, vectors) ** 2 / (np.abs(values) + 1e-2)
        off = np.where(swarm.masses > 0, np.abs(here.heights), here.heights)
        self.violation, self._slopes = float((off + rise.sum(axis=1) / 2).max()), slopes[free]
        gram, across = (payoff.kernel(x, swarm.points) for x in (swarm.points, near.points))
        self._of_masses = gram + (swarm.channels[:, None] == swarm.channels)
        self._mixed = (across - gram[owners]) / NUDGE
        self._of_moves = payoff.kernel(near.points, near.points)
        self._of_moves -= across[:, owners]
        self._of_moves -= NUDGE * self._mixed.T[owners]
        self._of_moves /= NUDGE**2

    def step(self, damping: float) -> tuple[Swarm, float]:
        """The next swarm, and the gain that is predicted."""
        swarm, price, free = self.here.swarm, self.payoff.price, self._free
        point, row, column = np.nonzero(free[:, :, None] & free[:, None])
        place, same = np.cumsum(free).reshape(free.shape) - 1, row == column
        matrix = self._of_moves.copy()
        stiffness = (self._bends[point, row, column] + damping * same) / swarm.masses[point]
        matrix[place[point, row], place[point, column]] += stiffness / price + 1e-6 * same
        # The moves are eliminated, which leaves a small problem in masses that are at least 0.
        lower = cholesky(matrix.T, lower=True, overwrite_a=True)
        solved = solve_triangular(lower, np.c_[self._mixed, self._slopes / price], lower=True)
        mixed, slopes = solved[:, :-1], solved[:, -1]
        ridge = (1e-9 + 1e-3 * damping / price) * np.eye(len(swarm))
        upper = cholesky(self._of_masses - mixed.T @ mixed + ridge)
        gains = solve_triangular(upper, self.here.heights / price - slopes @ mixed, trans="T")
        masses = nnls(upper, upper @ swarm.masses + gains, maxiter=30 * len(swarm))[0]
        if not masses.max() > LEAST_MASS:
            raise np.linalg.LinAlgError("The step leaves no mass.")
        change, pushes = masses - swarm.masses, np.zeros(free.shape)
        pushes[free] = solve_triangular(lower, slopes - mixed @ change, lower=True, trans="T")
        carried = np.maximum(masses, swarm.masses / 2).clip(1e-300)[:, None]
        moves = np.einsum("nk,nkd->nd", pushes, self._ways) / carried * self.payoff.lengths
        project = self.payoff.domain.project
        moved = replace(swarm, points=project(swarm.points + moves), masses=masses)
        merged = moved.merged(self.payoff.lengths)
        predicted = (self.here.heights @ change + self._slopes @ pushes[free]) / 2
        return replace(merged, points=project(merged.points)), float(predicted)


def _ways(payoff: Payoff, here: Standing) -> tuple[Array, Array]:
    """Each point nudged along each axis, within the face that it presses on; and those directions.

    A direction is 0 if the face bars it, or if the point has no mass.
    """
    project, lengths, points = payoff.domain.project, payoff.lengths, here.swarm.points
    uphill = here.slopes / np.abs(here.slopes).max(axis=1, keepdims=True).clip(1e-300)
    beyond = points + CONTACT * lengths * uphill
    pressed, signs = points + (beyond - project(beyond)), np.where(uphill < 0, -1, 1)
    nudged = pressed[:, None] + NUDGE * (lengths * signs)[:, None] * np.eye(len(lengths))
    nudged = project(nudged.reshape(-1, len(lengths))).reshape(nudged.shape)
    ways = (nudged - points[:, None]) / (NUDGE * lengths)
    ways[(np.linalg.norm(ways, axis=2) < 0.1) | (here.swarm.masses == 0)[:, None]] = 0
    return nudged, ways
