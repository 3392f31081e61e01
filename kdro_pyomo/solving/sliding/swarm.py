"""A distribution on few points that are free to move."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from kdro_pyomo.arrays import Array

LEAST_MASS = 1e-7
MERGING_DISTANCE = 0.02


@dataclass(frozen=True, eq=False)
class Swarm:
    """Attributes
    ----------
    channels : ndarray
        The condition that each point's mass is a multiplier of.
    origins : ndarray
        The point of the first swarm that each one comes from.
    """

    points: Array
    masses: Array
    channels: Array
    origins: Array

    def __len__(self) -> int:
        return len(self.masses)

    def __getitem__(self, index: Array) -> "Swarm":
        return Swarm(*(field[index] for field in vars(self).values()))

    def merged(self, lengths: Array) -> "Swarm":
        """Without the massless points, and with close ones joined at their centre of mass."""
        kept = self[np.argsort(-self.masses)[: (self.masses > LEAST_MASS).sum()]]
        close = cdist(kept.points / lengths, kept.points / lengths) < MERGING_DISTANCE
        heaviest = (close & (kept.channels[:, None] == kept.channels)).argmax(axis=1)
        leaders, groups = np.unique(heaviest, return_inverse=True)
        masses, pulls = np.bincount(groups, kept.masses), np.zeros((len(leaders), len(lengths)))
        np.add.at(pulls, groups, kept.masses[:, None] * (kept.points - kept.points[heaviest]))
        centres = kept.points[leaders] + pulls / masses[:, None]
        return Swarm(centres, masses, kept.channels[leaders], kept.origins[leaders])
