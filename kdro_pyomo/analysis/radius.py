"""Choose the radius of an MMD ball from the data."""

from numbers import Real
from typing import Any

import numpy as np

from kdro_pyomo.analysis.cross_validation import cross_validate
from kdro_pyomo.analysis.mmd import Embedding, as_kernel
from kdro_pyomo.analysis.resampling import as_probability, bootstrap
from kdro_pyomo.arrays import as_count, as_number, as_points
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import Kernel

__all__ = ["bootstrap", "concentration", "covering", "cross_validate"]


def concentration(
    samples_or_count: Any,
    delta: float = 0.05,
    kernel: Kernel | None = None,
    *,
    bound: float | None = None,
) -> float:
    """The radius sqrt(C / N) (1 + sqrt(2 ln(1 / delta))), for a kernel with k(x, x) <= C.

    With probability 1 - delta it reaches the distribution of N independent, equally weighted
    samples, for every N. It is therefore wider than the `bootstrap` radius.

    Parameters
    ----------
    samples_or_count : array_like, DataFrame or int
        The samples, or their number N.
    delta : float
        The probability of missing the distribution, strictly between 0 and 1.
    kernel : Kernel, optional
        Gives C; `Gaussian()` if left out.
    bound : float, optional
        C itself: the largest k(x, x) on the domain. Needed for an unbounded kernel.
    """
    delta, kernel = as_probability(delta, "delta"), as_kernel(kernel)
    if isinstance(samples_or_count, Real):
        count = as_count(samples_or_count, "The number of samples")
    else:
        count = len(as_points(samples_or_count, "samples"))
    if bound is None and kernel.bound is None:
        raise DataError(
            f"{kernel!r} has no known bound; pass bound=, the largest k(x, x) on the domain, "
            "or use radius.bootstrap."
        )
    bound = as_number(kernel.bound if bound is None else bound, "bound")
    return float(np.sqrt(bound / count) * (1 + np.sqrt(-2 * np.log(delta))))


def covering(
    samples: Any,
    other: Any,
    kernel: Kernel | None = None,
    *,
    weights: Any = None,
    other_weights: Any = None,
) -> float:
    """The smallest radius at which the ball about `samples` holds the data set `other`.

    The domain must hold the points of `other` too. Where `mmd` would approximate, its error
    bound is added, so the ball does hold them.

    Parameters
    ----------
    samples, other : array_like or DataFrame
        One point a row. DataFrames are matched by label.
    kernel : Kernel, optional
        `Gaussian()` if left out. A missing bandwidth is fitted on `samples`.
    weights, other_weights : array_like, optional
        Uniform if left out.
    """
    names = ("samples", "other", "weights", "other_weights")
    centre, target = Embedding.pair(samples, other, kernel, weights, other_weights, names)
    return float(np.sqrt(sum(centre.minus(target).squared_norm())))
