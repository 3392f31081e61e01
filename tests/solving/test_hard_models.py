"""Models on which a solver is tempted to stop early, each against a search over its decision."""

import numpy as np
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd
from benchmarks.instances import LeastSquares
from tests.block.oracles import POINTS, SAMPLES, block, least_risk, worst_mean
from tests.solving.cases import robust_farmer, scalar, square


def with_recourse(cost, unit=1.0, start=0.0, **changes):
    """Order x, and buy the shortage at `cost`; both are measured in `unit`."""
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=1, mutable=True)
    m.x, m.short = pyo.Var(bounds=(0, None), initialize=start), pyo.Var(bounds=(0, None))
    m.cover = pyo.Constraint(expr=m.x + m.short >= unit * m.xi)
    m.cost = pyo.Objective(expr=cost(m.x / unit, m.short / unit))
    m.dro = block([m.xi], first_stage=[m.x], **changes)
    return m


def assert_solves(model, expected, slack=0.0, **options):
    result = kd.solve(model, tol=1e-4, **options)
    assert result.status == "converged"
    assert result.objective == pytest.approx(expected, rel=2e-4, abs=slack)
    assert result.optimistic <= expected + 2e-5 * abs(expected) + slack


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1e4, 1e8])
@pytest.mark.parametrize("start", [None, 1.0, 1e3])
@pytest.mark.parametrize(
    "loss", [square, lambda x, xi: abs(x - xi) + 0.1 * x], ids=["square", "abs"]
)
def test_the_unit_of_a_decision_does_not_matter(loss, unit, start):
    m = scalar(lambda x, xi: loss(x / unit, xi), start and start * unit)
    assert_solves(m, least_risk(loss))


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1e4, 1e8])
@pytest.mark.parametrize("power", [1, 2])
def test_the_unit_of_recourse_does_not_matter(unit, power):
    m = with_recourse(lambda x, short: x + 3 * short**power, unit)
    assert_solves(m, least_risk(lambda x, xi: x + 3 * np.maximum(xi - x, 0) ** power))


@pytest.mark.parametrize("unit", [1e-9, 1e-6, 1e6, 1e9])
@pytest.mark.parametrize("power", [1, 2])
def test_the_unit_of_a_loss_with_recourse_does_not_matter(unit, power):
    m = with_recourse(lambda x, short: unit * (x + 3 * short**power))
    assert_solves(m, unit * least_risk(lambda x, xi: x + 3 * np.maximum(xi - x, 0) ** power))


@pytest.mark.parametrize("offset", [-1e8, 1e4, 1e9])
def test_a_large_offset(offset):
    assert_solves(scalar(lambda x, xi: square(x, xi) + offset), least_risk(square) + offset)


def test_an_optimum_of_zero():
    assert_solves(scalar(lambda x, xi: square(x, xi) - least_risk(square)), 0, 1e-5)


@pytest.mark.parametrize("start", [-30, 30, 1e6])
@pytest.mark.parametrize(
    "loss",
    [
        lambda x, xi: (x - xi) ** 4,
        lambda x, xi: (1 + (x - xi) ** 2) ** 0.5,
        lambda x, xi: abs(x - xi) ** 2,
        lambda x, xi: abs(x - xi) ** 1.5,
        lambda x, xi: ((x - xi) ** 2) ** 0.5,
        lambda x, xi: (1 + (x - xi) ** 2) ** 0.1,
    ],
    ids=["quartic", "huber", "abs2", "abs1.5", "norm", "concave tails"],
)
def test_a_far_start(loss, start):
    assert_solves(scalar(loss, start), least_risk(loss))


@pytest.mark.parametrize(
    "loss",
    [
        lambda x, xi: (x**2 - xi) ** 2,
        lambda x, xi: x**4 - xi * x**2,
        lambda x, xi: x**4 - xi * x**3 + 1,
        lambda x, xi: abs(x**2 - xi),
    ],
    ids=["double well", "flat at the start", "inflection", "kinked"],
)
@pytest.mark.parametrize("start", [None, 1e-6])
def test_a_start_on_a_stationary_point_is_left(loss, start):
    assert_solves(scalar(loss, start), least_risk(loss))


@pytest.mark.parametrize("recourse", [False, True])
def test_a_product_of_unset_decisions_leaves_its_saddle(recourse):
    m = pyo.ConcreteModel()
    m.xi, m.a, m.b, m.miss = pyo.Param(initialize=1, mutable=True), *(pyo.Var() for _ in "abc")
    m.above = pyo.Constraint(
        expr=m.miss >= (m.a * m.b - m.xi) ** 2 if recourse else m.miss == (m.a * m.b - m.xi) ** 2
    )
    m.cost = pyo.Objective(expr=m.miss)
    m.dro = block([m.xi], first_stage=[m.a, m.b])
    assert_solves(m, least_risk(square))


