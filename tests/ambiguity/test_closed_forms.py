"""Known answers, data in large units, and many samples."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

import kdro_pyomo as kd
from benchmarks.instances import Data, LeastSquares
from tests.ambiguity.primal import Primal
from tests.ambiguity.problems import SAMPLES, BallAround
from tests.solving.cases import scalar, square


def model(loss, samples, **keywords):
    """The loss is a function of the data alone; `m.x` only adds its lower bound, 0."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(range(np.size(samples[0])), initialize=0.0, mutable=True)
    m.x = pyo.Var(bounds=(0, 1), initialize=0)
    m.cost = pyo.Objective(expr=m.x + loss(*m.xi.values()))
    m.dro = kd.DRORobustify(uncertain=[m.xi], samples=samples, **keywords)
    return m


def risk(loss, samples, **keywords):
    result = kd.solve(model(loss, samples, **keywords), tol=1e-4)
    assert result.status == "converged"
    return result.objective


def newsvendor(samples, ambiguity):
    m = pyo.ConcreteModel()
    m.order, m.demand = pyo.Var(bounds=(0, None)), pyo.Param(initialize=900, mutable=True)
    m.dro = kd.DRORobustify(
        uncertain=[m.demand],
        samples=samples,
        domain=kd.Box([0], [2000]),
        ambiguity=ambiguity,
        loss=[15.2 * (m.demand - m.order), 10.1 * (m.order - m.demand)],
    )
    m.cost = pyo.Objective(expr=m.dro.risk)
    return m


@pytest.mark.parametrize("radius", [0.5, np.sqrt(2 - 2 / np.e), 2])
def test_mass_moves_to_a_point_off_the_sample(radius):
    keywords = {"ambiguity": kd.MMDBall(radius), "kernel": kd.Gaussian(np.sqrt(2))}
    moved = min(radius / np.sqrt(2 - 2 / np.e), 1)
    assert risk(lambda x: x / 2, [0], domain=kd.Points([2]), **keywords) == approx(moved, rel=5e-4)
    assert risk(lambda x: x / 2, [0], domain=kd.Points([0]), **keywords) == approx(0, abs=1e-6)


@pytest.mark.parametrize("solver", [None, pytest.param("ipopt", marks=pytest.mark.ipopt)])
def test_scarf(solver):
    m = newsvendor([778, 1022], kd.MMDBall(0, kd.Polynomial(2)))
    pyo.SolverFactory(solver or "kdro").solve(m, options={} if solver else {"tol": 1e-6})
    odds = np.sqrt(15.2 / 10.1)
    assert pyo.value(m.dro.risk) == approx(122 * np.sqrt(15.2 * 10.1), rel=5e-4)
    assert m.order.value == approx(900 + 61 * (odds - 1 / odds), rel=5e-3)


@pytest.mark.parametrize(
    ("degree", "radius"),
    [(2, 1e-3), (2, 10), (2, 3e4), (3, 0), (3, 1e3), (3, 1e7), (4, 0), (4, 1e8)],
)
def test_moments_in_the_thousands(degree, radius):
    samples, grid = np.array([610.0, 778, 905, 1022, 1340]), np.arange(0.0, 2001, 2)
    m = newsvendor(samples, kd.MMDBall(radius, kd.Polynomial(degree)))
    result = kd.solve(m, tol=1e-4)
    powers, p = np.arange(1, degree + 1), cp.Variable(len(grid), nonneg=True)
    # In thousands, the k-th moment is off by offset_k · radius / (√C(degree, k) · 1000^k).
    offset, ways = cp.Variable(degree), [np.prod(degree - np.arange(k)) for k in powers]
    reach = radius / np.sqrt(ways / np.cumprod(powers)) / 1000.0**powers
    moments = ((samples[:, None] / 1000) ** powers).mean(axis=0)
    rows = [p @ (grid[:, None] / 1000) ** powers == moments + cp.multiply(reach, offset)]
    losses = np.maximum(15.2 * (grid - m.order.value), 10.1 * (m.order.value - grid)) / 1000
    primal = cp.Problem(cp.Maximize(p @ losses), [*rows, cp.sum(p) == 1, cp.norm(offset) <= 1])
    assert result.status == "converged"
    assert result.objective == approx(1000 * primal.solve(cp.CLARABEL), rel=5e-4)


