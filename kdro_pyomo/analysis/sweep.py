"""The decision and its cost along a list of radii."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from kdro_pyomo.ambiguity import AmbiguitySet
from kdro_pyomo.analysis.series import Series, Solved, find_block, read_radii, sets_at
from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.parallel import Parcel, run_each
from kdro_pyomo.solving.progress import QUIET_SECONDS

if TYPE_CHECKING:
    import pandas as pd

RADII_A_TASK = 4

Row = dict[str, Any]


def sweep(
    model: Any,
    radii: Iterable[float],
    *,
    ambiguity: Callable[[float], AmbiguitySet] | None = None,
    test: Any = None,
    block: Any = None,
    solver: Any = None,
    tol: float = 1e-3,
    progress: Any = None,
    executor: Executor | None = None,
) -> "pd.DataFrame":
    """Solve the model at each radius, starting from its neighbour's solution.

    The model is left as it was.

    Parameters
    ----------
    model : Block
    radii : list of float
    ambiguity : callable, optional
        From a radius to the set. Left out, the one radius of the block's own set varies.
    test : array or DataFrame, optional
        Samples on which to evaluate each decision.
    block : DRORobustify or str, optional
        The block whose set varies; needed if the model has several.
    solver, tol
        As in `kd.solve`.
    progress : bool or callable, optional
        Left out, a slow sweep shows a bar on a terminal. A callable gets each finished row, as a
        dict, in the order of solving.
    executor : concurrent.futures.Executor, optional
        Each task takes four neighbouring radii. The objectives agree with a serial sweep's to
        `tol`, unless a nonconvex model leads the two to different local optima.

    Returns
    -------
    DataFrame
        A row a radius, in the order given: `radius`, `status`, `objective`, `gap`, `rounds`, and
        then the decision by name. A radius without a decision has the status "infeasible",
        "unbounded", "empty" (the set is) or "failed", and `attrs["notes"][radius]` says why.

        With `test`, `test_mean` and `test_violations` precede the decision: the block's mean
        loss, NaN if a scenario has none, and the share of samples that break a constraint.
    """
    import pandas as pd

    (block, position), radii = find_block(model, block), read_radii(radii)
    sets = list(sets_at(block, radii, ambiguity).items())
    points = None if test is None else read_points(test, "test", block.columns, block.aliases)
    recipe = model, position, solver, as_number(tol, "tol", 1e-9, 1)
    rows: dict[float, Row] = {}
    notes: dict[float, list[str]] = {}
    with _counting(progress, len(sets)) as report:
        for row, said in _solutions(recipe, sets, points, executor):
            rows[row["radius"]] = row
            notes |= {row["radius"]: said} if said else {}
            report(row)
    table = pd.DataFrame([rows[radius] for radius in radii])
    table.attrs["notes"] = notes
    return table


def _solutions(
    recipe: tuple, sets: list, test: Array | None, executor: Executor | None
) -> Iterator[tuple[Row, list[str]]]:
    if executor is None:
        yield from _chain(recipe, sets, test)
        return
    starts = range(0, len(sets), RADII_A_TASK)
    parcel = Parcel((recipe, sets, test))
    for rows in run_each(_stretch, [(parcel, start) for start in starts], executor):
        yield from rows


def _stretch(parcel: Parcel, start: int) -> list[tuple[Row, list[str]]]:
    recipe, sets, test = parcel.open()
    return list(_chain(recipe, sets[start : start + RADII_A_TASK], test))


def _chain(recipe: tuple, sets: list, test: Array | None) -> Iterator[tuple[Row, list[str]]]:
    series = Series(*recipe)
    for radius, ambiguity in sets:
        solved = series.solve(radius, ambiguity)
        yield _row(radius, solved, series.block, test), solved.notes


def _row(radius: float, solved: Solved, block: Any, test: Array | None) -> Row:
    row: Row = {"radius": radius}
    row |= {name: getattr(solved, name) for name in ("status", "objective", "gap", "rounds")}
    if test is not None:
        row["test_mean"] = row["test_violations"] = np.nan
        if solved.decision is not None:
            evaluation = block.evaluate(test)
            row["test_mean"] = float(evaluation.losses.mean())
            row["test_violations"] = float((evaluation.status != "solved").mean())
    # The user may well have a variable called `radius` or `gap`.
    decision = (solved.decision or {}).items()
    return row | {f"decision.{name}" if name in row else name: value for name, value in decision}


@contextmanager
def _counting(progress: Any, total: int) -> Iterator[Callable[[Row], Any]]:
    if callable(progress):
        yield progress
        return
    from tqdm import tqdm

    hidden = None if progress is None else not progress  # None: hidden unless on a terminal.
    delay = 0 if progress else QUIET_SECONDS
    with tqdm(total=total, unit="radius", disable=hidden, delay=delay, leave=bool(progress)) as bar:
        yield lambda row: bar.update()
