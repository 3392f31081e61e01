"""Plots of a sweep, a comparison and a solve's rounds."""

from itertools import cycle
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.ticker import FixedLocator, MaxNLocator

from kdro_pyomo.errors import DataError
from kdro_pyomo.plots.style import BLUE, GREEN, GREY, ORANGE, RED, axes, legend, literal

_LOOKS = [(GREY, "s"), (ORANGE, "^"), (BLUE, "o"), (GREEN, "D")]
_STATISTICS = {
    "mean": "mean",
    "tail": "tail mean",
    "difference": "mean less Kernel DRO's",
    "violation_rate": "violation rate",
}


def cost_against_radius(sweep: Any, ax: Any = None) -> Any:
    """The worst-case objective at each radius. Radii that did not converge are marked.

    Parameters
    ----------
    sweep : DataFrame
        From `kd.sweep`.
    ax : Axes, optional
    """
    _require(sweep, ["radius", "status", "objective"], "kd.sweep")
    ax, sweep = axes(ax), sweep.reset_index(drop="radius" in sweep).sort_values("radius")
    radii, objective = sweep["radius"].to_numpy(float), sweep["objective"].to_numpy(float)
    status, finite = sweep["status"].astype(str).to_numpy(), np.isfinite(objective)
    ax.plot(radii, objective, "o-", color=BLUE, markersize=4)
    if (rough := finite & (status != "converged")).any():
        ax.plot(radii[rough], objective[rough], "o", color=RED, mfc="white", label="not converged")
    for kind in np.unique(status[~finite]):
        _mark_missing(ax, radii[~finite & (status == kind)], RED, literal(kind))
    if len(positive := radii[radii > 0]) and positive[-1] > 50 * positive[0]:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])), linscale=0.5)
    ax.set(xlabel="radius", ylabel="worst-case objective")
    legend(ax)
    return ax


def loss_under_shift(comparison: Any, ax: Any = None, *, statistic: str = "mean") -> Any:
    """Each decision's score on each data set, with one standard error either side.

    A cross on the top edge stands for data on which some scenario has no solution.

    Parameters
    ----------
    comparison : DataFrame
        From `kd.compare`. Numeric labels make a curve, and others stand side by side.
    ax : Axes, optional
    statistic : {"mean", "tail", "difference", "violation_rate"}
    """
    if statistic not in _STATISTICS:
        raise DataError(f"statistic is {statistic!r}; pass one of {', '.join(_STATISTICS)}.")
    _require(comparison, ["data", "decision", statistic, f"{statistic}_se"], "kd.compare")
    ax, table = axes(ax), comparison.reset_index()
    labels, names = (list(dict.fromkeys(table[level])) for level in ("data", "decision"))
    numeric = all(isinstance(label, Real) for label in labels)
    places = {label: float(label) if numeric else k for k, label in enumerate(labels)}
    step = 0.1 if not numeric else 0.008 * np.ptp(list(places.values()))
    for k, (name, (colour, marker)) in enumerate(zip(names, cycle(_LOOKS))):
        rows = table[table["decision"] == name]
        rows = rows.sort_values("data") if numeric else rows
        # Side by side, so that equal decisions do not hide each other.
        x = np.array([places[label] for label in rows["data"]]) + step * (k - (len(names) - 1) / 2)
        y, error = (rows[column].to_numpy(float) for column in (statistic, f"{statistic}_se"))
        finite, exists, label = np.isfinite(y), rows["count"].notna().any(), literal(name)
        if not exists:
            label += f" ({rows['status'].iloc[0]})"
        elif not finite.all():
            label += " (×: unsolved scenarios)"
            _mark_missing(ax, x[~finite], colour)
        style = {"color": colour, "fmt": marker + "-" * numeric, "markersize": 4, "elinewidth": 0.8}
        ax.errorbar(x, np.where(finite, y, np.nan), error, label=label, **style)
    _keep_apart(ax, table.groupby("decision")[statistic].apply(_size).dropna().to_numpy())
    if not numeric:
        ax.set_xticks(range(len(labels)), [literal(label) for label in labels])
        ax.set_xlim(-0.5, len(labels) - 0.5)
    if statistic == "violation_rate":
        ax.set_ylim(-0.02 * ax.get_ylim()[1], min(ax.get_ylim()[1], 1.02))
    better = "higher" if comparison.attrs.get("sense") == "maximize" else "lower"
    sense = "" if statistic == "violation_rate" else f" ({better} is better)"
    ax.set(xlabel="shift" if numeric else "data", ylabel=_STATISTICS[statistic] + sense)
    legend(ax)
    return ax


def convergence(result: Any, ax: Any = None) -> Any:
    """The two ends of the gap in each round of a solve.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
    """
    if not hasattr(result, "history"):
        raise DataError(f"result is a {type(result).__name__}; pass what kd.solve returned.")
    ax = axes(ax)
    rounds = np.arange(1, len(result.history) + 1)
    low, high = np.reshape([(r.optimistic, r.pessimistic) for r in result.history], (-1, 2)).T
    ax.plot(rounds, high, "o-", color=BLUE, label="the decision's worst case")
    ax.plot(rounds, low, "s--", color=ORANGE, markersize=4, label="optimistic end")
    ax.fill_between(rounds, low, high, color=BLUE, alpha=0.1, linewidth=0)
    if not np.isfinite(high).all():
        _mark_missing(ax, rounds[~np.isfinite(high)], RED, "breaks a constraint")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="round", ylabel="objective", xlim=(0.5, len(rounds) + 0.5))
    legend(ax)
    return ax


def _size(scores: Any) -> float:
    return scores[np.isfinite(scores)].abs().max()


def _keep_apart(ax: Any, sizes: Any) -> None:
    """One very poor decision would flatten all others on a linear axis."""
    sizes = np.sort(sizes[sizes > 0])
    if len(sizes) > 2 and sizes[-1] > 10 * sizes[-2]:
        linear = 10 ** np.ceil(np.log10(sizes[-2] / 3))
        ax.set_yscale("symlog", linthresh=linear, linscale=2)
        ticks = np.outer([1, -1], [0, linear / 2, *linear * 10.0 ** np.arange(12)])
        ax.yaxis.set_major_locator(FixedLocator(np.unique(ticks + 0.0)))
        ax.yaxis.set_major_formatter("{x:g}")


def _mark_missing(ax: Any, x: Any, colour: str, label: str | None = None) -> None:
    place = {"transform": ax.get_xaxis_transform(), "clip_on": False}
    ax.plot(x, np.ones(len(x)), "x", color=colour, label=label, **place)


def _require(frame: Any, columns: list[str], source: str) -> None:
    present = [*frame.columns, *frame.index.names] if hasattr(frame, "columns") else []
    if missing := [column for column in columns if column not in present]:
        raise DataError(f"The table lacks {', '.join(missing)}; pass what {source} returned.")
