"""Each domain against closed forms and independent solvers."""

import itertools

import numpy as np
import pytest
from scipy import spatial, stats

from kdro_pyomo.domains import (
    AroundSamples,
    Box,
    ConvexHull,
    Ellipsoid,
    Points,
    Polyhedron,
    Product,
)
from kdro_pyomo.errors import DomainError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rows(points):
    return {tuple(row) for row in np.round(points, 7)}


def assert_projects_like_cvxpy(domain, relations, targets):
    cp = pytest.importorskip("cvxpy")
    lower, upper = domain.bounds()
    x, target = cp.Variable(len(lower)), cp.Parameter(len(lower))
    problem = cp.Problem(cp.Minimize(cp.norm((x - target) / (upper - lower))), relations(cp, x))
    for point, found in zip(targets, domain.project(targets), strict=True):
        target.value = point
        distance = np.linalg.norm((found - point) / (upper - lower))
        assert distance == pytest.approx(problem.solve(solver="CLARABEL"), abs=1e-6)


def test_box_around_widens_by_the_range():
    samples = np.array([[0.0, 5.0], [4.0, 5.0]])
    np.testing.assert_array_equal(Box.around(samples).bind(samples).bounds(), [[-1, 5], [5, 5]])


def test_box_lists_all_its_distinct_vertices(rng):
    box = Box([0, 0, 2, 0], [1, 1, 2, 1]).bind(np.array([[0.0, 0, 2, 0]]))
    assert len(box.extremes(100, rng)) == 8
    assert rows(box.extremes(8, rng)) == set(itertools.product([0, 1], [0, 1], [2], [0, 1]))


@pytest.mark.parametrize("dim", [3, 10, 62, 63, 100])
def test_some_vertices_of_a_box_include_both_corners(dim, rng):
    found = Box(0, 1).bind(np.zeros((1, dim))).extremes(7, rng)
    assert len(rows(found)) == 7
    assert {(0,) * dim, (1,) * dim} <= rows(found)


@pytest.mark.parametrize("dim", [1, 2, 3, 6])
def test_a_box_is_sampled_more_evenly_than_at_random(dim, rng):
    points = Box(0, 1).bind(np.zeros((1, dim))).sample(256, rng)
    assert stats.qmc.discrepancy(points) < stats.qmc.discrepancy(rng.random((256, dim))) / 2


def test_finite_domains_list_their_points():
    samples = np.array([[1.0, 3.0], [0.0, 3.0], [1.0, 3.0]])
    assert Points([[2, 0], [0, 3]]).bind(samples).points.tolist() == [[0, 3], [1, 3], [2, 0]]
    assert AroundSamples(0).bind(samples).points.tolist() == [[0, 3], [1, 3]]
    assert Product(Points([2]), Box(3, 3)).bind(samples).points.tolist() == [[0, 3], [1, 3], [2, 3]]
    assert Product([Points([2]), Box(3, 4)]).bind(samples).points is None
    assert AroundSamples([1, 0]).bind(samples).points is None


def test_ellipsoid_follows_its_quadratic_form(rng):
    factor, center = rng.normal(size=(4, 4)) * [[1], [10], [0.1], [1]], np.arange(4.0)
    domain = Ellipsoid(center, factor @ factor.T, radius=2).bind(center[None])

    def reach(points):
        return np.linalg.norm(np.linalg.solve(factor, (points - center).T), axis=0) / 2

    np.testing.assert_allclose(reach(domain.extremes(20, rng)), 1)
    assert stats.kstest(reach(domain.sample(2000, rng)) ** 4, "uniform").pvalue > 0.01
    assert_projects_like_cvxpy(
        domain,
        lambda cp, x: [cp.norm(np.linalg.inv(factor) @ (x - center)) <= 2],
        center + 3 * rng.normal(size=(5, 4)),
    )


def test_a_vector_gives_an_ellipsoid_its_semi_axes():
    domain = Ellipsoid(1, [2, 3], radius=2).bind(np.ones((1, 2)))
    np.testing.assert_allclose(domain.bounds(), [[-3, -5], [5, 7]])


@pytest.mark.parametrize("noise", [1e-4, 1e-6, 1e-7, 1e-8, 1e-9, 1e-12])
@pytest.mark.parametrize("make", [lambda s: Ellipsoid.around(s, 0), lambda s: ConvexHull()])
def test_nearly_flat_samples_stay_inside(make, noise, rng):
    samples = rng.dirichlet(np.ones(3), 200) + noise * rng.normal(size=(200, 3))
    domain = make(samples).bind(samples)
    np.testing.assert_allclose(domain.project(samples), samples, atol=1e-8)


@pytest.mark.parametrize("dim", [2, 9])
def test_polyhedron_projects_and_finds_vertices(dim, rng):
    A = rng.normal(size=(6 * dim, dim)) * rng.uniform(0.1, 10, dim)
    b = rng.uniform(1, 2, 6 * dim)
    domain = Polyhedron(A, b).bind(np.zeros((1, dim)))
    assert_projects_like_cvxpy(domain, lambda cp, x: [A @ x <= b], rng.normal(size=(5, dim)))
    for vertex in domain.extremes(20, rng):
        assert np.linalg.matrix_rank(A[np.abs(A @ vertex - b) < 1e-8]) == dim


