import itertools

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from benchmarks.instances import YIELDS, Data, LeastSquares, farmer


def tilted(ambiguity=None):
    """With a linear kernel and samples of mean 1, the worst mean of ξ is 1 + radius."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=1, mutable=True)
    m.x = pyo.Var(bounds=(0, 10), initialize=7)
    m.profit = pyo.Objective(expr=(4 - m.xi) * m.x - m.x**2 / 2, sense=pyo.maximize)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=[0.5, 1.5],
        domain=kd.Box(-5, 5),
        kernel=kd.Linear(),
        ambiguity=ambiguity or kd.MMDBall(0.25),
    )
    return m


def capped():
    """The least x is the worst mean, 1 + radius, and at most 2."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=1, mutable=True)
    m.radius = pyo.Var(bounds=(0, 2))
    m.enough = pyo.Constraint(expr=m.xi <= m.radius)
    m.cost = pyo.Objective(expr=m.radius)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=[0.5, 1.5],
        domain=kd.Box(-5, 5),
        ambiguity=kd.MMDBall(0.1, kd.Linear()),
        first_stage=[m.radius],
        constraints=[kd.InExpectation(m.enough)],
    )
    return m


def test_rows_follow_the_radii_as_given():
    radii = np.array([1, 0, 2, 0.5, 1])
    table = kd.sweep(tilted(), radii, test=[0, 1, 5], tol=1e-6)
    head = ["radius", "status", "objective", "gap", "rounds", "test_mean", "test_violations"]
    assert list(table) == [*head, "x"]
    assert list(table["radius"]) == list(radii)
    assert set(table["status"]) == {"converged"}
    x = 3 - radii
    np.testing.assert_allclose(table["objective"], x**2 / 2, rtol=1e-5)
    np.testing.assert_allclose(table["x"], x, atol=3e-3)
    np.testing.assert_allclose(table["test_mean"], 2 * x - x**2 / 2, atol=5e-3)


def test_the_model_is_left_as_it_was():
    m = tilted()
    kd.sweep(m, [0.5, 1])
    assert (m.x.value, m.dro.last_solution) == (7, None)
    assert kd.solve(m).objective == pytest.approx(2.75**2 / 2, rel=1e-3)


def test_a_function_makes_the_set():
    table = kd.sweep(tilted(), [0.1, 0.25], ambiguity=kd.Contamination)
    np.testing.assert_allclose(table["objective"], (3 - 4 * table["radius"]) ** 2 / 2, rtol=1e-3)


def test_an_infeasible_radius_is_a_marked_row():
    table = kd.sweep(capped(), [0.5, 1.5, 0, 3], test=[1.2, 1.8])
    assert list(table["status"]) == ["converged", "infeasible", "converged", "infeasible"]
    np.testing.assert_allclose(table["decision.radius"], [1.5, np.nan, 1, np.nan], rtol=2e-3)
    np.testing.assert_allclose(table["test_violations"], [0.5, np.nan, 1, np.nan])
    assert set(table.attrs["notes"]) == {1.5, 3}


def test_an_empty_set_is_a_marked_row():
    table = kd.sweep(tilted(), [0.1, 1], ambiguity=lambda r: kd.Empirical() & kd.NormBall(1.5 * r))
    assert list(table["status"]) == ["empty", "converged"]
    assert table["objective"][1] == pytest.approx(4.5, rel=1e-3)


@pytest.mark.parametrize("solver", [None, pytest.param("ipopt", marks=pytest.mark.ipopt)])
def test_the_farmer_reaches_the_reference_values(solver):
    m = farmer()
    m.dro = kd.DRORobustify(
        uncertain=[m.harvest],
        samples=np.outer([0.8, 1, 1.2], YIELDS),
        domain=kd.Points(np.array(list(itertools.product([0.7, 1.3], repeat=3))) * YIELDS),
        kernel=kd.Gaussian(0.3 * YIELDS),
        ambiguity=kd.MMDBall(1),
        first_stage=[m.acres],
    )
    table = kd.sweep(m, [0, 0.1, 2], solver=solver, tol=1e-5)
    np.testing.assert_allclose(table["objective"], [-108390, -96689.86, -26571.43], rtol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"domain": kd.Box(-1, 1)},
        {"measure": kd.CVaR(0.5)},
        {"measure": kd.KernelCVaR(0.1), "support": 40},
        {"ambiguity": kd.WassersteinBall(1)},
        {"ambiguity": kd.SampleHull() + kd.NormBall(1)},
    ],
    ids=["points", "box", "cvar", "kernel-cvar", "wasserstein", "sum"],
)
def test_warm_starts_change_no_value(changes):
    def model(radius):
        m = LeastSquares.draw(2, size=4).model()
        m.dro = Data.draw(2, 15, 100).block(m.xi, **changes)
        m.dro.update(radius=radius)
        return m

    radii = [0, 0.05, 0.07, 0.1, 0.12, 0.3, 2]
    table, cold = kd.sweep(model(1), radii, tol=1e-4), [kd.solve(model(r), tol=1e-4) for r in radii]
    assert set(table["status"]) == {"converged"}
    np.testing.assert_allclose(table["objective"], [r.objective for r in cold], rtol=2e-4)
    assert table["rounds"].sum() <= sum(result.rounds for result in cold)


def test_one_of_two_blocks_varies():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param([0, 1], initialize=0, mutable=True), pyo.Var(bounds=(1, 2))
    shared = {"samples": [0, 2], "domain": kd.Box(-9, 9), "ambiguity": kd.MMDBall(1, kd.Linear())}
    m.a = kd.DRORobustify(uncertain=[m.xi[0]], loss=m.xi[0] * m.x, **shared)
    m.b = kd.DRORobustify(uncertain=[m.xi[1]], loss=m.xi[1] * m.x, **shared)
    m.cost = pyo.Objective(expr=m.a.risk + 10 * m.b.risk)
    np.testing.assert_allclose(kd.sweep(m, [2, 3], block=m.b)["objective"], [32, 42], rtol=1e-3)
    np.testing.assert_allclose(kd.sweep(m, [2, 3], block="a")["objective"], [23, 24], rtol=1e-3)
    with pytest.raises(kd.ModelError, match="pass one of a"):
        kd.sweep(m, [1])


def test_progress_gets_each_row():
    seen = []
    table = kd.sweep(tilted(), [0.5, 1], progress=seen.append)
    pd.testing.assert_frame_equal(pd.DataFrame(seen), table)


@pytest.mark.parametrize(
    ("radii", "options", "message"),
    [
        ([], {}, "radii is"),
        (0.1, {}, "radii is 0.1"),
        ([0.1, -1], {}, r"radii\[1\] is -1"),
        ([1], {"ambiguity": kd.MMDBall(1)}, "function from the radius"),
        ([1], {"ambiguity": float}, "ambiguity is 1.0"),
        ([1], {"test": [[1, 2]]}, "test has shape"),
        ([1], {"executor": 4}, "executor is 4"),
    ],
)
def test_bad_arguments(radii, options, message):
    with pytest.raises(kd.DataError, match=message):
        kd.sweep(tilted(), radii, **options)


def test_faults_that_no_radius_mends_are_raised():
    with pytest.raises(kd.ModelError, match="no active DRORobustify"):
        kd.sweep(farmer(), [1])
    with pytest.raises(kd.DataError, match="0 radii"):
        kd.sweep(tilted(kd.Empirical()), [1])
    with pytest.raises(kd.SolverUnavailableError):
        kd.sweep(tilted(), [1], solver="no_such_solver")
