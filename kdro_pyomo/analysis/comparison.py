"""Set the Kernel DRO decision against the usual alternatives, on data that none has seen."""

from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from kdro_pyomo.ambiguity import CVaR
from kdro_pyomo.analysis.rivals import NAMES, ROBUST, Rival, try_rival
from kdro_pyomo.analysis.scores import SCORES, scores, standard_error
from kdro_pyomo.analysis.series import find_block
from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.errors import DataError, ModelError
from kdro_pyomo.parallel import Parcel, run_all
from kdro_pyomo.scenarios.components import names_of
from kdro_pyomo.scenarios.survey import Survey

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["status", *SCORES, "difference", "difference_se", "objective", "note"]


def compare(
    model: Any,
    tests: Any,
    *,
    tail: float = 0.05,
    solver: Any = None,
    tol: float = 1e-3,
    executor: Executor | None = None,
) -> "pd.DataFrame":
    """Score four decisions on test data. The model is left as it is.

    The decisions are "nominal" (for the values that the model holds, or for the sample mean if
    it has none inside the domain's bounds), "sample average", "Kernel DRO" (the block as it is)
    and "worst case" (for any distribution on the domain).

    Parameters
    ----------
    model : Block
        With one `DRORobustify` block. The loss that is scored is that block's.
    tests : table or dict
        One row a scenario; or tables by label, such as "held out" or the size of a shift.
    tail : float
        The share of worst scenarios that the column `tail` averages.
    solver, tol
        As in `kd.solve`.
    executor : concurrent.futures.Executor, optional
        Each decision is a task.

    Returns
    -------
    DataFrame
        Indexed by (data, decision), in the objective's sense. A column that ends in `_se` is a
        standard error, for independent rows. `attrs["decisions"]` holds each decision's values.

        - `status`: that of the solve; or "infeasible", "unbounded", "empty" or "failed" if
          there is no such decision, with the reason in `note`.
        - `mean`, `tail`: infinitely bad if a scenario is infeasible, NaN if one failed.
        - `violation_rate`: the share of scenarios that break a constraint or have no solution.
        - `unsolved`: the share without a solution; `solved_mean` is the mean of the others.
        - `difference`: `mean` less that of Kernel DRO, paired by scenario.
        - `objective`: what the decision's own problem promised.
    """
    if hasattr(model, "component_objects") and len(blocks := Survey(model).robustifiers) > 1:
        raise ModelError(
            f"compare takes a model with one block, and this has {names_of(blocks)}; remove the "
            "others, or score each with block.evaluate(samples)."
        )
    (block, position), tail = find_block(model, None), float(CVaR(tail).tail)
    tables = _read_tests(block, tests)
    # One evaluation for all tables compiles each decision's scenario once.
    recipe = model, position, solver, as_number(tol, "tol", 1e-9, 1)
    job = recipe, np.vstack(list(tables.values()))
    content = job if executor is None else Parcel(job)
    rivals = run_all(try_rival, [(content, name) for name in NAMES], executor)
    return _tabulate(dict(zip(NAMES, rivals, strict=True)), tables, block.read().sign, tail)


def _read_tests(block: Any, tests: Any) -> dict[Hashable, Array]:
    # A dict of columns is one table, as it is for `samples`.
    if not isinstance(tests, Mapping) or set(tests) >= set(block.columns):
        tests = {"test": tests}
    if not tests:
        raise DataError("tests is empty; pass a table, or a dict from a label to a table.")
    return {
        label: read_points(table, f"tests[{label!r}]", block.columns, block.aliases)
        for label, table in tests.items()
    }


def _tabulate(
    rivals: dict[str, Rival], tables: dict[Hashable, Array], sign: float, tail: float
) -> "pd.DataFrame":
    import pandas as pd

    ends = np.cumsum([0, *map(len, tables.values())])
    rows = [
        _row(rival, rivals[ROBUST], slice(*part), sign, tail)
        for part in pairwise(ends)
        for rival in rivals.values()
    ]
    levels = [pd.Index(list(tables), tupleize_cols=False), list(rivals)]
    # Levels in the order given keep the index sorted, which `frame.loc[data, decision]` needs.
    codes = np.divmod(np.arange(len(rows)), len(rivals))
    frame = pd.DataFrame(rows, pd.MultiIndex(levels, codes, names=["data", "decision"]), COLUMNS)
    decisions = {name: rival.solved.decision for name, rival in rivals.items()}
    frame.attrs = {
        "decisions": {name: values for name, values in decisions.items() if values is not None},
        "sense": "minimize" if sign > 0 else "maximize",
        "tail": tail,
    }
    return frame


def _row(rival: Rival, robust: Rival, part: slice, sign: float, tail: float) -> dict[str, Any]:
    solved = rival.solved
    row = {"status": solved.status, "objective": solved.objective, "note": " ".join(solved.notes)}
    if rival.losses is None or rival.status is None:
        return row
    row |= scores(rival.losses[part], rival.status[part], sign, tail)
    if robust.losses is not None:
        excess = rival.losses[part] - robust.losses[part]
        row |= {"difference": excess.mean(), "difference_se": standard_error(excess)}
    return row
