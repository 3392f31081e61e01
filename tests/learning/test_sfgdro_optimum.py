"""SFG-DRO on an uncertain least squares problem, judged by CVXPY with the exact kernel."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from kdro_pyomo.domains import Box
from kdro_pyomo.kernels import Gaussian
from kdro_pyomo.learning import SFGDRO

rng = np.random.default_rng(0)
A, SLOPE, B = rng.normal(size=(10, 10)), 0.6 * rng.normal(size=(10, 10)), rng.normal(size=10)
SAMPLES = np.linspace(-0.45, 0.45, 10)
GRID = np.r_[SAMPLES, np.linspace(-1, 1, 101)][:, None]


class Residual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.theta = torch.nn.Parameter(torch.zeros(10, dtype=torch.float64))

    def forward(self, xi):
        a, slope, b = map(torch.from_numpy, (A, SLOPE, B))
        return a @ self.theta - b + xi * (slope @ self.theta)


def risk(theta, radius):
    """The worst-case risk of a decision, or its minimum if `theta` is a variable."""
    values, vectors = np.linalg.eigh(np.exp(-((GRID - GRID.T) ** 2) / (2 * 0.35**2)))
    phi = vectors[:, values > 1e-9] * np.sqrt(values[values > 1e-9])
    residuals = cp.outer(np.ones(len(GRID)), A @ theta - B) + cp.outer(GRID[:, 0], SLOPE @ theta)
    f0, w = cp.Variable(), cp.Variable(phi.shape[1])
    objective = f0 + phi[:10].mean(axis=0) @ w + radius * cp.norm(w)
    majorant = cp.sum(cp.square(residuals), axis=1) <= f0 + phi @ w
    return cp.Problem(cp.Minimize(objective), [majorant]).solve("CLARABEL")


@pytest.mark.parametrize(
    ("radius", "ascent_steps", "unit", "offset"),
    [(0.02, 0, 1, 0), (0.1, 2, 1, 0), (0.5, 0, 1e4, -1e7)],
)
def test_the_decision_is_within_two_percent_of_the_optimum(radius, ascent_steps, unit, offset):
    model = Residual()
    dro = SFGDRO(
        model,
        lambda residual: unit * residual.square().sum(dim=1) + offset,
        radius,
        Box(-1, 1),
        kernel=Gaussian(0.35),
        proposals=256,
        ascent_steps=ascent_steps,
        lr=0.05,
    )
    report = dro.fit(SAMPLES[:, None], steps=1000)
    optimum, reached = risk(cp.Variable(10), radius), risk(model.theta.detach().numpy(), radius)
    assert optimum <= reached <= 1.02 * optimum
    assert 0.98 * reached <= (report.bound - offset) / unit <= 1.1 * reached
    # The sample average's decision would not pass.
    stacked = np.vstack([A + xi * SLOPE for xi in SAMPLES])
    if radius >= 0.1:
        assert risk(np.linalg.lstsq(stacked, np.tile(B, 10))[0], radius) > 1.02 * optimum
