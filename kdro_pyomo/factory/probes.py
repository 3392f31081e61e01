"""The points at which a factory is called to learn what varies in its models."""

import numpy as np

from kdro_pyomo.ambiguity.uncertainty import farthest_first
from kdro_pyomo.arrays import Array
from kdro_pyomo.domains import Domain

EACH_KIND = 16
SAMPLES = 64


def probe_points(samples: Array, domain: Domain, given: Array) -> Array:
    """A central sample first; then spread-out samples, extreme and inner points, and `given`."""
    rng, (lower, upper) = np.random.default_rng(0), domain.bounds()
    widths = np.where(upper > lower, upper - lower, 1.0)
    centre = samples[[np.abs((samples - samples.mean(axis=0)) / widths).sum(axis=1).argmin()]]
    pool = samples[:: max(1, len(samples) // 2000)]
    spread = pool[farthest_first(pool / widths, centre / widths, SAMPLES)]
    # Branches test one value against a threshold, or against zero.
    ends = samples[np.r_[samples.argmin(axis=0), samples.argmax(axis=0)]]
    zeros = samples[(samples == 0).argmax(axis=0)]
    reach = np.diag(upper - lower)
    faces = domain.project(np.vstack([centre + reach, centre - reach]))
    others = domain.points
    if others is None or len(others) > 4 * EACH_KIND:
        others = np.vstack([domain.extremes(EACH_KIND, rng), domain.sample(EACH_KIND, rng)])
    every = np.vstack([centre, spread, ends, zeros, faces, others, given])
    return every[np.sort(np.unique(every, axis=0, return_index=True)[1])]


def off_constant_columns(centre: Array, domain: Domain) -> Array:
    """A point beside the domain, to learn where columns enter that do not vary within it."""
    lower, upper = domain.bounds()
    if (upper > lower).all():
        return np.zeros((0, len(centre)))
    shifts = 1e-3 * np.where(centre == 0, 1, centre) * np.linspace(1, 1.7, len(centre))
    return (centre + shifts * (upper == lower))[None]
