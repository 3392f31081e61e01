"""Statistics of a decision's scenarios, with their standard errors."""

import numpy as np

from kdro_pyomo.arrays import Array

SCORES = (
    *("count", "mean", "mean_se", "tail", "tail_se", "violation_rate", "violation_rate_se"),
    *("unsolved", "unsolved_se", "solved_mean"),
)


def scores(losses: Array, status: Array, sign: float, tail: float) -> dict[str, float]:
    """The `SCORES` of an `Evaluation`'s losses and statuses; `sign` is -1 for a profit."""
    solved = ~np.isnan(losses)
    if solved.all():
        worst, worst_error = _tail(sign * losses, tail)
        levels = [losses.mean(), standard_error(losses), sign * worst, worst_error]
    else:
        # Leaving these scenarios out would flatter the decision that fails on the hard ones.
        level = sign * np.inf if (status == "infeasible").any() else np.nan
        levels = [level, np.nan, level, np.nan]
    rates = [*_rate(status != "solved"), *_rate(~solved)]
    rest = losses[solved].mean() if solved.any() else np.nan
    return dict(zip(SCORES, [len(losses), *map(float, [*levels, *rates, rest])], strict=True))


def standard_error(values: Array) -> float:
    """That of the mean of independent values."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan


def _tail(losses: Array, tail: float) -> tuple[float, float]:
    """The CVaR, as the mean of t + [loss - t]₊ / tail at the quantile t."""
    count = tail * len(losses)
    threshold = np.sort(losses)[max(len(losses) - 1 - int(count), 0)]
    terms = threshold + (losses - threshold).clip(0) / tail
    # With under two scenarios in the tail, the data say nothing about its spread.
    return terms.mean(), standard_error(terms) if count >= 2 else np.nan


def _rate(flags: Array) -> tuple[float, float]:
    """A share, and half its Wilson interval of one sigma, which is not 0 when the share is."""
    share, count = flags.mean(), len(flags)
    return share, np.sqrt(count * share * (1 - share) + 0.25) / (count + 1)
