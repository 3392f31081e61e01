"""A comparison in words and table cells."""

import math
from typing import Any

from scipy.stats import t as student

from kdro_pyomo.analysis.rivals import ROBUST
from kdro_pyomo.cli.wording import decision_values, for_command_line, number


def rows(comparison: Any, shift: float, tol: float) -> list[dict[str, str]]:
    """The cells of each decision on one data set. One that does not exist has only `absent`."""
    table = comparison.loc[shift]
    sign = 1 if comparison.attrs["sense"] == "minimize" else -1
    sizes = table["mean"].abs()
    scale = sizes[sizes < math.inf].median()
    found = []
    for name, row in table.iterrows():
        cells = {"name": name}
        if math.isnan(row["count"]):
            cells["absent"] = f"No such decision ({row['status']}). {for_command_line(row['note'])}"
        else:
            cells |= {key: _estimate(row, key, scale) for key in ("mean", "tail", "difference")}
            cells |= {
                "violations": f"{row['violation_rate']:.1%} ± {row['violation_rate_se']:.1%}",
                "verdict": "" if name == ROBUST else verdict(row, table.loc[ROBUST], sign, tol),
                "status": "" if row["status"] == "converged" else row["status"],
            }
            if row["unsolved"]:
                cells["mean"] = f"none: {row['unsolved']:.1%} unsolved"
            if name == ROBUST:
                cells["difference"] = ""
        found.append(cells)
    return found


def verdict(row: Any, robust: Any, sign: float, tol: float) -> str:
    """How a decision's mean stands to Kernel DRO's, by a paired t test at 95%."""
    excess = row["violation_rate"] - robust["violation_rate"]
    violations = f"violates {'more' if excess > 0 else 'less'} often" if excess else ""
    difference, error = row["difference"], row["difference_se"]
    if not math.isfinite(difference + error):
        return violations if math.isfinite(excess) else ""
    # Below the solves' own accuracy, even a steady difference means nothing.
    if abs(difference) <= max(student.ppf(0.975, row["count"] - 1) * error, tol * abs(row["mean"])):
        mean = "no clear difference"
    else:
        mean = "worse mean" if sign * difference > 0 else "better mean"
    return "; ".join(filter(None, [mean, violations]))


def decisions(comparison: Any) -> dict[str, dict[str, str]]:
    """Each decision's values as text."""
    return {name: decision_values(found) for name, found in comparison.attrs["decisions"].items()}


def _estimate(row: Any, key: str, scale: float) -> str:
    level, error = row[key], row[f"{key}_se"]
    if not math.isfinite(level):
        return "-"
    spread = f" ± {number(error, scale, 5)}" if math.isfinite(error) else ""
    return number(level, scale, 5) + spread
