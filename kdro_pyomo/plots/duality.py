"""The majorant over the loss, with the sample and the worst-case distribution beneath."""

from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DataError
from kdro_pyomo.plots.style import BLUE, GREY, RED, axes, legend, literal

CURVE_POINTS, MOST_STEMS, BINS = 121, 60, 40
VISIBLE_WEIGHT = 1e-4  # Of the largest; less is the solver's noise.


def majorant(block: Any, ax: Any = None) -> Any:
    """The loss, its bound f0 + f and the worst-case weights, for the decision now in the model.

    With several uncertain values, the curves follow the line from the sample mean (at 0) to the
    point that adds most to the worst case (at 1), and the weights are projected on that line.

    Parameters
    ----------
    block : DRORobustify
    ax : Axes, optional
    """
    if not hasattr(block, "worst_case"):
        raise DataError(f"block is a {type(block).__name__}; pass the block, such as m.dro.")
    worst, uncertainty = block.worst_case(1e-4), block.uncertainty
    if not np.isfinite(worst.value):
        raise DataError(
            "The decision has no solution at some point of the domain, so no majorant exists; "
            "see block.worst_case().frame, or solve the model first."
        )
    ax, sample, sign = axes(ax), uncertainty.sample, block.read().sign
    if single := len(block.columns) == 1:
        origin, step = np.zeros(1), np.ones(1)
    else:
        origin, step = sample.mean, _direction(worst, uncertainty, sign)
    weighed = step / uncertainty.widths**2

    def place(points: Array) -> Array:
        return (points - origin) @ weighed / (step @ weighed)

    heavy = worst.weights > VISIBLE_WEIGHT * worst.weights.max()
    touching = worst.points[heavy]
    if (points := uncertainty.finite_points) is not None:
        points, marks = points[:: len(points) // 500 + 1], ("o", "_")
        inside = np.ones(len(points), dtype=bool)
    else:
        ends = _ends(origin, step, *uncertainty.domain.bounds())
        known = place(touching) if single else [0, 1]
        grid = np.union1d(np.linspace(*ends, CURVE_POINTS), known)
        points, marks = origin + np.outer(grid, step), ("-", "--")
        inside = uncertainty.domain.contains(points)
    curves = np.full((2, len(points)), np.nan)
    if inside.any():
        curves[:, inside] = block.evaluate(points[inside]).losses, worst.majorant(points[inside])
    name, bound = ("loss", "majorant") if sign > 0 else ("objective", "minorant")
    ax.plot(place(points), curves[0], marks[0], color="black", markersize=3, label=name)
    ax.plot(place(points), curves[1], marks[1], color=BLUE, label=f"{bound} f0 + f")
    if single or marks[0] == "o":
        ax.plot(place(touching), worst.losses[heavy], "o", color=RED, markersize=4)
    low, high = ax.get_ylim()
    # A flat loss must not be magnified until rounding looks like a violated bound.
    span = max(high - low, 1e-3 * abs(high), 1e-6)
    ax.set_ylim((low + high) / 2 - 0.95 * span, (low + high + span) / 2)  # Room for the weights.
    along = "from the sample mean (0) to the costliest worst-case point (1)"
    ax.set(xlabel=literal(block.columns[0]) if single else along, ylabel=name)
    sampled, worsened = (place(sample.points), sample.weights), (place(worst.points), worst.weights)
    legend(ax, _draw_weights(ax.twinx(), sampled, worsened))
    return ax


def _direction(worst: Any, uncertainty: Any, sign: float) -> Array:
    steps, excess = worst.points - uncertainty.sample.mean, sign * worst.losses
    gains = worst.weights * (excess - worst.weights @ excess)
    step = steps[np.argmax(np.where(steps.any(axis=1), gains, -np.inf))]
    return step if step.any() else uncertainty.widths


def _ends(origin: Array, step: Array, lower: Array, upper: Array) -> tuple[float, float]:
    """Where the line leaves the box."""
    moving = step != 0
    crossings = (np.array([lower, upper]) - origin)[:, moving] / step[moving]
    return crossings.min(axis=0).max(), crossings.max(axis=0).min()


def _draw_weights(ax: Any, sample: tuple[Array, Array], worst: tuple[Array, Array]) -> Any:
    """Stems, or where those would be too many to read, histograms on the same bins."""
    edges = np.histogram_bin_edges(np.r_[sample[0], worst[0]], BINS)
    binned, tallest = max(len(sample[0]), len(worst[0])) > MOST_STEMS, 0.0
    for (x, weights), label, colour, width, alpha in (
        (sample, "sample", GREY, 5, 0.35),
        (worst, "worst-case distribution", RED, 1.5, 1),
    ):
        look = {"color": colour, "alpha": alpha, "label": label}
        if binned:
            weights = np.histogram(x, edges, weights=weights)[0]
            ax.stairs(weights, edges, fill=alpha < 1, **look)
        else:
            ax.vlines(x, 0, weights, linewidth=width, **look)
        tallest = max(tallest, weights.max())
    top = float(f"{tallest:.2g}")
    ax.set(ylim=(0, tallest / 0.28), yticks=[0, top])
    ax.set_ylabel("weight", y=0.14)
    return ax
