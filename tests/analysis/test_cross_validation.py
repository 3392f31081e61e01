"""With a linear kernel the worst mean is the sample's plus the radius, so scores have formulas."""

import pickle

import numpy as np
import pyomo.environ as pyo
import pytest

import kdro_pyomo as kd

RADII = np.array([0, 0.25, 0.5, 1])
RISING = np.array([0.0, 0.2, 0.5, 0.4, 1.0, 0.8, 1.1, 1.5])
IN_ORDER = {"folds": 3, "time_ordered": True}


def base(most=10):
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=1, mutable=True)
    m.x = pyo.Var(bounds=(0, most))
    return m


def robust(m, samples=RISING, **changes):
    ball = kd.MMDBall(0.1, kd.Linear())
    arguments = {"samples": samples, "domain": kd.Box(-5, 5), "ambiguity": ball}
    m.dro = kd.DRORobustify(uncertain=[m.xi], **arguments | changes)
    return m


def seller(samples=RISING, **changes):
    m = base()
    m.profit = pyo.Objective(expr=profit(m.x, m.xi), sense=pyo.maximize)
    return robust(m, samples, **changes)


def stocker(treatment=None, most=10, **changes):
    m = base(most)
    m.enough = pyo.Constraint(expr=m.xi <= m.x)
    m.cost = pyo.Objective(expr=m.x)
    return robust(m, first_stage=[m.x], constraints=treatment and [treatment(m.enough)], **changes)


def profit(x, xi):
    return (4 - xi) * x - x**2 / 2


def forward_profits(radius):
    decisions = [4 - RISING[:start].mean() - radius for start in (2, 4, 6)]
    return profit(np.repeat(decisions, 2), RISING[2:])


def test_time_order_fits_on_the_past_only():
    m = seller()
    chosen = kd.radius.cross_validate(m, RADII, tol=1e-6, **IN_ORDER)
    expected = [forward_profits(radius).mean() for radius in RADII]
    np.testing.assert_allclose(chosen.scores["score"], expected, atol=3e-3)
    assert chosen == RADII[np.argmax(expected)] == 0.5
    assert m.x.value is None
    assert kd.radius.cross_validate(m, RADII, samples=RISING[::-1], **IN_ORDER) == 0
    assert pickle.loads(pickle.dumps(chosen)).scores.equals(chosen.scores)


def test_leaving_one_out_respects_the_weights():
    samples, weights = np.array([0.0, 1.0, 3.0]), np.array([0.5, 0.3, 0.2])
    m = seller(samples, weights=weights)
    scores = kd.radius.cross_validate(m, RADII, folds=3, tol=1e-6).scores["score"]
    others = (weights @ samples - weights * samples) / (1 - weights)
    expected = [weights @ profit(4 - others - radius, samples) for radius in RADII]
    np.testing.assert_allclose(scores, expected, atol=3e-3)


def test_the_score_is_the_objective_with_the_pooled_cvar():
    m = base()
    robust(m, loss=m.xi * m.x, measure=kd.CVaR(0.25))
    m.x.setlb(2)
    m.cost = pyo.Objective(expr=3 * m.x + 10 * m.dro.risk)
    scores = kd.radius.cross_validate(m, [0.1], folds=4).scores["score"]
    assert scores[0] == pytest.approx(6 + 10 * 2 * (1.1 + 1.5) / 2, rel=1e-3)


def test_a_cheap_decision_that_breaks_a_hard_constraint_loses():
    m = stocker(domain=kd.Box(0, 2), ambiguity=kd.MMDBall(1))
    chosen = kd.radius.cross_validate(m, [0, 0.1], **IN_ORDER)
    np.testing.assert_allclose(chosen.scores["violation"], [1, 0])
    assert chosen == 0.1


def test_infeasible_held_out_scenarios_leave_no_score():
    m = base()
    m.sold = pyo.Var()
    m.limits = pyo.Constraint([0, 1], rule=lambda m, k: m.sold <= m.x if k else m.sold >= m.xi)
    m.cost = pyo.Objective(expr=m.x + m.sold)
    robust(m, first_stage=[m.x], domain=kd.Box(0, 2), ambiguity=kd.MMDBall(1))
    chosen = kd.radius.cross_validate(m, [0, 0.1], **IN_ORDER)
    np.testing.assert_allclose(chosen.scores["score"], [np.nan, 2 + RISING[2:].mean()], rtol=1e-3)
    assert chosen == 0.1


def test_a_constraint_in_expectation_must_hold_in_the_held_out_mean():
    # The held-out rows exceed the means before them by 0.59 on average.
    chosen = kd.radius.cross_validate(stocker(kd.InExpectation), [0.55, 0.65, 1], **IN_ORDER)
    assert chosen == 0.65


def test_a_chance_constraint_may_fail_as_often_as_it_allows():
    m = stocker(lambda c: kd.Chance(c, 0.5), ambiguity=kd.WassersteinBall(1))
    # x is the mean of the upper half plus twice the radius; at 0.19, two of six rows exceed it.
    chosen = kd.radius.cross_validate(m, [0, 0.19, 1], **IN_ORDER)
    np.testing.assert_allclose(chosen.scores["violation"], [0.5, 0, 0], atol=1e-9)
    assert chosen == 0.19


def test_a_limit_on_the_risk_must_hold_on_the_held_out_rows():
    m = base(most=100)
    robust(m, loss=m.xi * m.x)
    m.limit = pyo.Constraint(expr=m.dro.risk <= 1)
    m.size = pyo.Objective(expr=m.x, sense=pyo.maximize)
    assert kd.radius.cross_validate(m, [0.25, 1, 2], **IN_ORDER) == 1


def test_it_warns_if_no_radius_meets_the_constraints():
    with pytest.warns(UserWarning, match="miss the constraints"):
        chosen = kd.radius.cross_validate(stocker(kd.InExpectation, 1), [0, 0.3, 2], **IN_ORDER)
    assert chosen == 0.3
    assert list(chosen.scores["status"]) == ["converged", "converged", "infeasible"]
    with pytest.raises(kd.InfeasibleError, match="No radius gave a decision"):
        kd.radius.cross_validate(stocker(kd.InExpectation, 1), [2, 3], **IN_ORDER)


def test_an_outlier_that_every_radius_misses_does_not_favour_the_sample_average():
    m = stocker(domain=kd.Box(0, 2), ambiguity=kd.MMDBall(1))
    with pytest.warns(UserWarning, match="miss the constraints"):
        chosen = kd.radius.cross_validate(m, [0, 0.1], samples=[1, 1, 1, 3], **IN_ORDER)
    assert chosen == 0.1


def test_default_radii_surround_the_bootstrap_radius():
    radii = kd.radius.cross_validate(seller(), folds=2).scores["radius"]
    assert radii.iloc[0] == 0
    assert radii.iloc[-2] == pytest.approx(kd.radius.bootstrap(RISING, kd.Linear()))


def test_the_seed_fixes_the_folds():
    first, again, other = (
        kd.radius.cross_validate(seller(), [0.5], folds=2, seed=seed).scores for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is 1"),
        ({"folds": 8, "time_ordered": True}, "takes 9 rows"),
        ({"weights": RISING}, "weights without samples"),
        ({"ambiguity": kd.WassersteinBall}, "no default radii"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(kd.DataError, match=message):
        kd.radius.cross_validate(seller(), **options)
