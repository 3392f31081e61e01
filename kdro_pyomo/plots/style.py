"""The look that the plots share."""

from typing import Any

from matplotlib.ticker import ScalarFormatter

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#555555"


def axes(ax: Any) -> Any:
    """`ax`, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7, 4.2), layout="constrained")[1]
    ax.grid(alpha=0.25)
    if isinstance(ticks := ax.yaxis.get_major_formatter(), ScalarFormatter):
        ticks.set_useOffset(False)  # It would sit under the legend.
    return ax


def literal(text: Any) -> str:
    """Text that Matplotlib shows as it is, and does not read as a formula."""
    return str(text).replace("$", r"\$")


def legend(ax: Any, *others: Any) -> None:
    """One legend above the axes, where it hides no data."""
    handles = [h for each in (ax, *others) for h in each.get_legend_handles_labels()[0]]
    if handles:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
        ax.legend(handles=handles, ncols=2 if len(handles) == 4 else 3, fontsize="small", **place)
