"""Scenarios whose own variables, if any, are fixed by the equalities."""

from dataclasses import dataclass

import casadi as ca
import numpy as np
from scipy.spatial import KDTree

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.compiled import Batched
from kdro_pyomo.scenarios.factors import Factoriser, Solve
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State, System
from kdro_pyomo.scenarios.recourse import Recourse

NEWTON_STEPS = 40
HALVINGS = 8
STEP_TOLERANCE = 1e-5  # The error after such a step is about its square.


class Equations:
    """The equalities' Jacobian in the own variables, with their residuals."""

    def __init__(self, system: System) -> None:
        compiled = system.compiled
        residuals = compiled.rows[system.equalities, 0]
        self.jacobian = Batched.of(compiled.inputs, ca.jacobian(residuals, compiled.own), residuals)
        self.factorise = Factoriser(self.jacobian.rows, self.jacobian.columns, len(system.lower))
        self.is_linear = not any(ca.which_depends(residuals, compiled.own, 2, True))


@dataclass(eq=False)
class States:
    """Solves by Newton's method, all points at once, and differentiates implicitly."""

    system: System
    nominal: Array | None = None  # A start to fall back on.

    @property
    def equations(self) -> Equations:
        derived, key = self.system.compiled.derived, (Equations, self.system.equalities.start)
        if key not in derived:
            derived[key] = Equations(self.system)
        return derived[key]

    def factorised(self, own: Array, data: Array) -> Solve:
        system, equations = self.system, self.equations
        entries = equations.jacobian(system.variables(own), data, system.parameters)[0]
        return equations.factorise(entries)

    def solve(self, data: Array, start: Array, rescues: int, doubt_roots: bool = False) -> Outcome:
        """Solve each scenario from its row of `start`.

        IPOPT gets at most `rescues` points that Newton's method fails at, or none once it proves
        one infeasible, unless `doubt_roots`. That also has it seek a root within the bounds.
        """
        system, own, state = self.system, start.copy(), np.zeros(len(data), dtype=int)
        if own.shape[1]:
            own, solved = self._newton(data, start)
            if self.nominal is not None and not solved.all():
                again = np.tile(self.nominal, ((~solved).sum(), 1))
                own[~solved], solved[~solved] = self._newton(data[~solved], again)
            state[~solved] = State.FAILED
            self._rescue(data, start, own, state, rescues, doubt_roots)
            if doubt_roots and not self.equations.is_linear:
                self._seek_bounded_roots(data, own, state)
        rows = system.rows(own, data)
        state[(state == State.SOLVED) & ~np.isfinite(rows).all(axis=1)] = State.UNDEFINED
        excess, none = system.excess(own, rows), np.zeros((len(data), 0))
        return Outcome(data, own, rows, system.signals(rows), excess, state, none)

    def slopes(self, outcome: Outcome, channels: Array) -> Array:
        """For each scenario, the gradient in the data of one signal, or after those one excess."""
        system, count = self.system, len(outcome)
        signals, outputs = len(system.trees), system.outputs.stop
        seeds = np.zeros((count, outputs + outcome.excess.shape[1]))
        for channel, tree in enumerate(system.trees):
            kinks.mark_active(tree, outcome.rows, channels == channel, seeds)
        hard = np.flatnonzero(channels >= signals)
        seeds[hard, channels[hard] - signals + outputs] = 1
        seeds, direct = system.spread(seeds)
        inputs = system.variables(outcome.own), outcome.data, system.parameters
        in_data, in_variables = system.compiled.pullback(seeds, *inputs)
        if count and direct.shape[1]:
            direct += in_variables[:, len(system.shared) :]
            adjoint = self.factorised(outcome.own, outcome.data)(direct[:, :, None], True)
            seeds[:, system.equalities] = -adjoint[:, :, 0]
            in_data, _ = system.compiled.pullback(seeds, *inputs)
        return in_data

    def _newton(self, data: Array, start: Array) -> tuple[Array, Array]:
        """The roots, or `start` where none was reached, and which were."""
        system, equations = self.system, self.equations
        own, solved, live = start.copy(), np.zeros(len(data), dtype=bool), np.arange(len(data))
        now, last, weights = start, np.zeros(len(data)), 1 / system.row_sizes[system.equalities]

        def linearised(values: Array, index: Array) -> list[Array]:
            return equations.jacobian(system.variables(values), data[index], system.parameters)

        entries, residuals = linearised(now, live)
        for _ in range(NEWTON_STEPS):
            if not len(live):
                break
            step = equations.factorise(entries)(residuals[:, :, None], False)[:, :, 0]
            reach = np.abs(now)
            reach += 1e-3 * reach.max(axis=1, keepdims=True).clip(1e-9, 1)
            length = (np.abs(step) / reach).max(axis=1)
            # With quadratic convergence, two steps tell what a third would be.
            tiny = (length < 1e-3) & (length**3 < STEP_TOLERANCE**2 * last**2)
            done = tiny | (length < (np.inf if equations.is_linear else STEP_TOLERANCE))
            own[live[done]], solved[live[done]] = now[done] - step[done], True
            going, allowed = np.isfinite(length) & ~done, 2 * np.abs(residuals) @ weights
            live, now, step, last, allowed = (x[going] for x in (live, now, step, length, allowed))
            entries, residuals = linearised(now - step, live)
            for _ in range(HALVINGS):
                if not (worse := ~(np.abs(residuals) @ weights < allowed)).any():
                    break
                step[worse] /= 2
                entries[worse], residuals[worse] = linearised((now - step)[worse], live[worse])
            else:
                entries[worse] = np.nan  # The next step is then NaN, which ends that point.
            now = now - step
        return own, solved

    def _rescue(
        self, data: Array, start: Array, own: Array, state: Array, rescues: int, patient: bool
    ) -> None:
        """Start each failed point from its nearest solved one; failing that, ask IPOPT."""
        untried = state == State.FAILED
        while untried.any():
            failed, solved = np.flatnonzero(untried), np.flatnonzero(state == State.SOLVED)
            if len(solved):
                scaled = data / np.where(data.std(axis=0) > 0, data.std(axis=0), 1)
                nearest = solved[KDTree(scaled[solved]).query(scaled[failed])[1]]
                own[failed], found = self._newton(data[failed], own[nearest])
                state[failed[found]], untried[failed[found]] = State.SOLVED, False
                if found.any():
                    continue
            if (rescues := rescues - 1) < 0:
                return
            one = failed[:1]
            rescued = Recourse(self.system).solve(data[one], start[one])
            own[one], found = self._newton(data[one], rescued.own)
            state[one], untried[one] = State.SOLVED if found[0] else rescued.state, False
            if state[one] == State.INFEASIBLE and not self.equations.is_linear:
                state[one] = State.FAILED  # A local method cannot show that there is no root.
            if state[one] != State.SOLVED and not patient:
                return

    def _seek_bounded_roots(self, data: Array, own: Array, state: Array) -> None:
        """Equations may have several roots, and bounds are how a model picks one."""
        worst = self.system.excess(own, self.system.rows(own, data)).max(axis=1, initial=0)
        worst[state != State.SOLVED] = 0
        for k in np.argsort(-worst)[: (worst > FEASIBILITY).sum()]:
            other = Recourse(self.system).solve(data[[k]], own[[k]])
            if other.state[0] != State.SOLVED:
                return  # The root stands, so the bounds are limits and not a choice of root.
            own[k] = other.own[0]
