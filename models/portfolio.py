"""A portfolio of least CVaR, rolled forward through thirty years of weekly returns.

At each rebalancing, the weights and the radius come from the past only. The prices are the 20
S&P 500 stocks that skfolio ships (https://skfolio.org, BSD 3-Clause). They were picked with
hindsight, as survivors, which flatters every method alike. There are no trading costs.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from matplotlib.figure import Figure
from skfolio.datasets import load_sp500_dataset

import kdro_pyomo as kd
from kdro_pyomo.plots.style import GREEN, GREY
from models import study

TAIL, WINDOW, HOLD, FOLDS = 0.1, 104, 52, 3
# A Wasserstein radius is in percentage points of weekly return.
SETS = {
    "Kernel DRO": (kd.MMDBall, [0, 0.003, 0.01, 0.03, 0.1]),
    "Wasserstein": (kd.WassersteinBall, [0, 0.1, 0.3, 1, 3, 10]),
}
COLOURS = study.COLOURS | {"equal weights": GREY, "Wasserstein": GREEN}


def weekly_returns() -> pd.DataFrame:
    """In percent, a column a stock."""
    return 100 * load_sp500_dataset().resample("W-FRI").last().pct_change().dropna()


def stressed_weeks(past: pd.DataFrame) -> np.ndarray:
    """Where else mass may go: as many weeks again, alike but twice as volatile."""
    return np.random.default_rng(0).multivariate_normal(past.mean(), 4 * past.cov(), len(past))


def portfolio(past: pd.DataFrame, ambiguity: kd.AmbiguitySet) -> pyo.ConcreteModel:
    m = pyo.ConcreteModel()
    m.stocks = pyo.Set(initialize=list(past.columns))
    m.gain = pyo.Param(m.stocks, initialize=0, mutable=True)
    m.share = pyo.Var(m.stocks, bounds=(0, 1), initialize=1 / len(m.stocks))
    m.budget = pyo.Constraint(expr=sum(m.share.values()) == 1)
    m.loss = pyo.Objective(expr=-sum(m.gain[k] * m.share[k] for k in m.stocks))
    m.dro = kd.DRORobustify(
        uncertain=[m.gain],
        samples=past.to_numpy(),
        domain=kd.Points(stressed_weeks(past)),
        ambiguity=ambiguity,
        measure=kd.CVaR(TAIL),
    )
    return m


def decide(past: pd.DataFrame, method: str) -> dict:
    """The method's shares, with how they came about."""
    if method == "equal weights":
        return {"shares": np.full(past.shape[1], 1 / past.shape[1])}
    m, found = portfolio(past, kd.Empirical()), {}
    if method in SETS:
        ball, radii = SETS[method]
        radius = kd.radius.cross_validate(m, radii, ambiguity=ball, folds=FOLDS, time_ordered=True)
        m.dro.update(ambiguity=ball(radius))
        found = {"radius": float(radius), "validation": list(radius.scores["status"])}
    result = kd.solve(m, progress=False)
    shares = np.array([share.value for share in m.share.values()])
    return found | {"shares": shares, "promised": result.objective, "status": str(result.status)}


def roll(returns: pd.DataFrame, window: int, hold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's return in each week, and a row for each of its decisions."""
    earned, decisions = [], []
    for start in range(window, len(returns), hold):
        past, ahead = returns.iloc[start - window : start], returns.iloc[start : start + hold]
        made = {name: decide(past, name) for name in ("equal weights", "sample average", *SETS)}
        earned.append(pd.DataFrame({name: ahead @ own["shares"] for name, own in made.items()}))
        decisions += [{"date": ahead.index[0], "method": name} | own for name, own in made.items()]
    return pd.concat(earned), pd.DataFrame(decisions)


def cvar(earned: np.ndarray) -> np.ndarray:
    """The mean loss of each column's worst weeks."""
    return -np.sort(earned, axis=0)[: round(TAIL * len(earned))].mean(axis=0)


def summarise(earned: pd.DataFrame, decisions: pd.DataFrame, hold: int) -> pd.DataFrame:
    wealth, base = (1 + earned / 100).cumprod(), earned.columns.get_loc("sample average")
    # Bad weeks come in runs, so the error is from resampling whole holding periods.
    periods = np.split(earned.to_numpy(), range(hold, len(earned), hold))
    picks = np.random.default_rng(0).integers(len(periods), size=(1000, len(periods)))
    again = np.array([cvar(np.vstack([periods[k] for k in pick])) for pick in picks])
    risk = cvar(earned.to_numpy())
    columns = {
        "promised CVaR": decisions.groupby("method")["promised"].mean(),
        "CVaR": risk,
        "over sample average": risk - risk[base],
        "±": (again - again[:, [base]]).std(axis=0),
        "worst week": earned.min(),
        "return a year": 100 * (wealth.iloc[-1] ** (52 / len(earned)) - 1),
        "drawdown": 100 * (1 - wealth / wealth.cummax().clip(lower=1)).max(),
    }
    return pd.DataFrame(columns, index=earned.columns)


def draw(earned: pd.DataFrame, decisions: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 8), layout="constrained")
    growth, tails, chosen = figure.subplots(3, sharex=True, height_ratios=[3, 3, 2])
    span = min(WINDOW, len(earned) // 2)
    for name, own in earned.items():
        growth.semilogy((1 + own / 100).cumprod(), color=COLOURS[name], label=name)
        tails.plot(own.rolling(span).apply(cvar, raw=True), color=COLOURS[name])
    for name, own in decisions.dropna(subset="radius").groupby("method"):
        chosen.plot(own["date"], own["radius"], "o", color=COLOURS[name], alpha=0.7)
    growth.set_ylabel("wealth")
    growth.legend(frameon=False)
    tails.set_ylabel(f"CVaR of the last {span} weeks, %")
    chosen.set_yscale("symlog", linthresh=0.001)
    chosen.set(ylabel="radius chosen", ylim=(-0.0003, 20))
    return figure


def main(arguments: list[str] | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    options = study.parser(__doc__).parse_args(arguments)
    returns, window, hold = weekly_returns(), WINDOW, HOLD
    if options.quick:
        returns, window, hold = returns.iloc[-70:, :4], 30, 20
    earned, decisions = roll(returns, window, hold)
    span = f"{earned.index[0]:%Y-%m} to {earned.index[-1]:%Y-%m}"
    title = f"{returns.shape[1]} stocks, {span}. In %; CVaR is of the worst {TAIL:.0%} of weeks"
    study.show(title, summarise(earned, decisions, hold), 2)
    tried = decisions.explode("validation", ignore_index=True)
    study.show("Final solves", pd.crosstab(decisions["method"], decisions["status"]))
    study.show("Radii tried in validation", pd.crosstab(tried["method"], tried["validation"]))
    study.show("Radii chosen", pd.crosstab(decisions["method"], decisions["radius"]))
    study.save(draw(earned, decisions), options.output, "portfolio")
    return earned, decisions


if __name__ == "__main__":
    main()