def test_a_norm_whose_optimum_is_at_its_kink():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(range(3), initialize=1)
    length = pyo.sqrt(sum(x**2 for x in m.x.values()))
    m.cost = pyo.Objective(expr=5 * length + (m.x[0] - m.xi) ** 2)
    m.dro = block([m.xi])
    assert_solves(m, worst_mean(POINTS**2))


def test_a_norm_that_starts_at_its_kink():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(range(3))
    length = pyo.sqrt(sum(x**2 for x in m.x.values()))
    m.cost = pyo.Objective(expr=0.5 * length + (m.x[0] - m.xi) ** 2)
    m.dro = block([m.xi])
    assert_solves(m, least_risk(lambda x, xi: 0.5 * x + (x - xi) ** 2))


@pytest.mark.parametrize("count", [50, 1200])
def test_many_decisions_on_a_sphere(count):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(range(count))
    m.sphere = pyo.Constraint(expr=sum(x**2 for x in m.x.values()) <= 0.25 * count)
    m.cost = pyo.Objective(expr=sum((x - m.xi) ** 2 for x in m.x.values()))
    m.dro = block([m.xi])
    assert_solves(m, count * least_risk(square, upper=0.5))


@pytest.mark.parametrize("radius", [1e-12, 1e-8, 1e-6])
@pytest.mark.parametrize("domain", [kd.Points(POINTS[:, None]), kd.Box(0.5, 2)], ids=str)
def test_a_tiny_radius_gives_the_sample_average(radius, domain):
    m = scalar(square, ambiguity=kd.MMDBall(radius), domain=domain, kernel=kd.Gaussian(0.2))
    assert_solves(m, SAMPLES.var())


@pytest.mark.parametrize("start", [None, 1.0, 50.0])
def test_a_loss_that_reaches_zero_on_one_sample(start):
    assert_solves(scalar(square, start, samples=[1.0], ambiguity=kd.MMDBall(0)), 0, 1e-7)


def test_a_robust_constraint_whose_worst_point_is_interior():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(range(3), initialize=0, mutable=True), pyo.Var()
    peak = pyo.exp(-8 * sum((xi - 0.6) ** 2 for xi in m.xi.values()))
    m.limit = pyo.Constraint(expr=m.x * (1 + peak) <= 1)
    m.gain = pyo.Objective(expr=m.x, sense=pyo.maximize)
    m.dro = block([m.xi], samples=np.zeros((1, 3)), domain=kd.Box(-1, 1), first_stage=[m.x])
    assert kd.solve(m).objective == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize("direction", ["corner", "oblique"])
def test_recourse_that_fails_only_in_a_sliver_of_fifteen_dimensions(direction):
    slopes = np.ones(15) if direction == "corner" else np.random.default_rng(0).normal(size=15)
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(range(15), initialize=0, mutable=True)
    m.x, m.y = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, 1))
    m.cover = pyo.Constraint(expr=m.x + m.y >= sum(s * m.xi[k] for k, s in enumerate(slopes)))
    m.cost = pyo.Objective(expr=m.x + 1e-6 * m.y)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi], samples=np.zeros((1, 15)), domain=kd.Box(-1, 1),
        ambiguity=kd.MMDBall(0.1), kernel=kd.Gaussian(3), first_stage=[m.x],
    )  # fmt: skip
    assert_solves(m, np.abs(slopes).sum() - 1)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("form", ["limit", "equality"])
def test_risk_in_a_constraint(form, unit):
    m = pyo.ConcreteModel()
    m.xi, m.x, m.spent = pyo.Param(initialize=1, mutable=True), pyo.Var(), pyo.Var()
    m.dro = block([m.xi], loss=unit * square(m.x, m.xi))
    limit = unit * worst_mean(square(2.0, POINTS))
    m.spent.setub(limit)
    m.budget = pyo.Constraint(
        expr=m.dro.risk <= limit if form == "limit" else m.dro.risk == m.spent
    )
    m.cost = pyo.Objective(expr=-m.x)
    assert_solves(m, -2)


@pytest.mark.parametrize("power", [1, 2])
def test_a_pole_inside_the_domain_is_no_optimum(power):
    m = scalar(lambda x, xi: square(x, xi) + 0.01 / (xi - 1.7123) ** power, domain=kd.Box(0.5, 2))
    with pytest.raises((kd.UndefinedError, kd.UnboundedError)):
        kd.solve(m)


@pytest.mark.parametrize("start", [1e3, 1e6])
@pytest.mark.parametrize("row", [lambda x: x**2 <= 1, lambda x: x**4 == 1], ids=["<=", "=="])
def test_a_far_start_does_not_loosen_a_constraint(row, start):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(initialize=start)
    m.limit, m.cost = pyo.Constraint(expr=row(m.x)), pyo.Objective(expr=m.xi - 1e-3 * m.x)
    m.dro = block([m.xi])
    assert_solves(m, worst_mean(POINTS) - 1e-3)
    assert m.x.value == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("start", [0, 1e6])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e8])
