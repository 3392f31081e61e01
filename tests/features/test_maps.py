import pickle

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.linalg.lapack import dpstrf

from kdro_pyomo.errors import DataError, SizeLimitError
from kdro_pyomo.features import cholesky
from kdro_pyomo.features.cholesky import pivoted_cholesky
from kdro_pyomo.features.maps import Exact, Nystroem, RandomFourier
from kdro_pyomo.kernels import Gaussian, Laplacian, Linear, Polynomial

POINTS = np.random.default_rng(0).uniform(-1, 1, (200, 2))
KERNEL = 2 * Gaussian([0.6, 1.5])


@pytest.mark.parametrize("spec", [RandomFourier(1), RandomFourier(101), Nystroem(30)], ids=repr)
def test_every_method_agrees_with_the_feature_matrix(spec):
    features = pickle.loads(pickle.dumps(spec.build(KERNEL, POINTS)))
    rng = np.random.default_rng(1)
    x, w, weights = rng.uniform(-1, 1, (3000, 2)), rng.normal(size=features.count), rng.random(3000)
    values, gradient = features.expand_with_gradient(x, w)
    assert np.allclose(values, features(x) @ w) and np.allclose(features.expand(x, w), values)
    assert np.allclose(features.mean(x, weights), weights @ features(x))
    slopes = [(features(x + h) - features(x - h)) @ w / 2e-5 for h in 1e-5 * np.eye(2)]
    assert np.allclose(gradient, np.column_stack(slopes), atol=1e-5)
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1], initialize=dict(enumerate(x[0])))
    assert pyo.value(features.expression(list(m.x.values()), w, pyo)) == pytest.approx(values[0])


@pytest.mark.parametrize(
    ("spec", "kernel", "error"),
    [
        (RandomFourier(20_000), KERNEL, 0.05),
        (RandomFourier(20_000), Laplacian(0.5), 0.04),
        (Nystroem(200), KERNEL, 1e-8),
        (Nystroem(200), Polynomial(2), 1e-12),
    ],
    ids=repr,
)
def test_inner_products_approach_the_kernel(spec, kernel, error):
    features = spec.build(kernel, POINTS)(POINTS[:40])
    assert np.abs(features @ features.T - kernel(POINTS[:40], POINTS[:40])).max() < error


@pytest.mark.parametrize("count", [2000, 20_000])
@pytest.mark.parametrize("order", [2, 3, 4, 8])
def test_fourier_features_have_unit_norm_at_any_count(order, count):
    features = RandomFourier(count).build(Gaussian(1), POINTS, order)(POINTS[:3])
    assert np.linalg.norm(features, order, axis=1) == pytest.approx(1, abs=0.01)


def test_fourier_features_follow_the_seed_and_not_the_units():
    features = RandomFourier(20, seed=3).build(Gaussian(1), POINTS)(POINTS)
    moved = 1e6 + 50 * POINTS
    assert np.allclose(RandomFourier(20, seed=3).build(Gaussian(50), moved)(moved), features)
    assert not np.allclose(RandomFourier(20).build(Gaussian(1), POINTS)(POINTS), features)


def test_nystroem_keeps_a_few_outer_points_among_many_samples():
    points = np.random.default_rng(0).normal(size=(100_000, 1))
    points[7] = 30
    assert 30 in Nystroem(20).build(Gaussian(1), points).landmarks


def test_exact_has_no_map():
    assert Exact().build(KERNEL, POINTS) is None


def test_cholesky_matches_lapack():
    kernel = Polynomial(2) * Gaussian(1)
    expected, order, _, _ = dpstrf(kernel(POINTS, POINTS), lower=True)
    pivots, factor = pivoted_cholesky(kernel, POINTS, 0, 12)
    assert list(pivots) == list(order[:12] - 1)
    assert np.allclose(factor[order - 1], np.tril(expected)[:, :12])


@pytest.mark.parametrize("tol", [1e-3, 1e-13])
def test_cholesky_stops_at_the_tolerance(tol):
    points = 1e6 + np.vstack([POINTS, POINTS[:50]])
    factor = pivoted_cholesky(KERNEL, points, tol, 1000)[1]
    residual = KERNEL(points, points) - factor @ factor.T
    assert np.abs(residual).max() < tol + 2e-14
    assert (residual.diagonal() + factor[:, -1] ** 2).max() > 0.9 * tol


def test_cholesky_takes_no_pivot_on_rounding_noise():
    assert len(pivoted_cholesky(Linear(), 1e4 * POINTS, 1e-13, 100)[0]) == 2


def test_limits_and_bad_settings(monkeypatch):
    for spec in RandomFourier, Nystroem:
        with pytest.raises(SizeLimitError, match="at most"):
            spec(10**9)
        with pytest.raises(DataError, match="is 0"):
            spec(0)
    with pytest.raises(DataError, match="use RandomFourier"):
        Nystroem(5).build(KERNEL, POINTS, order=4)
    with pytest.raises(DataError, match="shift-invariant"):
        RandomFourier(5).build(Linear(), POINTS)
    monkeypatch.setattr(cholesky, "MAX_FACTOR_ENTRIES", 1000)
    with pytest.raises(SizeLimitError, match="rank above 5"):
        pivoted_cholesky(KERNEL, POINTS, 1e-9, 100)
