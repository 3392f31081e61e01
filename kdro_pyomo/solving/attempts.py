"""Call a master so that a failure or a false optimum gets a second chance."""

from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import (
    InfeasibleError,
    LicenceError,
    SolverError,
    UnboundedError,
    UndefinedError,
)
from kdro_pyomo.solving.diagnosis import infeasibility
from kdro_pyomo.solving.nonempty import meeting
from kdro_pyomo.solving.problem import Problem, Step
from kdro_pyomo.solving.saddles import nudged

MORE_POINTS = (64, 512)
COARSENING = 1e6
MAX_ESCAPES = 10


class Attempts:
    """Attributes
    ----------
    keeps_margins : bool
        False once a master has failed with margins on its limits, which may leave no room.
    """

    def __init__(self, problem: Problem, master: Any) -> None:
        self.problem, self.master = problem, master
        self.keeps_margins, self._escapes, self._calls = True, 0, 0

    def solve(self, z: Array, accuracy: float, deadline: float) -> Step:
        problem, first, counts = self.problem, None, list(MORE_POINTS)
        # Scales that were taken near the decision 0 may be those of a loss that all but vanishes.
        unmeasured = not self._calls and np.abs(z[len(problem.parts) :]).max(initial=0) <= 1
        self._calls += 1
        while True:
            try:
                return self.master.solve(z, accuracy, deadline)
            except SolverError as error:
                if any(part.margins.any() for part in problem.parts):
                    self.keeps_margins = False
                    for part in problem.parts:
                        part.margins[:] = 0
                    continue
                if isinstance(error, LicenceError) or error.__cause__:  # No retry would help.
                    raise
                first = first or error
                unbounded = isinstance(first, UnboundedError)
                if not counts or not (unbounded or unmeasured):
                    raise self._explained(first, z) from None
            count = counts.pop(0)
            for part in problem.parts if unbounded else []:  # More of the domain may bound it.
                wider = part.uncertainty.spread(part.support, len(part.support) + count)
                part.support = meeting(part.uncertainty, wider, part.measures[0])
            if unmeasured:  # The optimum may be too many scales away to be seen.
                for part in problem.parts:
                    part.scales[0] *= COARSENING
                problem.outer.measure(z)
                accuracy *= COARSENING

    def _explained(self, error: SolverError, z: Array) -> SolverError:
        if isinstance(error, InfeasibleError):
            return infeasibility(self.problem, z, error)
        if isinstance(error, UnboundedError):
            return UnboundedError(
                f"The objective {self.problem.outer.objective.name} improves without end; bound "
                "the decision. A block's `risk` must be minimised or bounded above, never rewarded."
            )
        return error

    def escape(
        self, step: Step, start: Array, warm: bool, enough: float, deadline: float
    ) -> Array | None:
        """A decision that leads more than `enough` below `step`, if that is no local minimum."""
        if not self.master.is_local or self.problem.is_linear or self._escapes == MAX_ESCAPES:
            return None
        least, better = step.value - enough, None
        for z in nudged(self.problem, start, step, warm):
            try:
                other = self.master.solve(z, 0.2 * enough, deadline)
            except UnboundedError:
                least, better = -np.inf, z
            except (SolverError, UndefinedError):
                continue
            else:
                if other.value < least:
                    least, better = other.value, other.z
        self._escapes += better is not None
        self.problem.decide(step.z)
        return better
