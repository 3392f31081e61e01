"""Birge and Louveaux's farmer, who plants 500 acres before the yields are known.

Run it with ``python -m models.farmer``.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import kdro_pyomo as kd

YIELD = {"WHEAT": 2.5, "CORN": 3.0, "BEETS": 20.0}  # Tons an acre.
PLANTING_COST = {"WHEAT": 150, "CORN": 230, "BEETS": 260}
FEED = {"WHEAT": 200, "CORN": 240, "BEETS": 0}
BUYING_PRICE = {"WHEAT": 238, "CORN": 210}
SELLING_PRICE = {"WHEAT": 170, "CORN": 150, "BEETS": 36}
LAND, BEET_QUOTA, PRICE_OVER_QUOTA = 500, 6000, 10
HISTORY = Path(__file__).with_name("farmer_history.csv")  # From draw_yields(30, seed=0).


def create_model() -> pyo.ConcreteModel:
    """Least net cost: plant, and after the harvest buy the missing feed and sell the rest."""
    m = pyo.ConcreteModel()
    m.CROPS = pyo.Set(initialize=list(YIELD))
    m.Yield = pyo.Param(m.CROPS, initialize=YIELD, mutable=True)
    m.acres = pyo.Var(m.CROPS, within=pyo.NonNegativeReals)
    m.bought = pyo.Var(list(BUYING_PRICE), within=pyo.NonNegativeReals)
    m.sold = pyo.Var(m.CROPS, within=pyo.NonNegativeReals)
    m.sold["BEETS"].setub(BEET_QUOTA)
    m.over_quota = pyo.Var(within=pyo.NonNegativeReals)
    m.land = pyo.Constraint(expr=sum(m.acres.values()) <= LAND)

    @m.Constraint(m.CROPS)
    def balance(m, crop):
        traded = -m.over_quota if crop == "BEETS" else m.bought[crop]
        return m.Yield[crop] * m.acres[crop] + traded - m.sold[crop] >= FEED[crop]

    m.cost = pyo.Objective(
        expr=pyo.sum_product(PLANTING_COST, m.acres)
        + pyo.sum_product(BUYING_PRICE, m.bought)
        - pyo.sum_product(SELLING_PRICE, m.sold)
        - PRICE_OVER_QUOTA * m.over_quota
    )
    return m


def draw_yields(count: int, seed: int, level: float = 1.0) -> np.ndarray:
    """Each year's weather moves all crops together, and each crop varies a little on its own."""
    rng = np.random.default_rng(seed)
    weather, own = rng.normal(0, 0.1, (count, 1)), rng.normal(0, 0.06, (count, 3))
    return (level + weather + own) * list(YIELD.values())


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    from models import study  # Imported here, so that this file can also be loaded on its own.

    options = study.parser(__doc__).parse_args(arguments)
    history = pd.read_csv(HISTORY, sep=";", decimal=",", index_col="date")
    m, usual = create_model(), np.array(list(YIELD.values()))
    m.dro = kd.DRORobustify(
        uncertain=[m.Yield],
        samples=history,
        domain=kd.Box(0.6 * usual, 1.4 * usual),
        ambiguity=kd.MMDBall(kd.radius.bootstrap(history)),
        first_stage=[m.acres],
    )
    count = 100 if options.quick else 1000
    tests = {"fresh": draw_yields(count, seed=1), "drought": draw_yields(count, seed=2, level=0.8)}
    comparison = kd.compare(m, tests)

    acres = study.decisions(comparison, m.acres)
    study.show("Acres planted", acres, digits=0)
    study.show_comparison("Net cost; a profit is negative", comparison, digits=0)
    figure, lower = study.draw_scores(comparison, "mean", "tail")
    acres.T.plot.bar(ax=lower.subplots(), color=study.COLOURS, rot=0, ylabel="acres")
    study.save(figure, options.output, "farmer")
    return comparison


if __name__ == "__main__":
    main()
