"""What the case studies share: the command line, the table and the figure."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from kdro_pyomo import plots
from kdro_pyomo.plots.style import BLUE, GREEN, GREY, ORANGE

COLOURS = {"nominal": GREY, "sample average": ORANGE, "Kernel DRO": BLUE, "worst case": GREEN}


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--output", type=Path, default=Path("output"), help="for the figure")
    parser.add_argument("--quick", action="store_true", help="a smaller run")
    return parser


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    print(title, table.to_string(float_format=f"{{:z,.{digits}f}}".format), sep="\n", end="\n\n")


def show_comparison(title: str, comparison: pd.DataFrame, digits: int = 3) -> None:
    """The main columns of `kd.compare`, and any solve that did not converge."""
    columns = {
        "objective": "promised",
        "mean": "mean",
        "mean_se": "±",
        "tail": "worst 5%",
        "violation_rate": "% violated",
    }
    table = comparison[list(columns)].rename(columns=columns)
    table["% violated"] *= 100
    show(title, table, digits)
    for name, row in comparison.groupby("decision").first().iterrows():
        if row["status"] != "converged":
            print(f"{name}: {row['status']}. {row['note']}")


def decisions(comparison: pd.DataFrame, variable: Any) -> pd.DataFrame:
    """A first-stage variable's values: one row a decision, one column an index."""
    names = {member.name: index for index, member in variable.items()}
    table = pd.DataFrame.from_dict(comparison.attrs["decisions"], orient="index")
    return table[list(names)].rename(columns=names)


def draw_scores(comparison: pd.DataFrame, *statistics: str) -> tuple[Figure, Any]:
    """A figure with the scores in its upper half, and its empty lower half."""
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    upper, lower = figure.subfigures(2)
    for axes, statistic in zip(upper.subplots(1, len(statistics)), statistics, strict=True):
        plots.loss_under_shift(comparison, axes, statistic=statistic)
    return figure, lower


def draw_fans(
    figure: Any, model: Any, comparison: pd.DataFrame, data: Any, state: Callable[[Any], Any]
) -> Any:
    """One panel a decision, with the spread of the trajectory `state(model)` over `data`."""
    found = comparison.attrs["decisions"]
    panels = figure.subplots(1, len(found), sharey=True)
    for axes, (name, decision) in zip(panels, found.items(), strict=True):
        copy = model.clone()
        for variable in copy.dro.read().shared:
            variable.set_value(decision.get(variable.name, variable.value), skip_validation=True)
        paths = copy.dro.evaluate(data).values(state(copy))
        plots.trajectories(paths, ax=axes, label=name, color=COLOURS[name])
    return panels


def save(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=120)
    print(f"Saved {folder / name}.png")
