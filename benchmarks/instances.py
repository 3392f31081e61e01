"""The problems that the benchmarks and several tests solve, as data and as Pyomo models."""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
from scipy.spatial.distance import pdist

import kdro_pyomo as kd

STEPS, STEP = 40, 0.1
YIELDS = np.array([2.5, 3.0, 20.0])


@dataclass(frozen=True)
class Data:
    """Samples in [-0.5, 0.5]^d. `points` holds them, and then other points of [-1, 1]^d."""

    samples: np.ndarray
    points: np.ndarray
    bandwidth: float | np.ndarray
    radius: float = 0.1

    @classmethod
    def draw(cls, dim, samples, others, seed=0):
        rng = np.random.default_rng(seed)
        inner = rng.uniform(-0.5, 0.5, (samples, dim))
        outer = rng.uniform(-1, 1, (others, dim))
        return cls(inner, np.vstack([inner, outer]), float(np.median(pdist(inner[:1000]))))

    def block(self, uncertain, **changes):
        """The block that the hand formulations amount to."""
        arguments = {
            "uncertain": [uncertain],
            "samples": self.samples,
            "domain": kd.Points(self.points),
            "ambiguity": kd.MMDBall(self.radius),
            "kernel": kd.Gaussian(self.bandwidth),
        }
        return kd.DRORobustify(**arguments | changes)


@dataclass(frozen=True)
class LeastSquares:
    """The loss ‖(a + Σ_k ξ_k slopes[k]) θ - b‖²."""

    a: np.ndarray
    slopes: np.ndarray
    b: np.ndarray

    @classmethod
    def draw(cls, dim, size=10, seed=0):
        rng = np.random.default_rng([seed, 1])
        slopes = 0.6 / np.sqrt(dim) * rng.normal(size=(dim, size, size))
        return cls(rng.normal(size=(size, size)), slopes, rng.normal(size=size))

    def matrices(self, points):
        return self.a + np.einsum("nk,kij->nij", points, self.slopes)

    def losses(self, theta, points):
        return ((self.matrices(points) @ theta - self.b) ** 2).sum(axis=1)

    def model(self):
        a, slopes, b = self.a.tolist(), self.slopes.tolist(), self.b.tolist()
        m = pyo.ConcreteModel()
        m.xi = pyo.Param(range(len(slopes)), initialize=0, mutable=True)
        m.theta = pyo.Var(range(len(b)), initialize=0)

        def entry(i, j):
            return a[i][j] + sum(slopes[k][i][j] * m.xi[k] for k in m.xi)

        residuals = (sum(entry(i, j) * m.theta[j] for j in m.theta) - b[i] for i in range(len(b)))
        m.error = pyo.Objective(expr=sum(residual**2 for residual in residuals))
        return m


def add_oscillator(block, u, xi):
    """Give `block` a Van der Pol oscillator under implicit Euler, and return its cost."""
    x = block.x = pyo.Var(range(STEPS + 1), initialize=1)
    v = block.v = pyo.Var(range(STEPS + 1), initialize=0)
    x[0].fix(1)
    v[0].fix(0)
    block.dynamics = pyo.ConstraintList()
    for t in range(STEPS):
        position, speed = x[t + 1], v[t + 1]
        damping = (1 + 0.5 * xi[0]) * (1 - position**2) * speed
        block.dynamics.add(position == x[t] + STEP * speed)
        block.dynamics.add(speed == v[t] + STEP * (damping - (1 + 0.4 * xi[1]) * position + u[t]))
    return STEP * sum(x[t + 1] ** 2 + v[t + 1] ** 2 + u[t] ** 2 for t in range(STEPS))


def oscillator():
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(range(2), initialize=0, mutable=True)
    m.u = pyo.Var(range(STEPS), bounds=(-1, 1), initialize=0)
    m.cost = pyo.Objective(expr=add_oscillator(m, m.u, m.xi))
    return m


def farmer():
    """Birge and Louveaux's farmer, with the yields of wheat, corn and beets as `m.harvest`."""
    m = pyo.ConcreteModel()
    m.harvest = pyo.Param(range(3), initialize=dict(enumerate(YIELDS)), mutable=True)
    m.acres = pyo.Var(range(3), bounds=(0, None))
    m.buy = pyo.Var(range(2), bounds=(0, None))
    m.sell = pyo.Var(range(4), bounds=lambda _, k: (0, 6000 if k == 2 else None))
    m.land = pyo.Constraint(expr=sum(m.acres.values()) <= 500)
    m.feed = pyo.Constraint(
        range(2),
        rule=lambda m, k: m.harvest[k] * m.acres[k] + m.buy[k] - m.sell[k] >= (200, 240)[k],
    )
    m.beets = pyo.Constraint(expr=m.sell[2] + m.sell[3] <= m.harvest[2] * m.acres[2])
    prices = [(m.acres, [150, 230, 260]), (m.buy, [238, 210]), (m.sell, [-170, -150, -36, -10])]
    m.cost = pyo.Objective(expr=sum(p * x[k] for x, row in prices for k, p in enumerate(row)))
    return m
