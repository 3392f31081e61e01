"""Choose the radius whose decisions do best on held-out rows."""

import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from kdro_pyomo.ambiguity import AmbiguitySet, NormBall
from kdro_pyomo.analysis.held_out import Judge, Trial
from kdro_pyomo.analysis.resampling import bootstrap
from kdro_pyomo.analysis.series import Series, Solved, find_block, read_radii, sets_at
from kdro_pyomo.arrays import Array, as_count, as_number, as_weights
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.errors import DataError, InfeasibleError, SolverError
from kdro_pyomo.parallel import Parcel, run_all

if TYPE_CHECKING:
    import pandas as pd

BOOTSTRAP_MULTIPLES = (0, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2)


class ValidatedRadius(float):
    """A radius, with the evidence for it.

    Attributes
    ----------
    scores : DataFrame
        A row for each radius tried, smallest first. `score` is the held-out objective; NaN if a
        row had no solution. `violation` is 0 if the constraints held as the model asks. `status`
        is "converged" if every fold's solve did, and otherwise that of one that did not.
    """

    scores: "pd.DataFrame"


def cross_validate(
    model: Any,
    radii: Iterable[float] | None = None,
    *,
    folds: int = 5,
    time_ordered: bool = False,
    seed: int = 0,
    samples: Any = None,
    weights: Any = None,
    ambiguity: Callable[[float], AmbiguitySet] | None = None,
    block: Any = None,
    solver: Any = None,
    tol: float = 1e-3,
    executor: Executor | None = None,
) -> ValidatedRadius:
    """The radius whose decisions do best on rows that they have not seen.

    The score is the model's objective, with the block's risk replaced by its measure of the
    held-out losses. Only the radii that miss the constraints least compete, and a warning says
    if even those miss them. Of scores within `tol` of the best, the largest radius wins.

    This aims at a good decision. Unlike `bootstrap`, it does not make the objective a bound
    on the true risk. The model is left as it was.

    Parameters
    ----------
    model : Block
    radii : list of float, optional
        Left out: 0, and the `bootstrap` radius times 1/32, 1/16, ..., 2. That needs a kernel ball.
    folds : int
    time_ordered : bool
        Cut the rows, oldest first, into `folds` + 1 stretches, and test each but the first on a
        decision from those before it. Otherwise the folds are random.
    seed : int
    samples, weights : array or DataFrame, optional
        The block's own if left out.
    ambiguity, block, solver, tol
        As in `kd.sweep`.
    executor : concurrent.futures.Executor, optional
        Each fold is a task.

    Returns
    -------
    float
        Its attribute `scores` is the table behind the choice.
    """
    (block, position), tol = find_block(model, block), as_number(tol, "tol", 1e-9, 1)
    points, weights = _rows(block, samples, weights)
    splits = _splits(len(points), folds, time_ordered, as_count(seed, "seed", 0))
    if radii is None:
        radii = _default_radii(block, ambiguity, points, weights, seed)
    sets = sets_at(block, read_radii(radii), ambiguity)
    job = (model, position, solver, tol), sets, points, weights
    content = job if executor is None else Parcel(job)
    outcomes = run_all(_fold, [(content, *split) for split in splits], executor)
    judge = Judge(model, position)
    scores = _table(judge, dict(zip(sets, zip(*outcomes, strict=True), strict=True)))
    chosen = ValidatedRadius(_best(scores, judge.outer.sign, tol))
    chosen.scores = scores
    return chosen


def _rows(block: Any, samples: Any, weights: Any) -> tuple[Array, Array]:
    if samples is not None:
        points = read_points(samples, "samples", block.columns, block.aliases)
    elif weights is not None:
        raise DataError("cross_validate got weights without samples; pass both.")
    else:
        points, weights = block.observations
    weights = as_weights(weights, len(points))
    return points[weights > 0], weights[weights > 0]


def _splits(count: int, folds: Any, time_ordered: bool, seed: int) -> list[tuple[Array, Array]]:
    """For each fold, the rows to fit on and the rows to test on."""
    pieces = as_count(folds, "folds", 1 if time_ordered else 2) + bool(time_ordered)
    if pieces > count:
        raise DataError(
            f"folds is {folds}, which takes {pieces} rows, and there are {count}; pass fewer "
            "folds, or more samples."
        )
    rows = np.arange(count)
    if time_ordered:
        return [(rows[: test[0]], test) for test in np.array_split(rows, pieces)[1:]]
    tests = np.array_split(np.random.default_rng(seed).permutation(count), pieces)
    return [(np.delete(rows, test), test) for test in tests]


def _default_radii(block: Any, ambiguity: Any, points: Array, weights: Array, seed: int) -> Array:
    example = sets_at(block, [1.0], ambiguity)[1.0]
    sized = [part for part in example.walk() if part.radius is not None]
    if len(sized) != 1 or not isinstance(sized[0], NormBall):
        raise DataError(f"There are no default radii for a {type(example).__name__}; pass radii.")
    kernel = block.uncertainty.setting.space(sized[0].kernel).kernel
    return bootstrap(points, kernel, weights=weights, seed=seed) * np.array(BOOTSTRAP_MULTIPLES)


def _fold(content: Any, train: Array, test: Array) -> list[tuple[Solved, Trial | None]]:
    recipe, sets, points, weights = content.open() if isinstance(content, Parcel) else content
    series = Series(*recipe, samples=points[train], weights=weights[train])
    judge, outcomes = Judge(series.model, recipe[1]), []
    for radius, ambiguity in sets.items():
        solved = series.solve(radius, ambiguity)
        trial = None if solved.decision is None else judge.trial(points[test], weights[test])
        outcomes.append((solved, trial))
    return outcomes


def _table(judge: Judge, outcomes: dict[float, tuple]) -> "pd.DataFrame":
    import pandas as pd

    rows, failures = [], []
    for radius, pairs in sorted(outcomes.items()):
        solves, trials = zip(*pairs, strict=True)
        worst = max(solves, key=lambda s: (s.decision is None, s.status != "converged"))
        failures += [(radius, worst)] if worst.decision is None else []
        verdict = (np.nan, np.nan) if worst.decision is None else judge.verdict(list(trials))
        rows.append((radius, *verdict, worst.status))
    if len(failures) == len(rows):
        radius, solved = failures[0]
        raise (InfeasibleError if solved.status == "infeasible" else SolverError)(
            f"No radius gave a decision on every fold. At radius {radius:g}: {solved.notes[0]}"
        )
    return pd.DataFrame(rows, columns=["radius", "score", "violation", "status"])


def _best(scores: "pd.DataFrame", sign: int, tol: float) -> float:
    least = scores["violation"].min()
    rivals = scores[scores["violation"] <= least + 1e-9]
    if least > 0 and rivals["radius"].any():
        # Radius 0 guards the samples only, so it saves by missing the same rows by more.
        rivals = rivals[rivals["radius"] > 0]
    losses = (sign * rivals["score"]).fillna(np.inf)
    radius = rivals["radius"][losses <= losses.min() + tol * abs(losses.min())].max()
    if least > 0:
        warnings.warn(
            f"At every radius, the held-out rows miss the constraints; least, by {least:.3g}, "
            f"at {radius:g}. Try larger radii, or a domain that holds all the samples.",
            stacklevel=3,
        )
    return float(radius)
