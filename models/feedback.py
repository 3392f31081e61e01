"""Hold a cart in place against gusts, with a force that reacts to the gusts seen so far.

Run it with ``python -m models.feedback``.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import kdro_pyomo as kd
from models import study

STEPS, STEP, STRONGEST = 6, 0.5, 1.0


def create_model() -> pyo.ConcreteModel:
    m = pyo.ConcreteModel()
    m.T = pyo.RangeSet(0, STEPS - 1)
    m.gust = pyo.Param(m.T, initialize=0.0, mutable=True)
    m.force = pyo.Var(m.T, bounds=(-STRONGEST, STRONGEST), initialize=0)
    m.x, m.v = pyo.Var(range(STEPS + 1), initialize=0), pyo.Var(range(STEPS + 1), initialize=0)
    m.x[0].fix(1)
    m.v[0].fix(0)
    m.motion = pyo.Constraint(m.T, rule=lambda m, t: m.x[t + 1] == m.x[t] + STEP * m.v[t + 1])
    m.push = pyo.Constraint(
        m.T, rule=lambda m, t: m.v[t + 1] == m.v[t] + STEP * (m.force[t] + m.gust[t])
    )
    m.cost = pyo.Objective(expr=sum(m.x[t + 1] ** 2 + 0.1 * m.force[t] ** 2 for t in m.T))
    return m


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    options = study.parser(__doc__).parse_args(arguments)
    rng = np.random.default_rng(0)
    history = rng.normal(0, 0.15, (20, STEPS))
    m = create_model()
    m.dro = kd.DRORobustify(
        uncertain=[m.gust],
        samples=history,
        domain=kd.Box(-0.6, 0.6),
        ambiguity=kd.MMDBall(kd.radius.bootstrap(history)),
        first_stage=[kd.AffineRule(m.force, on=lambda t: [m.gust[s] for s in range(t)])],
    )
    shape = (100 if options.quick else 1000, STEPS)
    tests = {
        "fresh": rng.normal(0, 0.15, shape).clip(-0.6, 0.6),
        "gustier": rng.normal(0, 0.3, shape).clip(-0.6, 0.6),
        "steady wind": rng.normal(0.3, 0.15, shape).clip(-0.6, 0.6),
    }
    comparison = kd.compare(m, tests)

    study.show_comparison("Cost; a violation asks for more force than there is", comparison)
    figure, lower = study.draw_scores(comparison, "mean", "violation_rate")
    panels = study.draw_fans(lower, m, comparison, tests["gustier"], lambda m: m.x)
    panels[0].set_ylabel("position on the gustier data")
    lower.supxlabel("step", fontsize="medium")
    study.save(figure, options.output, "feedback")
    return comparison


if __name__ == "__main__":
    main()
