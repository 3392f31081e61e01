"""Discretised pyomo.dae models, and the examples that ship with Pyomo."""

import itertools

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo import dae
from pyomo.core.expr import replace_expressions

import kdro_pyomo as kd
from tests.block.oracles import clone_per_point
from tests.block.routes import both_routes, by_exchange, by_ipopt, close_to

pytestmark = pytest.mark.ipopt
RADIUS = 0.2


def agrees_with_clones(build, uncertain, first_stage, centre, solves=(by_exchange, by_ipopt)):
    """On three samples and the corners of a box around `centre`."""
    centre = np.array(centre)
    corners = list(itertools.product([0.7, 1.3], repeat=len(centre)))
    inner = np.random.default_rng(0).uniform(0.85, 1.15, (3, len(centre)))
    points, masses = centre * np.vstack([inner, corners]), np.r_[[1 / 3] * 3, [0] * len(corners)]
    expected = clone_per_point(build, first_stage, points, masses, 0.3 * centre, RADIUS)
    for solve in solves:
        m = build(centre)
        m.dro = kd.DRORobustify(
            uncertain=uncertain(m),
            samples=points[:3],
            domain=kd.Points(points),
            kernel=kd.Gaussian(0.3 * centre),
            ambiguity=kd.MMDBall(RADIUS),
            first_stage=first_stage(m),
        )
        assert solve(m) == close_to(expected)
    return m, points


def tank(point, scheme="collocation"):
    m = pyo.ConcreteModel()
    m.t = dae.ContinuousSet(bounds=(0, 1))
    m.leak = pyo.Param(initialize=point[0], mutable=True)
    m.x, m.u = pyo.Var(m.t, initialize=1), pyo.Var(m.t, bounds=(-3, 3), initialize=0)
    m.dx = dae.DerivativeVar(m.x)
    m.ode = pyo.Constraint(m.t, rule=lambda m, t: m.dx[t] == m.u[t] - m.leak * m.x[t] ** 2)
    m.path = pyo.Constraint(m.t, rule=lambda m, t: m.x[t] >= 0.45 * t)
    m.effort = dae.Integral(m.t, wrt=m.t, rule=lambda m, t: m.x[t] ** 2 + 0.1 * m.u[t] ** 2)
    m.cost = pyo.Objective(expr=m.effort)
    m.x[0].fix(point[1])
    if scheme == "collocation":
        collocation = pyo.TransformationFactory("dae.collocation")
        collocation.apply_to(m, nfe=3, ncp=2)
        collocation.reduce_collocation_points(m, var=m.u, ncp=1, contset=m.t)
    else:
        pyo.TransformationFactory("dae.finite_difference").apply_to(m, nfe=6)
        times = list(m.t)
        m.hold = pyo.Constraint([2, 4, 6], rule=lambda m, k: m.u[times[k]] == m.u[times[k - 1]])
    return m


@pytest.mark.parametrize("scheme", ["collocation", "differences"])
def test_integral_path_constraint_held_inputs_and_initial_state(scheme):
    def controls(m):
        return list(m.u.values())

    def build(point):
        return tank(point, scheme)

    m, points = agrees_with_clones(build, lambda m: [m.leak, m.x[0]], controls, [1.0, 1.0])
    paths = m.dro.evaluate(points).values(m.x)
    assert list(paths.columns) == list(m.t)
    np.testing.assert_allclose(paths[0], points[:, 1])
    assert (paths - 0.45 * paths.columns.to_numpy()).min(axis=None) == pytest.approx(0, abs=1e-4)
    assert "0 a scenario" in m.dro.describe()


def test_a_control_left_out_is_reported():
    m = tank([1, 1])
    m.dro = kd.DRORobustify(
        uncertain=[m.leak],
        samples=[0.9, 1.1],
        domain=kd.Box(0.5, 1.5),
        ambiguity=kd.Empirical(),
        first_stage=[m.u[0]],
    )
    assert "degrees of freedom  3 a scenario" in m.dro.describe()
    assert "3 degrees of freedom" in str(kd.solve(m))


