"""Proven maxima of expressions over a domain, by spatial branch and bound."""

import contextlib
import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from pyomo.common.collections import ComponentSet
from pyomo.common.errors import PyomoException
from pyomo.common.log import LoggingIntercept
from pyomo.contrib.fbbt.fbbt import fbbt
from pyomo.core import (
    Binary,
    ConcreteModel,
    ConstraintList,
    Objective,
    Var,
    VarList,
    is_potentially_variable,
    maximize,
)
from pyomo.opt import TerminationCondition

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import SolverError
from kdro_pyomo.solving.powers import Bases

# A maximum far from 0 only has to show its sign.
RELATIVE_GAP = 0.1
FIRST_TURN = 4.0  # Seconds.


@dataclass(frozen=True, eq=False)
class Peak:
    """A proven `bound`, and the best point found, if any. `finished` is False after a time-out."""

    bound: float
    point: Array | None = None
    finished: bool = True


class Height(NamedTuple):
    """An expression of the model's, less a branch of a majorant."""

    top: Any
    branch: Any = 0.0


class Terrain:
    """A Pyomo model whose expressions `x` range over a domain.

    Attributes
    ----------
    is_connected : bool
        False if the domain needed binary variables.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain, self.is_connected = domain, True
        self.model = model = ConcreteModel()
        model.variables, model.rows = VarList(), ConstraintList()
        model.height = Objective(expr=0, sense=maximize)
        self._bases = Bases()
        model.lasting = self._bases.block
        self._lower, upper = domain.bounds()
        self._widths = upper - self._lower
        self._unit = self.variables(len(upper), 0, 1)
        columns = zip(self._lower.tolist(), self._widths.tolist(), self._unit, strict=True)
        self.x = [low + width * unit for low, width, unit in columns]
        for relation in domain.constrain(self.x, self.variables):
            model.rows.add(relation)

    def variables(self, count: int, lower: Any, upper: Any, binary: bool = False) -> list[Any]:
        added = [self.model.variables.add() for _ in range(count)]
        for variable in added:
            variable.bounds = lower, upper
            if binary:
                variable.domain, self.is_connected = Binary, False
        return added

    def require_zero(self, expression: Any) -> None:
        self.model.rows.add(self._bases.named(expression) == 0)

    def absolute(self, expression: Any) -> Any:
        """|expression|, by a binary sign, since Pyomo cannot hand `abs` to SCIP."""
        if not is_potentially_variable(expression):
            return abs(expression)
        positive = self.model.variables.add()
        positive.domain = Binary
        signed = (2 * positive - 1) * expression
        self.model.rows.add(signed >= 0)
        return signed

    def bound(self, variables: list[Any]) -> None:
        """Give `variables` the bounds that the rows imply, which solvers lose by expanding them."""
        others = ComponentSet(self.model.component_data_objects(Var)) - ComponentSet(variables)
        kept = [(variable, variable.bounds) for variable in others]
        with contextlib.suppress(PyomoException, ArithmeticError, ValueError):
            fbbt(self.model)
        for variable, bounds in kept:  # The data must keep their whole range.
            variable.bounds = bounds

    def peak(
        self, height: Height, solvers: list[tuple[str, Any]], gap: float, deadline: float
    ) -> Peak:
        """Maximise `height` to within `gap`.

        Either solver can be stuck on what the other finds easy, so they take ever longer turns.
        """
        if not any(map(is_potentially_variable, height)):
            return Peak(float(height.top - height.branch))
        waiting, causes = deque(solvers), []
        best, turn = Peak(np.inf, finished=False), FIRST_TURN
        while waiting and (left := deadline - monotonic()) > 0:
            name, solver = waiting.popleft()
            leads = name == solvers[0][0]
            seconds = (turn if leads else turn / 4) if waiting else 1e9
            try:
                with self._maximising(height, name):
                    found = self._solve(name, solver, gap, min(left, seconds))
            except SolverError as error:
                causes.append(str(error))
                continue
            if found.finished:
                return found
            best, turn = min(best, found, key=lambda peak: peak.bound), turn if leads else 4 * turn
            waiting.append((name, solver))
        if waiting:
            return best
        raise SolverError(
            f"The global search failed: {'; '.join(causes)}. Check that the model is finite on "
            "the whole domain, bound its states, install both solvers, or use search='local'."
        )

    @contextlib.contextmanager
    def _maximising(self, height: Height, name: str) -> Iterator[None]:
        bases = Bases()
        self.model.passing = bases.block
        # SCIP gains from kernel terms that share one x²; Gurobi then misses spikes.
        branch = bases.named(height.branch, everywhere=name == "gurobi")
        self.model.height.expr = bases.named(height.top) - branch
        try:
            yield
        finally:
            self.model.del_component(bases.block)

    def _solve(self, name: str, solver: Any, gap: float, seconds: float) -> Peak:
        options = _options(name, gap, seconds)
        try:
            with LoggingIntercept(module="pyomo", level=logging.ERROR):
                results = solver.solve(self.model, load_solutions=False, options=options)
        except Exception as error:  # Each interface has exception types of its own.
            raise SolverError(f"{name} refused it ({error})") from error
        condition, bound = results.solver.termination_condition, results.problem.upper_bound
        if condition == TerminationCondition.userInterrupt:
            raise KeyboardInterrupt
        bound = np.inf if bound is None or not abs(bound) < 1e19 else float(bound)
        finished = condition == TerminationCondition.optimal and bound < np.inf
        if not finished and condition != TerminationCondition.maxTimeLimit:
            raise SolverError(f"{name} ended with {condition}, and proved no bound")
        if not len(results.solution):
            return Peak(bound, finished=finished)
        with LoggingIntercept(module="pyomo", level=logging.ERROR):
            self.model.solutions.load_from(results)
        unit = np.array([variable.value or 0.0 for variable in self._unit])
        return Peak(bound, self.domain.project((self._lower + self._widths * unit)[None]), finished)


def _options(name: str, gap: float, seconds: float) -> dict[str, Any]:
    if name == "gurobi":
        limits = {"MIPGap": RELATIVE_GAP, "MIPGapAbs": gap, "TimeLimit": seconds}
        return limits | {"NonConvex": 2, "FeasibilityTol": 1e-7}
    limits = {"limits/gap": RELATIVE_GAP, "limits/absgap": gap, "limits/time": seconds}
    return limits | {"numerics/feastol": 1e-7, "expr/pow/expandmaxexponent": 1}
