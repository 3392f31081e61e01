"""The master with every scenario's own variables in it: by Clarabel if linear, else by IPOPT."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import casadi as ca
import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.errors import InfeasibleError, SolverError, UnboundedError
from kdro_pyomo.scenarios.compiled import Smooth
from kdro_pyomo.scenarios.ipopt import SOLVED, embedded_ipopt, run
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.assembly import Elements, assemble
from kdro_pyomo.solving.conic import solve_conic, widened
from kdro_pyomo.solving.problem import Problem, Step

TRUSTED_GROWTH = 1e4
CONE_FLOOR = 1e-7  # IPOPT fails at w = 0 with less, and more shows in the objective.


class LeastInfeasible(InfeasibleError):
    """IPOPT found no feasible point; `z` is the nearest that it came."""

    def __init__(self, z: Array | None = None) -> None:
        super().__init__("The constraints contradict each other.")
        self.z = z


@dataclass(eq=False)
class FullSpace:
    """One master problem. With `pinned`, integer own variables keep their values in those."""

    problem: Problem
    pinned: list[Outcome] | None = None

    def __post_init__(self) -> None:
        problem, outer = self.problem, self.problem.outer
        self.layout = problem.layout()
        self.program: Program = self.layout.program.extended()
        z = np.arange(len(outer.variables))
        self.groups = [
            Elements(
                outer.compiled, z[None], np.zeros((1, 0)), outer.parameters,
                self.layout.outputs[None], outer.sizes, outer.equalities.start,
            )
        ]  # fmt: skip
        self.own: list[Array] = []
        for part, discretised, shared in zip(
            problem.parts, self.layout.parts, outer.columns, strict=True
        ):
            system, count = part.evaluator.system, len(part.support)
            limits = np.tile([[system.lower], [system.upper]], (count, 1))
            if self.pinned is not None:
                outcome = self.pinned[len(self.own)]
                held = system.integer & (outcome.state == State.SOLVED)[:, None]
                limits[:, held] = outcome.own[held].round()
            own = self.program.variables(limits[0].size, *limits.reshape(2, -1)).columns
            self.own.append(own.reshape(count, -1))
            sizes = np.r_[discretised.output_scales, system.row_sizes[system.outputs.stop :]]
            self.groups.append(
                Elements(
                    system.compiled, np.hstack([np.tile(shared, (count, 1)), self.own[-1]]),
                    part.evaluator.data(part.support.points), system.parameters,
                    discretised.outputs, sizes, system.equalities.start,
                )
            )  # fmt: skip

    def solve_linear(self, z: Array, wary: bool, deadline: float) -> Step:
        """If `wary`, a solution far larger than expected is not taken for a bound."""
        program, places, linear = self.program, [], [group.linearised() for group in self.groups]
        for group, rows in zip(self.groups, linear, strict=True):
            equal = group.is_equality()
            places.append((equal, program.equal(rows[equal], 0), program.at_most(rows[~equal], 0)))
        sizes = self._sizes(z, linear)
        solution = solve_conic(program, self.layout.cost, sizes, deadline=deadline)
        duals = []
        for equal, equalities, inequalities in places:
            duals.append(np.zeros(len(equal)))
            duals[-1][equal] = solution.prices[equalities]
            duals[-1][~equal] = solution.multipliers[inequalities]
        step = self._step(solution.y, solution.multipliers, duals)
        # Clarabel's tolerances then hide errors of 40%. The next round knows the sizes.
        large = np.abs(solution.y) > TRUSTED_GROWTH * sizes
        misjudged = large[len(self.own) : len(z)].any() or large[self.layout.program.size :].any()
        return replace(step, value=-np.inf) if wary and misjudged else step

    def _sizes(self, z: Array, linear: list[Affine]) -> Array:
        """The magnitudes to expect: the last ones, or what it takes to move a loss or a row."""
        sizes, decision = np.ones(self.program.size), slice(len(self.own), len(z))
        sizes[decision] = np.abs(z[decision]).clip(1)
        for part, own in zip(self.problem.parts, self.own, strict=True):
            sizes[own] = part.evaluator.system.own_sizes.clip(1)
        on_losses, on_rows = np.zeros((2, len(sizes)))
        for group, rows in zip(self.groups, linear, strict=True):
            slopes = np.abs(rows.values)
            of_loss = rows.rows % group.smooth.height < group.outputs.shape[1]
            np.maximum.at(on_losses, rows.columns[of_loss], slopes[of_loss])
            np.maximum.at(on_rows, rows.columns, slopes / np.abs(rows.constant).clip(1)[rows.rows])
        lower, upper = self.program.bounds()
        return widened(sizes, np.where(on_losses > 0, on_losses, on_rows), upper - lower)

    def solve_nonlinear(self, z: Array, outcomes: list[Outcome], options: dict[str, Any]) -> Step:
        program, start = self.program, self._start(z, outcomes)
        (lower, upper), groups = program.bounds(), list(self.groups)
        for cones in program.cones:
            lower[cones.first] = CONE_FLOOR
            start[cones.first] = start[cones.second] = 1
            columns = np.c_[cones.first, cones.second, cones.vectors]
            none = np.zeros((len(columns), 0), dtype=int)
            cone = _cone(cones.vectors.shape[1])
            groups.append(Elements(cone, columns, none, np.zeros(0), none, np.ones(1), 1))
        inequalities, equalities = map(Affine.stack, (program.inequalities, program.equalities))
        linear = Affine.stack([inequalities, equalities])
        equal = [np.arange(len(linear)) >= len(inequalities), *(g.is_equality() for g in groups)]
        is_equality = np.concatenate(equal)
        nlp, derivatives = assemble(program.size, self.layout.cost, linear, groups)
        solution, status = run(
            embedded_ipopt(nlp, options, no_nlp_grad=True, **derivatives),
            x0=start, lbx=lower, ubx=upper, lbg=np.where(is_equality, 0, -np.inf), ubg=0,
        )  # fmt: skip
        _require_solved(solution, status, is_equality, len(z))
        multipliers, *duals = np.split(solution["lam_g"], np.cumsum([len(e) for e in equal])[:-1])
        step = self._step(solution["x"], multipliers, duals)
        slack = self.problem.outer.sizes[0] * _duality_gap(solution, lower, upper)
        return replace(step, value=step.value - slack)

    def _start(self, z: Array, outcomes: list[Outcome]) -> Array:
        start = np.zeros(self.program.size)
        start[: len(z)] = z
        for group, own, outcome in zip(self.groups[1:], self.own, outcomes, strict=True):
            start[own] = np.nan_to_num(outcome.own)
            outputs = (outcome.rows / group.sizes)[:, : group.outputs.shape[1]]
            start[group.outputs] = finite(outputs)
        start[self.program.named["f0"]] = max(start[g.outputs].max() for g in self.groups[1:])
        return start

    def _step(self, y: Array, multipliers: Array, duals: list[Array]) -> Step:
        pressure = [
            np.abs(dual.reshape(len(own), -1)[:, group.outputs.shape[1] :]).sum(axis=1)
            for dual, own, group in zip(duals[1:], self.own, self.groups[1:], strict=False)
        ]
        own = [y[columns] for columns in self.own]
        return self.problem.step(
            self.layout, y[: self.layout.program.size], multipliers, own, pressure
        )


def _require_solved(solution: dict[str, Array], status: str, equal: Array, decisions: int) -> None:
    if status == "Infeasible_Problem_Detected":
        raise LeastInfeasible(solution["x"][:decisions])
    # A low objective that rests on violated rows is a failure, not a ray.
    violation = np.where(equal, np.abs(solution["g"]), solution["g"]).max(initial=0)
    plunged = solution["f"][0] < -max(1e9, 100 * violation)
    if status == "Diverging_Iterates" or (status not in SOLVED and plunged):
        raise UnboundedError("The objective improves without end.")
    if status not in SOLVED:
        raise SolverError(
            f"IPOPT stopped with {status}. Initialise the model, for example by solving it "
            "once at its nominal values, and check that it is smooth and well scaled."
        )


def _duality_gap(solution: dict[str, Array], lower: Array, upper: Array) -> float:
    """How far above the optimum the barrier may have left IPOPT, above all if "acceptable"."""
    distances = np.where(solution["lam_x"] > 0, upper, lower) - solution["x"]
    at_bounds = solution["lam_x"] @ np.where(np.isfinite(distances), distances, 0)
    return max(float(at_bounds - solution["lam_g"] @ solution["g"]), 0.0)


@lru_cache(256)
def _cone(width: int) -> Smooth:
    """‖v‖² / a - b, which unlike ‖v‖² - a b is convex."""
    x, none = ca.SX.sym("x", width + 2), ca.SX(0, 1)
    return Smooth(x, none, none, ca.sumsqr(x[2:]) / x[0] - x[1])
