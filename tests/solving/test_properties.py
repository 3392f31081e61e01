"""What must hold for any data."""

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kdro_pyomo as kd
from tests.solving.cases import primal, vertices

seeds, radii = st.integers(0, 1000), st.sampled_from([0, 0.02, 0.1, 0.5, 1.2])
units = st.integers(-6, 6).map(lambda power: 10.0**power)
few = settings(max_examples=6)


def draw(seed, count=6):
    return np.random.default_rng(seed).uniform(-0.6, 0.6, (count, 2))


def loss(x, a, b):
    return (x[0] * (1 + 0.5 * a) - b - 1) ** 2 + (x[1] + a) ** 2 + 0.3 * a * b


def model(samples, radius, unit=(1, 1), factor=1, nominal=0, **changes):
    """A negative `factor` makes the loss a profit."""
    m, unit = pyo.ConcreteModel(), np.array(unit, float)
    m.xi, m.x = pyo.Param(range(2), initialize=nominal, mutable=True), pyo.Var(range(2))
    m.cost = pyo.Objective(
        expr=factor * loss(m.x, m.xi[0] / unit[0], m.xi[1] / unit[1]),
        sense=pyo.minimize if factor > 0 else pyo.maximize,
    )
    arguments = {"domain": kd.Box(-unit, unit), "ambiguity": kd.MMDBall(radius)} | changes
    m.dro = kd.DRORobustify(uncertain=[m.xi], samples=samples * unit, **arguments)
    return m


def risk(*arguments, **changes):
    result = kd.solve(model(*arguments, **changes), tol=2e-4)
    assert result.status == "converged"
    return result.objective


def same(expected):
    return pytest.approx(expected, rel=5e-4, abs=0)


@settings(max_examples=3)
@given(seeds)
def test_the_risk_grows_with_the_radius_up_to_the_worst_case(seed):
    risks = np.array([risk(draw(seed), r) for r in (0, 0.01, 0.1, 0.5, 1, 2**0.5, 2, 50)])
    assert (np.diff(risks) >= -3e-4 * risks[1:]).all()
    assert risks[0] == same(risk(draw(seed), 0, ambiguity=kd.Empirical()))
    assert risks[-3:] == same([risk(draw(seed), 0, ambiguity=kd.AnyDistribution())] * 3)


@few
@given(seeds, radii, units, units, units, st.sampled_from([1, -1]))
def test_units_and_sense_change_nothing(seed, radius, first, second, factor, sign):
    scaled = risk(draw(seed), radius, (first, second), sign * factor)
    assert scaled == same(sign * factor * risk(draw(seed), radius))


@few
@given(seeds, radii, st.permutations(range(6)), st.floats(-100, 100))
def test_row_order_and_nominal_values_change_nothing(seed, radius, order, nominal):
    assert risk(draw(seed)[order], radius, nominal=nominal) == same(risk(draw(seed), radius))


@few
@given(seeds, radii, st.lists(st.integers(1, 3), min_size=6, max_size=6))
def test_weights_are_repeats(seed, radius, counts):
    weighted = risk(draw(seed), radius, weights=np.divide(counts, sum(counts)))
    assert weighted == same(risk(np.repeat(draw(seed), counts, axis=0), radius))


@few
@given(seeds, radii)
def test_the_worst_case_is_a_witness(seed, radius):
    kernel = kd.Gaussian(0.7)
    m = model(draw(seed), radius, kernel=kernel)
    result, worst = kd.solve(m, tol=1e-4), m.dro.worst_case(1e-4)
    losses = loss([m.x[0].value, m.x[1].value], *worst.points.T)
    assert np.abs(worst.points).max() <= 1
    signed = np.r_[worst.weights, np.full(6, -1 / 6)]
    points = np.vstack([worst.points, draw(seed)]) / 0.7
    gram = np.exp(-0.5 * ((points[:, None] - points) ** 2).sum(axis=2))
    assert signed @ gram @ signed <= (radius + 1e-4) ** 2
    assert [worst.weights @ losses, worst.value] == same([result.objective] * 2)
    if radius:
        assert worst.weights @ np.abs(worst.majorant(worst.points) - losses) <= 1e-3 * worst.value


@pytest.mark.parametrize(
    "samples",
    [draw(0, 1), np.repeat(draw(0, 1), 5, axis=0), np.c_[draw(0)[:, 0], np.full(6, 0.3)]],
    ids=["one sample", "duplicates", "a constant column"],
)
def test_degenerate_samples(samples):
    assert risk(samples, 0.1) > kd.solve(model(samples, 0)).objective
    m = model(samples, 0.1, kernel=kd.Gaussian(0.7), domain=kd.Points(vertices(2)))
    result, points = kd.solve(m, tol=1e-4), np.vstack([samples, vertices(2)])
    losses = loss([m.x[0].value, m.x[1].value], *points.T)
    assert result.objective == same(primal(losses, points, len(samples), 0.7, 0.1))


def test_a_warm_start_takes_fewer_rounds_to_the_same_value():
    m = model(draw(0), 0.1)
    kd.solve(m, tol=2e-4)
    m.dro.update(ambiguity=kd.MMDBall(0.102))
    warm, cold = kd.solve(m, tol=2e-4), kd.solve(model(draw(0), 0.102), tol=2e-4)
    assert warm.rounds < cold.rounds
    assert warm.objective == same(cold.objective)
