"""Solve a private copy of a model for one ambiguity set after another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity import AmbiguitySet, MMDBall
from kdro_pyomo.analysis.forecast import Forecast
from kdro_pyomo.arrays import as_number
from kdro_pyomo.block.arguments import check_kinds
from kdro_pyomo.errors import (
    DataError,
    EmptySetError,
    InfeasibleError,
    ModelError,
    SolverError,
    UnboundedError,
)
from kdro_pyomo.scenarios.components import names_of
from kdro_pyomo.scenarios.survey import Robustifier, user_blocks
from kdro_pyomo.solving.embedded import Embedded
from kdro_pyomo.solving.exchange import Exchange
from kdro_pyomo.solving.problem import Problem
from kdro_pyomo.solving.run import choose_master, load, restoring, start_decision

# What may go wrong at one radius only. A missing solver or a faulty model spoils them all.
_MARKS = {
    InfeasibleError: "infeasible",
    UnboundedError: "unbounded",
    EmptySetError: "empty",
    SolverError: "failed",
}


@dataclass(frozen=True)
class Solved:
    """One solve. Without a decision, `status` says why and `notes` holds the error's message."""

    status: str
    objective: float = np.nan
    gap: float = np.nan
    rounds: int = 0
    decision: dict[str, float] | None = None
    notes: list[str] = field(default_factory=list)


class Series:
    """A copy of the model, each solve of which starts from the last one that succeeded.

    Attributes
    ----------
    block : DRORobustify
        The copy's block whose set varies.
    """

    def __init__(self, model: Any, position: int, solver: Any, tol: float, **data: Any) -> None:
        """`data` are keywords of the block's `update`."""
        self.model, self.solver, self.tol = model.clone(), solver, tol
        self.block = _blocks(self.model)[position]
        if data:
            self.block.update(**data)
        self._read()

    def _read(self) -> None:
        """Only the set changes between solves, so they share one compiled model."""
        self.problem = Problem(self.model)
        self._master = choose_master(self.problem, self.solver, self.tol)
        self._forecast = Forecast()
        self._last: AmbiguitySet | None = None

    def solve(self, radius: float, ambiguity: AmbiguitySet) -> Solved:
        try:
            self.block.update(ambiguity=ambiguity)
            return self._solve(radius)
        except tuple(_MARKS) as error:
            if type(error) not in _MARKS:
                raise
            self._read()  # What a failed solve leaves behind is no good start.
            return Solved(_MARKS[type(error)], notes=[str(error)])

    def _solve(self, radius: float) -> Solved:
        problem, outer = self.problem, self.problem.outer
        problem.origin = outer.current()
        for part in problem.parts:
            part.uncertainty, part.support = part.block.uncertainty, part.block.working_support
            part.margins[:] = 0
        if not isinstance(self._master, Embedded):  # Its cuts belong to one solve's support.
            self._master = choose_master(problem, self.solver, self.tol)
        self._forecast.revise_support(radius, problem.parts[0])
        with restoring(problem) as keep:
            exchange = Exchange(problem, self._master, self.tol)
            z, warm = (problem.origin, True) if self._has_grown() else start_decision(problem)
            if not problem.is_discrete:
                z = np.clip(self._forecast.decision(radius, z), outer.lower, outer.upper)
            status = exchange.run(z, warm)
            if status == "interrupted":
                raise KeyboardInterrupt
            best = exchange.best
            assert best is not None
            load(problem, best)
            keep()
        self._forecast.record(radius, exchange)
        self._last = self.block.uncertainty.ambiguity
        return Solved(
            str(status),
            outer.sign * best.upper,
            exchange.gap(best),
            len(exchange.history),
            {v.name: v.value for v in outer.variables[len(problem.parts) :]},
            exchange.notes,
        )

    def _has_grown(self) -> bool:
        """Whether the set holds the last one, so that the support is known to meet it."""
        old, new = self._last, self.block.uncertainty.ambiguity
        if type(old) is not MMDBall or type(new) is not MMDBall:
            return False
        return old.kernel == new.kernel and 0 < old.radius <= new.radius


def find_block(model: Any, block: Any) -> tuple[Any, int]:
    """The block that `block` means, and its position, by which it is found in a copy."""
    if not hasattr(model, "component_data_objects"):
        raise ModelError(f"model is a {type(model).__name__}; pass the Pyomo model.")
    blocks = _blocks(model)
    if not blocks or blocks[0] is model:
        raise ModelError(
            f"{model.name} holds no active DRORobustify block; add one as m.dro = "
            "kd.DRORobustify(...), and pass the whole model."
        )
    for position, own in enumerate(blocks):
        named = isinstance(block, str) and own.name == block
        if own is block or named or (block is None and len(blocks) == 1):
            return own, position
    raise ModelError(
        f"block is {getattr(block, 'name', block)!r}; pass one of {names_of(blocks)}, "
        "the block whose radius is to vary."
    )


def read_radii(radii: Any) -> list[float]:
    if isinstance(radii, str) or not isinstance(radii, Iterable) or not (given := list(radii)):
        raise DataError(f"radii is {radii!r}; pass a list of numbers, such as [0, 0.1, 0.2].")
    return [as_number(radius, f"radii[{k}]") for k, radius in enumerate(given)]


def sets_at(
    block: Any, radii: list[float], ambiguity: Callable[[float], AmbiguitySet] | None
) -> dict[float, AmbiguitySet]:
    """The set for each distinct radius, in the order in which to solve them."""
    if ambiguity is not None and not callable(ambiguity):
        raise DataError(
            f"ambiguity is {ambiguity!r}; pass a function from the radius to the set, such as "
            "lambda r: kd.MMDBall(r)."
        )
    make = ambiguity or block.uncertainty.ambiguity.with_radius
    # Radius 0 goes last: it holds every sample, and would hand them all on to its neighbour.
    sets = {radius: make(radius) for radius in sorted(set(radii), key=lambda r: (r == 0, r))}
    for made in sets.values():
        check_kinds(ambiguity=made)
    return sets


def _blocks(model: Any) -> list[Any]:
    return [b for b in user_blocks(model) if isinstance(b, Robustifier) and b.specification]
