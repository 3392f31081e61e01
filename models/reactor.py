"""Closed-loop nonlinear MPC of a stirred-tank reactor with uncertain kinetics.

The kinetics change from period to period. Halfway through, a livelier catalyst shifts them.
Run it with ``python -m models.reactor``.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from matplotlib.figure import Figure
from pyomo import dae
from scipy.integrate import solve_ivp

import kdro_pyomo as kd
from models import study

PERIOD, HORIZON = 0.25, 4  # Minutes between measurements, and periods looked ahead.
START, LIMIT = (0.8, 330.0), 350.0  # The first state (mol/l of A, and K), and the limit in K.
PENALTY = 0.03  # For each kelvin above the limit, at each time point.
SPREAD = [0.1, 0.04]  # Of the factors `activity` and `heat`, about 1.


def balances(concentration, temperature, coolant, activity, heat):
    """The rates of change, in mol/l and K a minute, for the exothermic reaction A → B."""
    rate = activity * 7.2e10 * pyo.exp(-8750 / temperature) * concentration
    warming = 350 - temperature + 100 * heat * rate + 7 * (coolant - temperature)
    return 1 - concentration - rate, warming


def create_model() -> pyo.ConcreteModel:
    """Convert as much of A as the temperature limit allows."""
    m = pyo.ConcreteModel()
    m.activity = pyo.Param(initialize=1.0, mutable=True)
    m.heat = pyo.Param(initialize=1.0, mutable=True)
    m.t = dae.ContinuousSet(bounds=(0, HORIZON * PERIOD))
    m.A, m.T = pyo.Var(m.t, initialize=START[0]), pyo.Var(m.t, initialize=START[1])
    m.dA, m.dT = dae.DerivativeVar(m.A), dae.DerivativeVar(m.T)
    m.coolant = pyo.Var(m.t, bounds=(300, 360), initialize=330)
    m.A[0].fix()
    m.T[0].fix()

    @m.Constraint(m.t, [0, 1])
    def balance(m, t, k):
        rates = balances(m.A[t], m.T[t], m.coolant[t], m.activity, m.heat)
        return (m.dA, m.dT)[k][t] == rates[k]

    m.unconverted = dae.Integral(m.t, rule=lambda m, t: m.A[t])
    m.cost = pyo.Objective(expr=m.unconverted)
    collocation = pyo.TransformationFactory("dae.collocation")
    collocation.apply_to(m, nfe=HORIZON, ncp=3)
    collocation.reduce_collocation_points(m, var=m.coolant, ncp=1, contset=m.t)
    m.limit = pyo.Constraint(list(m.t)[1:], rule=lambda m, t: m.T[t] <= LIMIT)
    return m


def controller(samples: np.ndarray, ambiguity: kd.AmbiguitySet) -> pyo.ConcreteModel:
    m = create_model()
    m.dro = kd.DRORobustify(
        uncertain=[m.activity, m.heat],
        samples=samples,
        domain=kd.Box([0.5, 0.8], [1.5, 1.2]),
        ambiguity=ambiguity,
        first_stage=[m.coolant],
        constraints=[kd.Soft(m.limit, PENALTY)],
    )
    return m


def close_loop(m: pyo.ConcreteModel, kinetics: np.ndarray) -> pd.DataFrame:
    """Measure, solve and apply the first move, for each row of the plant's true `kinetics`."""
    state, periods = START, []
    for number, factors in enumerate(kinetics):
        m.A[0].fix(state[0])
        m.T[0].fix(state[1])
        result = kd.solve(m)  # Starts from the last period's support and solution.
        coolant = m.coolant[PERIOD].value
        times = PERIOD * np.linspace(number, number + 1, 11)
        plant = solve_ivp(
            lambda _, x, *inputs: balances(*x, *inputs),
            times[[0, -1]],
            state,
            t_eval=times[1:],
            args=(coolant, *factors),
            rtol=1e-7,
        )
        state = plant.y[:, -1]
        record = {"minute": plant.t, "A": plant.y[0], "T": plant.y[1], "coolant": coolant}
        periods.append(pd.DataFrame(record | {"period": number, "status": result.status}))
    return pd.concat(periods)


def score(run: pd.DataFrame) -> pd.Series:
    excess, periods = (run["T"] - LIMIT).clip(lower=0), run.groupby("period").first()
    return pd.Series(
        {
            "% converted": 100 * (1 - run["A"].mean()),
            "% of time too hot": 100 * (excess > 0).mean(),
            "mean excess (K)": excess.mean(),
            "peak (K)": run["T"].max(),
            "% of solves converged": 100 * (periods["status"] == "converged").mean(),
        }
    )


def draw(runs: dict[str, pd.DataFrame], shift: float) -> Figure:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    panels = figure.subplots(3, sharex=True, height_ratios=[2, 1, 1])
    labels = {"T": "reactor (K)", "A": "unconverted A (mol/l)", "coolant": "coolant (K)"}
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        for name, run in runs.items():
            axes.plot(run["minute"], run[column], color=study.COLOURS[name], label=name)
        axes.axvline(shift, color="black", linewidth=0.5)
        axes.set_ylabel(label)
    panels[0].axhline(LIMIT, color="black", linestyle=":", label="limit")
    panels[0].set(ylim=(LIMIT - 8, None), title="Fresh kinetics, then shifted ones")
    panels[0].legend(ncols=5, loc="lower right")
    panels[-1].set_xlabel("minute")
    return figure


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    options = study.parser(__doc__).parse_args(arguments)
    rng, half = np.random.default_rng(0), 2 if options.quick else 16
    history = rng.normal(1, SPREAD, (20, 2))
    kinetics = np.vstack([rng.normal(mean, SPREAD, (half, 2)) for mean in ([1, 1], [1.25, 1.05])])
    controllers = {
        "nominal": controller(np.ones((1, 2)), kd.Empirical()),
        "sample average": controller(history, kd.Empirical()),
        "Kernel DRO": controller(history, kd.MMDBall(kd.radius.bootstrap(history))),
        "worst case": controller(history, kd.AnyDistribution()),
    }
    runs = {name: close_loop(m, kinetics) for name, m in controllers.items()}

    log = pd.concat(runs, names=["decision"]).reset_index("decision")
    log["data"] = np.where(log["period"] < half, "fresh", "shifted")
    table = log.groupby(["data", "decision"], sort=False).apply(score).loc[["fresh", "shifted"]]
    study.show(f"Closed loop, {half} periods of each kind", table, digits=2)
    study.save(draw(runs, half * PERIOD), options.output, "reactor")
    return table


if __name__ == "__main__":
    main()
