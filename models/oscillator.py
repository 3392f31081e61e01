"""Steer a Van der Pol oscillator to rest, in open loop, with unknown damping and stiffness.

Run it with ``python -m models.oscillator``.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo import dae

import kdro_pyomo as kd
from models import study

HORIZON, FLOOR = 4.0, -0.6  # FLOOR is the least velocity allowed.
PENALTY = 1.0  # For each unit below it, at each time point.


def create_model(elements: int = 16) -> pyo.ConcreteModel:
    """The force `u` is constant on each element of the time grid."""
    m = pyo.ConcreteModel()
    m.damping = pyo.Param(initialize=1.0, mutable=True)
    m.stiffness = pyo.Param(initialize=1.0, mutable=True)
    m.t = dae.ContinuousSet(bounds=(0, HORIZON))
    m.x, m.v = pyo.Var(m.t, initialize=1), pyo.Var(m.t, initialize=0)
    m.dx, m.dv = dae.DerivativeVar(m.x), dae.DerivativeVar(m.v)
    m.u = pyo.Var(m.t, bounds=(-1, 1), initialize=0)
    m.x[0].fix(1)
    m.v[0].fix(0)
    m.motion = pyo.Constraint(m.t, rule=lambda m, t: m.dx[t] == m.v[t])

    @m.Constraint(m.t)
    def force(m, t):
        return m.dv[t] == m.damping * (1 - m.x[t] ** 2) * m.v[t] - m.stiffness * m.x[t] + m.u[t]

    m.speed_limit = pyo.Constraint(m.t, rule=lambda m, t: m.v[t] >= FLOOR)
    m.effort = dae.Integral(m.t, rule=lambda m, t: m.x[t] ** 2 + m.v[t] ** 2 + m.u[t] ** 2)
    m.cost = pyo.Objective(expr=m.effort)
    collocation = pyo.TransformationFactory("dae.collocation")
    collocation.apply_to(m, nfe=elements, ncp=2)
    collocation.reduce_collocation_points(m, var=m.u, ncp=1, contset=m.t)
    return m


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    options = study.parser(__doc__).parse_args(arguments)
    rng = np.random.default_rng(0)
    history = rng.normal(1, 0.08, (20, 2))
    m = create_model(elements=8 if options.quick else 16)
    m.dro = kd.DRORobustify(
        uncertain=[m.damping, m.stiffness],
        samples=history,
        domain=kd.Box(0.6, 1.4),
        ambiguity=kd.MMDBall(kd.radius.bootstrap(history)),
        first_stage=[m.u],
        constraints=[kd.Soft(m.speed_limit, PENALTY)],
    )
    count = 100 if options.quick else 1000
    tests = {
        "fresh": rng.normal(1, 0.08, (count, 2)),
        "stiffer": rng.normal([1, 1.2], 0.08, (count, 2)),
        "softer": rng.normal([1, 0.8], 0.08, (count, 2)),
    }
    comparison = kd.compare(m, tests)

    study.show_comparison("Cost, with the penalty for breaking the speed limit", comparison)
    figure, lower = study.draw_scores(comparison, "mean", "tail")
    panels = study.draw_fans(lower, m, comparison, tests["stiffer"], lambda m: m.v)
    for axes in panels:
        axes.axhline(FLOOR, color="black", linestyle=":")
        axes.set_xlabel("time")
    panels[0].set_ylabel("velocity on the stiffer data")
    study.save(figure, options.output, "oscillator")
    return comparison


if __name__ == "__main__":
    main()
