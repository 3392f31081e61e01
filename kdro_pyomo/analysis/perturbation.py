"""Move the samples to raise their mean loss, while they stay in an MMD ball: program (24)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdro_pyomo.analysis.evaluation import solved_carefully
from kdro_pyomo.analysis.worst_case import worst_case
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import DataError, SizeLimitError
from kdro_pyomo.features.kernel_space import KernelSpace
from kdro_pyomo.features.space import Space
from kdro_pyomo.scenarios.outcome import Outcome, State

MAX_SAMPLES = 2_000
ROUNDS, STEPS = 25, 80
FIRST_PENALTY = 30.0  # A lower one lets every start slide to the same corner.
MEMORY = 8  # A step only has to beat the lowest of this many before it.


@dataclass(frozen=True, eq=False)
class Position:
    """Moved samples. `overshoot` is distance / radius - 1; slopes are per unit of weight."""

    points: Array
    outcome: Outcome
    loss: float
    overshoot: float
    loss_slopes: Array
    overshoot_slopes: Array

    def merit(self, price: float, penalty: float) -> tuple[float, Array]:
        """The augmented Lagrangian and its slopes."""
        force = max(price + penalty * self.overshoot, 0)
        return self.loss - force**2 / (
            2 * penalty
        ), self.loss_slopes - force * self.overshoot_slopes


def perturbed(part: Part, space: Space, radius: float, tol: float) -> tuple[Array, Outcome]:
    """The best of a few local optima; or a position at which some scenario has no solution."""
    uncertainty, evaluator = part.uncertainty, part.evaluator
    samples, weights = uncertainty.sample.points, uncertainty.sample.weights
    if not uncertainty.leaves_samples:
        return samples, solved_carefully(part, samples)
    _check(part, radius)
    outcome, distance = solved_carefully(part, samples), _distance(space, radius)
    if outcome.state.any():
        return samples, outcome
    channels, widths = np.zeros(len(samples), dtype=int), uncertainty.widths
    steepest = np.abs(np.nan_to_num(evaluator.slopes(samples, outcome, channels)) * widths).max()
    scale = max(np.ptp(outcome.signals[:, 0]), 0.1 * steepest) or 1.0

    def at(points: Array, start: Array) -> Position:
        points = uncertainty.domain.project(points)
        found, (length, away) = evaluator.solve(points, start), distance(points)
        slopes = np.nan_to_num(evaluator.slopes(points, found, channels), posinf=0, neginf=0)
        loss = np.inf if (found.state != State.SOLVED).any() else weights @ found.signals[:, 0]
        return Position(
            points, found, loss / scale, length / radius - 1, slopes / scale, away / radius
        )

    home, tol = at(samples, outcome.own), max(tol, 1e-7)
    ends = [_optimum(at, home, home, weights, widths, tol)]
    if np.isfinite(ends[0].loss):
        for points in _rounded_worst_cases(part):
            start = at(points, evaluator.starts(points))
            ends += [_optimum(at, home, start, weights, widths, tol)] if start.loss < np.inf else []
    best = max(ends, key=lambda end: end.loss)
    return best.points, best.outcome


def _rounded_worst_cases(part: Part) -> list[Array]:
    """Starts that the samples could not climb to: the true worst case, as that many atoms."""
    worst, uncertainty = worst_case(part, 1e-3), part.uncertainty
    weights, rng = uncertainty.sample.weights, np.random.default_rng(0)
    order, starts = np.lexsort(worst.points.T[::-1]), []
    for phase in (0.2, 0.5, 0.8):
        quantiles = np.cumsum(weights) - phase * weights
        atoms = np.searchsorted(np.cumsum(worst.weights[order]), quantiles).clip(max=len(order) - 1)
        points = worst.points[order[atoms]]
        # Atoms on one spot would never part.
        starts.append(points + 0.01 * uncertainty.widths * rng.standard_normal(points.shape))
    return starts


def _optimum(
    at: Callable[[Array, Array], Position],
    best: Position,
    here: Position,
    weights: Array,
    widths: Array,
    tol: float,
) -> Position:
    """The method of multipliers from `here`. `best` lies in the ball, as does the result."""
    price, penalty = 0.0, FIRST_PENALTY
    for _ in range(ROUNDS):
        before, here = here, _climb(at, here, weights, widths, price, penalty, tol)
        inside = here if here.overshoot <= 0 else _pulled_in(at, best, here)
        best = inside if inside.loss > best.loss else best
        if not np.isfinite(best.loss):
            break
        if not np.isfinite(here.loss):  # Outside the ball, so that scenario proves nothing.
            here, penalty = best, 10 * penalty
        elif abs(here.loss - before.loss) + max(here.loss - best.loss, 0) < tol:
            break
        price = max(price + penalty * here.overshoot, 0)
        penalty *= 3 if here.overshoot > max(0.25 * abs(before.overshoot), tol) else 1
    return best


def _climb(
    at: Callable[[Array, Array], Position],
    here: Position,
    weights: Array,
    widths: Array,
    price: float,
    penalty: float,
    tol: float,
) -> Position:
    """Projected gradient ascent of the merit, with Barzilai and Borwein's rate."""
    height, slopes = here.merit(price, penalty)
    heights, rate = [height], 0.01 / max(np.abs(slopes * widths).max(), 1e-12)
    for _ in range(STEPS):
        trial = at(here.points + rate * slopes * widths**2, here.outcome.own)
        move, (height, new_slopes) = trial.points - here.points, trial.merit(price, penalty)
        if not np.isfinite(trial.loss):
            return trial
        if height < min(heights[-MEMORY:]):
            rate /= 4
            continue
        bend = weights @ np.vecdot(move, slopes - new_slopes)
        rate = weights @ np.vecdot(move, move / widths**2) / bend if bend > 0 else 4 * rate
        here, slopes, rate = trial, new_slopes, min(rate, 1e6)
        heights.append(height)
        if len(heights) > MEMORY and np.ptp(heights[-MEMORY:]) < 0.01 * tol:
            break
    return here


