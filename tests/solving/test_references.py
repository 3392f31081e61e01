"""Values known from closed forms or from programs written by hand, through every solver."""

from functools import partial

import numpy as np
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from benchmarks import baselines
from benchmarks.instances import YIELDS, Data, LeastSquares
from tests.block.routes import objective_of
from tests.solving import cases

FAR = np.sqrt(2 - 2 / np.e)  # The distance between the two points of example 3.6.
SCARF = 122 * np.sqrt(15.2 * 10.1)
CONVEX = {
    "both points": (partial(cases.two_points, FAR), 1),
    "part of the way": (partial(cases.two_points, 0.5), 0.5 / FAR),
    "the sample alone": (partial(cases.two_points, 0.5, [0]), 0),
    "scarf": (cases.scarf, SCARF),
    "farmer 0": (partial(cases.robust_farmer, 0), -108_390),
    "farmer 0.1": (partial(cases.robust_farmer, 0.1), -96_689.86),
    "farmer 2": (partial(cases.robust_farmer, 2), -26_571.43),
}
OUTSIDE = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("ipopt", "gurobi")]
convex = pytest.mark.parametrize(("build", "expected"), CONVEX.values(), ids=CONVEX)


def plainly(name, model):
    interface = "gurobi_direct_minlp" if name == "gurobi" else name
    pyo.assert_optimal_termination(pyo.SolverFactory(interface).solve(model))
    return objective_of(model)


@convex
@pytest.mark.parametrize("solver", [None, *OUTSIDE, pytest.param("scip", marks=pytest.mark.scip)])
def test_the_exchange(solver, build, expected):
    result = kd.solve(build(), solver, tol=1e-4)
    assert result.status == "converged" and result.gap <= 1e-4
    assert result.objective == pytest.approx(expected, rel=5e-4, abs=1e-5)


@convex
@pytest.mark.parametrize("name", OUTSIDE)
def test_a_plain_solver(name, build, expected):
    assert plainly(name, build()) == pytest.approx(expected, rel=5e-4, abs=1e-4)


def test_the_solver_factory_loads_scarfs_order():
    m = cases.scarf()
    pyo.assert_optimal_termination(pyo.SolverFactory("kdro").solve(m, options={"tol": 1e-6}))
    assert objective_of(m) == pytest.approx(SCARF, rel=1e-5)
    assert m.order.value == pytest.approx(900 + 61 * (15.2 - 10.1) * 122 / SCARF, abs=0.5)


@pytest.mark.parametrize(("radius", "acres"), [(0, [170, 80, 250]), (0.1, [120, 80, 300])])
def test_the_farmers_acres(radius, acres):
    m = cases.robust_farmer(radius)
    assert kd.solve(m, tol=1e-4).search == "exhaustive"
    assert cases.values(m.acres) == pytest.approx(acres, abs=0.1)


@pytest.mark.parametrize(("size", "expected"), [((20, 40), 3.956288), ((100, 400), 3.880406)])
def test_the_oscillator(size, expected):
    result = kd.solve(cases.robust_oscillator(*size), tol=1e-4)
    assert result.objective == pytest.approx(expected, rel=5e-4)


@pytest.mark.ipopt
def test_the_oscillator_by_plain_ipopt():
    assert plainly("ipopt", cases.robust_oscillator()) == pytest.approx(3.956288, rel=5e-4)


@pytest.mark.parametrize("size", [(1, 10, 50), (2, 30, 80), (5, 30, 60)])
@pytest.mark.parametrize("tol", [1e-1, 1e-4])
def test_least_squares_lies_within_the_gap(size, tol):
    problem, data = LeastSquares.draw(size[0]), Data.draw(*size)
    m, expected = problem.model(), baselines.least_squares_tuned(problem, data)
    m.dro = data.block(m.xi)
    result = kd.solve(m, tol=tol)
    assert result.gap <= tol
    assert -2e-5 <= 1 - expected / result.objective <= result.gap + 2e-5


@pytest.mark.parametrize("dim", [2, 5, 10])
def test_no_distribution_on_the_vertices_is_worse(dim):
    m, problem, data = cases.least_squares_on_a_box(dim)
    result, theta = kd.solve(m), cases.values(m.theta)
    corners = cases.vertices(dim)
    corners = corners[np.argsort(-problem.losses(theta, corners))]
    # The primal is dense, so the lower vertices are checked against the majorant alone.
    worst = m.dro.worst_case()
    points = np.vstack([data.samples, corners[:128], worst.points])
    found = cases.primal(problem.losses(theta, points), points, 20, data.bandwidth, data.radius)
    assert result.status == "converged"
    assert result.objective * (1 - 2e-3) <= found <= result.objective * (1 + 1e-4)
    assert (problem.losses(theta, corners) <= worst.majorant(corners) + 1e-3 * found).all()


@pytest.mark.parametrize("dim", [2, 5])
@pytest.mark.parametrize("name", OUTSIDE)
def test_the_automatic_support_comes_within_a_percent(name, dim):
    expected = kd.solve(cases.least_squares_on_a_box(dim, 10)[0]).objective
    found = plainly(name, cases.least_squares_on_a_box(dim, 10)[0])
    assert found == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("name", OUTSIDE)
def test_another_solver_reproduces_the_value_on_the_final_support(name):
    m, _, _ = cases.least_squares_on_a_box(2)
    expected = kd.solve(m, tol=1e-4).objective
    assert plainly(name, m) == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize("radius", [0.02, 0.3])
def test_badly_scaled_recourse_on_a_box(radius):
    m = cases.robust_farmer(radius, kd.Box(0.7 * YIELDS, 1.3 * YIELDS))
    result, samples = kd.solve(m, tol=1e-4), np.outer([0.8, 1, 1.2], YIELDS)
    points = np.vstack([samples, m.dro.worst_case(1e-4).points])
    expected = baselines.farmer_extensive_form(Data(samples, points, 0.3 * YIELDS, radius))
    assert result.status == "converged"
    assert result.objective == pytest.approx(expected, rel=1e-3)
