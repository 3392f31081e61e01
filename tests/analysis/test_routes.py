"""The paper's routes to a worst-case distribution, against its programs written out."""

import sys

import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx
from scipy.optimize import minimize

import kdro_pyomo as kd
from tests.ambiguity.primal import Primal
from tests.ambiguity.problems import KERNEL, SAMPLES, SETS, Case, bump
from tests.solving.cases import scalar

SUPPORT = np.r_[SAMPLES, -0.9, -0.7, 0.25, 0.65, 0.95]


def loss(xi):
    """That of the plain and states models, at their starting decision."""
    return (0.3 - xi) ** 2 + bump(xi)


def block(ambiguity, measure=None, finite=False):
    case = Case(ambiguity, measure, finite)
    m = case.model()
    return case.robust(m, (m.x - m.xi) ** 2 + bump(m.xi))


def squared_mmd(points, kernel):
    both, signs = np.r_[points, SAMPLES], np.repeat([0.2, -0.2], 5)
    if kernel == KERNEL:
        return signs @ np.exp(-2 * (both[:, None] - both) ** 2) @ signs
    return signs @ (1 + np.outer(both, both)) ** 2 @ signs


@pytest.mark.parametrize("measure", [None, kd.CVaR(0.6)], ids=repr)
@pytest.mark.parametrize("name", ["ball", "moments", "wasserstein", "deep", "point"])
def test_support_sampling(name, measure):
    primal, m = Primal(SAMPLES, SUPPORT, KERNEL), block(SETS[name], measure)
    worst = m.dro.worst_case(method="support", support=SUPPORT)
    assert worst.value == approx(primal.risk(loss(primal.points[:, 0]), SETS[name], measure), 1e-5)
    assert worst.search == "support"
    assert np.isin(worst.points, SUPPORT).all()
    assert worst.value <= m.dro.worst_case().value + 1e-6


@pytest.mark.parametrize("name", ["ball", "point", "everything", "moments", "cubic", "l2"])
def test_semidefinite_dual(name):
    primal = Primal(SAMPLES, SUPPORT, KERNEL)
    m = block(SETS[name])
    worst = m.dro.worst_case(method="sdp", support=SUPPORT)
    assert worst.value == approx(primal.risk(loss(primal.points[:, 0]), SETS[name]), rel=1e-5)
    assert worst.value == approx(worst.weights @ loss(worst.points[:, 0]), rel=1e-6)
    kernel = SETS[name].kernel or KERNEL
    distance = kd.mmd(worst.points, SAMPLES, kernel, x_weights=worst.weights)
    assert distance <= SETS[name].radius + 1e-5


@pytest.mark.parametrize("method", ["support", "sdp"])
@pytest.mark.parametrize("model", ["states", "recourse", "coupled_mean"])
def test_the_solved_support_gives_the_optimum(method, model):
    m, optimum = getattr(Case(SETS["ball"], finite=False), model)()
    kd.solve(m, tol=1e-4)
    assert m.dro.worst_case(method=method).value == approx(optimum, rel=5e-4)


@pytest.mark.parametrize("kernel", [KERNEL, kd.Polynomial(2)], ids=repr)
@pytest.mark.parametrize("radius", [0.02, 0.15])
def test_perturbation_ends_at_a_local_optimum_in_the_ball(kernel, radius):
    m = block(kd.MMDBall(radius, kernel))
    worst = m.dro.worst_case(method="perturbation")
    points = worst.points[:, 0]
    assert worst.weights == approx(0.2)
    assert squared_mmd(points, kernel) <= radius**2 * (1 + 1e-8)
    assert worst.value == approx(loss(points).mean())
    polished = minimize(
        lambda x: -loss(x).mean(),
        points,
        bounds=[(-1, 1)] * 5,
        constraints={"type": "ineq", "fun": lambda x: 1 - squared_mmd(x, kernel) / radius**2},
        options={"ftol": 1e-10, "maxiter": 500},
    )
    assert worst.value == approx(-polished.fun, rel=5e-4)
    assert loss(SAMPLES).mean() < worst.value <= m.dro.worst_case().value


def test_perturbation_of_a_linear_profit_in_large_units():
    samples = 1000 + 100 * np.random.default_rng(0).uniform(-1, 1, (20, 2))
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param([0, 1], initialize=0.0, mutable=True), pyo.Var(initialize=1)
    m.profit = pyo.Objective(expr=m.x * (3 * m.xi[0] + 4 * m.xi[1]), sense=pyo.maximize)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=samples,
        domain=kd.ConvexHull([[0, 0], [3000, 0], [0, 3000]]),
        ambiguity=kd.MMDBall(50, kd.Linear()),
    )
    worst = m.dro.worst_case(method="perturbation")
    assert worst.value == approx(samples.mean(axis=0) @ [3, 4] - 50 * 5, rel=1e-5)


@pytest.mark.parametrize("method", ["support", "sdp", "perturbation"])
def test_an_infeasible_scenario_makes_the_value_infinite(method):
    m, _ = Case(SETS["ball"], finite=False).recourse()
    m.y.setub(0.1)
    assert m.dro.worst_case(method=method).value == np.inf


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("ball", {"method": "guess"}, "method is 'guess'"),
        ("wasserstein", {"method": "sdp"}, "WassersteinBall"),
        ("l4", {"method": "perturbation"}, "order=4"),
        ("moments", {"method": "perturbation"}, "no interior"),
        ("ball", {"method": "perturbation", "support": 20}, "no support"),
        ("ball", {"method": "support", "support": [0, 3]}, "outside the domain"),
    ],
)
def test_bad_requests(name, keywords, message):
    m = block(SETS[name])
    with pytest.raises(kd.DataError, match=message):
        m.dro.worst_case(**keywords)


def test_missing_cvxpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    m = block(SETS["ball"])
    with pytest.raises(kd.SolverUnavailableError, match=r"kdro-pyomo\[sdp\]"):
        m.dro.worst_case(method="sdp", support=SUPPORT)


@pytest.mark.parametrize("peak", [1.17, 1.37, 1.71])
def test_a_tail_that_the_ball_can_fill_has_the_largest_loss(peak):
    m = scalar(
        lambda x, xi: x + 1 / (1 + 9 * (xi - peak) ** 2), samples=[0.3], domain=kd.Box(0, 2),
        kernel=kd.Gaussian(0.3), ambiguity=kd.MMDBall(0.6), measure=kd.CVaR(0.3),
    )  # fmt: skip
    assert m.dro.worst_case().value == approx(1, rel=1e-4)
