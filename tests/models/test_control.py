import numpy as np
import pytest
from scipy.integrate import solve_ivp

import kdro_pyomo as kd
from models import feedback, heating, oscillator, reactor, study


def test_oscillator(run):
    comparison = run(oscillator)
    assert (comparison["status"] == "converged").all()
    fresh, stiffer = comparison.loc["fresh"], comparison.loc["stiffer"]
    assert fresh["objective"].is_monotonic_increasing
    assert fresh["mean"][["sample average", "Kernel DRO", "worst case"]].is_monotonic_increasing
    assert stiffer["mean"].idxmin() == "Kernel DRO"

    # An integrator confirms the nominal cost, up to the error of the coarse grid.
    forces = study.decisions(comparison, oscillator.create_model(8).u).loc["nominal"]
    state = [1, 0, 0]

    def rates(_, state, u):
        x, v, _ = state
        return v, (1 - x**2) * v - x + u, x**2 + v**2 + u**2

    for end in np.arange(1, 9) / 2:
        state = solve_ivp(rates, (0, 0.5), state, args=(forces[end],), rtol=1e-8).y[:, -1]
    assert fresh.loc["nominal", "objective"] == pytest.approx(state[2], rel=0.05)


def test_feedback(run):
    comparison = run(feedback)
    assert (comparison["status"] == "converged").all()
    violated = comparison["violation_rate"].unstack()
    assert (violated[["Kernel DRO", "worst case"]] == 0).all(axis=None)
    assert violated.loc["gustier", "sample average"] > 0.1
    means = comparison["mean"].unstack()
    assert (means["Kernel DRO"] < means["nominal"]).all()
    # Each force has a gain for each earlier gust, and for no other.
    gains = [name for name in comparison.attrs["decisions"]["Kernel DRO"] if ".gain" in name]
    assert len(gains) == sum(range(feedback.STEPS))


def test_heating(run):
    comparison = run(heating)
    assert (comparison["status"] == "converged").all()
    assert comparison.loc["fresh", "mean"].is_monotonic_increasing
    energy = comparison.loc["fresh", "mean"]
    assert energy["Kernel DRO"] < 0.98 * energy["worst case"]
    cold = comparison["violation_rate"].unstack()
    assert cold.loc["fresh", "nominal"] == pytest.approx(0.5, abs=0.1)
    assert cold["Kernel DRO"].max() < heating.VIOLATION < cold.loc["2 K colder", "sample average"]


def test_reactor(run):
    table = run(reactor)
    assert (table["% of solves converged"] == 100).all()
    peaks = table.loc["shifted", "peak (K)"]
    assert peaks["Kernel DRO"] < reactor.LIMIT + 0.5 < peaks["sample average"] < peaks["nominal"]
    converted = table.loc["fresh", "% converted"]
    assert converted["Kernel DRO"] < converted["sample average"]


def test_the_reactor_model_predicts_the_plant():
    m = reactor.controller(np.ones((1, 2)), kd.Empirical())
    reached = reactor.close_loop(m, np.ones((1, 2))).iloc[-1]
    predicted = m.dro.evaluate([[1, 1]])
    assert predicted[m.T].loc[0, reactor.PERIOD] == pytest.approx(reached["T"], abs=0.05)
    assert predicted[m.A].loc[0, reactor.PERIOD] == pytest.approx(reached["A"], abs=1e-3)