@pytest.mark.parametrize(("samples", "degree"), [([900], 2), ([778, 1022], 4)])
def test_moments_that_only_the_sample_has(samples, degree):
    ambiguity = kd.MMDBall(0, kd.Polynomial(degree))
    found = risk(lambda x: pyo.exp(x / 900), samples, domain=kd.Box(0, 2000), ambiguity=ambiguity)
    assert found == approx(np.exp(np.array(samples) / 900).mean(), rel=5e-4)


@pytest.mark.parametrize(
    "ambiguity", [kd.WassersteinBall(0.3), kd.MMDBall(0.3, kd.Linear())], ids=repr
)
@pytest.mark.parametrize(("count", "dim"), [(1, 1), (1, 3), (7, 2), (40, 5), (200, 3)])
def test_linear_loss_gains_radius_times_slope(ambiguity, count, dim):
    rng = np.random.default_rng(count)
    samples, slope = rng.uniform(-1, 1, (count, dim)), rng.uniform(1, 2, dim)
    found = risk(
        lambda *xi: 3 + slope @ np.array(xi), samples, domain=kd.Box(-5, 5), ambiguity=ambiguity
    )
    assert found == approx(3 + slope @ samples.mean(0) + 0.3 * np.linalg.norm(slope), rel=5e-4)


@pytest.mark.parametrize(("count", "dim"), [(1, 2), (30, 3), (200, 2)])
def test_wasserstein_with_a_wavy_loss(count, dim):
    rng = np.random.default_rng(count)
    samples, others = rng.uniform(-0.6, 0.6, (count, dim)), rng.uniform(-1, 1, (40, dim))
    points, ball = Primal(samples, others, None).points, kd.WassersteinBall(0.15)
    losses = 2 + np.sin(4 * points[:, 0]) * points[:, 1]
    found = risk(
        lambda *xi: 2 + pyo.sin(4 * xi[0]) * xi[1],
        samples,
        domain=kd.Points(others),
        ambiguity=ball,
    )
    assert found == approx(transport_dual(points, losses, count, 0.15), rel=5e-4)


def test_wasserstein_with_many_samples_on_an_interval():
    samples = np.random.default_rng(0).uniform(-0.6, 0.6, 200)
    points = np.r_[samples, np.linspace(-1, 1, 2001)][:, None]
    ball, losses = kd.WassersteinBall(0.1), 2 + np.sin(5 * points[:, 0])
    found = risk(lambda x: 2 + pyo.sin(5 * x), samples, domain=kd.Box(-1, 1), ambiguity=ball)
    assert found == approx(transport_dual(points, losses, 200, 0.1), rel=5e-4)


def transport_dual(points, losses, count, radius):
    """With a price on distance, each of the first `count` points moves where it gains most."""
    distances = cdist(points[:count], points)

    def bound(price):
        return price * radius + (losses - price * distances).max(axis=1).mean()

    return minimize_scalar(bound, bounds=(0, 100), options={"xatol": 1e-8}).fun


@pytest.mark.parametrize(
    ("ambiguity", "expected"),
    [
        (kd.Empirical(), np.exp(SAMPLES).mean()),
        (kd.SampleHull(), np.exp(SAMPLES).max()),
        (kd.AnyDistribution(), np.e),
        (kd.Contamination(0.2), 0.8 * np.exp(SAMPLES).mean() + 0.2 * np.e),
        (kd.Contamination(0), np.exp(SAMPLES).mean()),
        (kd.Contamination(1), np.e),
        (kd.SampleHull() + kd.NormBall(0), np.exp(SAMPLES).max()),
    ],
    ids=repr,
)
def test_classical_limits(ambiguity, expected):
    found = risk(pyo.exp, SAMPLES, domain=kd.Box(-1, 1), ambiguity=ambiguity)
    assert found == approx(expected, rel=5e-4)


@pytest.mark.parametrize(
    ("ambiguity", "measure"),
    [(kd.Empirical(), kd.CVaR(0.3)), (kd.AnyDistribution(), kd.KernelCVaR(0.3))],
    ids=repr,
)
def test_classical_cvar(ambiguity, measure):
    top, second = np.sort(np.exp(SAMPLES))[:-3:-1]
    found = risk(pyo.exp, SAMPLES, domain=kd.Points(SAMPLES), ambiguity=ambiguity, measure=measure)
    assert found == approx((0.2 * top + 0.1 * second) / 0.3, rel=5e-4)


