"""Solves that end early or fail: honest statuses, typed errors, and an untouched model."""

import time

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.opt import SolverResults

import kdro_pyomo as kd
from kdro_pyomo.scenarios.evaluator import Evaluator
from kdro_pyomo.scenarios.outcome import State
from tests.block.oracles import block, least_risk, newsvendor, wrapped_newsvendor
from tests.solving.cases import least_squares_on_a_box, scalar, square, values


def interrupt_at(number):
    def report(latest):
        if latest.number == number:
            raise KeyboardInterrupt

    return report


@pytest.mark.parametrize(
    ("options", "status"),
    [({"time_limit": 0}, "time_limit"), ({"progress": interrupt_at(2)}, "interrupted")],
)
def test_an_early_end_leaves_a_checked_decision(options, status):
    m, _, _ = least_squares_on_a_box(2)
    result = kd.solve(m, tol=1e-6, **options)
    assert result.status == status and not pyo.check_optimal_termination(result)
    assert list(result.decision.values()) == list(values(m.theta))
    assert m.dro.worst_case().attained <= result.objective
    best = kd.solve(m, tol=1e-4).objective
    assert result.objective * (1 - result.gap) <= best <= result.objective * (1 + 1e-4)


@pytest.mark.parametrize("loss", [square, lambda x, xi: abs(x - xi)], ids=["Newton", "linear"])
def test_the_time_limit_cuts_a_cone_program_short(loss, monkeypatch):
    monkeypatch.setattr("kdro_pyomo.solving.conic.monotonic", lambda: time.monotonic() + 1e6)
    m = scalar(loss, domain=kd.Box(0, 2))
    result = kd.solve(m, tol=1e-7, time_limit=1e5)
    assert (result.status, result.rounds) == ("time_limit", 1)
    assert m.dro.worst_case().attained <= result.objective * (1 + 1e-6)


def test_progress_reports_every_round(capsys):
    seen = []
    result = kd.solve(least_squares_on_a_box(2)[0], progress=seen.append)
    assert [latest.number for latest in seen] == list(range(1, result.rounds + 1))
    assert seen[-1].pessimistic == result.objective
    assert capsys.readouterr() == ("", "")
    kd.solve(least_squares_on_a_box(2)[0], progress=True)
    assert f"round {result.rounds}" in capsys.readouterr().err


def short_of_capacity():
    m = newsvendor()
    m.x.setub(1)
    m.short.setub(0.8)
    m.dro = block([m.xi], first_stage=[m.x])
    return m


def whole_orders():
    m = wrapped_newsvendor()
    m.x.domain = pyo.Integers
    return m


def on_a_box(term):
    return lambda: scalar(lambda x, xi: square(x, xi) + term(xi), domain=kd.Box(0, 2))


def users_part(model):
    rows = model.component_data_objects((pyo.Constraint, pyo.Objective), descend_into=False)
    return model.x.value, model.x.bounds, [(str(row.expr), row.active) for row in rows]


FAILURES = {
    "log": (on_a_box(lambda xi: pyo.log(xi - 0.2)), None, kd.UndefinedError, "undefined at xi ="),
    "division": (on_a_box(lambda xi: 1 / xi), None, kd.UndefinedError, "xi = 0"),
    "infeasible": (short_of_capacity, None, kd.InfeasibleError, "cover at xi = 2"),
    "linear ray": (lambda: scalar(lambda x, xi: x * xi), None, kd.UnboundedError, "without end"),
    "concave": (lambda: scalar(lambda x, xi: xi - x**2), None, kd.UnboundedError, "without end"),
    "integers": (whole_orders, "ipopt", kd.ModelError, "silently relax x"),
    "no solver": (wrapped_newsvendor, "no_such_solver", kd.SolverUnavailableError, "no_such"),
}


@pytest.mark.parametrize(("build", "solver", "error", "words"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_typed_and_changes_nothing(build, solver, error, words):
    m = build()
    before = users_part(m)
    with pytest.raises(error, match=words):
        kd.solve(m, solver)
    assert users_part(m) == before


@pytest.mark.gurobi
def test_gurobis_licence(monkeypatch):
    import gurobipy

    def refuse(*_):
        raise gurobipy.GurobiError(10010, "Model too large for size-limited license")

    monkeypatch.setattr(gurobipy.Model, "optimize", refuse)
    m = scalar(square, start=3.0)
    with pytest.raises(kd.LicenceError, match="scip"):
        kd.solve(m, "gurobi")
    assert m.x.value == 3


def test_a_failed_scenario_is_never_converged(monkeypatch):
    solve = Evaluator.solve

    def failing(self, points, *arguments, **options):
        outcome = solve(self, points, *arguments, **options)
        outcome.state[np.abs(points[:, 0] - 1.8) < 0.05] = State.FAILED
        return outcome

    monkeypatch.setattr(Evaluator, "solve", failing)
    result = kd.solve(wrapped_newsvendor(domain=kd.Box(0.5, 2)))
    assert result.status == "stalled"
    assert "could not be solved" in result.notes[-1]


@pytest.mark.ipopt
def test_a_solver_objects_options_are_respected_and_kept():
    solver = pyo.SolverFactory("ipopt", options={"max_iter": 1})
    with pytest.raises(kd.SolverError, match=r"(?i)iteration"):
        kd.solve(scalar(square), solver, time_limit=100)
    solver.options["max_iter"] = 500
    result = kd.solve(scalar(square), solver, time_limit=100)
    assert result.objective == pytest.approx(least_risk(square), rel=1e-3)
    assert dict(solver.options) == {"max_iter": 500}


@pytest.mark.ipopt
def test_a_loose_solver_gives_no_false_optimum():
    loose = dict.fromkeys(["tol", "compl_inf_tol", "dual_inf_tol", "constr_viol_tol"], 0.3)
    result = kd.solve(scalar(square), pyo.SolverFactory("ipopt", options=loose), tol=1e-4)
    assert result.objective >= least_risk(square) * (1 - 1e-5)


def test_an_interrupt_that_a_solver_caught_is_passed_on():
    class Interrupted:
        name, options = "interrupted", ()

        def solve(self, model, **_):
            results = SolverResults()
            results.solver.termination_condition = pyo.TerminationCondition.resourceInterrupt
            return results

    m = scalar(square, start=3.0)
    with pytest.raises(KeyboardInterrupt):
        kd.solve(m, Interrupted())
    assert m.x.value == 3


def test_an_unbounded_decision_with_curved_recourse():
    m = newsvendor()
    m.x.setub(None)
    m.cost.set_value(m.short**2 - m.x)
    m.dro = block([m.xi], first_stage=[m.x])
    with pytest.raises(kd.UnboundedError):
        kd.solve(m)
