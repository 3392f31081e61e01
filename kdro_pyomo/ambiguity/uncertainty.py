"""An ambiguity set on its data, and the supports on which it is discretised."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.balls import MMDBall
from kdro_pyomo.ambiguity.base import AmbiguitySet
from kdro_pyomo.ambiguity.dual import Dual, Routes
from kdro_pyomo.ambiguity.limits import AnyDistribution
from kdro_pyomo.ambiguity.measures import Certificate, Mean
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.ambiguity.wasserstein import WassersteinBall
from kdro_pyomo.arrays import Array, as_points
from kdro_pyomo.errors import SizeLimitError
from kdro_pyomo.features.herding import herd

MAX_SUPPORT = 200_000
MAX_KERNEL_SUPPORT = 10_000


@dataclass(frozen=True, eq=False)
class Support:
    """Distinct points of the domain.

    Attributes
    ----------
    masses : ndarray
        How much each point counts in `KernelCVaR`; 0 for points that were found by search.
    routes : dict or None
        See `Dual`.
    owners : dict
        For a point, as bytes, the only signals that are bounded there. Other points serve all.
    """

    points: Array
    masses: Array
    routes: Routes | None = field(default_factory=dict)
    owners: dict[bytes, frozenset[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Array) -> "Support":
        points = self.points[index]
        keys = map(np.ndarray.tobytes, points) if self.owners else ()
        owners = {key: self.owners[key] for key in keys if key in self.owners}
        return Support(points, self.masses[index], self.routes, owners)

    def serving(self, signal: int | None) -> Array:
        """The positions of the points that serve a signal; with None, of those that serve all."""
        keys = map(np.ndarray.tobytes, self.points)
        return np.flatnonzero([signal in self.owners.get(key, [signal]) for key in keys])

    def joined(self, points: Array, signal: int | None = None) -> "Support":
        """With those of `points` that are new. They serve all signals, or also the one given."""
        every = np.vstack([self.points, points + 0.0])
        first: dict[bytes, int] = {}
        for index, point in enumerate(every):
            first.setdefault(point.tobytes(), index)
        owners = dict(self.owners)
        for key in map(np.ndarray.tobytes, every[len(self) :]):
            if signal is None:
                owners.pop(key, None)
            elif key in owners or first[key] >= len(self):
                owners[key] = owners.get(key, frozenset()) | {signal}
        whole = Support(every, np.r_[self.masses, np.zeros(len(points))], self.routes, owners)
        return whole[np.array(list(first.values()), dtype=int)]


class Uncertainty:
    """Everything about a block that does not depend on the model.

    Attributes
    ----------
    leaves_samples : bool
        Whether a distribution of the set can put mass anywhere but on the samples.
    is_ball : bool
        Whether the set is one MMD ball of positive radius.
    """

    def __init__(self, setting: Setting, ambiguity: AmbiguitySet) -> None:
        self.setting, self.ambiguity = setting, ambiguity
        self.sample, self.domain = setting.sample, setting.domain
        lower, upper = self.domain.bounds()
        self.widths = np.where(upper > lower, upper - lower, 1.0)
        self._set = ambiguity.simplified(setting)
        self.is_ball = type(self._set) is MMDBall and self._set.radius > 0
        parts, dim = list(self._set.walk()), self.sample.points.shape[1]
        self._anchors = np.vstack(
            [np.zeros((0, dim))]
            + [
                as_points(part.anchors, "anchors", dim)
                for part in parts
                if part.anchors is not None
            ]
        )
        radii = [part.radius for part in parts if not isinstance(part, WassersteinBall)]
        self.radius = min((radius for radius in radii if radius is not None), default=0.01)
        # Writing the set once, on any support, shows what it needs.
        self.spaces, trial = [], Support(self.sample.points[:1], np.ones(1))
        outline = self.certify(Program(), trial, Mean(), [Affine.of(0)])
        self.spaces = list(outline.dual.bases)
        self.leaves_samples = outline.majorant.leaves_samples
        self._reaches_domain = any(c.majorant.leaves_samples for c in outline.all_conditions)
        self.needs_every_sample = outline.dual.needs_every_sample
        self.singles_out_samples = outline.dual.singles_out_samples
        if self.needs_every_sample:
            self._check_size(len(self.sample))

    @cached_property
    def finite_points(self) -> Array | None:
        """All points that can carry mass, if they are finitely many."""
        return self.domain.points if self._reaches_domain else self.sample.points

    def certify(
        self,
        program: Program,
        support: Support,
        measure: Mean,
        pieces: list[Affine],
        constant: bool = False,
    ) -> Certificate:
        """Add to `program` a bound on the risk of the largest of `pieces`.

        A `constant` signal is its own risk, and needs neither the set nor the measure.
        """
        self._check_size(len(support))
        shares = support.masses / (support.masses.sum() or 1)
        dual = Dual(
            program,
            self.setting,
            support.points,
            self.radius,
            self._anchors,
            shares,
            support.routes,
        )
        if constant:
            return Mean().certify(dual, AnyDistribution(), pieces)
        return measure.certify(dual, self._set, pieces)

    def core(self) -> Support:
        """Few points on which the set, most likely, already holds a distribution."""
        samples = self.sample.points
        if not self.needs_every_sample:
            samples = herd(self.sample, self.spaces, self.radius) if self.spaces else samples[:1]
        anchors = self._anchors
        anchors = anchors[self.domain.contains(anchors)] if len(anchors) else anchors
        return Support(samples, np.zeros(len(samples))).joined(anchors)

    def spread(self, support: Support, count: int) -> Support:
        """`support`, filled up to `count` points: extreme ones first, then evenly spaced ones."""
        rng, wanted = np.random.default_rng(0), count - len(support)
        if wanted <= 0:
            return support
        if not self.leaves_samples:
            return support.joined(self.sample.thinned(wanted))
        finite = self.domain.points
        if finite is not None and len(finite) <= count:
            return support.joined(finite)
        support = support.joined(self.domain.extremes((wanted + 1) // 2, rng))
        pool = self.domain.sample(4 * wanted, rng)
        lower, upper = self.domain.bounds()
        # Pushed outwards, since worst cases favour the boundary.
        pool = self.domain.project(pool + 0.15 * (pool - (lower + upper) / 2))
        taken = support.points / self.widths
        chosen = farthest_first(pool / self.widths, taken, count - len(support))
        return support.joined(pool[chosen])

    def _check_size(self, count: int) -> None:
        limit = MAX_KERNEL_SUPPORT if self.spaces else MAX_SUPPORT
        if count > limit:
            raise SizeLimitError(
                f"{self.ambiguity!r} would need {count:,} scenarios, past the limit of {limit:,}; "
                "use fewer points, or an MMDBall of positive radius, which needs few."
            )


def farthest_first(pool: Array, taken: Array, count: int) -> list[int]:
    """`count` rows of `pool`, each as far as can be from `taken` and from those before it."""
    nearest = np.full(len(pool), np.inf)
    for point in taken:
        nearest = np.minimum(nearest, ((pool - point) ** 2).sum(axis=1))
    chosen = []
    for _ in range(count):
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, ((pool - pool[chosen[-1]]) ** 2).sum(axis=1))
    return chosen