def test_a_simplex_with_an_equality_is_sampled_uniformly(rng):
    A = np.vstack([-np.eye(4), np.ones(4), -np.ones(4)])
    domain = Polyhedron(A, [0, 0, 0, 0, 1, -1]).bind(rng.dirichlet(np.ones(4), 10))
    assert rows(domain.extremes(10, rng)) == rows(np.eye(4))
    points = domain.sample(1000, rng)
    np.testing.assert_allclose(points.sum(axis=1), 1)
    assert stats.kstest(points[:, 0], stats.beta(1, 3).cdf).pvalue > 0.01


@pytest.mark.parametrize(("count", "dim"), [(50, 3), (4, 7), (600, 7)])
def test_hull_projects_like_a_cone_program(count, dim, rng):
    samples = rng.normal(size=(count, dim)) * rng.uniform(0.1, 10, dim)

    def relations(cp, x):
        shares = cp.Variable(count, nonneg=True)
        return [x == samples.T @ shares, cp.sum(shares) == 1]

    targets = np.vstack([10 * rng.normal(size=(3, dim)), samples.mean(axis=0)])
    assert_projects_like_cvxpy(ConvexHull().bind(samples), relations, targets)


def test_hull_keeps_its_vertices_and_samples_by_area(rng):
    corners = np.array([[0.0, 0], [1, 0], [0, 1]])
    domain = ConvexHull().bind(np.vstack([corners, 0.1 * rng.random((30, 2))]))
    assert rows(domain.extremes(50, rng)) == rows(corners)
    assert stats.kstest(domain.sample(2000, rng)[:, 0], stats.beta(1, 2).cdf).pvalue > 0.01


def test_balls_are_euclidean_whatever_the_columns_ranges(rng):
    samples = rng.normal(size=(100, 2)) * [1, 30]
    domain = AroundSamples(0.7).bind(samples)
    points = samples[rng.integers(100, size=500)] + rng.normal(size=(500, 2))
    inside = spatial.distance.cdist(points, samples).min(axis=1) <= 0.7
    np.testing.assert_array_equal(domain.contains(points), inside)
    extremes = domain.extremes(30, rng)
    np.testing.assert_allclose(spatial.distance.cdist(extremes, samples).min(axis=1), 0.7)


def test_product_combines_its_factors_freely(rng):
    domain = Product(Box(0, 1), Box(2, 3)).bind(np.array([[0.0, 2.0]]))
    assert rows(domain.extremes(9, rng)) == {(0, 2), (0, 3), (1, 2), (1, 3)}
    assert np.histogram2d(*domain.sample(400, rng).T, bins=4)[0].min() > 10


@pytest.mark.parametrize("dim", [3, 6])
@pytest.mark.parametrize("thickness", [1e-6, 1e-8, 3e-9, 1e-9, 1e-11])
def test_a_nearly_flat_polyhedron_keeps_its_extent(dim, thickness, rng):
    # A cube cut down to a wedge about the plane sum(x) = 0, by many nearly parallel rows.
    tilted = np.repeat([[1.0], [-1.0]], 10, axis=0) + thickness * rng.normal(size=(20, dim))
    a = np.vstack([np.eye(dim), -np.eye(dim), tilted])
    b = np.r_[np.ones(2 * dim), np.full(20, 3 * dim * thickness)]
    found = Polyhedron(a, b).bind(np.zeros((1, dim))).extremes(4096, rng)
    assert (found @ a.T - b).max() < 1e-7
    for cost in rng.normal(size=(5, dim)):
        best = np.sort(cost) @ np.sign(np.arange(dim) - (dim - 1) / 2)
        assert (found @ cost).max() == pytest.approx(best, abs=1e-3)


def test_vertices_come_from_linear_programs_where_qhull_gives_up(monkeypatch, rng):
    def give_up(*arguments, **options):
        raise spatial.QhullError("precision error")

    monkeypatch.setattr(spatial, "HalfspaceIntersection", give_up)
    triangle = Polyhedron([[-1, 0], [0, -1], [1, 1]], [0, 0, 1]).bind(np.zeros((1, 2)))
    assert rows(triangle.extremes(50, rng)) == {(0, 0), (0, 1), (1, 0)}


def squashed(thickness, rng):
    """A polyhedron whose rows are all nearly parallel, and its corners."""
    corners = rng.normal(size=(10, 4))
    facets = spatial.ConvexHull(corners).equations
    squash = np.diag([1, 1, 1, thickness]) @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    return Polyhedron(facets[:, :-1] @ np.linalg.inv(squash).T, -facets[:, -1]), corners @ squash


def test_a_squashed_polyhedron_keeps_its_corners(rng):
    domain, corners = squashed(1e-5, rng)
    found = domain.bind(corners.mean(axis=0)[None]).extremes(4096, rng)
    along = rng.normal(size=(4, 20))
    np.testing.assert_allclose((found @ along).max(0), (corners @ along).max(0), atol=1e-4)


def test_a_polyhedron_squashed_past_the_precision_is_refused(rng):
    domain, corners = squashed(1e-8, rng)
    with pytest.raises(DomainError, match="too nearly parallel"):
        domain.bind(corners.mean(axis=0)[None])
