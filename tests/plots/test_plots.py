import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from matplotlib.figure import Figure

import kdro_pyomo as kd
from kdro_pyomo import plots


@pytest.fixture
def ax():
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.draw_without_rendering()


def solved(dim=1, sense=pyo.minimize, **changes):
    m = pyo.ConcreteModel()
    m.xi = pyo.Param(range(dim), initialize=0, mutable=True)
    m.u, m.x = pyo.Var(), pyo.Var(range(5), ["a"])
    m.path = pyo.Constraint(range(5), rule=lambda m, t: m.x[t, "a"] == t * m.xi[0])
    miss = (sum(m.xi.values()) - m.u) ** 2
    m.cost = pyo.Objective(expr=miss if sense == pyo.minimize else -miss, sense=sense)
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (8, dim))
    settings = {"samples": samples, "domain": kd.Box(-1, 1), "ambiguity": kd.MMDBall(0.1)}
    m.dro = kd.DRORobustify(uncertain=[m.xi], first_stage=[m.u], **settings | changes)
    return m, kd.solve(m)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("dim", "sense", "changes"),
    [
        (1, pyo.minimize, {}),
        (1, pyo.maximize, {}),
        (2, pyo.minimize, {}),
        (2, pyo.minimize, {"domain": kd.Points([[1, 1], [-1, 0]])}),
        (1, pyo.minimize, {"ambiguity": kd.Empirical()}),
        (1, pyo.minimize, {"ambiguity": kd.WassersteinBall(0.1)}),
        (1, pyo.minimize, {"measure": kd.CVaR(0.5)}),
    ],
)
def test_the_majorant_bounds_the_loss(ax, dim, sense, changes):
    m, _ = solved(dim, sense, **changes)
    assert plots.majorant(m.dro, ax) is ax
    (x, loss), (_, bound) = (line.get_data() for line in ax.lines[:2])
    sign = 1 if sense == pyo.minimize else -1
    assert (sign * (bound - loss)).min() > -2e-3
    if dim == 1:
        assert sign * loss == pytest.approx((x - m.u.value) ** 2, abs=1e-8)
    for stems in ax.figure.axes[1].collections:
        assert sum(stem[1, 1] for stem in stems.get_segments()) == pytest.approx(1)


def test_convergence_ends_at_the_result(ax):
    _, result = solved()
    assert plots.convergence(result, ax) is ax
    assert min(ax.lines[0].get_ydata()) == pytest.approx(result.objective, rel=1e-3)


def test_a_sweep_shows_what_did_not_converge(ax):
    sweep = pd.DataFrame(
        {
            "radius": [0.2, 0, 0.1],
            "status": ["infeasible", "converged", "stalled"],
            "objective": [np.nan, 1, 2],
        }
    )
    assert plots.cost_against_radius(sweep, ax) is ax
    assert list(ax.lines[0].get_ydata()[:2]) == [1, 2]
    assert legend(ax) == ["not converged", "infeasible"]


@pytest.mark.parametrize("labels", [(1, 0), (r"$\bad$", "held out")])
def test_shifts_may_be_numbers_or_any_text(ax, labels):
    m, _ = solved()
    table = kd.compare(m, dict(zip(labels, ([0.5, 1], [0, 0.1]), strict=True)))
    table.loc[(labels[0], "nominal"), "mean"] = np.inf
    assert plots.loss_under_shift(table, ax) is ax
    assert legend(ax)[0] == "nominal (×: unsolved scenarios)"
    drawn = np.array(ax.containers[2].lines[0].get_ydata(), dtype=float)
    assert sorted(drawn) == pytest.approx(sorted(table.xs("Kernel DRO", level=1)["mean"]))


def test_a_fan_follows_a_slice_and_the_worst_cases_weights(ax):
    m, _ = solved()
    plots.trajectories(m.dro.evaluate([0.1, 0.2, 0.9]), m.x[:, "a"], ax)
    assert ax.lines[0].get_xydata() == pytest.approx(np.c_[range(5), 0.2 * np.arange(5)])
    worst = m.dro.worst_case()
    plots.trajectories(worst, m.x[:, "a"], ax, label="worst")
    median = ax.lines[1].get_ydata()[1]
    below, above = (worst.weights[s * (worst.points[:, 0] - median) > 1e-9] for s in (-1, 1))
    assert max(below.sum(), above.sum()) <= 0.5


def test_a_fan_counts_the_scenarios_that_it_cannot_show(ax):
    assert plots.trajectories([[0, 1], [np.nan, np.nan], [0, 3]], ax) is ax
    assert legend(ax)[-1] == "median (1 of 3 unsolved, not shown)"


def test_axes_are_made_if_none_are_given():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    made = plots.trajectories([[0, 1]])
    assert made.figure is plt.gcf()
    plt.close(made.figure)


@pytest.mark.parametrize("name", plots.__all__)
def test_the_wrong_object_gets_a_typed_error(name):
    with pytest.raises(kd.DataError):
        getattr(plots, name)("text")
