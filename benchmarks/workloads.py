"""What is timed against what, and the ratio that is wanted."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

import numpy as np

import kdro_pyomo as kd
from benchmarks import ours
from benchmarks.instances import STEPS, YIELDS, Data, LeastSquares


@dataclass(frozen=True)
class Workload:
    """`target` is the least baseline time over ours; `comparable` if the values must agree."""

    name: str
    run: Callable
    baseline_name: str = ""
    baseline: Callable | None = None
    target: float | None = None
    comparable: bool = True


def by_hand(name, *arguments):
    """Imported on call, so that CVXPY does not count in the memory of our side."""
    return getattr(import_module("benchmarks.baselines"), name)(*arguments)


def against_hand_formulations(seed):
    for size, form, target in [
        ((1, 10, 50), "as_published", 2),
        ((1, 10, 50), "tuned", None),
        ((2, 100, 400), "as_published", 30),
        ((2, 100, 400), "tuned", 2),
        ((5, 100, 400), "tuned", 5),
        ((2, 2000, 2000), "tuned", 25),
        ((1, 20000, 2000), "tuned", 100),
    ]:
        instance = LeastSquares.draw(size[0], seed=seed), Data.draw(*size, seed)
        baseline = partial(by_hand, f"least_squares_{form}", *instance)
        run = partial(ours.least_squares, *instance)
        yield Workload(f"least squares {size}", run, form.replace("_", " "), baseline, target)
    for size, target in [((2, 20, 40), 2), ((2, 100, 400), 5), ((2, 1000, 1000), 20)]:
        data = Data.draw(*size, seed)
        baseline = partial(by_hand, "control_by_cloning", data)
        yield Workload(
            f"oscillator {size}", partial(ours.control, data), "cloning", baseline, target
        )
    rng = np.random.default_rng(seed)
    harvests = YIELDS * rng.uniform(0.8, 1.2, (2000, 3))
    corners = YIELDS * np.array(list(itertools.product([0.7, 1.3], repeat=3)))
    farm = Data(harvests, np.vstack([harvests, corners]), 0.3 * YIELDS)
    baseline = partial(by_hand, "farmer_extensive_form", farm)
    yield Workload("farmer, 2,000 samples", partial(ours.farming, farm), "CVXPY", baseline, 10)
    small = Data.draw(2, 20, 40, seed)
    # On a square about 0, PyROS's local search misses the worst corner and the values differ.
    square = {"samples": np.abs(small.samples), "domain": kd.Box(0, 0.5)}
    run = partial(ours.control, small, ambiguity=kd.AnyDistribution(), **square)
    yield Workload(
        "oscillator, worst case", run, "PyROS", partial(by_hand, "control_by_pyros", 0, 0.5), 2
    )
    inputs = 0.5 * np.sin(np.arange(STEPS) / 6), rng.uniform(-1, 1, (10_000, 2))
    run, baseline = (
        partial(ours.evaluate, small, *inputs),
        partial(by_hand, "evaluate_by_loop", *inputs),
    )
    yield Workload("evaluate, 10,000 samples", run, "Pyomo loop", baseline, 50)


def against_cold_solves(seed):
    data = Data.draw(2, 100, 400, seed)
    instance = LeastSquares.draw(2, seed=seed), data, np.linspace(0.02, 0.4, 20)
    run, cold = partial(ours.sweep, *instance), partial(ours.cold_solves, *instance)
    yield Workload("sweep, 20 radii", run, "cold solves", cold, 3)
    run, cold = (partial(ours.receding_horizon, data, warm) for warm in (True, False))
    yield Workload("receding horizon, 10 steps", run, "cold solves", cold, 3)


def at_scale(seed):
    """The baselines here solve a smaller problem, and only serve as a yardstick of time."""
    box = partial(ours.least_squares, domain=kd.Box(-1, 1))
    plane = LeastSquares.draw(2, seed=seed)
    few, many = (partial(box, plane, Data.draw(2, count, 0, seed)) for count in (10**5, 10**6))
    yield Workload("box, 1,000,000 samples", many, "ours on 100,000", few, 0.1, False)
    for dim, radius, gap in [(10, 0.1, 1e-3), (10, 0.01, 1e-3), (20, 0.1, 1e-3), (50, 0.1, 1e-2)]:
        data = replace(Data.draw(dim, 100, 400, seed), radius=radius)
        instance = LeastSquares.draw(dim, seed=seed), data
        yield Workload(
            f"box of dimension {dim}, radius {radius}, gap {gap}",
            partial(box, *instance, tol=gap),
            "tuned, on 500 points",
            partial(by_hand, "least_squares_tuned", *instance),
            0.5 if (dim, radius) == (10, 0.1) else None,
            False,
        )
    samples = np.random.default_rng(seed).normal([1.6, 0.5], [0.03, 0.01], (1000, 2))
    run = partial(ours.robust_column, samples)
    yield Workload("column, 1,000 samples", run, "nominal solve", ours.nominal_column, None, False)


def workloads(seed):
    return [*against_hand_formulations(seed), *against_cold_solves(seed), *at_scale(seed)]
