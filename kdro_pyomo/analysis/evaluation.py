"""A decision's scenarios at given points."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pyomo.core import value

from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.compiled import compile_tape
from kdro_pyomo.scenarios.components import leaves, members, names_of
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.scenarios.tape import record
from kdro_pyomo.solving.result import aligned, html_table
from kdro_pyomo.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd


def decide_as_in_model(part: Part) -> None:
    if unset := [variable for variable in part.template.shared if variable.value is None]:
        raise ModelError(f"{names_of(unset)} has no value; solve the model, or set the decision.")
    part.evaluator.decide(np.array([variable.value for variable in part.template.shared], float))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The scenarios of one decision, one a point.

    Attributes
    ----------
    points : ndarray
    losses : ndarray
        In the objective's sense, with `Soft` penalties. NaN where a scenario has no solution,
        so that their mean is NaN too.
    status : ndarray of str
        "solved"; "violated" if it has a loss but breaks a constraint; or, without a loss,
        "infeasible", "failed" or "undefined".
    violations : DataFrame
        By how much each constraint or bound is exceeded; 0 where it holds.
    frame : DataFrame
        The points, losses and statuses together.
    """

    points: Array
    _part: Part = field(repr=False)
    _outcome: Outcome = field(repr=False)
    _index: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # The model may move on; this stays the decision that was evaluated.
        template = self._part.template
        known = {id(leaf): leaf.value for leaf in template.shared + template.parameters}
        object.__setattr__(self, "_fixed", (self._part.evaluator.system, known))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def losses(self) -> Array:
        losses = self._part.template.sign * self._outcome.signals[:, 0]
        return np.where(self._outcome.state == State.SOLVED, losses, np.nan)

    @cached_property
    def status(self) -> Array:
        status = np.array([state.name.lower() for state in State], dtype=object)[
            self._outcome.state
        ]
        status[(status == "solved") & (self._excesses[1] > 0).any(axis=1)] = "violated"
        return status

    @cached_property
    def violations(self) -> "pd.DataFrame":
        names, amounts = self._excesses
        return self._table(amounts, names).T.groupby(level=0, sort=False).max().T

    @cached_property
    def frame(self) -> "pd.DataFrame":
        points = self._table(self.points, self._part.block.columns)
        return points.assign(loss=self.losses, status=self.status)

    def values(self, component: Any) -> "pd.DataFrame":
        """A variable's or expression's values: one row a point, one column a member.

        A single indexed component, such as a trajectory, has its indices as column labels.
        """
        found = list(members(component, "values", self._part.block.parent_block()))
        if not found or not all(getattr(x, "is_numeric_type", bool)() for x in found):
            raise ModelError(
                f"values got {names_of(found)}; pass variables or named expressions. "
                "For constraints, see `violations`."
            )
        table = self._at_points(found)
        table[self._outcome.state != State.SOLVED] = np.nan
        single = len({id(member.parent_component()) for member in found}) == 1
        indexed = single and found[0].index() is not None
        return self._table(table, [m.index() if indexed else m.name for m in found])

    __getitem__ = values

    def _at_points(self, expressions: list[Any]) -> Array:
        template, known = self._part.template, self._fixed[1]  # type: ignore[attr-defined]
        varying = {id(leaf) for leaf in template.own + template.uncertain}
        rest = [leaf for key, leaf in leaves(*expressions).items() if key not in varying]
        numbers = np.array([known.get(id(x), value(x, exception=False)) for x in rest], dtype=float)
        compiled = compile_tape(record(expressions, ([], template.own, template.uncertain, rest)))
        return compiled.values(self._outcome.own, self._outcome.data, numbers)[0]

    @cached_property
    def _excesses(self) -> tuple[list[str], Array]:
        template, outcome, system = self._part.template, self._outcome, self._fixed[0]  # type: ignore[attr-defined]
        index = system.bound_rows()[0]
        names = [row.name for row in template.inequalities] + [template.own[k].name for k in index]
        sizes = np.r_[system.row_sizes[system.inequalities], system.own_sizes[index]]
        amounts = system.excess(outcome.own, outcome.rows) * sizes
        if (outcome.state == State.INFEASIBLE).any():
            names += [row.name for row in template.equalities]
            sizes = np.r_[sizes, system.row_sizes[system.equalities]]
            amounts = np.hstack([amounts, np.abs(outcome.rows[:, system.equalities])])
        if template.treated:
            treated = self._at_points([row.expression for row in template.treated])
            names += [row.name for row in template.treated]
            sizes = np.r_[sizes, 10 * np.nan_to_num(np.abs(treated)).max(axis=0).clip(1e-2)]
            amounts = np.hstack([amounts, treated])
        amounts[amounts <= 2 * FEASIBILITY * sizes] = 0
        amounts[np.isin(outcome.state, (State.FAILED, State.UNDEFINED))] = np.nan
        return names, amounts

    def _table(self, values: Array, columns: list[Any]) -> "pd.DataFrame":
        import pandas as pd

        # The index of a Series that is one point labels its columns.
        index = self._index if self._index is None or len(self._index) == len(self) else None
        return pd.DataFrame(values, index=index, columns=pd.Index(columns))

    def summary(self) -> list[tuple[str, str]]:
        kinds, counts = np.unique(self.status, return_counts=True)
        scenarios = ", ".join(
            f"{count:,} {kind}" for kind, count in zip(kinds, counts, strict=True)
        )
        mean, least, most = self.losses.mean(), self.losses.min(), self.losses.max()
        losses = f"mean {mean:.7g}, from {least:.7g} to {most:.7g}"
        unsolved = np.isnan(self.losses).any()
        return [
            ("scenarios", scenarios),
            ("loss", "no mean: some have none" if unsolved else losses),
        ]

    def __str__(self) -> str:
        return aligned(self.summary())

    def _repr_html_(self) -> str:
        return html_table(self.summary())


@one_blas_thread()
def solved_carefully(part: Part, points: Array) -> Outcome:
    """The scenarios at `points`, started from a few of them that were solved first."""
    evaluator = part.evaluator
    some = points[:: max(1, len(points) // 10)]
    first = evaluator.solve(some[:1], careful=True)
    evaluator.measure(first.own, some[:1])
    if part.block.last_solution is None and first.state[0] == State.SOLVED:
        evaluator.remember(some[:1], first.own)
    scouts = evaluator.solve(some, careful=True)
    if (solved := scouts.state == State.SOLVED).any():
        evaluator.measure(scouts.own[solved], some[solved])
        evaluator.remember(some[solved], scouts.own[solved])
    return evaluator.solve(points, careful=True)
