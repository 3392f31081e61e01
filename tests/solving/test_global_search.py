"""The global search finds what the local one misses, and certifies only what it has proven."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from pytest import approx

import kdro_pyomo as kd
from kdro_pyomo.solving import external, global_search, peaks
from tests.ambiguity.primal import Primal
from tests.ambiguity.problems import FINE, KERNEL, SAMPLES, SETS, Case

pytestmark = pytest.mark.scip
AT = 0.8137


def spike(xi, width=1e-5, exp=pyo.exp):
    return exp(-(((xi - AT) / width) ** 2))


def start():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=0.0, mutable=True), pyo.Var(bounds=(0, 9), initialize=1)
    return m


def robust(m, cost, ambiguity=None, **keywords):
    m.cost = pyo.Objective(expr=cost)
    defaults = {"domain": kd.Box(-1, 1), "kernel": KERNEL, "first_stage": [m.x]}
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=SAMPLES,
        ambiguity=ambiguity or kd.Contamination(0.1),
        **defaults | keywords,
    )
    return m


def contaminated(losses, highest):
    return 0.9 * np.mean(losses) + 0.1 * highest


def certified(m, **options):
    result = kd.solve(m, search="global", **options)
    assert result.certified
    assert result.search == "global"
    return result.objective


def only(monkeypatch, name):
    solvers = [(name, external.find_solver(name))]
    monkeypatch.setattr(global_search, "discrete_solvers", lambda purpose: solvers)


@pytest.mark.parametrize("name", ["ball", "contamination", "wasserstein", "moments"])
def test_a_narrow_spike_far_from_the_samples(name):
    primal = Primal(SAMPLES, np.r_[FINE, AT], KERNEL)
    xi = primal.points[:, 0]
    expected = primal.risk(1 - xi + 5 * spike(xi, exp=np.exp), SETS[name])
    m = start()
    robust(m, m.x + 1 - m.xi + 5 * spike(m.xi), SETS[name])
    local = kd.solve(m)
    assert not local.certified
    assert local.objective < 0.9 * expected
    assert expected - 1e-5 <= certified(m) <= expected * 1.001


def test_worst_case_finds_the_spike():
    m = start()
    worst = robust(m, m.x + m.xi + 5 * spike(m.xi)).dro.worst_case(search="global")
    assert worst.search == "global"
    assert worst.value == approx(1 + contaminated(SAMPLES, 5 + AT), rel=1e-4)
    assert np.abs(worst.points - AT).min() < 1e-5


@pytest.mark.gurobi
def test_gurobi_alone(monkeypatch):
    only(monkeypatch, "gurobi")
    m, optimum = Case(SETS["moments"], finite=False).states()
    assert certified(m) == approx(optimum, rel=1.5e-3)


def test_a_spike_in_a_constraint():
    m = start()
    m.above = pyo.Constraint(expr=m.x >= 1 - m.xi + 4 * spike(m.xi))
    assert certified(robust(m, m.x)) == approx(5 - AT, rel=1e-4)


def test_a_spike_in_a_chance_constraint():
    m = start()
    m.above = pyo.Constraint(expr=m.x >= 1 + 4 * spike(m.xi))
    result = kd.solve(robust(m, m.x, constraints=[kd.Chance(m.above, 0.4)]), search="global")
    assert result.objective == approx(1 + 4 * 0.1 / 0.4, rel=1e-3)
    assert 0.1 <= result.constraints[0].probability <= 0.4


def test_a_spike_in_a_state_that_has_a_bound():
    m = start()
    m.level = pyo.Var(bounds=(None, 2), initialize=0)
    m.filling = pyo.Constraint(expr=m.level == 1 + 4 * spike(m.xi) - m.x)
    assert certified(robust(m, m.x)) == approx(3, rel=1e-4)


def root_model(bounds):
    m = start()
    m.root = pyo.Var(bounds=bounds, initialize=1)
    m.square = pyo.Constraint(expr=m.root**2 == 2 + m.xi)
    return robust(m, m.x + 3 - m.root)


def test_bounds_rule_out_another_root():
    expected = contaminated(3 - np.sqrt(2 + SAMPLES), 2)
    assert certified(root_model((0, None))) == approx(expected, rel=1e-3)
    with pytest.raises(kd.SolverError, match="several solutions"):
        kd.solve(root_model((None, None)), search="global")


def test_kinks_and_a_maximised_objective():
    m = start()
    loss = m.x + abs(m.xi) + abs(m.xi - 0.3) + pyo.tanh(m.xi) + 5 * spike(m.xi)
    m.profit = pyo.Objective(expr=-loss, sense=pyo.maximize)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi], samples=SAMPLES, domain=kd.Box(-1, 1), ambiguity=kd.Contamination(0.1)
    )
    losses = np.abs(points := np.r_[SAMPLES, AT]) + np.abs(points - 0.3) + np.tanh(points)
    assert certified(m) == approx(-contaminated(losses[:-1], losses[-1] + 5), rel=1e-3)


@pytest.mark.parametrize(
    ("domain", "reached"),
    [
        (kd.Ellipsoid([0, 0], np.eye(2)), False),
        (kd.Polyhedron([[1, 1], [-1, 0], [0, -1]], [1, 1, 1]), False),
        (kd.AroundSamples(0.2), False),
        (kd.Box(-1, 1), True),
    ],
    ids=repr,
)
def test_only_the_domain_is_searched(domain, reached):
    m = start()
    m.eta = pyo.Param(initialize=0.0, mutable=True)
    bump = pyo.exp(-((m.xi - AT) ** 2 + (m.eta - AT) ** 2) / 1e-6)
    m.cost = pyo.Objective(expr=m.x + 1 + 5 * bump)
    samples = [[0.9, 0], [0, 0.9], [-0.5, -0.5]]
    m.dro = kd.DRORobustify(
        uncertain=[m.xi, m.eta], samples=samples, domain=domain, ambiguity=kd.Contamination(0.1)
    )
    assert certified(m) == approx(1 + 0.5 * reached, rel=1e-3)


def test_a_narrow_gap_in_which_the_loss_has_no_value():
    m = start()
    with pytest.raises(kd.UndefinedError, match=r"0\.813"):
        kd.solve(robust(m, m.x + pyo.sqrt(1 - 2 * spike(m.xi))), search="global")


@pytest.mark.parametrize("constrained", [False, True])
def test_a_search_without_time_certifies_nothing(monkeypatch, constrained):
    monkeypatch.setattr(global_search, "GRACE", 0)
    m = start()
    if constrained:
        m.above = pyo.Constraint(expr=m.x >= 4 * spike(m.xi))
    robust(m, m.x if constrained else m.x + 5 * spike(m.xi))
    result = kd.solve(m, search="global", time_limit=0)
    assert result.status == "time_limit"
    assert not result.certified
    assert result.objective >= (4 if constrained else 0.5)


class Refusing:
    def solve(self, model, **options):
        raise RuntimeError("Model too large for size-limited license")


def test_a_solver_that_refuses_hands_over_to_the_next(monkeypatch):
    solvers = [("gurobi", Refusing()), ("scip", external.find_solver("scip"))]
    monkeypatch.setattr(global_search, "discrete_solvers", lambda purpose: solvers)
    monkeypatch.setattr(global_search, "PREFERRED", "gurobi")
    m = start()
    assert certified(robust(m, m.x + 1 + 5 * spike(m.xi))) == approx(1.5, rel=1e-3)
    solvers.pop()
    with pytest.raises(kd.SolverError, match="size-limited"):
        kd.solve(m, search="global")


def test_a_bound_below_a_known_point_is_not_believed(monkeypatch):
    monkeypatch.setattr(peaks.Terrain, "peak", lambda *arguments: peaks.Peak(-1.0))
    m = start()
    with pytest.raises(kd.SolverError, match="known point"):
        kd.solve(robust(m, m.x + m.xi), search="global")


def test_recourse_is_refused_unless_the_domain_is_finite():
    with pytest.raises(kd.ModelError, match="recourse"):
        kd.solve(Case(SETS["ball"], finite=False).recourse()[0], search="global")
    result = kd.solve(Case(SETS["ball"]).recourse()[0], search="global")
    assert (result.search, result.certified) == ("exhaustive", True)


def test_a_factory_is_refused():
    def create_model(xi):
        m = pyo.ConcreteModel()
        m.x = pyo.Var()
        m.cost = pyo.Objective(expr=(m.x - xi) ** 2)
        return m

    m = kd.from_factory(
        create_model,
        samples=pd.DataFrame({"xi": SAMPLES}),
        first_stage=["x"],
        domain=kd.Box(-1, 1),
        ambiguity=kd.MMDBall(0.1),
    )
    with pytest.raises(kd.ModelError, match="factory"):
        kd.solve(m, search="global")


def test_bad_requests():
    m = start()
    robust(m, m.x + pyo.atan(m.xi))
    with pytest.raises(kd.DataError, match="'everywhere'"):
        kd.solve(m, search="everywhere")
    with pytest.raises(kd.ModelError, match="atan"):
        kd.solve(m, search="global")
