"""What a search made of one block's solution."""

from dataclasses import dataclass

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import Outcome
from kdro_pyomo.solving.findings import Findings
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.problem import Dualised


@dataclass(frozen=True, eq=False)
class Verdict:
    """Attributes
    ----------
    lower, upper : ndarray
        Each signal's risk, in the user's units, on the support and on the whole domain.
    needs, violators
        For each of the landscape's conditions, the least violation that matters, and the points
        to add, worst first.
    broken : Findings
        The points at which a constraint is violated or a scenario is unsolved, worst first.
    breakers : ndarray
        Those of them to add.
    complete : bool
        Whether the search was the hardest there is.
    """

    dual: Dualised
    on_support: Outcome
    lower: Array
    upper: Array
    landscape: Landscape
    needs: Array
    violators: list[Array]
    broken: Findings
    breakers: Array
    complete: bool
    learned: bool

    @property
    def doubts(self) -> Array:
        """How unsure each signal's risk is, in its own scale."""
        return (self.upper - self.lower) / self.dual.discretised.scales
