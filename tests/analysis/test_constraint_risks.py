"""The reported violation probability, and when a chance constraint is fully robust."""

import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx
from scipy.optimize import brentq

import kdro_pyomo as kd
from tests.ambiguity.primal import Primal
from tests.ambiguity.problems import FINE, KERNEL, SAMPLES, SETS, Case, curves


def excess(xi, m):
    return np.maximum(*curves(xi)) - m.x.value


def threshold_model(ambiguity, violation, samples=SAMPLES, lowest=-5, domain=None):
    """The lowest x above the sum of the data."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(range(np.size(samples[0])), initialize=0.0, mutable=True)
    m.x = pyo.Var(bounds=(lowest, None))
    m.above = pyo.Constraint(expr=m.x >= sum(m.xi.values()))
    m.cost = pyo.Objective(expr=m.x)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=samples,
        domain=domain or kd.Box(-1, 1),
        kernel=KERNEL,
        ambiguity=ambiguity,
        first_stage=[m.x],
        constraints=[kd.Chance(m.above, violation)],
    )
    return m


@pytest.mark.parametrize("name", ["ball", "empirical", "moments", "wasserstein", "deep", "hull"])
def test_probability_on_a_finite_domain_is_exact(name):
    case = Case(SETS[name])
    m, _ = case.joint()
    (risk,) = kd.solve(m).constraints
    assert risk.probability == approx(case.risk(1.0 * (excess(case.xi, m) > 1e-4)), abs=1e-4)
    assert (risk.violation, risk.fully_robust) == (0.4, False)


@pytest.mark.parametrize("name", ["ball", "moments", "wasserstein", "contamination", "thick hull"])
def test_probability_on_an_interval_is_close_and_never_too_low(name):
    m, _ = Case(SETS[name], finite=False).joint()
    (risk,) = kd.solve(m).constraints
    sides = [(-1, 0), (0, 1)]
    edges = [brentq(lambda x: excess(x, m) - 1e-4, *s) for s in sides if excess(sum(s), m) > 1e-4]
    primal = Primal(SAMPLES, np.r_[FINE, edges], KERNEL)
    exact = primal.risk(1.0 * (excess(primal.points[:, 0], m) > 9e-5), SETS[name])
    assert exact - 1e-6 <= risk.probability <= min(exact + 0.01, 0.4)


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_transport_from_one_sample_has_a_closed_form(dim):
    m = threshold_model(kd.WassersteinBall(0.05), 0.4, np.zeros((1, dim)), lowest=0.6)
    (risk,) = kd.solve(m).constraints
    exact = 0.05 / (0.6 / np.sqrt(dim))
    assert exact * (1 - 1e-4) <= risk.probability <= exact + 0.005


def test_each_single_constraint_gets_its_own_probability():
    case = Case(SETS["ball"])
    m, _ = case.single()
    found = [risk.probability for risk in kd.solve(m).constraints]
    exact = [case.risk(1.0 * (curve > m.x.value + 1e-4)) for curve in curves(case.xi)]
    assert found == approx(exact, abs=1e-4)


def test_a_constraint_that_is_slack_everywhere_cannot_fail():
    (risk,) = kd.solve(threshold_model(kd.MMDBall(0.05), 0.3, lowest=2)).constraints
    assert (risk.probability, risk.fully_robust) == (0, False)


def test_coupled_recourse_reports_a_bound_on_its_own_policy():
    case = Case(SETS["ball"])
    m, _ = case.coupled_chance()
    (risk,) = kd.solve(m).constraints
    failing = m.dro.evaluate(case.xi).violations["cover"].to_numpy() > 1e-3
    assert case.risk(1.0 * failing) - 1e-6 <= risk.probability <= 0.6


def test_a_mean_constraint_has_no_probability():
    risks = kd.solve(Case(SETS["ball"]).expectation()[0]).constraints
    assert [(risk.probability, risk.violation) for risk in risks] == [(None, None)] * 2
    assert max(risk.risk for risk in risks) == approx(0, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["ball", "laplacian", "mean", "moments", "wasserstein", "contamination", "mixture"]
)
def test_fully_robust_starts_where_every_point_can_get_that_mass(name):
    primal = Primal(SAMPLES, FINE[::4], KERNEL)
    xi = primal.points[:, 0]
    least = min(primal.risk(1.0 * (xi == end), SETS[name]) for end in (-1, 1))
    result = kd.solve(threshold_model(SETS[name], 0.97 * least))
    assert (result.constraints[0].fully_robust, result.constraints[0].probability) == (True, 0)
    assert result.objective == approx(1, abs=1e-3)
    assert "fully robust" in str(result)
    assert not kd.solve(threshold_model(SETS[name], 1.03 * least)).constraints[0].fully_robust


def test_a_gaussian_ball_is_fully_robust_past_violation_times_root_two():
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (60, 3))
    result = kd.solve(threshold_model(kd.MMDBall(0.05 * np.sqrt(2)), 0.05, samples))
    assert result.constraints[0].fully_robust
    assert result.objective == approx(3, rel=1e-3)


def test_the_samples_are_not_the_whole_domain():
    def fully_robust(domain):
        m = threshold_model(kd.SampleHull(), 0.1, domain=domain)
        return kd.solve(m).constraints[0].fully_robust

    assert fully_robust(kd.Points(SAMPLES))
    assert not fully_robust(kd.Box(-1, 1))


def test_out_of_time_the_decision_still_meets_its_chance_constraint():
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (20, 2))
    hurried, finished = (threshold_model(kd.MMDBall(0.03), 0.2, samples) for _ in range(2))
    result = kd.solve(hurried, time_limit=0)
    assert result.status == "time_limit"
    assert result.objective >= kd.solve(finished).optimistic
