"""Many small independent programs of one form: linear ones by HiGHS, others by IPOPT."""

from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from threading import get_ident
from typing import Any

import casadi as ca
import numpy as np
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SolverUnavailableError, UnboundedError
from kdro_pyomo.scenarios.compiled import Smooth
from kdro_pyomo.scenarios.ipopt import SOLVED, embedded_ipopt, run
from kdro_pyomo.scenarios.outcome import State

_STATES = {
    "Infeasible_Problem_Detected": State.INFEASIBLE,
    "INFEASIBLE": State.INFEASIBLE,
    "Invalid_Number_Detected": State.UNDEFINED,
    "SUCCESS": State.SOLVED,
} | dict.fromkeys(SOLVED, State.SOLVED)
_HIGHS_STATES = {0: State.SOLVED, 2: State.INFEASIBLE}


@dataclass(frozen=True, eq=False)
class Limits:
    """Minimise cost · x within each row of `lower` and `upper`, with rows = 0 or ≤ 0."""

    cost: Array
    lower: Array
    upper: Array
    integer: Array
    equal: Array
    at_most: Array

    def __getitem__(self, index: Any) -> "Limits":
        return replace(self, lower=self.lower[index], upper=self.upper[index])


class Subproblems:
    def __init__(self, smooth: Smooth) -> None:
        self.smooth = smooth
        self._solvers: dict[Any, Any] = {}

    def __call__(
        self, limits: Limits, guess: Array, data: Array, parameters: Array, split: bool
    ) -> tuple[Array, Array, Array]:
        """The solutions, the optimal values' gradients in the data, and each `State`.

        Without `split`, one infeasible linear program may give that state to all.
        """
        found, multipliers = guess.copy(), np.zeros((len(guess), self.smooth.height))
        state = np.zeros(len(guess), dtype=int)
        if limits.integer.any():
            limits = replace(limits, lower=limits.lower.copy(), upper=limits.upper.copy())
            choose = self._linear_integers if self.smooth.is_linear else self._nonlinear
            for k in range(len(guess)):
                found[k], _, state[k] = choose(limits[k], guess[k], data[k], parameters, True)
            chosen = found[:, limits.integer].round()
            limits.lower[:, limits.integer] = limits.upper[:, limits.integer] = chosen
        live = np.flatnonzero(state == State.SOLVED)
        if self.smooth.is_linear:
            entries, constants = self.smooth.jacobian(np.zeros(guess.shape), data, parameters)
            state[~np.isfinite(np.c_[entries, constants]).all(axis=1)] = State.UNDEFINED
            batches = [np.flatnonzero(state == State.SOLVED)]
            while batches:
                if not len(batch := batches.pop()):
                    continue
                *solution, state[batch] = self._linear(
                    limits[batch], entries[batch], constants[batch]
                )
                if state[batch[0]] == State.SOLVED:
                    found[batch], multipliers[batch] = solution
                elif split and len(batch) > 1:
                    batches += np.array_split(batch, 2)
        else:
            for k in live.tolist():
                found[k], multipliers[k], state[k] = self._nonlinear(
                    limits[k], found[k], data[k], parameters, False
                )
        return found, self.smooth.pullback(multipliers, found, data, parameters)[0], state

    def _linear(self, limits: Limits, entries: Array, constants: Array) -> tuple[Any, Any, State]:
        count, matrix = len(entries), self.smooth.jacobian.stacked(entries)
        at_most, equal = np.tile(limits.at_most, count), np.tile(limits.equal, count)
        sides, bounds = -constants.ravel(), np.c_[limits.lower.ravel(), limits.upper.ravel()]
        rows = matrix[at_most], sides[at_most], matrix[equal], sides[equal]
        result = linprog(np.tile(limits.cost, count), *rows, bounds=bounds)
        if (state := _highs_state(result)) != State.SOLVED:
            return None, None, state
        multipliers = np.zeros(len(sides))
        multipliers[at_most], multipliers[equal] = result.ineqlin.marginals, result.eqlin.marginals
        return result.x.reshape(count, -1), -multipliers.reshape(count, -1), state

    def _linear_integers(
        self, limits: Limits, guess: Array, data: Array, parameters: Array, _: bool
    ) -> tuple[Array, Any, State]:
        entries, (constants,) = self.smooth.jacobian(0 * guess[None], data[None], parameters)
        if not np.isfinite(np.r_[entries[0], constants]).all():
            return guess, None, State.UNDEFINED
        lowest, highest = _row_limits(limits)
        rows = LinearConstraint(
            self.smooth.jacobian.stacked(entries), lowest - constants, highest - constants
        )
        result = milp(
            limits.cost,
            integrality=limits.integer,
            bounds=Bounds(limits.lower, limits.upper),
            constraints=rows,
            options={"mip_rel_gap": 1e-7},
        )
        return guess if result.x is None else result.x, None, _highs_state(result)

    def _nonlinear(
        self, limits: Limits, guess: Array, data: Array, parameters: Array, discrete: bool
    ) -> tuple[Array, Array, State]:
        key = get_ident(), limits.integer.tobytes() if discrete else None
        if key not in self._solvers:
            self._solvers[key] = self._solver(limits.integer if discrete else None)
        lowest, highest = _row_limits(limits)
        # No option silences all of Bonmin.
        with redirect_stdout(StringIO()) if discrete else nullcontext():
            solution, status = run(
                self._solvers[key],
                # Variables left at 0 may sit on a saddle or a kink, which IPOPT would not leave.
                x0=np.where(guess == 0, 1e-6 * np.cos(np.arange(len(guess))), guess),
                p=np.r_[limits.cost, data, parameters],
                lbx=limits.lower,
                ubx=limits.upper,
                lbg=lowest,
                ubg=highest,
            )
        return solution["x"], solution["lam_g"], _STATES.get(status, State.FAILED)

    def _solver(self, integer: Array | None) -> Any:
        smooth = self.smooth
        cost = ca.SX.sym("cost", smooth.width)
        problem = {
            "x": smooth.variables,
            "p": ca.vertcat(cost, smooth.data, smooth.parameters),
            "f": ca.dot(cost, smooth.variables),
            "g": ca.densify(smooth.rows),
        }
        if integer is None:
            return embedded_ipopt(problem, {"max_iter": 500, "tol": 1e-9, "mu_init": 1e-2})
        if not ca.has_nlpsol("bonmin"):
            raise SolverUnavailableError(
                "Nonlinear integer recourse needs Bonmin, which this build of CasADi lacks; "
                "install CasADi's own wheel, or make the recourse linear."
            )
        quiet = {"print_level": 0, "sb": "yes", "bb_log_level": 0, "nlp_log_level": 0}
        options = {"discrete": integer.tolist(), "print_time": False, "bonmin": quiet}
        return ca.nlpsol("bonmin", "bonmin", problem, options | {"calc_lam_p": False})


def _row_limits(limits: Limits) -> tuple[Array, Array]:
    return np.where(limits.equal, 0, -np.inf), np.where(limits.equal | limits.at_most, 0, np.inf)


def _highs_state(result: Any) -> State:
    if result.status == 3:
        raise UnboundedError(
            "A scenario's own variables can lower its loss without end; bound them, or add a "
            "forgotten decision to first_stage."
        )
    return _HIGHS_STATES.get(result.status, State.FAILED)
