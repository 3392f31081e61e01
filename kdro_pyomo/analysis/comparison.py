"""Set the Kernel DRO decision against the usual alternatives, on data that none has seen."""

from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from kdro_pyomo.ambiguity import CVaR
from kdro_pyomo.analysis.rivals import ROBUST, Rival, only_block, solve_rivals
from kdro_pyomo.analysis.scores import SCORES, scores, standard_error
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.errors import DataError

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
    solver, tol, executor
        As in `kd.solve`.

    Returns
    -------
    DataFrame
        Indexed by (data, decision), in the objective's sense. A column that ends in `_se` is a
        standard error, for independent rows. `attrs["decisions"]` holds each decision's values.

        - `status`: that of the solve; or "infeasible", "unbounded" or "failed" if there is no
          such decision, with the reason in `note`.
        - `mean`, `tail`: infinitely bad if a scenario is infeasible, NaN if one failed.
        - `violation_rate`: the share of scenarios that break a constraint or have no solution.
        - `unsolved`: the share without a solution; `solved_mean` is the mean of the others.
        - `difference`: `mean` less that of Kernel DRO, paired by scenario.
        - `objective`: what the decision's own problem promised.
    """
    CVaR(tail)  # Refuses a bad tail, as `read_tests` does bad tables, before any solve.
    tables = read_tests(only_block(model), tests)
    rivals = solve_rivals(model, solver=solver, tol=tol, executor=executor)
    return tabulate(rivals, tables, tail, executor)


def read_tests(block: Any, tests: Any) -> dict[Hashable, Array]:
    """The points of each table, by label."""
    if not isinstance(tests, Mapping) or (tests and set(tests) >= set(block.columns)):
        tests = {"test": tests}
    if not tests:
        raise DataError("tests is empty; pass a table, or a dict from a label to a table.")
    return {
        label: read_points(table, f"tests[{label!r}]", block.columns, block.aliases)
        for label, table in tests.items()
    }


def tabulate(
    rivals: Mapping[str, Rival],
    tables: Mapping[Hashable, Array],
    tail: float,
    executor: Executor | None = None,
) -> "pd.DataFrame":
    """The table that `compare` returns, for decisions that are already solved."""
    import pandas as pd

    sign = rivals[ROBUST].block.read().sign
    found = {name: rival for name, rival in rivals.items() if rival.result is not None}
    ends = np.cumsum([len(points) for points in tables.values()])
    # One evaluation for all tables compiles each decision's scenario once.
    points = np.vstack(list(tables.values()))
    outcomes = {name: r.block.evaluate(points, executor=executor) for name, r in found.items()}
    rows = []
    for start, end in zip([0, *ends], ends, strict=False):
        for name, rival in rivals.items():
            row: dict[str, Any] = {"status": rival.status, "note": rival.note}
            if rival.result is not None:
                losses, status = outcomes[name].losses[start:end], outcomes[name].status[start:end]
                row |= scores(losses, status, sign, tail) | {"objective": rival.result.objective}
                if ROBUST in outcomes:
                    excess = losses - outcomes[ROBUST].losses[start:end]
                    row |= {"difference": excess.mean(), "difference_se": standard_error(excess)}
            rows.append(row)
    index = pd.MultiIndex.from_product(
        [pd.Index(list(tables), tupleize_cols=False), list(rivals)], names=["data", "decision"]
    )
    frame = pd.DataFrame(rows, index=index, columns=COLUMNS)
    frame.attrs = {
        "decisions": {name: r.result.decision for name, r in found.items() if r.result},
        "sense": "minimize" if sign > 0 else "maximize",
        "tail": tail,
    }
    return frame
