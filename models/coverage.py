"""Does the reported worst case bound the true risk? A newsvendor whose demand is known to us.

Each draw takes a fresh sample of demands, orders by the sample average and by Kernel DRO with the
bootstrap radius at 95%, and compares each promised cost with the order's true expected cost.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from matplotlib.figure import Figure
from scipy import stats

import kdro_pyomo as kd
from models import study

MOST, SHORTAGE, SURPLUS = 200.0, 4.0, 1.0
DEMAND = stats.beta(2, 5, scale=MOST)
# Equally likely demands, enough of them to stand for the distribution in any integral here.
QUANTILES = DEMAND.ppf((np.arange(20_000) + 0.5) / 20_000)


def newsvendor(demands: np.ndarray, ambiguity: kd.AmbiguitySet) -> pyo.ConcreteModel:
    m = pyo.ConcreteModel()
    m.demand = pyo.Param(initialize=DEMAND.mean(), mutable=True)
    m.order = pyo.Var(bounds=(0, MOST))
    m.dro = kd.DRORobustify(
        uncertain=[m.demand],
        samples=demands,
        domain=kd.Box(0, MOST),
        ambiguity=ambiguity,
        loss=[SHORTAGE * (m.demand - m.order), SURPLUS * (m.order - m.demand)],
    )
    m.cost = pyo.Objective(expr=m.dro.risk)
    return m


def true_risk(order: float) -> float:
    return np.maximum(SHORTAGE * (QUANTILES - order), SURPLUS * (order - QUANTILES)).mean()


def run(sizes: list[int], draws: int, seed: int = 0) -> pd.DataFrame:
    """A row for each sample size, draw and method."""
    rows = []
    for size in sizes:
        for draw in range(draws):
            demands = DEMAND.rvs(size, random_state=np.random.default_rng([seed, size, draw]))
            radius = kd.radius.bootstrap(demands, confidence=0.95, seed=draw)
            distance = kd.mmd(demands, QUANTILES[20::40])
            sets = {"sample average": kd.Empirical(), "Kernel DRO": kd.MMDBall(radius)}
            for method, ambiguity in sets.items():
                m = newsvendor(demands, ambiguity)
                result = kd.solve(m, progress=False)
                rows.append(
                    {
                        "samples": size,
                        "method": method,
                        "converged": result.status == "converged",
                        "holds_truth": distance <= (ambiguity.radius or 0),
                        "promised": result.objective,
                        "true": true_risk(m.order.value),
                    }
                )
    return pd.DataFrame(rows).eval("overshoot = 100 * (promised / true - 1)")


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    least = true_risk(DEMAND.ppf(SHORTAGE / (SHORTAGE + SURPLUS)))
    groups = draws.groupby(["samples", "method"], sort=False)
    return pd.DataFrame(
        {
            "converged": groups["converged"].sum(),
            "% set holds truth": 100 * groups["holds_truth"].mean(),
            "% covered": groups["overshoot"].agg(lambda excess: 100 * (excess >= 0).mean()),
            "% overshoot, median": groups["overshoot"].median(),
            "least": groups["overshoot"].min(),
            "most": groups["overshoot"].max(),
            "% above best cost": 100 * (groups["true"].mean() / least - 1),
        }
    )


def draw(draws: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    sizes = draws.groupby("samples")
    panels = figure.subplots(1, len(sizes), sharex=True, squeeze=False)[0]
    edges = np.histogram_bin_edges(draws["overshoot"], 60)
    for axes, (size, rows) in zip(panels, sizes, strict=True):
        for method, own in rows.groupby("method", sort=False):
            axes.hist(own["overshoot"], edges, color=study.COLOURS[method], alpha=0.7, label=method)
        axes.axvline(0, color="black", linewidth=1)
        axes.set(title=f"{size} samples", xlabel="promised cost above the true cost, %")
    panels[0].set_ylabel("draws")
    panels[-1].legend(frameon=False, loc="upper left")
    return figure


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    options = study.parser(__doc__).parse_args(arguments)
    sizes, count = ([20], 10) if options.quick else ([20, 80, 320], 200)
    draws = run(sizes, count)
    study.show(f"Promised against true cost, over {count} draws", summarise(draws), 1)
    study.save(draw(draws), options.output, "coverage")
    return draws


if __name__ == "__main__":
    main()