def _pulled_in(at: Callable[[Array, Array], Position], inside: Position, out: Position) -> Position:
    """The farthest position in the ball that bisection finds between the two."""
    for _ in range(12):
        middle = at((inside.points + out.points) / 2, inside.outcome.own)
        inside, out = (middle, out) if middle.overshoot <= 0 else (inside, middle)
    return inside


def _distance(space: Space, radius: float) -> Callable[[Array], tuple[float, Array]]:
    """From moved samples, their distance to the sample, and the witness's slope at each."""
    samples, weights = space.sample.points, space.sample.weights

    def by_kernel(points: Array) -> tuple[float, Array]:
        both, signed = np.vstack([points, samples]), np.r_[weights, -weights]
        values, slopes = space.kernel.expand_with_gradient(both, both, signed)
        length = np.sqrt(max(signed @ values, 1e-300))
        return length, slopes[: len(points)] / max(length, 1e-6 * radius)

    if isinstance(space, KernelSpace):
        return by_kernel
    basis = space.basis(samples[:1], radius)
    features, centre = basis.features, basis.features.mean(samples, weights)
    inverse = None if basis.metric is None else np.linalg.inv(basis.metric)

    def by_features(points: Array) -> tuple[float, Array]:
        offset = features.mean(points, weights) - centre
        offset = offset if inverse is None else offset @ inverse
        length = float(np.linalg.norm(offset))
        heights = (offset if inverse is None else inverse @ offset) / max(length, 1e-6 * radius)
        return length, features.expand_with_gradient(points, heights)[1]

    return by_features


def _check(part: Part, radius: float) -> None:
    uncertainty = part.uncertainty
    if uncertainty.domain.points is not None or radius == 0:
        raise DataError(
            f"method='perturbation' needs room to move the samples, and {uncertainty.ambiguity!r} "
            f"on {uncertainty.domain!r} has no interior; use method='support' or 'exchange'."
        )
    if len(uncertainty.sample) > MAX_SAMPLES:
        raise SizeLimitError(
            f"method='perturbation' moves at most {MAX_SAMPLES:,} distinct samples, not "
            f"{len(uncertainty.sample):,}; use method='support' or 'exchange'."
        )
