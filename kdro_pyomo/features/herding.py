"""A few samples whose reweighting comes close to the whole sample."""

import numpy as np
from scipy.optimize import nnls

from kdro_pyomo.arrays import Array
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.features.space import Space

POOL = 200


def herd(sample: Sample, spaces: list[Space], radius: float) -> Array:
    """Samples whose hull comes within about half of `radius` of the sample in every space."""
    pool = sample.thinned(POOL)
    bases = [space.basis(pool, radius, rough=True) for space in spaces]
    # Standardised monomials do not measure the ball's distance, so those are matched exactly.
    exact = any(basis.metric is not None for basis in bases)
    target = max(0 if exact else radius / 2, 1e-9)
    # The last row asks the weights to sum to one.
    offsets = np.vstack([*((basis.values - basis.mean).T for basis in bases), np.ones(len(pool))])
    goal = np.eye(len(offsets))[-1]
    chosen = np.array([np.linalg.norm(offsets, axis=0).argmin()])
    for _ in pool:
        weights, _ = nnls(offsets[:, chosen], goal, maxiter=50 * len(pool))
        chosen, weights = chosen[weights > 0], weights[weights > 0]
        miss = offsets[:-1, chosen] @ weights / weights.sum()
        best = (miss @ offsets[:-1]).argmin()
        if np.linalg.norm(miss) <= target or best in chosen:
            break
        chosen = np.append(chosen, best)
    return pool[np.sort(chosen)]
