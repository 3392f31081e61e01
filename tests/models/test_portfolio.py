import numpy as np
import pytest

pytest.importorskip("skfolio")
cp = pytest.importorskip("cvxpy")

from models import portfolio  # noqa: E402


@pytest.fixture(scope="module")
def returns():
    return portfolio.weekly_returns().iloc[:40, :4]


def test_the_sample_average_is_the_classical_linear_program(returns):
    shares, level = cp.Variable(4, nonneg=True), cp.Variable()
    risk = level + cp.mean(cp.pos(-returns.to_numpy() @ shares - level)) / portfolio.TAIL
    least = cp.Problem(cp.Minimize(risk), [cp.sum(shares) == 1]).solve(solver="CLARABEL")
    made = portfolio.decide(returns, "sample average")
    assert made["promised"] == pytest.approx(least, rel=1e-3)
    assert portfolio.cvar(returns.to_numpy() @ made["shares"]) == pytest.approx(least, rel=1e-3)


def test_a_decision_sees_no_week_that_it_is_scored_on(returns, monkeypatch):
    seen = []

    def first_stock(past, method):
        seen.append(past.index[-1])
        return {"shares": np.eye(4)[0]}

    monkeypatch.setattr(portfolio, "decide", first_stock)
    earned, decisions = portfolio.roll(returns, 20, 8)
    assert (decisions["date"] > seen).all()
    np.testing.assert_allclose(earned["Kernel DRO"], returns.iloc[20:, 0])


def test_the_quick_study_holds_valid_portfolios(run):
    _, decisions = run(portfolio)
    shares = np.vstack(decisions["shares"])
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert set(decisions["status"].dropna()) == {"converged"}
    promised = decisions.pivot(index="date", columns="method", values="promised")
    for method in portfolio.SETS:
        assert (promised[method] >= promised["sample average"] - 1e-2).all()
