"""Starts from which to check that a local solver did not stop on a saddle, a ridge or a kink.

Variables left at 0 often make a model symmetric, and then no gradient leads away.
"""

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.solving.problem import Problem, Step

UNMOVED = 1e-4
NUDGE = 0.1


def nudged(problem: Problem, start: Array, step: Step, warm: bool) -> list[Array]:
    """Two decisions on either side of `step`'s, or none if nothing casts doubt on it."""
    outer, z = problem.outer, step.z
    spans = np.maximum(np.abs(z), np.minimum(outer.upper - outer.lower, 1))
    inside = np.minimum(z - outer.lower, outer.upper - z) > UNMOVED * spans
    inside[: len(problem.parts)] = False
    unmoved = inside & (np.abs(z - start) <= UNMOVED * spans)
    downhill = _most_concave(step.hessian, spans, inside)
    # An earlier solve's decision has been checked, and is expected to move little.
    if (unmoved.any() and downhill.any()) if warm else (unmoved.any() or downhill.any()):
        direction = downhill + unmoved * np.random.default_rng(0).uniform(0.4, 0.8, len(z))
        move = NUDGE * spans * direction
        return [_within_reason(problem, z, side * move) for side in (1, -1)]
    return []


def _within_reason(problem: Problem, z: Array, move: Array) -> Array:
    """Shorten a move that, for decisions in tiny units, would leave the losses' scale."""
    for share in 1e-2 ** np.arange(5):
        there = np.clip(z + share * move, problem.outer.lower, problem.outer.upper)
        pairs = zip(problem.parts, problem.outcomes(there), strict=True)
        if all((np.abs(o.signals[:, 0]) <= 1e6 * part.scales[0]).all() for part, o in pairs):
            break
    return there


def _most_concave(hessian: Array | None, spans: Array, inside: Array) -> Array:
    direction = np.zeros(len(spans))
    if hessian is not None and inside.any():
        scaled = (hessian * np.outer(spans, spans))[np.ix_(inside, inside)]
        values, vectors = np.linalg.eigh(scaled)
        if values[0] < -1e-6 * max(values[-1], 1):
            direction[inside] = vectors[:, 0]
    return direction