def test_a_terminal_equality_is_named():
    m = tank([1, 1])
    m.arrive = pyo.Constraint(expr=m.x[1] == 0.5)
    with pytest.raises(kd.ModelError, match=r"arrive cannot hold.*Soft"):
        m.dro = kd.DRORobustify(
            uncertain=[m.leak],
            samples=[1],
            domain=kd.Box(0.5, 1.5),
            ambiguity=kd.MMDBall(0.1),
            first_stage=[m.u],
        )


def test_pyomos_reactor_design():
    from pyomo.contrib.parmest.examples.reactor_design.reactor_design import reactor_design_model

    def build(point):
        m = reactor_design_model()
        for rate, number in zip((m.k1, m.k2, m.k3), point, strict=True):
            rate.fix(number)
        m.flow = pyo.Var(bounds=(0.1, 5), initialize=1)
        for balance in m.component_data_objects(pyo.Constraint):
            balance.set_value(replace_expressions(balance.expr, {id(m.sv): m.flow}))
        return m

    agrees_with_clones(
        build, lambda m: [m.k1, m.k2, m.k3], lambda m: [m.flow], [5 / 6, 5 / 3, 1 / 6000]
    )


def test_pyomos_cstr():
    from pyomo.contrib.mpc.examples.cstr.model import create_instance

    def build(point):
        m = create_instance(horizon=5.0, ntfe=5)
        m.k_rxn = point[0]
        m.conc[0, "A"].fix(point[1])
        for t in list(m.time)[1:]:
            m.flow_in[t].unfix()
        miss = sum((m.conc[t, "B"] - 2) ** 2 + 0.1 * m.flow_in[t] ** 2 for t in m.time)
        m.cost = pyo.Objective(expr=miss)
        return m

    agrees_with_clones(
        build, lambda m: [m.k_rxn, m.conc[0, "A"]], lambda m: list(m.flow_in.values()), [1.0, 1.0]
    )


def heater():
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(range(2), initialize=1.0, mutable=True)
    m.size, m.power = pyo.Var(bounds=(0.1, 5), initialize=1), pyo.Var(bounds=(0, 9), initialize=3)
    m.heat = pyo.Var(initialize=1)
    m.balance = pyo.Constraint(expr=m.heat + 0.2 * m.xi[0] * m.heat**3 == m.xi[1] * m.power)
    m.limit = pyo.Constraint(expr=m.heat <= 1 + m.size)
    m.cost = pyo.Objective(expr=m.size**2 + 4 * (m.heat - 2) ** 2 + 0.3 * m.power * m.xi[0])
    return m


@both_routes
def test_any_distribution_matches_pyros(solve):
    from pyomo.contrib import pyros

    m, ipopt = heater(), pyo.SolverFactory("ipopt")
    # The worst cases are corners; PyROS finds them exactly when it is given them.
    corners = pyros.DiscreteScenarioSet([(1, 1), *itertools.product([0.7, 1.3], repeat=2)])
    reference = pyo.SolverFactory("pyros").solve(
        m,
        [m.size, m.power],
        [],
        list(m.xi.values()),
        corners,
        ipopt,
        ipopt,
        objective_focus=pyros.ObjectiveType.worst_case,
        solve_master_globally=True,
        robust_feasibility_tolerance=1e-6,
    )
    ours = heater()
    ours.dro = kd.DRORobustify(
        uncertain=[ours.xi],
        samples=[[1, 1]],
        domain=kd.Box(0.7, 1.3),
        ambiguity=kd.AnyDistribution(),
        first_stage=[ours.size, ours.power],
    )
    assert solve(ours) == close_to(reference.final_objective_value)
    assert ours.power.value == pytest.approx(m.power.value, rel=1e-3)


def test_many_samples_need_few_scenarios():
    m = heater()
    samples = np.random.default_rng(0).uniform(0.8, 1.2, (100_000, 2))
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=samples,
        domain=kd.Box(0.7, 1.3),
        ambiguity=kd.MMDBall(0.1),
        first_stage=[m.size, m.power],
    )
    result = kd.solve(m)
    assert result.status == "converged" and result.scenarios < 100
    assert m.dro.evaluate(samples[:5000]).losses.mean() < result.objective
