import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from kdro_pyomo.analysis import embedding_norm
from kdro_pyomo.analysis.mmd import mmd, witness
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import Gaussian, Laplacian, Linear

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(300, 2)), RNG.normal(0.3, 1.2, size=(200, 2))
A, B = RNG.dirichlet(np.ones(300)), RNG.dirichlet(np.ones(200))


def gram(x, y):
    return np.exp(-cdist(x, y, "sqeuclidean") / 2)


def test_weighted_estimates_match_the_double_sums():
    def off_diagonal(points, weights):
        pairs = np.outer(weights, weights) * (1 - np.eye(len(points)))
        return np.average(gram(points, points), weights=pairs)

    cross, options = A @ gram(X, Y) @ B, {"x_weights": 5 * A, "y_weights": B}
    biased = A @ gram(X, X) @ A + B @ gram(Y, Y) @ B - 2 * cross
    unbiased = off_diagonal(X, A) + off_diagonal(Y, B) - 2 * cross
    assert mmd(X, Y, Gaussian(1), **options) == pytest.approx(np.sqrt(biased))
    assert mmd(X, Y, Gaussian(1), unbiased=True, squared=True, **options) == pytest.approx(unbiased)


def test_the_linear_kernel_compares_means():
    assert mmd(X, Y, Linear()) == pytest.approx(np.linalg.norm(X.mean(axis=0) - Y.mean(axis=0)))


def test_a_negative_estimate_is_distance_zero():
    assert mmd(X, X[::-1]) == 0
    assert mmd(X, X, unbiased=True, squared=True) < 0
    assert mmd(X, X, unbiased=True) == 0


def test_the_default_kernel_is_fitted_on_x_and_ignores_units():
    expected = mmd(X, Y, Gaussian().fit(X, A), x_weights=A)
    assert mmd(X * [1e6, 1e-3] + 7, Y * [1e6, 1e-3] + 7, x_weights=A) == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_it_is_a_metric(seed):
    x, y, z = np.random.default_rng(seed).integers(3, size=(3, 6, 2))
    kernel = Laplacian(1)
    assert mmd(x, y, kernel) == pytest.approx(mmd(y, x, kernel))
    assert mmd(x, z, kernel) <= mmd(x, y, kernel) + mmd(y, z, kernel) + 1e-12


def test_frames_are_matched_by_label():
    x = pd.DataFrame(X, columns=["a", "b"])
    y = pd.DataFrame({"day": "Monday", "b": Y[:, 1], "a": Y[:, 0]})
    assert mmd(x, y) == mmd(X, Y)
    np.testing.assert_allclose(witness(x, y)(y), witness(X, Y)(Y))
    with pytest.raises(DataError, match="No column matches 'a'"):
        mmd(x, y[["b", "day"]])


@pytest.mark.parametrize("kernel", [Gaussian(2), Gaussian(0.05), Laplacian(1), Linear()])
@pytest.mark.parametrize("tol", [1e-6, 1e-3, 0.3])
def test_the_low_rank_error_keeps_within_its_bound(monkeypatch, kernel, tol):
    for name, value in {"EXACT_POINTS": 0, "GROUP_POINTS": 30, "MAX_RANK": 25}.items():
        monkeypatch.setattr(embedding_norm, name, value)
    points, signed = np.vstack([X, Y]), np.r_[A, -B]
    exact = signed @ kernel(points, points) @ signed
    value, error = embedding_norm.squared_norm(kernel, points, signed, tol)
    assert abs(value - exact) <= error + 1e-13
    assert np.sqrt(value) == pytest.approx(np.sqrt(exact), rel=tol)


def test_a_hundred_thousand_samples_match_the_closed_form_in_little_memory():
    x = ndtri((np.arange(100_000) + 0.5) / 100_000)  # quantiles of N(0, 1)
    tracemalloc.start()
    found = mmd(x, x + 1, Gaussian(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(np.sqrt(2 / np.sqrt(3) * (1 - np.exp(-1 / 6))), rel=1e-5)
    assert peak < 100e6


def test_the_witness_has_norm_one_and_attains_the_distance():
    f = pickle.loads(pickle.dumps(witness(X, Y, Gaussian(1), x_weights=A)))
    assert f.weights @ gram(f.points, f.points) @ f.weights == pytest.approx(1)
    assert A @ f(X) - f(Y).mean() == pytest.approx(mmd(X, Y, Gaussian(1), x_weights=A))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mmd(X, Y[:, :1]), r"y has shape \(200, 1\)"),
        (lambda: mmd(X, Y, "rbf"), "kernel is 'rbf'"),
        (lambda: mmd(X, Y, y_weights=A), "y_weights has shape"),
        (lambda: mmd(X, Y[:1], unbiased=True), "y has one point"),
        (lambda: witness(X, X), "MMD 0"),
        (lambda: witness([-1, 1], [0], Linear()), "MMD 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(DataError, match=message):
        call()
