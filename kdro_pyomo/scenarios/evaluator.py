"""Solve a template's scenarios at points of the domain, for one decision at a time."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import value
from scipy.spatial import KDTree

from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.errors import ModelError
from kdro_pyomo.parallel import run_all
from kdro_pyomo.scenarios.compiled import compile_tape
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State, System
from kdro_pyomo.scenarios.recourse import Recourse
from kdro_pyomo.scenarios.sizes import constraint_sizes
from kdro_pyomo.scenarios.states import States
from kdro_pyomo.scenarios.tape import record
from kdro_pyomo.scenarios.template import Template

# From points, the most that each signal but the loss may be, and the gradients of that.
Allowance = Callable[[Array], tuple[Array, Array]]

ENTRIES_A_BATCH = 200_000


def values_of(parameters: list[Any]) -> Array:
    for parameter in parameters:
        if value(parameter, exception=False) is None:
            raise ModelError(f"{parameter.name} has no value; give it one.")
    return np.array([value(parameter) for parameter in parameters], dtype=float)


def limits_of(pairs: list[tuple[Any, Any]]) -> tuple[Array, Array]:
    lower = [-np.inf if low is None else value(low) for low, _ in pairs]
    upper = [np.inf if high is None else value(high) for _, high in pairs]
    return np.array(lower, dtype=float), np.array(upper, dtype=float)


def starting_values(variables: list[Any], lower: Array, upper: Array) -> Array:
    return np.clip([variable.value or 0.0 for variable in variables], lower, upper)


class Evaluator:
    """Attributes
    ----------
    optimises : bool
        Whether scenarios have recourse.
    allowance : callable or None
        What recourse may spend on the constraints that hold in distribution.
    cost : float
        A rough count of operations a point, from which searches size themselves.
    """

    def __init__(self, template: Template, widths: Array, executor: Executor | None) -> None:
        self.template, self.widths, self.executor = template, widths, executor
        self.lift = template.specification.lift
        groups = template.shared, template.own, template.uncertain, template.parameters
        compiled = compile_tape(record(template.expressions, groups))
        outputs = len(template.outputs)
        unequal = outputs + len(template.inequalities)
        lower, upper = limits_of(template.own_bounds)
        self.system = System(
            compiled,
            values_of(template.parameters),
            [signal.tree for signal in template.signals],
            slice(0, outputs),
            slice(outputs, unequal),
            slice(unequal, compiled.height),
            lower,
            upper,
            np.array([not variable.is_continuous() for variable in template.own], dtype=bool),
            np.zeros(len(template.shared)),
            np.ones(compiled.height),
            np.ones(len(lower)),
        )
        self.optimises = template.freedom > 0 or bool(self.system.integer.any())
        self.allowance: Allowance | None = None
        self._nominal = starting_values(template.own, lower, upper)
        self._memory: tuple[KDTree, Array] | None = None
        self.cost = self._estimate_cost()
        self.points_at_once = max(
            100, 25 * ENTRIES_A_BATCH // (compiled.width + compiled.height + 100)
        )

    def _estimate_cost(self) -> float:
        system = self.system
        cost = 50.0 + len(system.compiled.tape.steps)
        if self.optimises:
            linear = Recourse(system).elastic.solve.smooth.is_linear
            cost = 300 * cost if linear and not system.integer.any() else 2e6 + 2000 * cost
        elif len(system.lower):
            cost *= 30
        return cost + (0 if self.lift is None else 1e6 + 3000 * len(system.compiled.tape.steps))

    def data(self, points: Array) -> Array:
        return points if self.lift is None else self.lift(points)

    def remember(self, points: Array, own: Array) -> None:
        """Start later solves from the nearest of these solutions."""
        if own.size:
            self._memory = KDTree(points / self.widths), own

    def starts(self, points: Array) -> Array:
        if self._memory is None:
            return np.tile(self._nominal, (len(points), 1))
        return self._memory[1][self._memory[0].query(points / self.widths)[1]]

    def decide(self, shared: Array) -> None:
        self.system = replace(self.system, shared=shared)

    def measure(self, own: Array, points: Array) -> Array:
        """Size each row by its terms at these solutions, and return each signal's sensitivity."""
        system, some = self.system, slice(None, None, max(1, len(points) // 20))
        variables, jacobian = system.variables(own[some]), system.compiled.jacobian
        entries, rows = jacobian(variables, self.data(points[some]), system.parameters)
        entries, rows = finite(entries), finite(rows)

        def totals(per_entry: Array) -> Array:
            return np.bincount(jacobian.rows, per_entry, rows.shape[1])

        def of_signals(per_row: Array) -> Array:
            return np.array([per_row[s.outputs].max(initial=0) for s in self.template.signals])

        sizes, slopes = np.abs(variables).mean(axis=0).clip(1e-2), np.abs(entries).mean(axis=0)
        products, terms = (
            entries * variables[:, jacobian.columns],
            totals(slopes * sizes[jacobian.columns]),
        )
        constants = rows.mean(axis=0) - totals(products.mean(axis=0))
        row_sizes = constraint_sizes(totals(np.abs(products).mean(axis=0)), terms, constants)
        row_sizes[system.equalities] = terms[system.equalities]
        row_sizes = np.maximum(row_sizes, np.median(np.abs(rows), axis=0))
        row_sizes[row_sizes == 0] = 1
        reach = of_signals(terms)
        # The first entries belong to outputs, which need no size; they carry the signals'.
        row_sizes[: len(reach)] = np.where(reach > 0, reach, 1)
        self.system = replace(system, row_sizes=row_sizes, own_sizes=sizes[len(system.shared) :])
        # A variable's distance from 0 says nothing about a signal, except for its rounding.
        return np.maximum(
            of_signals(totals(slopes * sizes.clip(max=1)[jacobian.columns])), 1e-7 * reach
        )

    def solve(
        self,
        points: Array,
        start: Array | None = None,
        careful: bool = False,
        margins: bool = False,
    ) -> Outcome:
        """Solve the scenario at each point. With `careful`, spare no effort on any of them."""
        data, start = self.data(points), self.starts(points) if start is None else start
        size = int(
            np.clip(ENTRIES_A_BATCH // self.system.compiled.width, 1, 4e7 / self.cost).clip(4)
        )
        size = min(size, 250) if self.optimises else size
        batches = [slice(k, k + size) for k in range(0, max(len(points), 1), size)]
        executor = self.executor if len(self.system.lower) else None
        if self.optimises:
            limits = self.allowance(points)[0] if self.allowance and len(points) else None
            recourse = [
                (data[b], start[b], None if limits is None else limits[b], margins) for b in batches
            ]
            return Outcome.joined(run_all(Recourse(self.system).solve, recourse, executor))
        states = [(data[b], start[b], size if careful else 3, careful) for b in batches]
        return Outcome.joined(run_all(States(self.system, self._nominal).solve, states, executor))

    def solve_afresh(self, points: Array) -> Outcome:
        """As `solve`, but a root inherited from an earlier solve must beat the model's own."""
        outcome = self.solve(points)
        if self._memory is None or self.optimises or States(self.system).equations.is_linear:
            return outcome
        start = np.tile(self._nominal, (len(points), 1))
        other = States(self.system).solve(outcome.data, start, rescues=0)
        holds, other_holds = (
            x.excess.max(axis=1, initial=0) <= FEASIBILITY for x in (outcome, other)
        )
        gain = outcome.signals[:, 0] - other.signals[:, 0]
        lower = gain > 1e-6 * np.abs(outcome.signals[:, 0])
        better = (outcome.state != State.SOLVED) | np.where(
            holds == other_holds, lower, other_holds
        )
        better &= other.state == State.SOLVED
        outcome[better] = other[better]
        return outcome

    def poles(self, points: Array) -> Array:
        """Where a denominator crosses 0 between two of the points, which no climb need lead to."""
        system, denominators = self.system, self.system.compiled.denominators
        if self.lift is not None or not len(denominators.rows):
            return points[:0]

        def signs(at: Array) -> Array:
            variables = system.variables(np.zeros((len(at), len(system.lower))))
            return np.sign(finite(denominators(variables, at, system.parameters)[0]))

        seen = signs(points[:2000])
        crossing = np.flatnonzero(np.ptp(seen, axis=0) == 2)[:100]
        below, above = points[seen.argmin(axis=0)[crossing]], points[seen.argmax(axis=0)[crossing]]
        for _ in range(60 * bool(len(crossing))):
            middle = (below + above) / 2
            negative = signs(middle)[np.arange(len(crossing)), crossing, None] < 0
            below, above = np.where(negative, middle, below), np.where(negative, above, middle)
        return np.vstack([below, above])

    def given(self, points: Array, own: Array) -> Outcome:
        """The scenarios with their own variables at these values."""
        data, none = self.data(points), np.zeros((len(points), 0))
        rows, solved = self.system.rows(own, data), np.zeros(len(points), dtype=int)
        return Outcome(data, own, rows, self.system.signals(rows), none, solved, none)

    def slopes(self, points: Array, outcome: Outcome, channels: Array) -> Array:
        """At each point, the gradient of one signal, or after those of one excess."""
        through_allowance = 0.0
        if self.optimises:
            slopes = outcome.slopes[np.arange(len(points)), (channels > 0).astype(int)]
            slopes, prices = np.hsplit(slopes, [outcome.data.shape[1]])
            if self.allowance:
                through_allowance = np.einsum("nk,nkd->nd", prices, self.allowance(points)[1])
        else:
            slopes = States(self.system).slopes(outcome, channels)
        if self.lift is not None:
            slopes = self.lift.pullback(points, slopes)
        return slopes + through_allowance

    def culprit(self, outcome: Outcome) -> str:
        """The name of what is undefined or most violated in the first scenario of `outcome`."""
        template, system = self.template, self.system
        rows = template.inequalities + template.equalities
        broken = np.flatnonzero(~np.isfinite(outcome.rows[0]))
        if len(broken) and broken[0] < system.outputs.stop:
            return next(s.name for s in template.signals if broken[0] < s.outputs.stop)
        if len(broken):
            return rows[broken[0] - system.outputs.stop].name
        names = [row.name for row in template.inequalities]
        names += [f"the bound of {template.own[k].name}" for k in system.bound_rows()[0]]
        names += [row.name for row in template.equalities]
        missed = np.abs(outcome.rows[0] / system.row_sizes)[system.equalities]
        excess = np.r_[system.excess(outcome.own[:1], outcome.rows[:1])[0], missed]
        if not names or (outcome.state[0] == State.FAILED and excess.max() <= 0):
            return "loss"
        return names[excess.argmax()]
