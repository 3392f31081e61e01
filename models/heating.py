"""Plan a day's heating so that a house stays warm with probability 90%.

Run it with ``python -m models.heating``.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import kdro_pyomo as kd
from models import study

HOURS, COMFORT, VIOLATION = 24, 20.0, 0.1
OCCUPIED = range(7, 23)
CAPACITY = 4.0  # kWh that warm the house by 1 K.
USUAL, SPREAD = np.array([5, 0.25]), np.array([1.5, 0.015])  # Of `outdoors` and `leakage`.
RADIUS = 0.05  # From VIOLATION * √2 on, the plan would be that of the worst case.


def create_model() -> pyo.ConcreteModel:
    m = pyo.ConcreteModel()
    m.outdoors = pyo.Param(initialize=5.0, mutable=True)  # The day's mean, in °C.
    m.leakage = pyo.Param(initialize=0.25, mutable=True)  # kW a kelvin.
    m.H = pyo.RangeSet(0, HOURS - 1)
    m.power = pyo.Var(m.H, bounds=(0, 12), initialize=4)
    m.indoors = pyo.Var(range(HOURS + 1), initialize=COMFORT)
    m.indoors[0].fix(18)

    @m.Constraint(m.H)
    def balance(m, h):
        outdoors = m.outdoors - 3 * pyo.cos(2 * np.pi * (h - 3) / 24)
        lost = m.leakage * (m.indoors[h] - outdoors)
        return CAPACITY * (m.indoors[h + 1] - m.indoors[h]) == m.power[h] - lost

    m.comfort = pyo.Constraint(OCCUPIED, rule=lambda m, h: m.indoors[h] >= COMFORT)
    m.energy = pyo.Objective(expr=sum(m.power.values()))
    return m


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    options = study.parser(__doc__).parse_args(arguments)
    rng = np.random.default_rng(0)
    m = create_model()
    m.dro = kd.DRORobustify(
        uncertain=[m.outdoors, m.leakage],
        samples=rng.normal(USUAL, SPREAD, (10 if options.quick else 30, 2)),
        domain=kd.Box(USUAL - 4 * SPREAD, USUAL + 4 * SPREAD),
        ambiguity=kd.MMDBall(RADIUS),
        first_stage=[m.power],
        constraints=[kd.Chance(m.comfort, VIOLATION)],
    )
    shape = (200 if options.quick else 2000, 2)
    tests = {
        "fresh": rng.normal(USUAL, SPREAD, shape),
        "2 K colder": rng.normal(USUAL - [2, 0], SPREAD, shape),
    }
    comparison = kd.compare(m, tests)

    study.show_comparison("Energy in kWh; a violation is a day with a cold hour", comparison, 1)
    figure, lower = study.draw_scores(comparison, "mean", "violation_rate")
    figure.axes[0].set_ylabel("energy (kWh)")
    figure.axes[1].axhline(VIOLATION, color="black", linestyle=":")
    panels = study.draw_fans(lower, m, comparison, tests["2 K colder"], lambda m: m.indoors)
    for axes in panels:
        axes.hlines(COMFORT, OCCUPIED[0], OCCUPIED[-1], color="black", linestyle=":")
        axes.set_xlabel("hour")
    panels[0].set_ylabel("°C indoors on the colder days")
    study.save(figure, options.output, "heating")
    return comparison


if __name__ == "__main__":
    main()