@pytest.mark.parametrize("uncertain", [False, True])
def test_a_curved_constraint_holds_in_any_unit(uncertain, unit, start):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(initialize=start * unit)
    m.limit = pyo.Constraint(expr=(m.xi if uncertain else 2) * m.x**2 <= 2 * unit**2)
    m.cost = pyo.Objective(expr=-m.xi * m.x / unit)
    m.dro = block([m.xi], first_stage=[m.x])
    assert_solves(m, worst_mean(-POINTS))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e8])
@pytest.mark.parametrize("curved", [False, True])
def test_a_decision_that_acts_through_another(curved, unit):
    m = pyo.ConcreteModel()
    m.xi, m.x, m.y = pyo.Param(initialize=1, mutable=True), pyo.Var(), pyo.Var()
    m.tie = pyo.Constraint(expr=m.x == 2 * m.y)
    loss = square if curved else lambda x, xi: abs(x - xi) + 0.1 * x
    m.cost = pyo.Objective(expr=loss(m.x / unit, m.xi))
    m.dro = block([m.xi])
    assert_solves(m, least_risk(loss))


@pytest.mark.parametrize("unit", [1e-6, 1e4, 1e8])
def test_free_decisions_with_curved_recourse_in_any_unit(unit):
    m = pyo.ConcreteModel()
    m.xi, m.x, m.y = pyo.Param(initialize=1, mutable=True), pyo.Var(), pyo.Var()
    m.cost = pyo.Objective(expr=2 * ((m.x + m.y) / unit - m.xi) ** 2 + 2 * (m.y / unit) ** 2)
    m.dro = block([m.xi], first_stage=[m.x])
    assert_solves(m, least_risk(square))


@pytest.mark.parametrize("seed", range(4))
def test_a_start_on_an_exact_fit(seed):
    problem = LeastSquares.draw(1, seed=seed)
    m = problem.model()
    m.theta.set_values(dict(enumerate(np.linalg.solve(problem.a, problem.b))))
    m.dro = block([m.xi], samples=[0.0], domain=kd.Box(-1, 1), ambiguity=kd.MMDBall(0))
    for _ in "ab":
        assert_solves(m, 0, 1e-9)


@pytest.mark.parametrize("budget", [1e-6, 10, 1e3, 1e5, 1e8, 1e11])
@pytest.mark.parametrize("form", ["linear", "curved", "recourse", "curved recourse"])
def test_a_loss_that_vanishes_at_the_start(form, budget):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(bounds=(0, None))
    m.budget, sold = pyo.Constraint(expr=m.x <= budget), m.xi * m.x
    if "recourse" in form:
        m.sold = pyo.Var()
        m.supply, sold = pyo.Constraint(expr=m.sold <= sold), m.sold
    bend = 0.1 if "curved" in form else 0
    m.cost = pyo.Objective(expr=bend * m.x**2 / budget - sold if bend else -sold)
    m.dro = block([m.xi], first_stage=[m.x])
    assert_solves(m, budget * (worst_mean(-POINTS) + bend))


@pytest.mark.parametrize("need", [1e-6, 1e3, 1e8])
@pytest.mark.parametrize("power", [1, 2])
def test_a_loss_that_vanishes_at_an_infeasible_start(power, need):
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var()
    m.need, m.cost = pyo.Constraint(expr=m.x >= need), pyo.Objective(expr=m.xi * m.x**power)
    m.dro = block([m.xi])
    assert_solves(m, need**power * worst_mean(POINTS))


@pytest.mark.parametrize("unit", [1e-8, 1e4, 1e5, 1e8])
@pytest.mark.parametrize(("radius", "expected"), [(0, -108_390), (0.1, -96_689.86)])
def test_a_farm_of_any_size(radius, expected, unit):
    m = robust_farmer(radius)
    m.sell[2].setub(6000 * unit)
    m.land.set_value(sum(m.acres.values()) <= 500 * unit)
    for k, need in enumerate([200, 240]):
        m.feed[k].set_value(m.harvest[k] * m.acres[k] + m.buy[k] - m.sell[k] >= need * unit)
    assert_solves(m, expected * unit)


def test_recourse_that_starts_on_a_maximum():
    m = pyo.ConcreteModel()
    m.xi, m.x, m.y = pyo.Param(initialize=1, mutable=True), pyo.Var(), pyo.Var()
    m.cost = pyo.Objective(expr=square(m.x, m.xi) + square(m.y**2, m.xi))
    m.dro = block([m.xi], first_stage=[m.x])
    assert_solves(m, least_risk(square))


def test_a_time_limit_leaves_a_decision_within_its_constraints():
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=1, mutable=True), pyo.Var(initialize=0.1)
    m.limit, m.cost = pyo.Constraint(expr=m.x**2 <= 1), pyo.Objective(expr=square(0.1 * m.x, m.xi))
    m.dro = block([m.xi], domain=kd.Box(0.5, 2))
    kd.solve(m, time_limit=0)
    assert m.x.value <= 1 + 1e-5
