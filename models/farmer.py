"""Birge and Louveaux's farmer, who plants 500 acres before the yields are known.

Run it with ``python -m models.farmer``.
"""

import pyomo.environ as pyo

YIELD = {"WHEAT": 2.5, "CORN": 3.0, "BEETS": 20.0}  # Tons an acre.
PLANTING_COST = {"WHEAT": 150, "CORN": 230, "BEETS": 260}
FEED = {"WHEAT": 200, "CORN": 240, "BEETS": 0}
BUYING_PRICE = {"WHEAT": 238, "CORN": 210}
SELLING_PRICE = {"WHEAT": 170, "CORN": 150, "BEETS": 36}
LAND, BEET_QUOTA, PRICE_OVER_QUOTA = 500, 6000, 10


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
