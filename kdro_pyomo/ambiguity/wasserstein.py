"""The type-1 Wasserstein ball."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.base import AmbiguitySet, DistributionSet
from kdro_pyomo.ambiguity.dual import Dual
from kdro_pyomo.ambiguity.limits import Empirical
from kdro_pyomo.ambiguity.majorants import Majorant
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.errors import SizeLimitError
from kdro_pyomo.kernels.blocks import row_blocks

MAX_SAMPLES = 5_000
ALL_ROUTES_UP_TO = 400


class WassersteinBall(DistributionSet):
    """The distributions reached by moving the samples a mean Euclidean distance of `radius`.

    The radius is in the data's units. Every sample becomes a scenario; the limit is 5,000.
    """

    radius: float

    def __init__(self, radius: float) -> None:
        self.radius = as_number(radius, "The radius of WassersteinBall")

    def simplified(self, setting: Setting) -> AmbiguitySet:
        if len(setting.sample) > MAX_SAMPLES:
            raise SizeLimitError(
                f"WassersteinBall takes at most {MAX_SAMPLES:,} distinct samples, not "
                f"{len(setting.sample):,}; thin them, or use MMDBall."
            )
        return self if self.radius else Empirical()

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        dual.needs_every_sample = True
        envelope = LipschitzEnvelope(dual)
        mean = dual.setting.sample.weights @ envelope.levels
        return envelope, mean + self.radius * envelope.slope


class LipschitzEnvelope(Majorant):
    """min over i of levels[i] + slope · ‖ξ - ξ_i‖: the highest such function on the samples."""

    def __init__(self, dual: Dual) -> None:
        self.samples, self.routes = dual.setting.sample.points, dual.routes
        lower, upper = dual.setting.domain.bounds()
        diameter = np.linalg.norm(upper - lower) or 1.0
        self.levels = dual.offsets(len(self.samples))
        self.slope = dual.program.variables(1, lower=0) * (1 / diameter)
        self.values = dual.program.variables(len(dual.support))
        distances = cdist(dual.support, self.samples)
        used = np.ones(distances.shape, dtype=bool)
        if self.routes is not None and used.size > ALL_ROUTES_UP_TO:
            used[:] = False
            used[np.arange(len(used)), distances.argmin(axis=1)] = True
            for row, point in zip(used, dual.support, strict=True):
                row[list(self.routes.get(point.tobytes(), ()))] = True
        ends, starts = np.nonzero(used)
        dual.program.at_most(self.values[ends], self.levels[starts] + self.slope * distances[used])

    def _heights(self, y: Array, points: Array) -> Array:
        return self.levels(y) + self.slope(y) * cdist(points, self.samples)

    def evaluate(self, y: Array, points: Array, slopes: bool = False) -> tuple[Array, Any]:
        blocks = row_blocks(len(points), len(self.samples))
        nearest = np.concatenate([self._heights(y, points[rows]).argmin(axis=1) for rows in blocks])
        away = points - self.samples[nearest]
        length = np.linalg.norm(away, axis=1)
        gradient = self.slope(y) * away / np.where(length > 0, length, 1)[:, None]
        return self.levels(y)[nearest] + self.slope(y) * length, gradient

    def branches(self, y: Array, x: Sequence[Any], functions: Any) -> list[Any]:
        slope = float(self.slope(y)[0])
        return [
            level + slope * functions.sqrt(sum((a - b) ** 2 for a, b in zip(x, at, strict=True)))
            for level, at in zip(self.levels(y).tolist(), self.samples.tolist(), strict=True)
        ]

    def learn(self, y: Array, points: Array, shortfall: Array) -> bool:
        if self.routes is None:
            return False
        heights = self._heights(y, points)
        gains = (heights.min(axis=1) + shortfall)[:, None] - heights
        senders = np.flatnonzero(gains.max(axis=0) > 0)
        # Each point's best sender, and each sender's best point.
        ends = np.r_[np.arange(len(points)), gains.argmax(axis=0)[senders]]
        starts = np.r_[gains.argmax(axis=1), senders]
        known = sum(map(len, self.routes.values()))
        for end, start in zip(ends, starts.tolist(), strict=True):
            self.routes.setdefault(points[end].tobytes(), set()).add(start)
        return sum(map(len, self.routes.values())) > known
