"""Test the decision on rows that it has not seen, as they are and shifted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import kdro_pyomo as kd
from kdro_pyomo.arrays import Array
from kdro_pyomo.cli.choices import DEFAULT_TAIL
from kdro_pyomo.cli.study import Study
from kdro_pyomo.errors import DataError

SHIFTS = (-1.0, -0.5, 0.0, 0.5, 1.0)
FEWEST_ROWS, MOST_TEST_ROWS = 9, 2_000


@dataclass(frozen=True)
class Evidence:
    """A comparison by shift, where 0 is the held-out rows, and how it was made.

    Attributes
    ----------
    step : dict
        What a shift of 1 adds to each column.
    refitted : bool
        Whether the decisions were solved again without the held-out rows.
    """

    comparison: Any
    held_out: Any
    source: str
    step: dict[str, float]
    refitted: bool


def gather(study: Study) -> Evidence:
    if study.test is None:
        fitted, held_out, source = split(study.samples)
        model = study.refitted(fitted)
    else:
        fitted, held_out, model = study.samples, study.test, study.model
        source = f"the {len(held_out):,} rows of {study.options.test.name}"
        if seen := int((study.block.uncertainty.sample.index_of(_points(held_out)) >= 0).sum()):
            source += f", of which {seen:,} also occur among the samples"
    if len(held_out) > MOST_TEST_ROWS:
        held_out, source = _thinned(held_out), f"{MOST_TEST_ROWS:,} drawn at random from {source}"
    points, step = _points(held_out), _adverse_step(study, _points(_thinned(fitted)))
    lower, upper = study.block.uncertainty.domain.bounds()
    # A shift stops at the domain's edge, but a held-out row that lies beyond it stays there.
    limits = np.minimum(lower, points), np.maximum(upper, points)
    tests = {shift: np.clip(points + shift * step, *limits) for shift in SHIFTS}
    comparison = kd.compare(model, tests, tail=study.options.tail or DEFAULT_TAIL, **study.solving)
    steps = dict(zip(held_out.columns, step, strict=True))
    return Evidence(comparison, held_out, source, steps, study.test is None)


def split(samples: Any) -> tuple[Any, Any, str]:
    """The rows to decide on, the rows to test on, and which those are in words."""
    if len(samples) < FEWEST_ROWS:
        raise DataError(
            f"Fewer than {FEWEST_ROWS} rows are too few to hold some out; give others with --test."
        )
    count, varying = len(samples) // 3, samples.loc[:, samples.nunique() > 1]
    if any(c.is_monotonic_increasing or c.is_monotonic_decreasing for _, c in varying.items()):
        # The last rows of a sorted table are its extremes, which would favour caution.
        test = samples.sample(count, random_state=0)
        source = f"{count:,} random rows of the {len(samples):,}, since the table is sorted"
        return samples.drop(test.index), test, source
    return samples[:-count], samples[-count:], f"the last {count:,} of the {len(samples):,} rows"


def _adverse_step(study: Study, points: Array) -> Array:
    """How the mean moves as rows gain weight by their cost to the robust decision.

    It is scaled so that the column which moves most does so by one standard deviation.
    """
    evaluation, spread = study.block.evaluate(points), points.std(axis=0)
    costs = study.block.read().sign * evaluation.losses
    if np.isnan(costs).any() or np.ptp(costs) <= 1e-6 * np.abs(costs).max():
        # The data act through the constraints, so head for where those bind.
        return _towards_trouble(study, points, spread)
    return _scaled((costs - costs.mean()) @ (points - points.mean(axis=0)), spread)


def _towards_trouble(study: Study, points: Array, spread: Array) -> Array:
    lower, upper = study.block.uncertainty.domain.bounds()
    moves = np.random.default_rng(0).uniform(-1, 1, (100, len(spread))) * 1.5 * (upper - lower)
    moves = np.vstack([moves, -moves])
    failing = study.block.evaluate(points.mean(axis=0) + moves).status != "solved"
    step = _scaled(moves[failing].sum(axis=0), spread)
    return step if step.any() else spread


def _scaled(step: Array, spread: Array) -> Array:
    largest = np.max(np.abs(step[spread > 0] / spread[spread > 0]), initial=0)
    return step / largest if largest > 1e-12 else np.zeros(len(step))


def _thinned(rows: Any) -> Any:
    return rows.sample(MOST_TEST_ROWS, random_state=0) if len(rows) > MOST_TEST_ROWS else rows


def _points(rows: Any) -> Array:
    return np.ascontiguousarray(rows.to_numpy(float))
