"""The bootstrap radius."""

from typing import Any

import numpy as np

from kdro_pyomo.analysis.mmd import Embedding
from kdro_pyomo.arrays import Array, as_count, as_number, merge_duplicates
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import Kernel

RESAMPLED_POINTS = 2_000
_DRAWS_AT_ONCE = 500


def bootstrap(
    samples: Any,
    kernel: Kernel | None = None,
    confidence: float = 0.95,
    *,
    weights: Any = None,
    draws: int = 2_000,
    seed: int = 0,
) -> float:
    """The radius within which the samples' source distribution lies, at this confidence.

    It is a quantile of the MMD between the samples and resamples of them. The coverage is
    asymptotic, and assumes independent samples; it says nothing about a later shift.

    Parameters
    ----------
    samples : array_like or DataFrame
        One point a row.
    kernel : Kernel, optional
        `Gaussian()` if left out. A missing bandwidth is fitted on the samples.
    confidence : float
        Strictly between 0 and 1.
    weights : array_like, optional
        Sample weights w. A resample then has the effective size (Σw)² / Σw²; so pass counts
        as repeated rows, not as weights.
    draws : int
        The number of resamples.
    seed : int
        Seeds the resampling.

    Notes
    -----
    Past 2,000 distinct rows, an even subsample of that many stands in for them, rescaled to the
    variance of all rows, so the time is linear in their number.
    """
    confidence = as_probability(confidence, "confidence")
    draws = as_count(draws, "draws", int(np.ceil(1 / (1 - confidence) - 1e-9)))
    rng = np.random.default_rng(as_count(seed, "seed", 0))
    sample = Embedding.of(samples, kernel, weights, ("samples", "weights"))
    size = round(1 / (sample.weights @ sample.weights))
    if size < 2:
        raise DataError(
            "The samples count as one point, which cannot be resampled; pass more rows or more "
            "even weights, or use radius.concentration."
        )
    points, shares = merge_duplicates(sample.points, sample.weights)
    gram, shares, scale = _stand_in(sample.kernel, points, shares, rng)
    squares = []
    for start in range(0, draws, _DRAWS_AT_ONCE):
        errors = rng.multinomial(size, shares, min(_DRAWS_AT_ONCE, draws - start)) / size - shares
        squares.append(np.vecdot(errors @ gram, errors))
    quantile = np.quantile(np.concatenate(squares), confidence, method="higher")
    # Samples spread less about their own mean than about the true one.
    return float(np.sqrt(max(quantile * scale, 0.0) * size / (size - 1)))


def _stand_in(
    kernel: Kernel, points: Array, weights: Array, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """The Gram matrix and weights of the points to resample, and the factor on their variance."""
    if len(points) <= RESAMPLED_POINTS:
        return kernel(points, points), weights / weights.sum(), 1.0
    strata = (np.arange(RESAMPLED_POINTS) + rng.random(RESAMPLED_POINTS)) / RESAMPLED_POINTS
    total = np.cumsum(weights)
    picks, repeats = np.unique(np.searchsorted(total, strata * total[-1]), return_counts=True)
    gram, shares = kernel(points[picks], points[picks]), repeats / RESAMPLED_POINTS
    # Each point's squared distance from the subsample's mean embedding.
    spread = kernel.diagonal(points) - 2 * kernel.expand(points, points[picks], shares)
    spread += shares @ gram @ shares
    variance = shares @ spread[picks]
    return gram, shares, float(weights @ spread / variance) if variance > 0 else 1.0


def as_probability(value: Any, name: str) -> float:
    probability = as_number(value, name, 0, 1)
    if probability in (0, 1):
        raise DataError(f"{name} is {value!r}; pass a number strictly between 0 and 1.")
    return probability
