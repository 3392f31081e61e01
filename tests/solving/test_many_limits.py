"""Linear limits on curved domains and along a horizon, where closed forms exist."""

import numpy as np
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from tests.solving.cases import primal, values


def lines(slopes, reserve=None):
    """Capacities x for flows that are linear in the injections, less what a reserve takes."""
    m, rows = pyo.ConcreteModel(), range(len(slopes))
    m.injection = pyo.Param(range(slopes.shape[1]), initialize=0, mutable=True)
    m.x, m.taken = pyo.Var(rows), pyo.Var(rows, bounds=(0, reserve))
    flows = slopes @ np.array(list(m.injection.values()))
    m.limit = pyo.Constraint(rows, rule=lambda m, k: flows[k] <= m.x[k] + m.taken[k])
    m.cost = pyo.Objective(expr=sum(m.x.values()))
    return m


def wrap(m, samples, domain, radius, **more):
    m.dro = kd.DRORobustify(
        uncertain=[m.injection], samples=samples, domain=domain, ambiguity=kd.MMDBall(radius),
        first_stage=[m.x], **more,
    )  # fmt: skip


@pytest.mark.parametrize("seed", range(6))
def test_recourse_stays_feasible_on_every_ball_of_a_union(seed):
    rng = np.random.default_rng(seed)
    samples, slopes = rng.normal(size=(40, 5)), rng.normal(size=(6, 5))
    m = lines(slopes, reserve=0.2)
    wrap(m, samples, kd.AroundSamples(0.7), 0.05)
    assert kd.solve(m).status == "converged"
    largest = (samples @ slopes.T).max(axis=0) + 0.7 * np.linalg.norm(slopes, axis=1)
    assert values(m.x) == pytest.approx(largest - 0.2, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_steep_penalty_on_little_mass_is_not_pruned_away(seed):
    rng = np.random.default_rng(seed)
    samples, slopes = rng.normal(size=(30, 5)), rng.normal(size=(3, 5))
    m = lines(slopes)
    m.taken.fix(0)
    m.cost.set_value(m.cost.expr + 0.5 * m.injection[0])
    wrap(
        m,
        samples,
        kd.Ellipsoid(np.zeros(5), np.eye(5), 5),
        0.05,
        constraints=[kd.Soft(m.limit, 5000)],
    )
    assert kd.solve(m).status == "converged"
    assert values(m.x) == pytest.approx(5 * np.linalg.norm(slopes, axis=1), rel=1e-2)


def test_each_limit_in_expectation_meets_its_own_worst_case():
    rng = np.random.default_rng(0)
    samples, slopes = rng.uniform(-0.5, 0.5, (15, 2)), rng.normal(size=(6, 2))
    grid = np.mgrid[-1:1:17j, -1:1:17j].reshape(2, -1).T
    m = lines(slopes)
    m.taken.fix(0)
    treated = [kd.InExpectation(m.limit)]
    wrap(m, samples, kd.Box(-1, 1), 0.1, kernel=kd.Gaussian(0.7), constraints=treated)
    for radius in (0.1, 0.03):  # The second solve inherits each limit's own points.
        m.dro.update(radius=radius)
        assert kd.solve(m, tol=1e-4).status == "converged"
        points = np.vstack([samples, grid, m.dro.support])
        expected = [primal(points @ slope, points, 15, 0.7, radius) for slope in slopes]
        assert values(m.x) == pytest.approx(expected, abs=2e-4)
