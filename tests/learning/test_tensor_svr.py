"""The dual's answers against CVXPY's primal on features that are written out here."""

from itertools import product
from math import factorial, prod

import cvxpy as cp
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import poch

from kdro_pyomo.errors import DataError, DomainError, SizeLimitError
from kdro_pyomo.kernels import Gaussian, Linear, Polynomial
from kdro_pyomo.learning import fit_tensor_svr
from kdro_pyomo.learning.svr.fitting import GapWarning

s = sympy.Symbol("s")
LOSSES = {
    "squared": lambda size: cp.square(size) / 2,
    "absolute": lambda size: size,
    "epsilon_insensitive": lambda size: cp.pos(size - 0.1),
    "huber": lambda size: cp.huber(size, 0.2) / 2,
}


def data(is_complex=False, scale=1.0, count=10, seed=0):
    """Training points and targets, and new points."""
    values = np.random.default_rng(seed).uniform(-1, 1, (2, count + 4, 3))
    values = (values[0] + 1j * values[1]) / np.sqrt(2) if is_complex else values[0]
    y = values[:, 0] - 2 * values[:, 0] * values[:, 1] + 0.3 * values[:, 2] + 5
    return scale * values[:count, :2], y[:count], scale * values[count:, :2]


def of_sum(derivative):
    """The coefficients of h(p1 + p2), given the derivatives of h at 0."""
    return lambda nu: derivative(sum(nu)) / prod(map(factorial, nu))


def features(x, coefficient, order, degree):
    powers = [nu for nu in product(range(degree + 1), repeat=2) if sum(nu) <= degree]
    powers.sort(key=lambda nu: (sum(nu), -nu[0]))
    return np.column_stack([coefficient(nu) ** (1 / order) * (x**nu).prod(axis=1) for nu in powers])


def primal(phi, y, order, loss, C):
    is_complex, r = np.iscomplexobj(phi), order / (order - 1)
    w, b = cp.Variable(phi.shape[1], complex=is_complex), cp.Variable(complex=is_complex)
    size = cp.Variable(len(y), nonneg=True)
    objective = C * cp.sum(LOSSES[loss](size)) + cp.sum(cp.abs(w) ** r) / r
    value = cp.Problem(cp.Minimize(objective), [cp.abs(y - phi @ w - b) <= size]).solve("CLARABEL")
    return value, w.value, b.value


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("order", [2, 4, 6])
@pytest.mark.parametrize("loss", LOSSES)
def test_both_methods_match_the_primal(loss, order, is_complex):
    x, y, new = data(is_complex)
    square = of_sum(lambda g: [0.25, 1, 2][g])  # (0.5 + s)²
    phi = features(x, square, order, 2)
    value, w, _ = primal(phi, y, order, loss, 3)
    for method in "features", "tensor":
        model = fit_tensor_svr(
            x, y, order, "polynomial", loss, 3, coef0=0.5, rho=0.2, method=method
        )
        assert model.method == method and model.gap < 1e-7
        assert model.objective == pytest.approx(value, rel=1e-6)
        assert model.weights == pytest.approx(w, abs=2e-3)
        expected = features(new, square, order, 2) @ model.weights + model.intercept
        assert model.predict(new) == pytest.approx(expected)
        # The intercept need not be unique, so it is judged by the objective that it attains.
        r = order / (order - 1)
        losses = LOSSES[loss](np.abs(y - model.predict(x)))
        attained = 3 * cp.sum(losses).value + np.sum(np.abs(model.weights) ** r) / r
        assert attained == pytest.approx(value, rel=1e-6)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # the oracle's tiny features
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    ("kernel", "order", "coefficient"),
    [
        ("exponential", 4, of_sum(lambda g: 1)),
        ("exponential", 2, of_sum(lambda g: 1)),
        ("binomial", 4, of_sum(lambda g: poch(2.5, g))),
        ("szego", 6, lambda nu: 1),
        ("bergman", 4, lambda nu: (nu[0] + 1) * (nu[1] + 1)),
        (sympy.exp(s) + 1 / (2 - s), 4, of_sum(lambda g: 1 + factorial(g) / 2 ** (g + 1))),
    ],
)
def test_infinite_kernels_match_a_long_truncation(kernel, order, coefficient, is_complex):
    x, y, new = data(is_complex, scale=0.6, count=8)

    def scaled(nu):
        return coefficient(nu) * 0.8 ** sum(nu)

    value, w, b = primal(features(x, scaled, order, 12), y, order, "squared", 2)
    model = fit_tensor_svr(x, y, order, kernel, C=2, gamma=0.8, alpha=2.5)
    assert model.weights is None
    assert model.objective == pytest.approx(value, rel=1e-6)
    assert model.predict(new) == pytest.approx(features(new, scaled, order, 12) @ w + b, abs=1e-3)


