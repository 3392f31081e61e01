"""What every kernel promises, against formulas written out independently."""

import copy
import pickle

import numpy as np
import pyomo.environ as pyo
import pytest
import sympy
from sklearn.gaussian_process import kernels as reference

from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import Gaussian, Laplacian, Linear, Matern, Polynomial, SymbolicKernel

x0, x1, y0, y1 = sympy.symbols("x0 x1 y0 y1")
SCALES = [0.7, 2.0]
CASES = [
    (Gaussian(0.8), reference.RBF(0.8)),
    (Gaussian(SCALES), reference.RBF(SCALES)),
    (Gaussian(0.1), reference.RBF(0.1)),
    (Laplacian(SCALES), reference.Matern(SCALES, nu=0.5)),
    (Matern(1.5, 0.8), reference.Matern(0.8, nu=1.5)),
    (Matern(2.5, SCALES), reference.Matern(SCALES, nu=2.5)),
    (Matern(4.5, 0.8), reference.Matern(0.8, nu=4.5)),
    (Linear(), reference.DotProduct(0)),
    (Polynomial(5), reference.DotProduct(1) ** 5),
    (Gaussian(1) + 3 * Laplacian(4), reference.RBF(1) + 3 * reference.Matern(4, nu=0.5)),
    (Gaussian(1) * Matern(1.5, 2) * 2, reference.RBF(1) * reference.Matern(2, nu=1.5) * 2),
    (Gaussian(1) * Polynomial(2), reference.RBF(1) * reference.DotProduct(1) ** 2),
    (
        Linear() * Polynomial(2) + np.float64(2) * Linear(),
        reference.DotProduct(0) * (reference.DotProduct(1) ** 2 + 2),
    ),
    (
        SymbolicKernel(sympy.exp(-sympy.sqrt((x0 - y0) ** 2 + (x1 - y1) ** 2))),
        reference.Matern(1, nu=0.5),
    ),
]
KERNELS = [kernel for kernel, _ in CASES]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=repr)
rng = np.random.default_rng(0)
X, Y, C = rng.normal(size=(9, 2)), rng.normal(size=(14, 2)), rng.normal(size=14)


@pytest.mark.parametrize(("kernel", "oracle"), CASES, ids=map(repr, KERNELS))
def test_values_match_scikit_learn(kernel, oracle):
    assert kernel.fit(X)(X, Y) == pytest.approx(oracle(X, Y), rel=1e-10, abs=1e-14)
    assert kernel.diagonal(X) == pytest.approx(oracle.diag(X))
    assert kernel.bound is None or kernel.diagonal(X) == pytest.approx(kernel.bound)


@each_kernel
@pytest.mark.parametrize("shape", [(700, 300), (3, 30_000), (30_000, 3), (0, 4), (4, 0)])
def test_expansions_agree_across_block_borders(kernel, shape):
    x, centres = (np.random.default_rng(n).normal(size=(n, 2)) for n in shape)
    expected = kernel(x, centres) @ centres[:, 0]
    assert np.allclose(kernel.expand(x, centres, centres[:, 0]), expected)
    assert np.allclose(kernel.expand_with_gradient(x, centres, centres[:, 0])[0], expected)


@each_kernel
def test_gradient_matches_central_differences_also_at_a_centre(kernel):
    x = np.vstack([X, Y[:2]])  # at a symmetric kink the central difference is zero too
    slopes = [(kernel(x + h, Y) - kernel(x - h, Y)) @ C / 2e-6 for h in 1e-6 * np.eye(2)]
    gradient = kernel.expand_with_gradient(x, Y, C)[1]
    assert gradient == pytest.approx(np.column_stack(slopes), rel=1e-5, abs=1e-6)


@each_kernel
def test_pyomo_expression_has_the_same_value(kernel):
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1], initialize=dict(enumerate(X[0])))
    expression = kernel.expression(list(m.x.values()), Y[0], pyo)
    assert pyo.value(expression) == pytest.approx(kernel(X, Y)[0, 0])


@each_kernel
def test_copies_are_equal_and_other_kernels_are_not(kernel):
    values = kernel(X, Y)
    for twin in copy.deepcopy(kernel), pickle.loads(pickle.dumps(kernel)):
        assert twin == kernel and hash(twin) == hash(kernel)
        assert np.array_equal(twin(X, Y), values)
    assert KERNELS.count(kernel) == 1


@each_kernel
def test_frequencies_reproduce_a_shift_invariant_kernel(kernel):
    if not kernel.shift_invariant:
        with pytest.raises(DataError, match="Nystroem"):
            kernel.frequencies(5, 2, np.random.default_rng(0))
        return
    waves = np.cos(X @ kernel.frequencies(50_000, 2, np.random.default_rng(0)).T)
    expected = kernel(X, np.zeros((1, 2)))[:, 0] / kernel.bound
    assert waves.mean(axis=1) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("kernel", [k for k in KERNELS if "Linear" in repr(k)] + [Polynomial(3)])
def test_series_reproduces_a_dot_product_kernel(kernel):
    assert np.polyval(kernel.dot_product_series()[::-1], X @ Y.T) == pytest.approx(kernel(X, Y))
    assert (kernel + Gaussian(1)).dot_product_series() is None


@pytest.mark.parametrize(
    ("kernel", "universal"),
    [
        (Gaussian() + Linear(), True),
        (2 * Gaussian() * Laplacian(), True),
        (Gaussian() * Polynomial(2), True),
        (Gaussian() * Linear(), False),
        (Polynomial(9) + Linear(), False),
        (KERNELS[-1], False),
    ],
    ids=repr,
)
def test_universal_is_claimed_only_where_it_is_known(kernel, universal):
    assert kernel.universal is universal


@pytest.mark.parametrize("kind", [Gaussian, Laplacian])
@pytest.mark.parametrize("spread", [1.0, 1e5])
def test_an_offset_or_a_wide_spread_costs_no_digits(kind, spread):
    points = 1e9 + np.vstack([spread * X, spread * X + 0.5])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    expected = np.exp(-(distances**2) / 2 if kind is Gaussian else -distances)
    assert kind(1.0)(points, points) == pytest.approx(expected, abs=1e-14, rel=1e-12)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Gaussian(0), "bandwidth is 0"),
        (lambda: Gaussian([1, np.nan]), "bandwidth holds nan"),
        (lambda: Gaussian("wide"), "bandwidth"),
        (lambda: Gaussian([1, 2, 3]).fit(X), "3 bandwidths.* 2 columns"),
        (lambda: Gaussian()(X, Y), "no bandwidth yet"),
        (lambda: Gaussian(1)(X, Y[:, 0]), "same number of columns"),
        (lambda: Gaussian(1).expand(X, Y, C[1:]), "coefficients"),
        (lambda: Matern(2), "half-integer"),
        (lambda: Polynomial(1.5), "whole number"),
        (lambda: -1 * Linear(), "positive factor"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(DataError, match=message):
        attempt()
