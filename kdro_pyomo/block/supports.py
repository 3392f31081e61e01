"""The support that a block starts with."""

from typing import Any

import numpy as np

from kdro_pyomo.ambiguity import KernelCVaR
from kdro_pyomo.ambiguity.uncertainty import MAX_SUPPORT, Support, Uncertainty
from kdro_pyomo.arrays import Array, as_count, merge_duplicates
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.errors import DomainError


def requested_support(block: Any, uncertainty: Uncertainty, request: Any) -> Support | None:
    """The support that `request` fixes; None if it is to be chosen to suit the model."""
    sample, averaged = uncertainty.sample, isinstance(block.measure, KernelCVaR)
    if request is None and not averaged:
        return None
    if request is not None and np.ndim(request) > 0:
        points = read_points(request, "support", block.columns, block.aliases)
        if not (inside := uncertainty.domain.contains(points)).all():
            raise DomainError(
                f"Row {inside.argmin()} of support, {points[inside.argmin()]}, lies outside the "
                f"domain {uncertainty.domain!r}; drop it, or widen the domain."
            )
        return _weighed(uncertainty, *merge_duplicates(points, np.ones(len(points))), averaged)
    finite = uncertainty.finite_points
    if request is not None:
        count = as_count(request, "support", high=MAX_SUPPORT)
    else:
        count = len(sample) + int(np.clip(len(sample), 50, 400)) if finite is None else len(finite)
    whole = len(sample) <= (count if averaged else count // 2)
    start = Support(sample.points, np.zeros(len(sample))) if whole else uncertainty.core()
    points = uncertainty.spread(start, count).points
    return _weighed(uncertainty, points, np.ones(len(points)), averaged)


def _weighed(uncertainty: Uncertainty, points: Array, counts: Array, averaged: bool) -> Support:
    """The samples among the points share their count by their weights."""
    index = uncertainty.sample.index_of(points)
    weights = uncertainty.sample.weights[index[index >= 0]]
    counts[index >= 0] = counts[index >= 0].sum() * weights / (weights.sum() or 1)
    return Support(points, counts * averaged, routes=None)


def carried_over(support: Support, uncertainty: Uncertainty) -> Support:
    """The points of an earlier support that can still carry mass."""
    points = support.points
    usable = uncertainty.domain.contains(points)
    if not uncertainty.leaves_samples:
        usable &= uncertainty.sample.index_of(points) >= 0
    kept = Support(points, np.zeros(len(points)), owners=support.owners)[usable]
    return kept or uncertainty.core()
