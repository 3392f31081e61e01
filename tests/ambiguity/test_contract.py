"""Every set and measure against its primal problem, by each way of solving."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx

import kdro_pyomo as kd
from tests.ambiguity.primal import Primal
from tests.ambiguity.problems import COARSE, KERNEL, SAMPLES, SETS, Case

TOLERANCE = 5e-4
MODELS = ["states", "recourse", "expectation", "single", "joint", "coupled_mean", "coupled_chance"]
NAMES = list(SETS)
PLAIN_SOLVERS = [
    pytest.param("ipopt", marks=pytest.mark.ipopt),
    pytest.param("gurobi_direct_minlp", marks=pytest.mark.gurobi),
]


def in_turn(options, shift=0):
    """Each set with one of the options, so that all of both occur."""
    return [(name, options[(k + shift) % len(options)]) for k, name in enumerate(NAMES)]


def assert_solves(m, optimum, **options):
    result = kd.solve(m, tol=2e-4, **options)
    assert result.status == "converged"
    assert result.objective == approx(optimum, rel=TOLERANCE)
    assert result.objective >= optimum - 1e-5


@pytest.mark.parametrize("name", NAMES)
def test_set_on_an_interval(name):
    m, optimum = Case(SETS[name], finite=False).plain()
    assert_solves(m, optimum)
    worst = m.dro.worst_case()
    assert worst.value == approx(optimum, rel=TOLERANCE)
    assert worst.weights @ worst.losses == approx(worst.value, rel=1e-4)
    assert np.abs(worst.points).max() <= 1
    heavy, grid = worst.weights > 1e-2, np.linspace(-1, 1, 77)
    assert worst.majorant(worst.points[heavy]) == approx(worst.losses[heavy], abs=1e-4)
    assert (worst.majorant(grid) >= m.dro.evaluate(grid).losses - 1e-4).all()


@pytest.mark.parametrize("name", NAMES)
def test_worst_case_lies_in_the_set(name):
    case = Case(SETS[name])
    m, _ = case.plain()
    worst = m.dro.worst_case()
    weights = (case.primal.points == worst.points.T) @ worst.weights
    nearest = case.primal.weights(SETS[name])
    assert -case.primal.maximum(-cp.norm1(nearest - weights)) < 1e-4


@pytest.mark.parametrize(("name", "model"), in_turn(MODELS) + in_turn(MODELS, 3))
def test_set_in_each_kind_of_model(name, model):
    m, optimum = getattr(Case(SETS[name]), model)()
    assert_solves(m, optimum)
    assert m.dro.worst_case().value == approx(optimum, rel=TOLERANCE)


@pytest.mark.parametrize("model", MODELS)
def test_each_kind_of_model_on_an_interval(model):
    assert_solves(*getattr(Case(SETS["ball"], finite=False), model)())


@pytest.mark.parametrize(("name", "model"), in_turn(["plain", "states", "recourse"]))
def test_cvar(name, model):
    m, optimum = getattr(Case(SETS[name], kd.CVaR(0.6)), model)()
    assert_solves(m, optimum)
    assert m.dro.worst_case().value == approx(optimum, rel=TOLERANCE)


@pytest.mark.parametrize("name", ["ball", "moments", "wasserstein", "hull", "contamination", "l4"])
def test_kernel_cvar(name):
    m, optimum = Case(SETS[name], kd.KernelCVaR(0.2)).plain()
    assert_solves(m, optimum)
    assert m.dro.worst_case().value == approx(optimum, rel=TOLERANCE)


@pytest.mark.parametrize("solver", PLAIN_SOLVERS)
@pytest.mark.parametrize(
    ("name", "model"), in_turn(["plain", "recourse", "joint", "coupled_mean", "expectation"])
)
def test_plain_block(name, model, solver):
    m, optimum = getattr(Case(SETS[name]), model)()
    pyo.assert_optimal_termination(pyo.SolverFactory(solver).solve(m))
    assert pyo.value(m.dro.risk) == approx(optimum, rel=TOLERANCE)


@pytest.mark.parametrize("solver", PLAIN_SOLVERS)
@pytest.mark.parametrize("measure", [kd.CVaR(0.6), kd.KernelCVaR(0.2)], ids=repr)
def test_plain_block_with_a_tail_measure(measure, solver):
    m, optimum = Case(SETS["ball"], measure).plain()
    pyo.assert_optimal_termination(pyo.SolverFactory(solver).solve(m))
    assert pyo.value(m.dro.risk) == approx(optimum, rel=TOLERANCE)


@pytest.mark.ipopt
@pytest.mark.parametrize("name", ["moments", "ball and moments", "ball and transport", "deep"])
def test_plain_block_with_ipopt_on_an_interval(name):
    m, optimum = Case(SETS[name], finite=False).plain()
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(m))
    assert pyo.value(m.dro.risk) == approx(optimum, rel=TOLERANCE)


@pytest.mark.parametrize("order", [2, 4, 6])
def test_lp_ball_of_fourier_features(order):
    ball = kd.LpBall(0.1, order, features=kd.RandomFourier(20))
    case = Case(ball)
    (space,) = case.plain()[0].dro.uncertainty.spaces
    case.primal = Primal(SAMPLES, COARSE, KERNEL, feature_map=space.features)
    assert_solves(*case.plain())
