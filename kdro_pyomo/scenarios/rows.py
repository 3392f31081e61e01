"""Constraints and bounds in the standard forms g ≤ 0 and h = 0."""

from dataclasses import dataclass
from typing import Any

from pyomo.common.numeric_types import native_types

from kdro_pyomo.scenarios import kinks


@dataclass(frozen=True, eq=False)
class Row:
    """`expression` ≤ 0, or = 0. Its `source` is a constraint, or a variable with a bound."""

    expression: Any
    source: Any
    equality: bool = False

    @property
    def name(self) -> str:
        return self.source.name

    def sides(self) -> list["Row"]:
        """The same as inequalities."""
        signs = (1, -1) if self.equality else ()
        return [Row(sign * self.expression, self.source) for sign in signs] or [self]


def between(lower: Any, body: Any, upper: Any, source: Any) -> list[Row]:
    rows = [] if is_open(lower) else [Row(lower - body, source)]
    return rows + ([] if is_open(upper) else [Row(body - upper, source)])


def rows_of(constraint: Any) -> list[Row]:
    lower, body, upper = constraint.to_bounded_expression()
    if constraint.equality:
        return [Row(body - upper, constraint, equality=True)]
    return between(lower, body, upper, constraint)


def smoothed(rows: list[Row], uncertain: set[int]) -> list[Row]:
    """With an inequality such as |x| ≤ 1 replaced by its smooth branches."""
    result = []
    for row in rows:
        found = None if row.equality else kinks.branches(kinks.split(row.expression, uncertain))
        result += [row] if found is None else [Row(branch, row.source) for branch in found]
    return result


def is_open(bound: Any) -> bool:
    return bound is None or (type(bound) in native_types and abs(bound) == float("inf"))
