import numpy as np
import pytest
from scipy import stats

from kdro_pyomo.analysis import radius, resampling
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import Gaussian, Linear

SAMPLES = np.random.default_rng(0).normal(size=(40, 2))


def distance_to_standard_normal(x):
    """The MMD under Gaussian(1), from the closed-form embedding of N(0, 1)."""
    own = np.exp(-(np.subtract.outer(x, x) ** 2) / 2).mean()
    return np.sqrt(own - np.sqrt(2) * np.exp(-(x**2) / 4).mean() + 1 / np.sqrt(3))


@pytest.mark.parametrize("confidence", [0.5, 0.95])
def test_bootstrap_covers_the_true_distribution_as_often_as_stated(confidence):
    studies = np.random.default_rng(1).normal(size=(400, 40))
    covered = [
        distance_to_standard_normal(x) <= radius.bootstrap(x, Gaussian(1), confidence, draws=200)
        for x in studies
    ]
    assert stats.binomtest(sum(covered), len(covered), confidence).pvalue > 0.01


@pytest.mark.parametrize("count", [250, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_with_a_linear_kernel_bootstrap_is_the_interval_of_a_mean(monkeypatch, count, weighted):
    monkeypatch.setattr(resampling, "RESAMPLED_POINTS", 300)
    rng = np.random.default_rng(2)
    x = rng.lognormal(size=count, sigma=0.5)
    weights = rng.dirichlet(np.ones(count)) if weighted else np.full(count, 1 / count)
    error = np.sqrt(np.cov(x, aweights=weights) * (weights @ weights))
    found = radius.bootstrap(x, Linear(), weights=weights, draws=5000)
    assert found == pytest.approx(stats.norm.ppf(0.975) * error, rel=0.04)


def test_bootstrap_depends_on_the_seed_but_not_on_order_or_units():
    expected = radius.bootstrap(SAMPLES)
    assert radius.bootstrap(SAMPLES[::-1] * [1e4, 1e-4]) == pytest.approx(expected)
    assert radius.bootstrap(SAMPLES, seed=1) != expected
    assert radius.bootstrap(np.ones(5)) == 0


def test_concentration_follows_its_formula():
    delta = np.exp(-2)
    assert radius.concentration(100, delta) == pytest.approx(0.3)
    assert radius.concentration(np.zeros((100, 3)), delta, 4 * Gaussian()) == pytest.approx(0.6)
    assert radius.concentration(100, delta, Linear(), bound=9) == pytest.approx(0.9)
    assert radius.concentration(SAMPLES) > radius.bootstrap(SAMPLES)


def test_covering_is_the_distance_to_the_other_data():
    assert radius.covering([0], [2], Gaussian(1)) == pytest.approx(np.sqrt(2 - 2 * np.exp(-2)))
    assert radius.covering([0, 4], [3], Linear(), weights=[3, 1]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: radius.bootstrap(SAMPLES, confidence=95), "confidence is 95"),
        (lambda: radius.bootstrap(SAMPLES, 0.95), "kernel is 0.95"),
        (lambda: radius.bootstrap(SAMPLES, draws=5), "draws is 5.* at least 20"),
        (lambda: radius.bootstrap(SAMPLES[:1]), "one point"),
        (lambda: radius.concentration(10, 0), "delta is 0"),
        (lambda: radius.concentration(0), "number of samples is 0"),
        (lambda: radius.concentration(10, kernel=Linear()), "no known bound"),
        (lambda: radius.covering(SAMPLES, [1, 2, 3]), "other has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(DataError, match=message):
        call()
