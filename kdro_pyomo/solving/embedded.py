"""The master by the solvers that come with the package."""

from time import monotonic
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SolverError, UnboundedError
from kdro_pyomo.solving import sequential
from kdro_pyomo.solving.full_space import FullSpace
from kdro_pyomo.solving.problem import Problem, Step, require_defined


class Embedded:
    """Tries the fastest method that fits, and falls back on IPOPT. It ignores integrality.

    Attributes
    ----------
    is_cheap : bool
        Whether the last solve cost about as much as one with the decision held fixed.
    """

    name = "embedded IPOPT and Clarabel"
    is_local = True

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.is_cheap = True
        self._sequential = sequential.Sequential(problem)
        self._failures = self._misjudged = 0

    def solve(self, z: Array, accuracy: float, deadline: float, pinned: Any = None) -> Step:
        problem = self.problem
        if problem.is_linear:
            try:
                step = FullSpace(problem, pinned).solve_linear(z, self._misjudged < 3, deadline)
                self._misjudged += step.value == -np.inf
                return step
            except SolverError as error:
                if type(error) is not SolverError:
                    raise
        self.is_cheap = self._failures < 3 and sequential.suits(problem)
        z, outcomes = problem.defined_start(z)
        if self.is_cheap:
            try:
                return self._sequential.solve(z, outcomes, accuracy, deadline)
            except UnboundedError:
                raise
            except SolverError:
                self._failures, self.is_cheap = self._failures + 1, False
                problem.decide(z)
        options = {"max_iter": 1000, "mu_strategy": "adaptive"}
        if np.isfinite(deadline):
            options["max_wall_time"] = max(deadline - monotonic(), 1e-3)
        try:
            return FullSpace(problem, pinned).solve_nonlinear(z, outcomes, options)
        except SolverError:
            for part, outcome in zip(problem.parts, outcomes, strict=True):
                require_defined(part, part.support.points, outcome)
            raise
