"""The command's options."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from kdro_pyomo.cli.wording import release
from kdro_pyomo.errors import DataError

SETS = ("mmd", "wasserstein", "contamination", "empirical", "sample-hull", "any")
KERNELS = ("gaussian", "laplacian", "matern", "linear", "quadratic")
RADIUS_RULES = ("auto", "cv")

_EPILOG = """\
example:
  kdro solve farmer.py --samples history.csv --radius 0.1 --first-stage acres --report out.html

exit codes:
  0 done   1 internal error   2 bad input   3 infeasible or unbounded
  4 incomplete result   5 solver missing or failed   130 interrupted"""


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        raise DataError(f"{message}; see `{self.prog} --help`.")


def make_parser() -> ArgumentParser:
    summary = "Make a Pyomo model's decision robust to a shift in its data."
    parser = _Parser(prog="kdro", description=summary, epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"kdro {release()}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose, groups in (
        ("solve", "find the robust decision", [_inputs, _solve, _problem]),
        ("sweep", "solve at several radii", [_inputs, _sweep, _problem]),
        ("evaluate", "score a saved decision on new data", [_inputs, _evaluate]),
        ("doctor", "check which solvers work", []),
    ):
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        for add in groups:
            add(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.add_argument("--debug", action="store_true", help="show an error's traceback")
    return parser


# fmt: off
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
_NAMES: dict[str, Any] = {"metavar": "NAME", **_LIST}
_FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}


def _inputs(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("model and data").add_argument
    add("model", type=Path, help="Python file with a model, or a function that creates one")
    add("data", type=Path, nargs="*", default=[], help=".dat files for an AbstractModel")
    add("--samples", required=True, help="CSV, TSV, xlsx or Parquet; a row a sample", **_FILE)
    add("--model-name", metavar="NAME", help="the model or function, if the file has several")
    add("--ignore", help="columns to leave out", **_NAMES)
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where it is ambiguous")
    add("--sheet", metavar="NAME", help="the workbook's sheet")


def _solve(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--radius", type=_radius, help="a number, auto (bootstrap; the default) or cv (validated)")
    add("--time-limit", type=_number(), metavar="SECONDS", help="for the solve")
    add("--search", choices=("local", "global"), default="local", help="global proves the bound")
    add("--output", help="save the decision as JSON, for `kdro evaluate`", **_FILE)
    add("--report", help="write a self-contained HTML page", **_FILE)
    add("--test", help="held-out data for the report (default: a third of the samples)", **_FILE)


def _sweep(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--radii", type=_number(), nargs="+", metavar="R", help="default: seven from 0 up")
    add("--test", help="data on which to score each decision", **_FILE)
    add("--output", help="save the table as CSV", **_FILE)


def _evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--decision", required=True, help="the JSON of `kdro solve`", **_FILE)
    add("--tail", type=_SHARE, default=0.05, help="the worst share to average (default: 0.05)")
    add("--output", help="save each scenario's loss and status as CSV", **_FILE)


def _problem(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the robust problem").add_argument
    add("--first-stage", help="variables decided before the data are known", **_NAMES)
    add("--margin", type=_number(), default=0.25,
        help="widen each column's range by this share of it on both sides (default: 0.25)")
    add("--bounds", type=_bounds, help="limits instead; a side may be left empty",
        metavar="NAME=LOW:HIGH", **_LIST)
    add("--set", choices=SETS, default="mmd", help="the ambiguity set (default: mmd)")
    add("--kernel", choices=KERNELS, help="for mmd (default: gaussian)")
    add("--bandwidth", type=_number(), nargs="+", metavar="B",
        help="in the data's units: one, or one a column (default: from the samples)")
    add("--measure", choices=("mean", "cvar", "kernel-cvar"), default="mean", help="default: mean")
    add("--tail", type=_SHARE, help="the worst share that cvar averages (default: 0.05)")
    add("--chance", type=_setting(_SHARE), help="constraints that may fail with this probability",
        metavar="NAME=P", **_LIST)
    add("--soft", type=_setting(_number()), help="constraints that may fail at this price a unit",
        metavar="NAME=PENALTY", **_LIST)
    add("--in-expectation", help="constraints that must hold in the mean", **_NAMES)
    add("--solver", help="gurobi, scip, ipopt or another Pyomo solver (default: embedded)")
    add("--tol", type=_number(1e-9, 1), default=1e-3, help="the relative gap (default: 0.001)")
# fmt: on


def split_names(words: list[str]) -> list[str]:
    """Names may be parted by spaces, or by commas outside brackets."""
    parts = (part.strip() for word in words for part in re.split(r",(?![^\[]*\])", word))
    return list(filter(None, parts))


def _number(low: float = 0, high: float = math.inf) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            if math.isfinite(value := float(text)) and low <= value <= high:
                return value
        except ValueError:
            pass
        span = f" from {low:g} to {high:g}" if high < math.inf else " of at least 0" * (low == 0)
        raise ArgumentTypeError(f"{text!r} is not a number{span}, written as in 0.25")

    return read


_SHARE = _number(1e-9, 1)


def _radius(text: str) -> float | str:
    try:
        return text if text in RADIUS_RULES else _number()(text)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, nor auto or cv") from None


def _setting(read: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    def split(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=")
        if not name:
            raise ArgumentTypeError(f"{text!r} is not a name and a value joined by =")
        return name.strip(), read(value)

    return split


def _sides(text: str) -> list[float | None]:
    if len(sides := text.split(":")) != 2:
        raise ArgumentTypeError(f"{text!r} is not LOW:HIGH, as in demand=0:200 or demand=0:")
    return [_number(-math.inf)(side) if side.strip() else None for side in sides]


_bounds = _setting(_sides)
