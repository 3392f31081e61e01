"""Sets and small models whose robust optimum is one primal problem, by the minimax theorem."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo

import kdro_pyomo as kd
from tests.ambiguity.primal import Primal

SAMPLES = np.array([-0.5, -0.2, 0.0, 0.1, 0.4])
KERNEL = kd.Gaussian(0.5)
COARSE, FINE = np.arange(-5, 6) / 5, np.arange(-100, 101) / 100


class BallAround(kd.AmbiguitySet):
    """A user's set: the ball around a second data set."""

    def __init__(self, points, radius):
        self.anchors, self.radius = np.reshape(points, (len(points), -1)), radius

    def support_function(self, f):
        return f.mean(self.anchors) + f.norm(self.radius)


BALL, MEAN = kd.MMDBall(0.15), kd.MMDBall(0.05, kd.Linear())
MOMENTS, TRANSPORT = kd.MMDBall(0, kd.Polynomial(2)), kd.WassersteinBall(0.1)
SETS = {
    "ball": BALL,
    "point": kd.MMDBall(0),
    "everything": kd.MMDBall(2),
    "laplacian": kd.MMDBall(0.2, kd.Laplacian(0.7)),
    "centred": kd.NormBall(0.75),
    "empirical": kd.Empirical(),
    "sample hull": kd.SampleHull(),
    "any": kd.AnyDistribution(),
    "mean": MEAN,
    "moments": MOMENTS,
    "cubic": kd.MMDBall(0.1, kd.Polynomial(3)),
    "wasserstein": TRANSPORT,
    "l2": kd.LpBall(0.15, 2),
    "l4": kd.LpBall(0.1, 4, kd.Polynomial(3)),
    "l6": kd.LpBall(0.1, 6, kd.Polynomial(3)),
    "user": BallAround([-0.2, 0.6], 0.2),
    "thick hull": kd.SampleHull() + kd.NormBall(0.1),
    "thick transport": TRANSPORT + kd.NormBall(0.05),
    "hull": kd.Hull(BALL, BallAround([0.6], 0.1)),
    "hull with samples": kd.Hull(BALL, kd.SampleHull()),
    "hull of kernels": kd.Hull(BALL, MOMENTS),
    "mixture": kd.Mixture([BALL, kd.AnyDistribution()], [0.9, 0.1]),
    "mixture of kernels": kd.Mixture([BALL, MEAN, kd.SampleHull()], [0.5, 0.2, 0.3]),
    "mixture with a point": kd.Mixture([kd.MMDBall(0), MEAN], [0.7, 0.3]),
    "contamination": kd.Contamination(0.1),
    "contamination by a ball": kd.Contamination(0.3, kd.MMDBall(0.4)),
    "two kernels": BALL & kd.MMDBall(0.25, kd.Gaussian(0.2)),
    "ball and moments": BALL & MOMENTS,
    "ball and samples": BALL & kd.SampleHull(),
    "ball and transport": BALL & TRANSPORT,
    "deep": kd.Hull((BALL & MEAN) + kd.NormBall(0.05), kd.Contamination(0.2, TRANSPORT)),
}


def bump(xi):
    return 0.3 / (1 + 9 * (xi - 0.6) ** 2)


class Case:
    """A set and a measure on a finite domain, or on an interval that the primal sees as a grid."""

    def __init__(self, ambiguity, measure=None, finite=True):
        self.ambiguity, self.measure = ambiguity, measure
        self.domain = kd.Points(COARSE) if finite else kd.Box([-1], [1])
        self.primal = Primal(SAMPLES, COARSE if finite else FINE, KERNEL)
        self.xi = self.primal.points[:, 0]

    def model(self):
        m = pyo.ConcreteModel()
        m.xi, m.x = pyo.Param(initialize=0.0, mutable=True), pyo.Var(bounds=(-5, 5), initialize=0.3)
        return m

    def robust(self, m, cost, **more):
        m.cost = pyo.Objective(expr=cost)
        m.dro = kd.DRORobustify(
            uncertain=[m.xi],
            samples=SAMPLES,
            domain=self.domain,
            kernel=KERNEL,
            ambiguity=self.ambiguity,
            measure=self.measure,
            first_stage=[m.x],
            **more,
        )
        return m

    def risk(self, losses, measure=None):
        return self.primal.risk(losses, self.ambiguity, measure or self.measure)

    def _variance(self):
        p = self.primal.weights(self.ambiguity, self.measure)
        return self.primal.maximum(p @ (self.xi**2 + bump(self.xi)) - cp.square(p @ self.xi))

    def plain(self):
        m = self.model()
        return self.robust(m, (m.x - m.xi) ** 2 + bump(m.xi)), self._variance()

    def states(self):
        m = self.model()
        m.miss, m.height = pyo.Var(initialize=0), pyo.Var(initialize=0.1)
        m.missing = pyo.Constraint(expr=m.miss == m.x - m.xi)
        m.rising = pyo.Constraint(expr=m.height * (1 + 9 * (m.xi - 0.6) ** 2) == 0.3)
        return self.robust(m, m.miss**2 + m.height), self._variance()

    def _stock(self):
        """Buy x now at 1 or y later at 3, to cover 2 + ξ."""
        m = self.model()
        m.y = pyo.Var(bounds=(0, None))
        m.cover = pyo.Constraint(expr=m.x + m.y >= 2 + m.xi)
        return m, m.x + 3 * m.y

    def _stock_optimum(self, prices):
        p = self.primal.weights(self.ambiguity, self.measure)
        return self.primal.maximum(prices @ (2 + self.xi), prices <= 3 * p, cp.sum(prices) == 1)

    def recourse(self):
        prices = cp.Variable(len(self.xi), nonneg=True)
        return self.robust(*self._stock()), self._stock_optimum(prices)

    def coupled_mean(self):
        m, cost = self._stock()
        optimum = self._stock_optimum(self.primal.weights(self.ambiguity))
        return self.robust(m, cost, constraints=[kd.InExpectation(m.cover)]), optimum

    def coupled_chance(self):
        m, cost = self._stock()
        optimum = self._stock_optimum(self.primal.weights(self.ambiguity, kd.CVaR(0.6)))
        return self.robust(m, cost, constraints=[kd.Chance(m.cover, 0.6)]), optimum

    def _levels(self, treatment):
        """The lowest x above two curves."""
        m = self.model()
        m.above = pyo.Constraint([0, 1], rule=lambda m, k: m.x >= curves(m.xi)[k])
        return self.robust(m, m.x, constraints=[treatment(m.above)])

    def expectation(self):
        optimum = max(self.risk(curve, kd.Mean()) for curve in curves(self.xi))
        return self._levels(kd.InExpectation), optimum

    def single(self):
        optimum = max(self.risk(curve, kd.CVaR(0.4)) for curve in curves(self.xi))
        return self._levels(lambda rows: kd.Chance(rows, 0.4, joint=False)), optimum

    def joint(self):
        optimum = self.risk(np.maximum(*curves(self.xi)), kd.CVaR(0.4))
        return self._levels(lambda rows: kd.Chance(rows, 0.4)), optimum


def curves(xi):
    return 1 + xi + bump(xi), 1 - 0.8 * xi
