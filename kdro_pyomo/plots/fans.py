"""The spread of a trajectory over scenarios."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from pyomo.core.base.component import ComponentBase

from kdro_pyomo.analysis.evaluation import Evaluation
from kdro_pyomo.arrays import Array, as_weights
from kdro_pyomo.errors import DataError
from kdro_pyomo.plots.style import BLUE, axes, legend, literal

_BANDS = {"range": (0, 1), "90%": (0.05, 0.95), "50%": (0.25, 0.75)}


def trajectories(
    scenarios: Any,
    component: Any = None,
    ax: Any = None,
    *,
    label: str | None = None,
    color: str = BLUE,
) -> Any:
    """A fan: the median, the middle 50% and 90%, and the range of the scenarios.

    Parameters
    ----------
    scenarios : Evaluation, WorstCase, DataFrame or array
        A table has one row a scenario and one column a time. A worst case's weights count.
    component : Var, Expression or slice, optional
        Which trajectory of an evaluation, such as `m.x` or `m.x[:, "A"]`.
    ax : Axes, optional
        Pass the same axes again, with another `label` and `color`, to overlay decisions.
    label, color : str, optional
    """
    if isinstance(component, Axes):
        component, ax = None, component  # A table needs no component: trajectories(table, ax).
    times, paths, weights = _read(scenarios, component)
    solved = ~np.isnan(paths).any(axis=1)
    if not weights[solved].sum():
        raise DataError("No scenario has a solution, so there is no trajectory; see its status.")
    ax = axes(ax)
    if all(isinstance(time, Real) for time in times):
        order = np.argsort(times)
        x, paths = np.array(times)[order], paths[:, order]
    else:
        x = np.arange(len(times))
        ax.set_xticks(x[:: len(x) // 12 + 1], [literal(t) for t in times[:: len(x) // 12 + 1]])

    def quantile(level: Any) -> Array:
        shares = weights[solved]
        return np.quantile(paths[solved], level, axis=0, weights=shares, method="inverted_cdf")

    shade = {"color": color, "linewidth": 0}
    for depth, (name, levels) in enumerate(_BANDS.items(), 1):
        ax.fill_between(x, *quantile(levels), alpha=0.15, **shade)
        if label is None:
            # The bands overlap, so the legend's patch is as dark as the band looks.
            ax.fill_between([], [], alpha=1 - 0.85**depth, label=name, **shade)
    missing = "" if solved.all() else f" ({(~solved).sum()} of {len(paths)} unsolved, not shown)"
    ax.plot(x, quantile(0.5), color=color, label=literal(label or "median") + missing)
    if isinstance(component, ComponentBase):
        ax.set_ylabel(literal(component.name))
    legend(ax)
    return ax


def _read(scenarios: Any, component: Any) -> tuple[list[Any], Array, Array]:
    weights = None
    if isinstance(scenarios, Evaluation):
        if component is None:
            raise DataError("component is missing; name the trajectory, as in component=m.x.")
        weights, scenarios = getattr(scenarios, "weights", None), scenarios.values(component)
    try:
        paths = np.array(scenarios, dtype=float)
    except (TypeError, ValueError):
        paths = np.zeros(0)
    if paths.ndim != 2 or not paths.size:
        raise DataError("scenarios must be an Evaluation, or a table of numbers with a row each.")
    times = list(getattr(scenarios, "columns", range(paths.shape[1])))
    if all(isinstance(time, tuple) for time in times):
        # A slice such as x[:, "A"] varies in one position of the index.
        varying = [part for part in zip(*times, strict=False) if len(set(part)) > 1]
        times = list(varying[0]) if len(varying) == 1 else times
    return times, paths, as_weights(weights, len(paths))
