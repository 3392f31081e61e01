"""How a block treats a constraint or a variable, other than by default."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from pyomo.core import Constraint

from kdro_pyomo.arrays import as_number
from kdro_pyomo.errors import DataError, ModelError
from kdro_pyomo.scenarios.components import distinct, is_rule, members
from kdro_pyomo.scenarios.survey import taken_constraints


@dataclass(frozen=True, eq=False)
class Treatment:
    """Applies to `constraints`: one constraint, an indexed one, a slice, or a list of those."""

    constraints: Any

    def resolved(self, block: Any) -> Self:
        """A copy that lists the active scalar constraints."""
        kind = type(self).__name__
        found = list(members(self.constraints, kind, block))
        for member in found:
            if member.ctype is not Constraint:
                raise ModelError(
                    f"{kind} got {member.name}, which is no Constraint; "
                    "write a variable's bound as a Constraint to treat it."
                )
        taken = set(map(id, taken_constraints(block.model())))
        if not (active := [c for c in distinct(found) if c.active or id(c) in taken]):
            raise ModelError(f"{kind} got no active constraint; activate it, or leave it out.")
        return replace(self, constraints=active)


@dataclass(frozen=True, eq=False)
class InExpectation(Treatment):
    """Each constraint holds in the mean, for every distribution of the set."""


@dataclass(frozen=True, eq=False)
class Chance(Treatment):
    """The constraints fail with probability at most `violation`, for every distribution.

    This is enforced by a safe bound: the worst-case CVaR of the excess is at most 0.

    Parameters
    ----------
    constraints
    violation : float
        Above 0 and below 1.
    joint : bool
        True bounds the probability that any of them fails; False bounds each one's.
    """

    violation: float
    joint: bool = True

    def __post_init__(self) -> None:
        if as_number(self.violation, "The violation of Chance", high=1) in (0, 1):
            raise DataError(
                f"The violation of Chance is {self.violation}; pass a probability between 0 and "
                "1. A constraint that is not listed holds always."
            )


@dataclass(frozen=True, eq=False)
class Soft(Treatment):
    """The constraints may fail, and the loss gains `penalty` times each one's excess."""

    penalty: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalty", as_number(self.penalty, "The penalty of Soft"))


@dataclass(frozen=True, eq=False)
class AffineRule:
    """Make variables affine in chosen uncertain data. List it in `first_stage`.

    The offsets and gains are decided in the first stage, as `m.dro.offset` and `m.dro.gain`.

    Parameters
    ----------
    variables
        A Var, a slice, or a list of those.
    on : components or callable, optional
        The uncertain data that they may see; all of it if left out. A callable gets a member's
        index, so `on=lambda t: [m.w[s] for s in m.T if s < t]` is causal feedback.
    """

    variables: Any
    on: Any | Callable[..., Any] = None

    def inputs(self, variable: Any, uncertain: list[Any], block: Any) -> list[Any]:
        """The uncertain values that one member depends on."""
        seen: Any = uncertain if self.on is None else self.on
        if is_rule(seen):
            index = variable.index()
            seen = seen(*(index if isinstance(index, tuple) else () if index is None else (index,)))
        found, known = distinct(members(seen, "AffineRule(on=...)", block)), set(map(id, uncertain))
        for member in found:
            if id(member) not in known:
                raise ModelError(
                    f"The rule for {variable.name} uses {member.name}, which is not uncertain; "
                    "add it to `uncertain`, or leave it out of `on`."
                )
        return found
