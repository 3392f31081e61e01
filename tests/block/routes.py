"""The two ways to solve a wrapped model. Each returns the optimal objective."""

import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd


def objective_of(model):
    (objective,) = model.component_data_objects(pyo.Objective, active=True)
    return pyo.value(objective)


def by_exchange(model):
    result = kd.solve(model, tol=1e-5)
    assert result.status == "converged"
    assert objective_of(model) == close_to(result.objective)
    return result.objective


def by_ipopt(model):
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(model))
    return objective_of(model)


def close_to(expected):
    return pytest.approx(expected, rel=2e-4, abs=2e-5)


both_routes = pytest.mark.parametrize(
    "solve", [by_exchange, pytest.param(by_ipopt, marks=pytest.mark.ipopt)]
)
