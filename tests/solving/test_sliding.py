"""Sliding must shorten the exchange without changing where it ends."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import kdro_pyomo as kd
from benchmarks.instances import Data, LeastSquares
from kdro_pyomo.solving.pruning import Pruner
from kdro_pyomo.solving.sliding.payoff import Payoff

SETTINGS = {
    "box": {},
    "ellipsoid": {"domain": kd.Ellipsoid(np.zeros(3), np.eye(3))},
    "CVaR": {"measure": kd.CVaR(0.3)},
    "sum of kernels": {"kernel": kd.Gaussian(0.5) + 2 * kd.Matern(2.5, 1.0)},
}


def regression(dim=3, radius=0.1, seed=0, samples=30, **changes):
    problem = LeastSquares.draw(dim, seed=seed)
    m, data = problem.model(), replace(Data.draw(dim, samples, 0, seed), radius=radius)
    m.dro = data.block(m.xi, **({"domain": kd.Box(-1, 1)} | changes))
    return m, problem


def worst_value(m):
    m.theta.set_values(dict.fromkeys(m.theta, 1.0))
    return m.dro.worst_case().value


@pytest.mark.parametrize("name", SETTINGS)
def test_it_reaches_the_plain_exchanges_optimum_in_fewer_rounds(name, monkeypatch):
    sliding = kd.solve(regression(**SETTINGS[name])[0], tol=1e-4)
    monkeypatch.setattr("kdro_pyomo.solving.sliding.slider.STEPS", 0)
    plain = kd.solve(regression(**SETTINGS[name])[0], tol=1e-4)
    assert sliding.status == plain.status == "converged"
    assert sliding.objective == pytest.approx(plain.objective, rel=1e-4)
    assert sliding.rounds < plain.rounds


@pytest.mark.parametrize("find", [lambda m: kd.solve(m).objective, worst_value])
def test_a_support_that_loses_the_ball_is_mended(find, monkeypatch):
    expected, prune, calls = find(regression(2, 0.01)[0]), Pruner.prune, []

    def drop_nearly_all_once(self, *arguments):
        prune(self, *arguments)
        self.part.support = self.part.support if calls else self.part.support[np.arange(2)]
        calls.append(1)

    monkeypatch.setattr(Pruner, "prune", drop_nearly_all_once)
    assert find(regression(2, 0.01)[0]) == pytest.approx(expected, rel=1e-3)
    assert calls


def test_the_payoffs_derivatives_match_its_differences(monkeypatch):
    payoffs = []
    monkeypatch.setattr(
        "kdro_pyomo.solving.sliding.slider.Payoff",
        lambda *arguments: payoffs.append(Payoff(*arguments)) or payoffs[-1],
    )
    kd.solve(regression(measure=kd.CVaR(0.3))[0])
    payoff, rng = payoffs[-1], np.random.default_rng(0)
    masses, moves = rng.normal(size=len(payoff.start)), rng.normal(size=payoff.start.points.shape)

    def at(share):
        points = payoff.start.points + share * moves * payoff.lengths
        return payoff.standing(
            replace(payoff.start, points=points, masses=payoff.start.masses + share * masses)
        )

    here = at(0.01)
    slope = here.heights @ masses + here.swarm.masses @ np.vecdot(here.slopes, moves)
    assert (at(0.01 + 1e-6).value - at(0.01 - 1e-6).value) / 2e-6 == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("seed", [11, 12, 16])
def test_the_majorant_holds_along_every_edge_of_a_box(seed):
    m, problem = regression(5, 0.02, seed, samples=100)
    theta = [1.0, *np.zeros(len(m.theta) - 1)]
    m.theta.set_values(dict(zip(m.theta, theta, strict=True)))
    worst = m.dro.worst_case(1e-4)
    along = list(itertools.product(np.linspace(-1, 1, 41), *[(-1, 1)] * 4))
    edges = np.vstack([np.roll(along, shift, axis=1) for shift in range(5)])
    above = problem.losses(np.array(theta), edges) - worst.majorant(edges)
    assert above.max() <= 2e-4 * worst.value
