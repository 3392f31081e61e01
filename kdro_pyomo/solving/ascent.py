"""Projected gradient ascent from many starts at once."""

import numpy as np
from scipy.spatial.distance import cdist

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.landscape import Landscape

MERGING_DISTANCE = 0.003  # In widths of the domain.


def ascend(
    landscape: Landscape,
    points: Array,
    outcome: Outcome,
    channels: Array,
    enough: Array,
    steps: int,
) -> tuple[Array, Outcome]:
    """Climb each point's channel until a step would gain less than its entry of `enough`.

    A climb that reaches a point whose scenario has no solution ends there.
    """
    domain, widths = landscape.uncertainty.domain, landscape.uncertainty.widths
    points, live = points.copy(), np.arange(len(points))
    heights, slopes = landscape.along(points, channels, outcome)
    slopes *= widths
    rates = 0.05 / np.abs(slopes).max(axis=1).clip(1e-12)
    margins, doubts = bool(channels.max() >= len(landscape.conditions)), np.zeros(len(points))
    for _ in range(steps):
        trial = domain.project(
            points[live] + (rates[live, None] * slopes[live]).clip(-1e3, 1e3) * widths
        )
        moves = (trial - points[live]) / widths
        # One short step may only mean a narrow valley, so a climb ends after three.
        promise = np.vecdot(moves, slopes[live])
        # A climb far below 0 must gain more to matter.
        wanted = np.maximum(enough[live], -0.02 * heights[live])
        doubts[live] = np.where(promise < wanted, doubts[live] + 1, 0)
        going = (doubts[live] < 3) & (promise > 1e-3 * wanted)
        going &= ~_overtaken(points / widths, heights, channels, live)
        live, trial, moves = live[going], trial[going], moves[going]
        if not len(live):
            break
        found = landscape.solve(trial, outcome.own[live], margins)
        new_heights, new_slopes = landscape.along(trial, channels[live], found)
        new_slopes *= widths
        stuck = found.state != State.SOLVED
        better = (new_heights > heights[live]) | stuck
        # Barzilai and Borwein's rate, from the curvature along the step.
        bend, length = np.vecdot(moves, slopes[live] - new_slopes), np.vecdot(moves, moves)
        rate = np.where(bend > 0, length / bend.clip(1e-300), 4 * rates[live])
        rates[live] = np.minimum(rate, np.where(better, 100, 0.3) * rates[live]).clip(max=1e12)
        moved = live[better]
        points[moved], outcome[moved] = trial[better], found[better]
        heights[moved], slopes[moved] = new_heights[better], new_slopes[better]
        if not len(live := live[~stuck]):
            break
    return points, outcome


def _overtaken(points: Array, heights: Array, channels: Array, live: Array) -> Array:
    """Which climbs have come right next to a higher one, and would only repeat it."""
    if len(points) > 500:
        return np.zeros(len(live), dtype=bool)
    close = (cdist(points[live], points) < MERGING_DISTANCE) & (channels[live, None] == channels)
    return (close & (heights > heights[live, None])).any(axis=1)


def leap(landscape: Landscape, points: Array, outcome: Outcome, channels: Array) -> Array:
    """The distinct points of the domain that lie farthest along the channels' gradients.

    A climb cannot leave its part of a domain that is not convex.
    """
    domain, widths = landscape.uncertainty.domain, landscape.uncertainty.widths
    slopes = landscape.along(points, channels, outcome)[1] * widths
    slopes /= np.abs(slopes).max(axis=1, keepdims=True).clip(1e-300)
    slopes = np.unique(slopes.round(6), axis=0)
    far = np.mean(domain.bounds(), axis=0) + 1e6 * slopes * widths
    return np.unique(domain.project(domain.project(far)), axis=0)  # Twice, for rounding.


def hop(
    landscape: Landscape, points: Array, outcome: Outcome, channels: Array, steps: int
) -> tuple[Array, Outcome]:
    """Mirror one coordinate at a time, for as long as that gains.

    In many dimensions most vertices are local maxima, which no gradient leads out of.
    """
    domain, (count, dim) = landscape.uncertainty.domain, points.shape
    points, live, across = points.copy(), np.arange(count), np.add(*domain.bounds())
    heights = landscape.heights(points, outcome)[live, channels]
    for _ in range(steps):
        mirrored = np.where(np.eye(dim), across - points[live, None], points[live, None])
        trial = domain.project(mirrored.reshape(-1, dim))
        found = landscape.solve(trial, np.repeat(outcome.own[live], dim, axis=0))
        gains = landscape.heights(trial, found)[
            np.arange(len(trial)), np.repeat(channels[live], dim)
        ]
        gains[(found.state != State.SOLVED) & landscape.matters(trial)] = np.inf
        best = gains.reshape(-1, dim).argmax(axis=1) + dim * np.arange(len(live))
        better = gains[best] > heights[live] + 1e-12
        live, best = live[better], best[better]
        points[live], outcome[live], heights[live] = trial[best], found[best], gains[best]
        if not len(live := live[np.isfinite(heights[live])]):
            break
    return points, outcome