@pytest.mark.parametrize(
    "ambiguity",
    [
        kd.NormBall(0.1),
        kd.NormBall(0),
        kd.MMDBall(0.1) + kd.MMDBall(0.1),
        kd.Empirical() + kd.Empirical(),
        kd.NormBall(0.9, kd.Polynomial(2)),
        kd.MMDBall(0.1) & BallAround([0.9], 0.1),
        kd.WassersteinBall(0.05) & BallAround([0.9], 0.1),
        kd.SampleHull() & BallAround([0.9], 0.1),
        kd.Empirical() & kd.NormBall(0.3),
        kd.Contamination(0.1, kd.NormBall(0.1)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("domain", [kd.Box(-1, 1), kd.Points([-1, 0.9])], ids=repr)
def test_an_empty_set_says_so(ambiguity, domain):
    keywords = {"domain": domain, "ambiguity": ambiguity, "kernel": kd.Gaussian(0.5)}
    m = model(pyo.exp, SAMPLES, **keywords)
    with pytest.raises(kd.EmptySetError, match="is empty"):
        kd.solve(m)
    with pytest.raises(kd.EmptySetError, match="is empty"):
        m.dro.worst_case()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: kd.MMDBall(-1), "radius of MMDBall is -1"),
        (lambda: kd.MMDBall(0.1, "gaussian"), "kernel is 'gaussian'"),
        (lambda: kd.WassersteinBall(np.nan), "radius of WassersteinBall is nan"),
        (lambda: kd.LpBall(0.1, 3), "even"),
        (lambda: kd.LpBall(0.1, 4, features=100), "features is 100"),
        (lambda: kd.Hull(), "pass ambiguity sets"),
        (lambda: kd.MMDBall(0.1) + 0.1, "pass ambiguity sets"),
        (lambda: kd.Mixture(kd.Empirical(), [1]), "list"),
        (lambda: kd.Mixture([kd.Empirical(), kd.SampleHull()], [0.5, 0.6]), "sum to 1.1"),
        (lambda: kd.Contamination(1.5), "fraction of Contamination is 1.5"),
        (lambda: kd.CVaR(0), "tail of CVaR is 0"),
        (lambda: kd.KernelCVaR(95), "tail of KernelCVaR is 95"),
        (lambda: (kd.MMDBall(1) & kd.MMDBall(2)).with_radius(3), "2 radii"),
    ],
)
def test_bad_settings(build, message):
    with pytest.raises(kd.DataError, match=message):
        build()


@pytest.mark.parametrize("returned", [lambda f: None, lambda f: f.at([0.1, 0.2])])
def test_a_support_function_must_give_one_number(returned):
    class Broken(kd.AmbiguitySet):
        anchors = (0.1, 0.2)

        def support_function(self, f):
            return returned(f)

    with pytest.raises(kd.DataError, match=r"Broken\.support_function"):
        model(pyo.exp, SAMPLES, domain=kd.Box(-1, 1), ambiguity=Broken())


def test_a_support_function_must_declare_its_points():
    ball = BallAround([0.7], 0.1)
    ball.anchors, ball.support_function = None, lambda f: f.mean([0.7]) + f.norm(0.1)
    with pytest.raises(kd.DataError, match="anchors"):
        model(pyo.exp, SAMPLES, domain=kd.Box(-1, 1), ambiguity=ball)


def test_contamination_of_a_large_sample_mixes_its_mean_with_the_largest_loss():
    samples = np.linspace(0.5, 1.5, 3000)
    m = scalar(square, samples=samples, domain=kd.Box(0, 3), ambiguity=kd.Contamination(0.1))
    # Below 1.5 the far end is the worst, so the optimum is that mixture's variance.
    expected = 0.9 * samples.var() + 0.9 * 0.1 * (3 - samples.mean()) ** 2
    assert kd.solve(m, tol=1e-5).objective == approx(expected, rel=1e-4)


def test_a_hull_whose_ball_adds_nothing_is_the_scenario_approach():
    problem, data = LeastSquares.draw(2, seed=1), Data.draw(2, 2000, 0, 1)

    def optimum(ambiguity):
        m = problem.model()
        m.dro = data.block(m.xi, domain=kd.Box(-1, 1), ambiguity=ambiguity)
        result = kd.solve(m)
        assert result.status == "converged"
        return result.objective

    both = kd.Hull(kd.MMDBall(0.1), kd.SampleHull())
    assert optimum(both) == approx(optimum(kd.SampleHull()), rel=1e-3)
