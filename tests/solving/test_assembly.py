"""The derivatives that IPOPT is given, against finite differences."""

import casadi as ca
import numpy as np
import pytest

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.solving.assembly import assemble
from kdro_pyomo.solving.full_space import FullSpace
from kdro_pyomo.solving.problem import Problem
from kdro_pyomo.solving.reduced import Reduced
from kdro_pyomo.solving.run import start_decision
from tests.solving.cases import robust_oscillator


@pytest.fixture
def problem():
    problem = Problem(robust_oscillator(3, 1))
    start_decision(problem)
    return problem


def along(function, x, direction, step=1e-5):
    ahead, behind = (np.ravel(function(x + side * step * direction)) for side in (1, -1))
    return pytest.approx((ahead - behind) / (2 * step), rel=1e-5, abs=1e-6)


def test_the_full_space_jacobian_and_hessian(problem):
    master, rng = FullSpace(problem), np.random.default_rng(0)
    linear = Affine.stack(master.program.inequalities)
    nlp, derivatives = assemble(master.program.size, master.layout.cost, linear, master.groups)
    rows = ca.Function("rows", [nlp["x"]], [nlp["g"]])
    x, direction = rng.normal(size=(2, master.program.size))
    seeds = rng.normal(size=nlp["g"].numel())

    def jacobian(at):
        return derivatives["jac_g"](at, [])[1].full()

    assert jacobian(x) @ direction == along(lambda at: rows(at).full(), x, direction)
    upper = derivatives["hess_lag"](x, [], 1, seeds).full()
    hessian = upper + np.triu(upper, 1).T
    assert hessian @ direction == along(lambda at: seeds @ jacobian(at), x, direction)


def test_the_derivatives_with_the_states_eliminated(problem):
    rng, (part,), (columns,) = np.random.default_rng(0), problem.parts, problem.outer.columns
    z, direction = 0.2 * rng.normal(size=(2, len(problem.origin)))

    def reduced(at):
        (outcome,) = problem.outcomes(at)
        return Reduced(part.evaluator.system, outcome)

    model, seeds = reduced(z), rng.uniform(size=(len(part.support), 1))
    losses = along(lambda at: reduced(at).outcome.signals[:, 0], z, direction, 1e-3)
    slopes = along(lambda at: seeds.T @ reduced(at).output_slopes(), z, direction, 1e-3)
    assert model.output_slopes() @ direction[columns] == losses
    assert model.curvature(seeds) @ direction[columns] == slopes
