"""Scenarios that choose their own variables to minimise the loss."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import casadi as ca
import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.compiled import Smooth
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State, System
from kdro_pyomo.scenarios.subproblems import Limits, Subproblems


class Goal(Enum):
    LOSS = auto()
    LEAST_VIOLATION = auto()
    MARGIN = auto()


class Elastic:
    """One scenario's problem with slack on every row; its bounds select the `Goal`.

    The variables are own, the kinks' covers, each equality's slack, the loss, and the common
    slack. The data are the scenario's, then an allowance for each signal but the loss.
    """

    def __init__(self, system: System) -> None:
        compiled, (index, sign, _) = system.compiled, system.bound_rows()
        rows, own = compiled.rows, compiled.own
        row_sizes, limits = ca.SX.sym("sizes", compiled.height), ca.SX.sym("limits", len(index), 2)
        equalities = rows[system.equalities, 0]
        misses = ca.SX.sym("misses", equalities.numel())
        loss, slack = ca.SX.sym("loss"), ca.SX.sym("slack")
        allowances = ca.SX.sym("allowances", len(system.trees) - 1)
        covers: list[Any] = []
        hard: list[Any] = []

        def cover(terms: list[Any]) -> Any:
            covers.append(ca.SX.sym("cover"))
            hard.extend(term - covers[-1] for term in terms)
            return covers[-1]

        # The solvers' tolerances are absolute, so very small rows are magnified.
        units, signal_sizes = _units(row_sizes, ca.fmin, ca.fmax), row_sizes[: len(system.trees)]
        levels = [loss * units[0], *(allowances + slack * signal_sizes[1:, 0]).elements()]
        above_loss, *above_allowance = (
            ca.vertcat(*kinks.pieces(tree, (rows[system.outputs, 0] / unit).elements(), 0, cover))
            - level / unit
            for tree, level, unit in zip(system.trees, levels, units.elements(), strict=False)
        )
        hard.append(((rows - slack * row_sizes) / units)[system.inequalities, 0])
        sections = {
            "hard": ca.vertcat(above_loss, *hard),
            "allowed": ca.vertcat(ca.SX(0, 1), *above_allowance),
            "equal": (equalities - misses * row_sizes[system.equalities, 0])
            / units[system.equalities, 0],
            "misses": ca.vertcat(misses - slack, -misses - slack),
            "bounds": ca.DM(sign) * (own[index.tolist(), 0] - limits[:, 0]) - slack * limits[:, 1],
        }
        self.sections = np.repeat(list(sections), [part.numel() for part in sections.values()])
        self.covers = len(covers)
        self.solve = Subproblems(
            Smooth(
                ca.vertcat(own, *covers, misses, loss, slack),
                ca.vertcat(compiled.data, allowances),
                ca.vertcat(compiled.shared, compiled.parameters, row_sizes, ca.vec(limits)),
                ca.vertcat(*sections.values()),
                compiled.jumps,
            )
        )


@dataclass(eq=False)
class Recourse:
    """Solves each scenario for its best response, or else for its least violation."""

    system: System
    _enforced: tuple[str, ...] = ("hard", "equal")

    @property
    def elastic(self) -> Elastic:
        system = self.system
        shape = repr(system.trees), system.equalities.start, system.bound_rows()[0].tobytes()
        key = Elastic, *shape, system.bound_rows()[1].tobytes()
        if key not in system.compiled.derived:
            system.compiled.derived[key] = Elastic(system)
        return system.compiled.derived[key]

    def solve(
        self, data: Array, start: Array, allowances: Array | None = None, margins: bool = False
    ) -> Outcome:
        """Solve each scenario, holding each signal but the loss below its allowance, if given.

        With `margins`, the excess of a feasible scenario says how far it is from infeasible.
        """
        system, count, width = self.system, len(data), start.shape[1]
        if allowances is None:
            allowances = np.zeros((count, len(system.trees) - 1))
        elif "allowed" not in self._enforced:
            limited = Recourse(system, (*self._enforced, "allowed"))
            return limited.solve(data, start, allowances, margins)
        inputs = np.hstack([data, allowances])
        guess = np.zeros((count, self.elastic.solve.smooth.width))
        guess[:, :width] = start
        slopes, excess = np.zeros((count, 2, inputs.shape[1])), np.full(count, -1.0)
        found, slopes[:, 0], state = self._run(Goal.LOSS, inputs, guess, split=False)
        if (open_ := np.flatnonzero(state != State.SOLVED)).size:
            found[open_], slopes[open_, 1], state[open_] = self._run(
                Goal.LEAST_VIOLATION, inputs[open_], guess[open_]
            )
            excess[open_] = found[open_, -1]
            solved = open_[state[open_] == State.SOLVED]
            state[solved[excess[solved] > 100 * FEASIBILITY]] = State.INFEASIBLE
            near = solved[state[solved] == State.SOLVED]
            found[near], slopes[near, 0], again = self._run(
                Goal.LOSS, inputs[near], found[near], leeway=excess[near].clip(0)
            )
            state[near] = np.where(again == State.INFEASIBLE, State.FAILED, again)
        if margins and (inside := np.flatnonzero((state == State.SOLVED) & (excess <= 0))).size:
            roomiest, slope, status = self._run(Goal.MARGIN, inputs[inside], found[inside])
            known = status == State.SOLVED
            excess[inside[known]] = roomiest[known, -1].clip(max=0)
            slopes[inside[known], 1] = slope[known]
        own = found[:, :width]
        rows = system.rows(own, data)
        return Outcome(data, own, rows, system.signals(rows), excess[:, None], state, slopes)

    def _run(
        self, goal: Goal, inputs: Array, guess: Array, leeway: Any = 0.0, split: bool = True
    ) -> tuple[Array, Array, Array]:
        system, elastic = self.system, self.elastic
        width, (index, _, limit) = len(system.lower), system.bound_rows()
        lower, upper = np.full(guess.shape, -np.inf), np.full(guess.shape, np.inf)
        lower[:, :width], upper[:, :width] = system.lower, system.upper
        misses, cost = slice(width + elastic.covers, -2), np.zeros(guess.shape[1])
        enforced = list(self._enforced)
        if goal is Goal.LEAST_VIOLATION:
            cost[-1], lower[:, -1] = 1, 0
            enforced.append("misses")
        else:
            leeway = np.broadcast_to(np.where(leeway > 0, leeway + 1e-9, 0), len(guess))
            lower[:, misses], upper[:, misses] = -leeway[:, None], leeway[:, None]
            if goal is Goal.MARGIN:
                cost[-1], lower[:, -1] = 1, -1
                enforced.append("bounds")
            else:
                cost[-2], lower[:, -1], upper[:, -1] = 1, leeway, leeway
        integer = np.r_[system.integer, np.zeros(guess.shape[1] - width, dtype=bool)]
        equal, used = elastic.sections == "equal", np.isin(elastic.sections, enforced)
        sizes = np.r_[system.row_sizes, limit, system.own_sizes[index]]
        parameters = np.r_[system.shared, system.parameters, sizes]
        limits = Limits(cost, lower, upper, integer, equal, used & ~equal)
        found, slopes, state = elastic.solve(limits, guess, inputs, parameters, split)
        return found, slopes * (_units(system.row_sizes[0]) if goal is Goal.LOSS else 1), state


def _units(sizes: Any, least: Any = min, greatest: Any = max) -> Any:
    return least(greatest(100 * sizes, 1e-12), 1)
