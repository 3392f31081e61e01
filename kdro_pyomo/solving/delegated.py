"""The master by a Pyomo solver, on the blocks' own components.

Branch and bound is slow on dense cones. So with integers the solver gets each risk as linear
cuts, one for each worst-case distribution met so far. With its integers held, the embedded
solvers then find the best continuous part, whose worst case is the next cut.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import value

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import LicenceError, SolverError
from kdro_pyomo.solving.embedded import Embedded
from kdro_pyomo.solving.external import run_solver
from kdro_pyomo.solving.frozen import tightest, usable_rows
from kdro_pyomo.solving.problem import Dualised, Problem, Step, require_defined
from kdro_pyomo.solving.restatement import restate

MAX_WAITS = 8
_WITHOUT_FAST_CONES = ("scip", "highs", "glpk", "cbc")


class Delegated:
    """Uses the first of `solvers` that can take the model."""

    def __init__(self, problem: Problem, solvers: list[tuple[str, Any]], tol: float) -> None:
        self.problem, self.solvers, self.tol = problem, solvers, tol
        by_cuts = problem.is_discrete or any(word in self.name for word in _WITHOUT_FAST_CONES)
        self._cuts: list[list[list[Array]] | None] = [
            [[] for _ in part.measures] if by_cuts and part.uncertainty.spaces else None
            for part in problem.parts
        ]
        self._embedded, self._lower = Embedded(problem), -np.inf
        self._polished: Step | None = None
        self._size = self._waits = 0
        self.is_cheap = any(self._cuts)

    @property
    def name(self) -> str:
        return self.solvers[0][0]

    @property
    def is_local(self) -> bool:
        return not any(self._cuts) and not self.problem.is_discrete and "gurobi" not in self.name

    def solve(self, z: Array, accuracy: float, deadline: float) -> Step:
        if not any(self._cuts):
            return self._delegate(z, deadline)
        earlier, first = self._polished, not np.isfinite(self._lower)
        step = self._polished = self._polish(z, accuracy, deadline, hold=not first)
        if step and earlier and self._postpones(step.value - earlier.value, step.value, accuracy):
            return replace(step, value=self._lower, pending=True)
        step = self._delegate(z, deadline)
        rose, self._lower = step.value > self._lower + 1e-3 * accuracy, step.value
        self._polished = self._polish(step.z, accuracy, deadline, True, step.own)
        return replace(self._polished or step, value=self._lower, pending=rose)

    def _postpones(self, rise: float, level: float, accuracy: float) -> bool:
        """While new points still matter to these integers, others need not be sought."""
        size = sum(len(part.support) for part in self.problem.parts)
        rough = accuracy > 0.21 * self.tol * abs(level) and size > self._size
        self._size, self._waits = size, self._waits + 1
        if rise > accuracy or (rough and self._waits <= MAX_WAITS):
            return True
        self._waits = 0
        return False

    def _polish(
        self, z: Array, accuracy: float, deadline: float, hold: bool, own: Any = None
    ) -> Step | None:
        """Cut at `z` and at the best decision with its integers, and return that if it exists."""
        problem, outer = self.problem, self.problem.outer
        outcomes = problem.outcomes(z, own)
        for k, part in enumerate(problem.parts):
            if own is not None and part.is_coupled:
                outcomes[k] = part.evaluator.given(part.support.points, own[k])
        self._cut(
            [tightest(p, usable_rows(o)) for p, o in zip(problem.parts, outcomes, strict=True)]
        )
        held, limits = (
            hold & (outer.integer | (outer.ordered & (np.abs(z) < 1e-9))),
            (outer.lower, outer.upper),
        )
        outer.lower, outer.upper = (np.where(held, z, limit) for limit in limits)
        try:
            step = self._embedded.solve(z, accuracy, deadline, outcomes if hold else None)
        except SolverError:
            return None
        finally:
            outer.lower, outer.upper = limits
        self._cut(step.duals or [])
        # The cuts refer to the support's order, so no multiplier is offered to prune it by.
        return (
            replace(step, z=np.where(held, z, step.z), pressure=None, prices=None) if hold else None
        )

    def _cut(self, duals: list[Dualised]) -> None:
        for dual, signals in zip(duals, self._cuts, strict=True):
            for certificate, cuts in zip(
                dual.discretised.certificates, signals or [], strict=False
            ):
                weights = certificate.weights(
                    dual.multipliers, [c for c in certificate.conditions if c.slope]
                )
                if weights.sum() > 1e-3:
                    weights[weights < 1e-8 * weights.sum()] = 0
                    cuts.append(weights / weights.sum())

    def _delegate(self, z: Array, deadline: float) -> Step:
        problem, outer = self.problem, self.problem.outer
        z, outcomes = problem.defined_start(z)
        for variable, number in zip(outer.variables, z.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)
        try:
            copies = list(map(restate, problem.parts, outcomes, self._cuts))
            with _scaled(outer.objective, outer.sizes[0]):
                results = self._run(deadline)
        except SolverError:
            for part, outcome in zip(problem.parts, outcomes, strict=True):
                require_defined(part, part.support.points, outcome)
            raise
        z, lower = outer.current(), outer.sign * value(outer.objective)
        z[outer.integer] = z[outer.integer].round()
        proven = results.problem.lower_bound if outer.sign > 0 else results.problem.upper_bound
        if problem.is_discrete and proven is not None and np.isfinite(proven):
            lower = min(lower, outer.sign * proven * outer.sizes[0])
        own = [np.array([[v.value for v in row] for row in rows], dtype=float) for rows in copies]
        return Step(z, problem.risks(z), lower, own)

    def _run(self, deadline: float) -> Any:
        while True:
            try:
                return run_solver(*self.solvers[0], self.problem.model, 0.2 * self.tol, deadline)
            except SolverError as error:
                refused = isinstance(error, LicenceError) or error.__cause__ is not None
                if not refused or len(self.solvers) == 1:
                    raise
                self.solvers = self.solvers[1:]


@contextmanager
def _scaled(objective: Any, unit: float) -> Iterator[None]:
    """A solver's tolerances are absolute, so it would call any point optimal in small units."""
    expression = objective.expr
    objective.set_value(expression / float(unit))
    try:
        yield
    finally:
        objective.set_value(expression)
