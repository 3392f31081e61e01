"""The report's pictures, as images that need no other file."""

import warnings
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from io import BytesIO
from numbers import Real
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from kdro_pyomo import plots

FEWEST_STEPS, MOST_FANS = 6, 4
# Text stays text, in the reader's own fonts, and the same input gives the same picture.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "kdro"}


def picture(draw: Callable[..., Any], *arguments: Any, **keywords: Any) -> str:
    """A data URL of what `draw` plots. In an <img>, an SVG can run no script."""
    # The model's file may have set a style of its own.
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, stream = Figure(figsize=(6.2, 3.9), layout="constrained"), BytesIO()
        draw(*arguments, ax=figure.subplots(), **keywords)
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + b64encode(stream.getvalue()).decode()


def price_of_robustness(sweep: Any, radius: float, ax: Any) -> None:
    plots.cost_against_radius(sweep, ax)
    ax.axvline(radius, color="black", linestyle=":", linewidth=1)


def shift_curve(comparison: Any, statistic: str, ax: Any) -> None:
    plots.loss_under_shift(comparison, ax, statistic=statistic)
    ax.set_xlabel("shift in standard deviations (right is adverse)")


def fans(block: Any, samples: Any) -> dict[str, str]:
    """A picture of each per-scenario variable that runs along a numeric index, by name."""
    series = defaultdict(list)
    for component in {id(c := v.parent_component()): c for v in block.read().own}.values():
        for index, member in component.items():
            first, *rest = index if isinstance(index, tuple) else (index,)
            if isinstance(first, Real) and component.ctype.__name__ == "Var":
                label = f"[:,{','.join(map(str, rest))}]" if rest else ""
                series[component.name + label].append(member)
    long = [(name, found) for name, found in series.items() if len(found) >= FEWEST_STEPS]
    evaluation = block.evaluate(samples) if long else None
    return {
        name: picture(plots.trajectories, evaluation, found) for name, found in long[:MOST_FANS]
    }
