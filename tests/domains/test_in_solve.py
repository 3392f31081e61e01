"""Each domain, kernel and feature type in a whole solve, against a dense independent search."""

import itertools

import numpy as np
import pytest
import sympy
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

import kdro_pyomo as kd
from benchmarks.instances import Data, LeastSquares

cp = pytest.importorskip("cvxpy")

RADIUS, BANDWIDTH, DENSE, EDGE = 0.3, 1.2, 40_000, 1e-6


def ball(dim, rng):
    """Every other point is on the sphere."""
    points = rng.normal(size=(DENSE, dim))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[::2] *= rng.random((DENSE // 2, 1)) ** (1 / dim)
    return points


def mixtures(corners, rng):
    return np.vstack(
        [corners, rng.dirichlet(np.full(len(corners), 1 / len(corners)), DENSE) @ corners]
    )


def box(samples, rng):
    dense = rng.uniform(-1.5, 1.5, (DENSE, samples.shape[1])).clip(-1, 1)
    return kd.Box(-1, 1), dense, lambda x: np.abs(x).max(axis=1) - 1


def points(samples, rng):
    every = np.vstack([samples, rng.uniform(-1, 1, (300, samples.shape[1]))])
    return kd.Points(every[len(samples) :]), every, lambda x: cdist(x, every).min(axis=1)


def ellipsoid(samples, rng):
    dim = samples.shape[1]
    root = np.eye(dim) + 0.2 * np.tri(dim, k=-1)

    def outside(x):
        return np.linalg.norm(np.linalg.solve(root, x.T), axis=0) - 1

    return kd.Ellipsoid(0, root @ root.T), ball(dim, rng) @ root.T, outside


def polyhedron(samples, rng):
    dim = samples.shape[1]
    signs = np.array(list(itertools.product([-1, 1], repeat=dim)))
    dense = mixtures(1.6 * np.vstack([np.eye(dim), -np.eye(dim)]), rng)
    return kd.Polyhedron(signs, np.full(len(signs), 1.6)), dense, lambda x: abs(x).sum(1) - 1.6


def hull(samples, rng):
    corners = np.vstack([samples, 3 * samples[:6]])
    lifted = np.c_[corners, np.ones(len(corners))].T

    def outside(x):
        return np.array([nnls(lifted, np.r_[point, 1])[1] for point in x])

    return kd.ConvexHull(corners), mixtures(corners, rng), outside


def around(samples, rng):
    dense = samples[rng.integers(len(samples), size=DENSE)] + 0.3 * ball(samples.shape[1], rng)
    return kd.AroundSamples(0.3), dense, lambda x: cdist(x, samples).min(axis=1) - 0.3


def product(samples, rng):
    levels = np.r_[samples[:, 0], -1, 1]

    def outside(x):
        off_level = np.abs(x[:, :1] - levels).min(axis=1)
        return np.maximum(off_level, np.linalg.norm(x[:, 1:], axis=1) - 1)

    dense = np.c_[rng.choice(levels, DENSE), ball(samples.shape[1] - 1, rng)]
    return kd.Product(kd.Points([-1, 1]), kd.Ellipsoid(0, 1)), dense, outside


def gaussian(x, y):
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * BANDWIDTH**2))


def matern(x, y):
    t = np.sqrt(3) * cdist(x, y) / BANDWIDTH
    return (1 + t) * np.exp(-t)


def laplacian(x, y):
    return np.exp(-cdist(x, y) / BANDWIDTH)


def cauchy(dim):
    x, y = sympy.symbols(f"x:{dim}"), sympy.symbols(f"y:{dim}")
    return kd.SymbolicKernel(1 / (1 + sum((a - b) ** 2 for a, b in zip(x, y, strict=True))))


GAUSSIAN, LINEAR = kd.Gaussian(BANDWIDTH), kd.Linear()
KERNELS = {
    "laplacian": (lambda dim: kd.Laplacian(BANDWIDTH), laplacian),
    "matern": (lambda dim: kd.Matern(1.5, BANDWIDTH), matern),
    "linear": (lambda dim: LINEAR, lambda x, y: x @ y.T),
    "polynomial": (lambda dim: kd.Polynomial(2), lambda x, y: (1 + x @ y.T) ** 2),
    "symbolic": (cauchy, lambda x, y: 1 / (1 + cdist(x, y, "sqeuclidean"))),
    "sum": (lambda dim: GAUSSIAN + LINEAR, lambda x, y: gaussian(x, y) + x @ y.T),
    "product": (
        lambda dim: GAUSSIAN * kd.Matern(1.5, BANDWIDTH),
        lambda x, y: gaussian(x, y) * matern(x, y),
    ),
}


def primal(gram, losses, count):
    """The largest mean loss within the radius of the first `count` points."""
    values, vectors = np.linalg.eigh(gram)
    root = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-10].T
    p = cp.Variable(len(losses), nonneg=True)
    near = cp.norm(root @ p - root[:, :count].mean(axis=1)) <= RADIUS
    return cp.Problem(cp.Maximize(losses @ p), [cp.sum(p) == 1, near]).solve(solver="CLARABEL")


def check(shape, dim, kernel, formula, features=None, error=0.0):
    rng, problem = np.random.default_rng(dim), LeastSquares.draw(dim, size=4)
    samples = rng.uniform(-0.3, 0.3, (12, dim))
    domain, dense, outside = shape(samples, rng)
    m = problem.model()
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=samples,
        domain=domain,
        ambiguity=kd.MMDBall(RADIUS),
        kernel=kernel,
        features=features,
    )
    result = kd.solve(m)
    worst, theta = m.dro.worst_case(1e-4), np.array([v.value for v in m.theta.values()])
    assert result.status == "converged"
    assert worst.value == pytest.approx(result.objective, rel=1.2e-3)
    assert outside(worst.points).max() < EDGE
    excess = problem.losses(theta, dense) - worst.majorant(dense)
    assert excess.max() < 3e-4 * worst.value
    every = np.vstack([samples, worst.points, dense[np.argsort(-excess)[:30]], dense[-30:]])
    expected = primal(formula(every, every), problem.losses(theta, every), len(samples))
    assert worst.value == pytest.approx(expected, rel=3e-4 + error)


@pytest.mark.parametrize("dim", [2, 5])
@pytest.mark.parametrize("shape", [box, points, ellipsoid, polyhedron, hull, around, product])
def test_domain(shape, dim):
    check(shape, dim, GAUSSIAN, gaussian)


@pytest.mark.parametrize("dim", [2, 5])
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, dim):
    make, formula = KERNELS[name]
    # The rough Laplacian needs hundreds of scenarios on a five-dimensional box.
    shape = ellipsoid if dim == 2 else points if name == "laplacian" else box
    check(shape, dim, make(dim), formula)


@pytest.mark.parametrize(("shape", "dim"), [(box, 2), (polyhedron, 5)])
@pytest.mark.parametrize("features", [kd.RandomFourier(1000), kd.Nystroem(200)], ids=repr)
def test_features_come_close_to_the_kernel(features, shape, dim):
    check(shape, dim, GAUSSIAN, gaussian, features, error=0.03)


def test_many_features_reduce_to_about_one_weight_a_support_point():
    m = LeastSquares.draw(5).model()
    features = kd.RandomFourier(5000)
    m.dro = Data.draw(5, 20, 0).block(m.xi, domain=kd.Box(-1, 1), features=features, support=60)
    assert len(m.dro.support) == 60
    assert 50 <= len(m.dro.w) <= 61
