"""What a solve returns."""

from dataclasses import dataclass, field
from enum import StrEnum
from html import escape
from types import SimpleNamespace

from pyomo.opt import SolverStatus, TerminationCondition


class Status(StrEnum):
    """Why a solve ended. With any of these, the model holds the best decision checked."""

    CONVERGED = "converged"
    TIME_LIMIT = "time_limit"
    STALLED = "stalled"
    INTERRUPTED = "interrupted"


_TERMINATIONS = {
    Status.CONVERGED: (SolverStatus.ok, TerminationCondition.optimal),
    Status.TIME_LIMIT: (SolverStatus.aborted, TerminationCondition.maxTimeLimit),
    Status.STALLED: (SolverStatus.warning, TerminationCondition.minStepLength),
    Status.INTERRUPTED: (SolverStatus.aborted, TerminationCondition.userInterrupt),
}


@dataclass(frozen=True)
class Round:
    """One round of the exchange, in the objective's sense and units.

    `pessimistic` is infinite while the decision breaks a constraint somewhere.
    """

    number: int
    optimistic: float
    pessimistic: float
    gap: float
    scenarios: int
    seconds: float


@dataclass(frozen=True)
class ConstraintRisk:
    """A `Chance` or `InExpectation` constraint at the decision.

    Attributes
    ----------
    risk : float
        An upper bound on the worst-case CVaR or mean of its excess; at most 0 if it holds.
    violation, probability : float or None
        For `Chance`, the probability allowed and the worst-case probability of failing.
    fully_robust : bool
        For `Chance`, whether the set can put so much mass on any one point that the constraint
        must hold on the whole domain.
    """

    name: str
    risk: float
    violation: float | None = None
    probability: float | None = None
    fully_robust: bool = False

    def __str__(self) -> str:
        if self.violation is None:
            return f"{self.name}: worst-case mean excess at most {self.risk:.3g}"
        text = f"{self.name}: may fail with probability {self.violation:g}"
        if self.probability is not None:
            text += f", worst case {self.probability:.3g}"
        return text + ("; at this radius it is fully robust" if self.fully_robust else "")


@dataclass(frozen=True)
class Result:
    """The outcome of `kd.solve`.

    Attributes
    ----------
    status : Status
    objective : float
        The loaded decision's worst-case objective: the pessimistic end of the gap.
    gap : float
        The distance to `optimistic`, over the larger of |objective| and 1% of the loss's spread.
    search : str
        How violators were sought: "exhaustive", "global" or "local".
    rounds, scenarios : int
        The rounds of the exchange, and the most scenarios held at once.
    optimistic : float
        The last master problem's optimum. For a nonconvex model it is a local one.
    decision : dict
        The first-stage values by name.
    assumptions : dict
        For each block's name, its set, kernel, domain and the like, as text.
    constraints : list of ConstraintRisk
    notes : list of str
    history : list of Round
    """

    status: Status
    objective: float
    gap: float
    search: str
    rounds: int
    scenarios: int
    optimistic: float
    seconds: float
    solver_name: str
    decision: dict[str, float] = field(repr=False)
    assumptions: dict[str, dict[str, str]] = field(repr=False)
    constraints: list[ConstraintRisk] = field(repr=False)
    notes: list[str] = field(repr=False)
    history: list[Round] = field(repr=False)

    @property
    def certified(self) -> bool:
        """Whether the objective is a proven bound: no violator can have been missed."""
        return self.search != "local" and self.status == Status.CONVERGED

    @property
    def solver(self) -> SimpleNamespace:
        """The status in Pyomo's terms, for `assert_optimal_termination` and the like."""
        status, condition = _TERMINATIONS[self.status]
        return SimpleNamespace(status=status, termination_condition=condition)

    def summary(self) -> list[tuple[str, str]]:
        """The lines that `print` shows, as label and text."""
        search = self.search + (" (the bound is certified)" if self.certified else "")
        effort = f"{self.rounds} rounds, at most {self.scenarios} scenarios, {self.seconds:.2f} s"
        lines = [
            ("status", str(self.status)),
            ("objective", f"{self.objective:.7g} (worst case; gap {self.gap:.1e})"),
            ("search", search),
            ("effort", f"{effort}, {self.solver_name}"),
        ]
        for block, assumptions in self.assumptions.items():
            prefix = f"{block} " if len(self.assumptions) > 1 else ""
            lines += [(prefix + label, text) for label, text in assumptions.items()]
        lines += [("constraint", str(constraint)) for constraint in self.constraints]
        return lines + [("note", note) for note in self.notes]

    def __str__(self) -> str:
        return aligned(self.summary())

    def _repr_html_(self) -> str:
        return html_table(self.summary())


def aligned(lines: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in lines)
    return "\n".join(f"{label:{width}}  {text}" for label, text in lines)


def html_table(lines: list[tuple[str, str]]) -> str:
    left = 'style="text-align:left"'
    rows = (f"<tr><th {left}>{escape(a)}</th><td {left}>{escape(b)}</td></tr>" for a, b in lines)
    return f"<table>{''.join(rows)}</table>"
