"""Scarf's newsvendor, who knows only the demand's mean and variance.

A ball of radius 0 under a polynomial kernel of degree 2 holds just the distributions with the
sample's first two moments, so Kernel DRO must agree with Scarf's closed form.
Run it with ``python -m models.newsvendor``.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import kdro_pyomo as kd
from kdro_pyomo import plots
from models import study

SHORTAGE, SURPLUS = 15.2, 10.1  # The cost of a unit too few, and of one too many.
MEAN, DEVIATION = 900, 122


def create_model(shortage: float = SHORTAGE) -> pyo.ConcreteModel:
    m = pyo.ConcreteModel()
    m.demand = pyo.Param(initialize=MEAN, mutable=True)
    m.order = pyo.Var(within=pyo.NonNegativeReals)
    m.missing = pyo.Var(within=pyo.NonNegativeReals)
    m.left = pyo.Var(within=pyo.NonNegativeReals)
    m.balance = pyo.Constraint(expr=m.order + m.missing - m.left == m.demand)
    m.cost = pyo.Objective(expr=shortage * m.missing + SURPLUS * m.left)
    return m


def robust_model(history: np.ndarray, shortage: float = SHORTAGE) -> pyo.ConcreteModel:
    m = create_model(shortage)
    m.dro = kd.DRORobustify(
        uncertain=[m.demand],
        samples=history,
        domain=kd.Box(400, 1400),
        kernel=kd.Polynomial(2),
        ambiguity=kd.MMDBall(0),
        first_stage=[m.order],
    )
    return m


def scarf(history: np.ndarray, shortage: float) -> tuple[float, float]:
    """The order and its worst-case cost, in closed form."""
    ratio = np.sqrt(shortage / SURPLUS)
    order = history.mean() + history.std() / 2 * (ratio - 1 / ratio)
    return order, history.std() * np.sqrt(shortage * SURPLUS)


def against_scarf(history: np.ndarray, shortages: list[float]) -> pd.DataFrame:
    rows = []
    for shortage in shortages:
        m = robust_model(history, shortage)
        cost = kd.solve(m, tol=1e-6).objective
        rows.append([m.order.value, cost, *scarf(history, shortage)])
    columns = ["order", "cost", "Scarf's order", "Scarf's cost"]
    return pd.DataFrame(rows, pd.Index(shortages, name="shortage cost"), columns)


def main(arguments: list[str] | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    options = study.parser(__doc__).parse_args(arguments)
    rng = np.random.default_rng(0)
    history = rng.normal(MEAN, DEVIATION, 30)
    rule = against_scarf(history, [SHORTAGE] if options.quick else [2, 5, SHORTAGE, 40, 100])
    m, count = robust_model(history), 100 if options.quick else 1000
    tests = {
        "fresh": rng.normal(MEAN, DEVIATION, count),
        "two peaks": MEAN + DEVIATION * rng.choice([-1, 1], count),
        "higher": rng.normal(MEAN + DEVIATION, DEVIATION, count),
    }
    comparison = kd.compare(m, tests)

    study.show("Kernel DRO against Scarf's rule", rule, digits=2)
    study.show("Orders", study.decisions(comparison, m.order).set_axis(["order"], axis=1), 1)
    study.show_comparison("Cost", comparison, digits=0)
    figure, lower = study.draw_scores(comparison, "mean", "tail")
    left, right = lower.subplots(1, 2)
    shortages = np.geomspace(2, 100)
    left.semilogx(shortages, [scarf(history, s)[0] for s in shortages], "k", label="Scarf's rule")
    left.plot(rule["order"], "o", color=study.COLOURS["Kernel DRO"], label="Kernel DRO")
    left.set(xlabel="shortage cost", ylabel="order")
    left.legend()
    kd.solve(m)
    plots.majorant(m.dro, right)
    study.save(figure, options.output, "newsvendor")
    return rule, comparison


if __name__ == "__main__":
    main()
