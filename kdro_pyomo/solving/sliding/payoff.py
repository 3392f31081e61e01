"""What a worst-case distribution gains by moving, once the ball's constraint is priced in.

With h the violation of the majorant, μ the embedding and λ = ‖f‖ / radius, the Lagrangian rises by

    Σ_j mass_j h(point_j) - λ/2 ‖μ - μ_start‖².

The second term is why a point must stop short of the violation's peak.
"""

from dataclasses import dataclass, replace

import numpy as np

from kdro_pyomo.ambiguity.majorants import Constant
from kdro_pyomo.arrays import Array
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.scenarios.outcome import State
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.sliding.swarm import Swarm

SECANT = 1e-2


@dataclass(frozen=True, eq=False)
class Standing:
    """A swarm's payoff, and its derivatives in each mass and, per unit of mass, in each point."""

    swarm: Swarm
    value: float
    heights: Array
    slopes: Array


class Payoff:
    """The model is replaced by a quadratic about each starting point, so it is solved once.

    Slopes are per `lengths`. `is_known` is False if a scenario had no solution.
    """

    def __init__(
        self, landscape: Landscape, start: Swarm, kernel: Kernel, price: float, lengths: Array
    ) -> None:
        self.start, self.kernel, self.price, self.lengths = start, kernel, price, lengths
        self.domain, self._majorants = (
            landscape.uncertainty.domain,
            replace(landscape, evaluator=None),
        )
        self._totals = np.bincount(start.channels, start.masses, len(landscape.conditions))
        count, dim = start.points.shape
        self._values, self._slopes = np.zeros(count), np.zeros((count, dim))
        self._bends, self.is_known = np.zeros((count, dim, dim)), True
        sloped = np.array([condition.slope != 0 for _, condition in landscape.conditions])
        self._fit(landscape, np.flatnonzero(sloped[start.channels]))

    def _fit(self, landscape: Landscape, rows: Array) -> None:
        bare = [(k, replace(c, majorant=Constant(0, 0))) for k, c in landscape.conditions]
        points, dim = self.start.points[rows], len(self.lengths)
        inwards = np.where(points > np.mean(self.domain.bounds(), axis=0), -1, 1) * self.lengths
        near = points[:, None] + SECANT * inwards[:, None] * np.eye(dim)
        near = self.domain.project(near.reshape(-1, dim))
        every, channels = np.vstack([points, near]), self.start.channels[rows]
        outcome = landscape.solve(every)
        self.is_known = bool((outcome.state == State.SOLVED).all())
        values, slopes = replace(landscape, conditions=bare).along(
            every, np.r_[channels, np.repeat(channels, dim)], outcome
        )
        here, there = np.split(slopes * self.lengths, [len(rows)])
        moves = (near.reshape(-1, dim, dim) - points[:, None]) / self.lengths
        # The domain may leave no room in some directions; the model is flat in those.
        normal = moves.mT @ moves + (0.03 * SECANT) ** 2 * np.eye(dim)
        bends = np.linalg.solve(normal, moves.mT @ (there.reshape(moves.shape) - here[:, None]))
        self._values[rows], self._slopes[rows] = values[: len(rows)], here
        self._bends[rows] = (bends + bends.mT) / 2

    def standing(self, swarm: Swarm) -> Standing:
        plain, heights, slopes = self.field(swarm, swarm)
        behind = self.kernel.expand(self.start.points, *self._shift(swarm))
        behind += self._drift(swarm)[self.start.channels]
        value = swarm.masses @ (plain + heights) + self.price * self.start.masses @ behind
        return Standing(swarm, float(value) / 2, heights, slopes)

    def field(self, swarm: Swarm, at: Swarm) -> tuple[Array, Array, Array]:
        """At the points of `at`: h, what is left of it once `swarm` is paid for, and its slopes."""
        flat = self._majorants
        plain, slopes = flat.along(at.points, at.channels, flat.solve(at.points))
        moves = (at.points - self.start.points[at.origins]) / self.lengths
        turn = np.einsum("nij,nj->ni", self._bends[at.origins], moves)
        plain += self._values[at.origins] + np.vecdot(moves, self._slopes[at.origins] + turn / 2)
        shift, pull = self.kernel.expand_with_gradient(at.points, *self._shift(swarm))
        slopes = (slopes - self.price * pull) * self.lengths + self._slopes[at.origins] + turn
        return plain, plain - self.price * (shift + self._drift(swarm)[at.channels]), slopes

    def _shift(self, swarm: Swarm) -> tuple[Array, Array]:
        held = self.start.masses > 0
        centres = np.vstack([swarm.points, self.start.points[held]])
        return centres, np.r_[swarm.masses, -self.start.masses[held]]

    def _drift(self, swarm: Swarm) -> Array:
        """Each condition's total mass is held in place by the same price."""
        return np.bincount(swarm.channels, swarm.masses, len(self._totals)) - self._totals