def test_one_polynomial_in_three_spellings():
    x, y, new = data()
    expected = fit_tensor_svr(x, y, kernel=s**2 + 5 * s + 1).predict(new)
    for kernel in Polynomial(2) + 3 * Linear(), sympy.Lambda(s, (1 + s) ** 2 + 3 * s):
        assert fit_tensor_svr(x, y, kernel=kernel).predict(new) == pytest.approx(expected)


@given(
    st.integers(0, 1000),
    st.sampled_from(list(LOSSES)),
    st.sampled_from([2, 4, 10, 20]),
    st.sampled_from([(40, 3), (15, 100), (2, 1)]),
    st.sampled_from([1e-3, 1, 100]),
)
def test_the_gap_closes_and_an_offset_changes_nothing(seed, loss, order, shape, C):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=shape), rng.normal(size=shape[0])
    model = fit_tensor_svr(x, y, order, loss=loss, C=C)
    assert model.gap < 1e-6 and abs(model.dual.sum()) <= 1e-9 * np.abs(model.dual).sum()
    moved = fit_tensor_svr(x + 1e5, y - 1e5, order, loss=loss, C=C)
    assert moved.objective == pytest.approx(model.objective, rel=1e-5)


@pytest.mark.parametrize("order", [2, 4])
def test_the_linear_tensor_keeps_its_digits_beside_an_offset(order):
    x, y, new = data()
    expected = fit_tensor_svr(x, y, order, method="features").predict(new)
    model = fit_tensor_svr(x + 1e6, y, order, method="tensor")
    assert model.method == "tensor" and model.predict(new + 1e6) == pytest.approx(expected)


def test_constant_targets_need_no_step():
    x, _, new = data()
    model = fit_tensor_svr(x, np.full(10, 2.0), kernel="exponential")
    assert model.iterations == 0 and model.predict(new) == pytest.approx(2)


def test_the_cheaper_method_is_taken():
    x = np.random.default_rng(0).normal(size=(20, 300))
    assert fit_tensor_svr(x, x[:, 0], kernel="polynomial").method == "tensor"
    assert fit_tensor_svr(x[:, :3], x[:, 0], kernel="polynomial").method == "features"


def test_a_fit_with_too_many_weights_to_list_still_predicts():
    x = np.random.default_rng(0).normal(size=(8, 2000)) / 5
    model = fit_tensor_svr(x, x[:, 0], kernel="polynomial", degree=4, C=10)
    assert model.predict(x) == pytest.approx(x[:, 0] - model.dual / 10, abs=1e-5)
    with pytest.raises(SizeLimitError, match="weights"):
        _ = model.weights


def test_an_open_gap_is_reported():
    x, y, _ = data()
    with pytest.warns(GapWarning, match="after 2 steps"):
        assert fit_tensor_svr(x, y, loss="absolute", max_iter=2).gap > 1e-3


@pytest.mark.parametrize(
    ("kernel", "limit"),
    [("szego", "1"), ("binomial", "1"), (sympy.tan, "1.1195"), (1 - sympy.sqrt(1 - s / 16), "2")],
)
def test_inputs_outside_the_domain_are_refused_with_the_limit(kernel, limit):
    x, y, _ = data(scale=0.5)
    with pytest.raises(DomainError, match=f"only below {limit}"):
        fit_tensor_svr(10 * x, y, kernel=kernel)
    with pytest.raises(DomainError, match="Row 1 of X"):
        fit_tensor_svr(x, y, kernel=kernel).predict([[0, 0], [3, 0]])


def test_a_huge_tensor_is_refused_with_the_size_that_fits():
    with pytest.raises(SizeLimitError, match=r"max_memory=2000 MB, which holds 2\d\d points"):
        fit_tensor_svr(np.zeros((5000, 2)), np.zeros(5000), kernel="exponential")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": 3}, "even number"),
        ({"C": 0}, "C is 0"),
        ({"loss": "hinge"}, "loss is 'hinge'"),
        ({"kernel": "rbf"}, "kernel is 'rbf'"),
        ({"kernel": Gaussian()}, "no tensor form"),
        ({"kernel": sympy.sin}, r"at s\^3"),
        ({"kernel": 1 / s}, "singular at 0"),
        ({"kernel": np.exp}, "SymPy function"),
        ({"kernel": "exponential", "method": "features"}, "infinitely many"),
        ({"kernel": "exponential", "gamma": 1e6}, "largest float"),
        ({"y": [1, 2]}, "pass 10 values"),
        ({"X": np.full((10, 2), 1j * np.nan)}, "X holds nan"),
    ],
)
def test_bad_input_is_named(settings, message):
    x, y, _ = data()
    with pytest.raises(DataError, match=message):
        fit_tensor_svr(**{"X": x, "y": y} | settings)
