"""A binary distillation column that must reach a purity after a start off its set point."""

import pyomo.environ as pyo
from pyomo import dae

TRAYS, FEED_TRAY, FEED, DISTILLATE, PURITY = 32, 17, 0.4, 0.2, 0.895


def column(elements=17):
    """Constant molar overflow and volatility. 17 elements give about 5,000 variables."""
    m = pyo.ConcreteModel()
    m.volatility = pyo.Param(initialize=1.6, mutable=True)
    m.feed_fraction = pyo.Param(initialize=0.5, mutable=True)
    m.trays, m.t = pyo.RangeSet(TRAYS), dae.ContinuousSet(bounds=(0, 50))
    m.x = pyo.Var(m.trays, m.t, initialize=lambda m, n, t: 0.93 - 0.86 * (n - 1) / (TRAYS - 1))
    m.y = pyo.Var(m.trays, m.t, initialize=0.5)
    m.dx = dae.DerivativeVar(m.x, wrt=m.t, initialize=0)
    m.reflux = pyo.Var(m.t, bounds=(1, 5), initialize=3)
    m.x[:, 0].fix()

    @m.Constraint(m.trays, m.t)
    def equilibrium(m, n, t):
        return m.y[n, t] * (1 + (m.volatility - 1) * m.x[n, t]) == m.volatility * m.x[n, t]

    @m.Constraint(m.trays, m.t)
    def balance(m, n, t):
        reflux = m.reflux[t] * DISTILLATE
        vapour = reflux + DISTILLATE
        if n == 1:
            return 0.5 * m.dx[n, t] == vapour * (m.y[2, t] - m.x[1, t])
        arriving = (reflux + FEED * (n > FEED_TRAY)) * m.x[n - 1, t]
        if n == TRAYS:
            return m.dx[n, t] == arriving - (FEED - DISTILLATE) * m.x[n, t] - vapour * m.y[n, t]
        liquid = arriving - (reflux + FEED * (n >= FEED_TRAY)) * m.x[n, t]
        fed = FEED * m.feed_fraction if n == FEED_TRAY else 0
        return 0.25 * m.dx[n, t] == liquid + fed + vapour * (m.y[n + 1, t] - m.y[n, t])

    m.miss = dae.Integral(
        m.t, rule=lambda m, t: 1000 * (m.x[1, t] - PURITY) ** 2 + (m.reflux[t] - 2) ** 2
    )
    m.cost = pyo.Objective(expr=m.miss)
    collocation = pyo.TransformationFactory("dae.collocation")
    collocation.apply_to(m, nfe=elements, ncp=3)
    collocation.reduce_collocation_points(m, var=m.reflux, ncp=1, contset=m.t)
    return m
