"""Recover a sparse signal with tensor-kernel regression, and fit a tube as a DRO problem.

The second part is example 3.1 of Zhu et al., "Kernel Distributionally Robust Optimization".
Run it with ``python -m models.sparse_regression``.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from matplotlib.figure import Figure
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import GridSearchCV

import kdro_pyomo as kd
from kdro_pyomo.learning import TensorSVR
from models import study

ACTIVE, NOISE, TUBE = 8, 0.3, 0.2


def estimators() -> dict[str, Any]:
    """Each method chooses its penalty by five-fold cross-validation."""
    methods = {"ridge": RidgeCV(np.logspace(-2, 3, 6), cv=5)}
    for order in 4, 8, 20:
        methods[f"order {order}"] = GridSearchCV(TensorSVR(order), {"C": np.logspace(-2, 1, 7)})
    return methods | {"lasso": LassoCV(max_iter=20_000)}


def recover(count: int, dim: int, seeds: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Each method's mean scores on random signals, and its weights for the first signal."""
    scores = []
    weights: dict[str, np.ndarray] = {}
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        signal, active = np.zeros(dim), rng.choice(dim, ACTIVE, replace=False)
        signal[active] = rng.choice([-1, 1], ACTIVE) * rng.uniform(1, 2, ACTIVE)
        x = rng.normal(size=(count, dim))
        y = x @ signal + NOISE * rng.normal(size=count)
        weights.setdefault("signal", signal)
        for name, estimator in estimators().items():
            fitted = estimator.fit(x, y)
            w = getattr(fitted, "best_estimator_", fitted).coef_
            weights.setdefault(name, w)
            size = np.abs(w)
            scores.append(
                {
                    "method": name,
                    "relative error": np.linalg.norm(w - signal) / np.linalg.norm(signal),
                    f"true among top {ACTIVE}": np.isin(size.argsort()[-ACTIVE:], active).sum(),
                    "above 1% of largest": (size > 0.01 * size.max()).sum(),
                }
            )
    return pd.DataFrame(scores).groupby("method", sort=False).mean(), weights


def tube_data(count: int = 30) -> np.ndarray:
    """Rows (x, y) about a line, with skewed noise so that the two fits differ."""
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, count)
    return np.column_stack([x, 1 + 2 * x + rng.exponential(0.3, count)])


def fit_tube(samples: np.ndarray, ambiguity: Any) -> tuple[float, float]:
    """The slope and intercept of least worst-case loss [|y - line(x)| - TUBE]₊."""
    m = pyo.ConcreteModel()
    m.x = pyo.Param(initialize=0.0, mutable=True)
    m.y = pyo.Param(initialize=0.0, mutable=True)
    m.slope, m.intercept = pyo.Var(initialize=0), pyo.Var(initialize=0)
    residual = m.y - m.slope * m.x - m.intercept
    m.dro = kd.DRORobustify(
        uncertain=[m.x, m.y],
        samples=samples,
        domain=kd.Points(samples),
        ambiguity=ambiguity,
        loss=[residual - TUBE, -residual - TUBE, 0],
    )
    m.objective = pyo.Objective(expr=m.dro.risk)
    kd.solve(m, tol=1e-5)
    return m.slope.value, m.intercept.value


def compare_tubes(samples: np.ndarray) -> pd.DataFrame:
    """`SampleHull` minimises the largest loss; `Empirical` the mean, as does an unpenalised SVR."""
    x, y = samples.T
    svr = TensorSVR(loss="epsilon_insensitive", epsilon=TUBE, C=1e3).fit(x[:, None], y)
    lines = {
        "SampleHull": fit_tube(samples, kd.SampleHull()),
        "Empirical": fit_tube(samples, kd.Empirical()),
        "TensorSVR, C = 1000": (svr.coef_[0], svr.intercept_),
    }
    rows = {}
    for name, (slope, intercept) in lines.items():
        losses = np.maximum(np.abs(y - slope * x - intercept) - TUBE, 0)
        rows[name] = slope, intercept, losses.max(), losses.mean()
    columns = ["slope", "intercept", "largest loss", "mean loss"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def draw(weights: dict[str, np.ndarray], samples: np.ndarray, tubes: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[1.3, 1])
    signal, names = weights["signal"], list(weights)[1:]
    active, panels = np.flatnonzero(signal), left.subplots(len(names), sharex=True, sharey=True)
    for axes, name in zip(panels, names, strict=True):
        axes.vlines(np.arange(len(signal)), 0, weights[name])
        axes.plot(active, signal[active], "o", color="C3", fillstyle="none")
        axes.set_ylabel(name)
    panels[0].set_title("Fitted weights; circles mark the signal")
    panels[-1].set_xlabel("column")
    axes, ends = right.subplots(), np.array([-1, 1])
    axes.plot(*samples.T, "k.")
    for (name, row), style in zip(tubes.iterrows(), ["C0-", "C1-", "k:"], strict=True):
        line = row["slope"] * ends + row["intercept"]
        axes.plot(ends, line, style, label=name)
        if style != "k:":
            axes.fill_between(ends, line - TUBE, line + TUBE, color=style[:2], alpha=0.15)
    axes.set(title=f"Tubes of half-width {TUBE}", xlabel="x", ylabel="y")
    axes.legend()
    return figure


def main(arguments: list[str] | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    options = study.parser(__doc__).parse_args(arguments)
    count, dim, seeds = (50, 100, 1) if options.quick else (100, 1000, 5)
    scores, weights = recover(count, dim, seeds)
    print(f"{ACTIVE} of {dim} weights from {count} observations, mean of {seeds} signals")
    print(scores.round(2).to_string(), end="\n\n")
    samples = tube_data()
    tubes = compare_tubes(samples)
    print(tubes.round(4).to_string())
    study.save(draw(weights, samples, tubes), options.output, "sparse_regression")
    return scores, tubes


if __name__ == "__main__":
    main()
