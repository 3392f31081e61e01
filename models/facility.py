"""Choose which depots to open before the towns' demands are known.

The choice is binary, so this needs SCIP, or Gurobi with a full licence.
Run it with ``python -m models.facility``.
"""

import math

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import kdro_pyomo as kd
from models import study

TOWNS = {"north": (2, 9), "east": (9, 6), "south": (5, 1), "west": (0, 4)}
DEMAND = {"north": 40, "east": 60, "south": 50, "west": 30}
# Place, capacity and the cost of opening.
DEPOTS = {
    "A": ((1, 7), 70, 300),
    "B": ((8, 7), 60, 280),
    "C": ((5, 2), 55, 250),
    "D": ((4, 5), 90, 420),
    "E": ((8, 3), 35, 190),
    "F": ((1, 2), 25, 140),
}
UNSERVED = 25  # The cost of a unit not delivered; a unit delivered costs its distance.


def create_model() -> pyo.ConcreteModel:
    place, capacity, rent = ({d: DEPOTS[d][k] for d in DEPOTS} for k in range(3))
    m = pyo.ConcreteModel()
    m.TOWNS, m.DEPOTS = pyo.Set(initialize=list(TOWNS)), pyo.Set(initialize=list(DEPOTS))
    m.demand = pyo.Param(m.TOWNS, initialize=DEMAND, mutable=True)
    m.open = pyo.Var(m.DEPOTS, within=pyo.Binary)
    m.shipped = pyo.Var(m.DEPOTS, m.TOWNS, within=pyo.NonNegativeReals)
    m.unserved = pyo.Var(m.TOWNS, within=pyo.NonNegativeReals)

    @m.Constraint(m.DEPOTS)
    def supply(m, depot):
        return sum(m.shipped[depot, :]) <= capacity[depot] * m.open[depot]

    @m.Constraint(m.TOWNS)
    def service(m, town):
        return sum(m.shipped[:, town]) + m.unserved[town] >= m.demand[town]

    m.cost = pyo.Objective(
        expr=pyo.sum_product(rent, m.open)
        + sum(math.dist(place[d], TOWNS[t]) * m.shipped[d, t] for d, t in m.shipped)
        + UNSERVED * sum(m.unserved.values())
    )
    return m


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = study.parser(__doc__)
    parser.add_argument("--solver", help="such as scip or gurobi; left out, one that is installed")
    options = parser.parse_args(arguments)
    rng, usual = np.random.default_rng(0), np.array(list(DEMAND.values()))
    history = usual * rng.normal(1, 0.15, (20, len(TOWNS)))
    m = create_model()
    m.dro = kd.DRORobustify(
        uncertain=[m.demand],
        samples=history,
        domain=kd.Box(0.4 * usual, 1.6 * usual),
        ambiguity=kd.MMDBall(kd.radius.bootstrap(history)),
        first_stage=[m.open],
    )
    shape = (100 if options.quick else 1000, len(TOWNS))
    tests = {
        "fresh": usual * rng.normal(1, 0.15, shape),
        "25% more demand": usual * rng.normal(1.25, 0.15, shape),
    }
    comparison = kd.compare(m, tests, solver=options.solver, tol=1e-2 if options.quick else 1e-3)

    opened = study.decisions(comparison, m.open).round()
    capacities = opened * [capacity for _, capacity, _ in DEPOTS.values()]
    study.show("Capacity opened", capacities.assign(total=capacities.sum(axis=1)), digits=0)
    study.show_comparison("Cost", comparison, digits=0)
    figure, lower = study.draw_scores(comparison, "mean", "tail")
    axes = capacities.plot.barh(ax=lower.subplots(), stacked=True, xlabel="capacity opened")
    axes.axvline(usual.sum(), color="black", linestyle=":", label="usual demand")
    axes.legend(title="depot")
    study.save(figure, options.output, "facility")
    return comparison


if __name__ == "__main__":
    main()
