"""Uncertain least squares: minimise ‖(A0 + ξ A1) θ - b‖² for an unknown ξ in [-1, 1].

This repeats figures 3a, 3b, 5, 6 and 7 of Zhu et al., "Kernel Distributionally Robust
Optimization". Run it with ``python -m models.least_squares``.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from matplotlib.figure import Figure

import kdro_pyomo as kd
from kdro_pyomo import plots
from models import study

RADIUS, RADII, SHIFTS = 0.5, [0, 0.01, 0.1, 0.5, 2], np.linspace(0, 4, 9)
VARIANTS = ["relaxed", "kernel CVaR"]


class Data(NamedTuple):
    A0: np.ndarray
    A1: np.ndarray
    b: np.ndarray


def generate_data(size: int = 10) -> Data:
    rng = np.random.default_rng(0)
    a0, a1 = rng.normal(size=(2, size, size))
    return Data(a0, 0.2 * a1, rng.normal(size=size))


def read_data(path: Path) -> Data:
    """A JSON object with the matrices "A0" and "A1", as lists of rows, and the vector "b"."""
    content = json.loads(path.read_bytes())
    arrays = []
    for key, rank in zip(Data._fields, (2, 2, 1), strict=True):
        if not isinstance(content, dict) or key not in content:
            raise ValueError(f'"{key}" is missing; give an object with "A0", "A1" and "b"')
        try:
            array = np.array(content[key], dtype=float)
        except (TypeError, ValueError):
            array = np.zeros(0)
        if array.ndim != rank or not array.size or not np.isfinite(array).all():
            form = "equally long rows of " if rank == 2 else ""
            raise ValueError(f'"{key}" must be a list of {form}finite numbers')
        arrays.append(array)
    a0, a1, b = arrays
    if a0.shape != a1.shape or len(b) != len(a0):
        raise ValueError(
            f'"A0" is {a0.shape}, "A1" is {a1.shape} and "b" has {len(b)} numbers; '
            'give matrices of one shape, and "b" one number for each row'
        )
    if not a1.any():
        raise ValueError('"A1" is all zeros, so nothing is uncertain')
    return Data(a0, a1, b)


def create_model(data: Data | None = None) -> pyo.ConcreteModel:
    a0, a1, b = data or generate_data()
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(initialize=0.0, mutable=True)
    m.theta = pyo.Var(range(a0.shape[1]), initialize=0)

    @m.Expression(range(len(b)))
    def residual(m, i):
        return sum((a0[i, j] + m.xi * a1[i, j]) * m.theta[j] for j in m.theta) - b[i]

    m.error = pyo.Objective(expr=sum(residual**2 for residual in m.residual.values()))
    return m


def solved(data: Data, samples: Any, **changes: Any) -> tuple[Any, float]:
    """The model with its decision in place, and its optimal risk."""
    m = create_model(data)
    choices = {"domain": kd.Box(-1, 1), "ambiguity": kd.MMDBall(RADIUS)} | changes
    m.dro = kd.DRORobustify(uncertain=[m.xi], samples=samples, **choices)
    result = kd.solve(m, tol=1e-4)
    if result.status != "converged":
        print(result, end="\n\n")
    return m, result.objective


def risk_by_radius(data: Data) -> pd.Series:
    samples, kernel = np.linspace(-0.45, 0.45, 10), kd.Gaussian(0.35)
    risks = [solved(data, samples, kernel=kernel, ambiguity=kd.MMDBall(r))[1] for r in RADII]
    return pd.Series(risks, pd.Index(RADII, name="radius"), name="risk")


def trial(data: Data, seed: int) -> pd.DataFrame:
    """Train each method on 10 samples, and test it on 500 from ever wider intervals."""
    rng = np.random.default_rng(seed)
    samples = rng.uniform(-0.5, 0.5, 10)
    tests = np.outer(1 + SHIFTS, rng.uniform(-0.5, 0.5, 500))
    methods = {
        "nominal": {"samples": [0.0], "ambiguity": kd.Empirical()},
        "sample average": {"ambiguity": kd.Empirical()},
        "Kernel DRO": {},
        "worst case": {"ambiguity": kd.AnyDistribution()},
        "relaxed": {"domain": kd.Points(samples)},
        "kernel CVaR": {"measure": kd.KernelCVaR(0.05), "support": np.linspace(-1, 1, 40)},
    }
    columns = {"MMD": [kd.mmd(samples, test, kd.Gaussian()) for test in tests]}
    for name, changes in methods.items():
        m, risk = solved(data, **{"samples": samples} | changes)
        columns[name] = m.dro.evaluate(tests.ravel()).losses.reshape(tests.shape).mean(axis=1)
        if name == "Kernel DRO":
            columns["bound"] = risk
    return pd.DataFrame(columns, pd.Index(SHIFTS, name="shift"))


def draw_shift(axes: Any, trials: pd.DataFrame, names: list[str], title: str) -> None:
    by_shift, others = trials.groupby("shift"), iter(["C3--", "k:"])
    for name in names:
        look = {"color": study.COLOURS[name]} if name in study.COLOURS else {"fmt": next(others)}
        axes.errorbar(SHIFTS, by_shift[name].mean(), by_shift[name].sem(), label=name, **look)
    axes.set(title=title, xlabel="shift", ylabel="test loss")
    axes.legend()


def draw_weights(axes: Any, samples: Any, worst: kd.WorstCase) -> None:
    axes.vlines(samples, 0, 1 / len(samples), "grey", linewidth=5, alpha=0.4, label="sample")
    # Samples that were moved to the same place are stacked.
    stems = pd.Series(worst.weights).groupby(worst.points[:, 0].round(3)).sum()
    axes.vlines(stems.index, 0, stems, "C3", label=f"worst case: risk {worst.attained:.4f}")
    axes.set(xlabel="xi", ylabel="weight", xlim=(-1.1, 1.1), ylim=(0, 1.3 * stems.max()))
    axes.legend()


def draw(data: Data, trials: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(16, 8.5), layout="constrained")
    panels = figure.subplot_mosaic([["3a", "3b", "3b", "5"], ["6a", "6b", "7a", "7b"]])
    draw_shift(panels["3a"], trials, list(study.COLOURS), "3a. Shift (cut off above)")
    draw_shift(panels["5"], trials, ["sample average", "Kernel DRO", *VARIANTS], "5. Variants")
    panels["3a"].set_ylim(panels["5"].get_ylim())  # The nominal decision may be far worse.
    draw_shift(panels["6a"], trials, ["MMD"], "6. Distance of the test data")
    panels["6a"].axhline(RADIUS, color="black", linestyle=":", label="radius")
    panels["6a"].set_ylabel("MMD from the samples")
    panels["6a"].legend()
    draw_shift(panels["6b"], trials, ["Kernel DRO", "bound"], "6. The bound, within the radius")

    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 5)
    m, _ = solved(data, samples)
    plots.majorant(m.dro, panels["3b"])
    panels["3b"].set_title("3b. The majorant touches the loss", pad=36)
    routes = {"support": {"support": np.linspace(-1, 1, 41)}, "perturbation": {}}
    for key, (method, options) in zip(["7a", "7b"], routes.items(), strict=True):
        draw_weights(panels[key], samples, m.dro.worst_case(method=method, **options))
        panels[key].set_title(f"{key}. Worst case by {method}")
    return figure


def main(arguments: list[str] | None = None) -> tuple[pd.Series, pd.DataFrame]:
    parser = study.parser(__doc__)
    parser.add_argument("--data", type=Path, metavar="FILE", help=read_data.__doc__)
    options = parser.parse_args(arguments)
    try:
        data = read_data(options.data) if options.data else generate_data()
    except (json.JSONDecodeError, UnicodeError) as error:
        parser.error(f"{options.data} is not JSON: {error}")
    except (OSError, ValueError) as error:
        parser.error(f"cannot use {options.data}: {getattr(error, 'strerror', error)}")

    risks = risk_by_radius(data)
    study.show("Optimal risk on 10 evenly spaced samples", risks.to_frame().T, digits=5)
    count = 2 if options.quick else 10
    trials = pd.concat(trial(data, seed) for seed in range(count))
    by_shift = trials.groupby("shift")
    table = by_shift.mean().map("{:.3f}".format) + by_shift.sem().map(" ± {:.3f}".format)
    title = f"Test loss at radius {RADIUS}: mean ± standard error of {count} trials"
    study.show(title, table[list(study.COLOURS)])
    title = "Two variants; the MMD of the test data; and Kernel DRO's bound within the radius"
    study.show(title, table[[*VARIANTS, "MMD", "bound"]])
    study.save(draw(data, trials), options.output, "least_squares")
    return risks, by_shift.mean()


if __name__ == "__main__":
    main()
