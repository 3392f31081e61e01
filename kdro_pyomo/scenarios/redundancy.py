"""Linear equalities that determine no variable, because they combine others that do.

The balances of a network are the usual case. Counted as they stand, they would hide a choice.
"""

from random import Random
from typing import Any

import numpy as np
from pyomo.common.numeric_types import native_types
from pyomo.core import value
from pyomo.core.expr import numeric_expr as expr
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.sparse.linalg import splu

from kdro_pyomo.scenarios.components import is_free, leaves

# A row maps the positions of own variables to coefficients. All its other terms are weighed by
# random numbers and summed under these two keys, which is enough to see whether they cancel.
CERTAIN, UNCERTAIN = -1, -2
Linear = dict[int, float]
CANCELLATION = 1e-11


def dependent_rows(
    expressions: list[Any], position: dict[int, int], uncertain: set[int]
) -> dict[int, Linear]:
    """For each expression whose own variables earlier ones cancel, what is then left of it."""
    reader = _Reader(position, uncertain)
    rows = {k: row for k, row in enumerate(map(reader.linear, expressions)) if row is not None}
    rows = {k: row for k, row in rows.items() if max(row, default=-1) >= 0}
    if len(rows) < 2 or _has_full_rank(list(rows.values()), len(position)):
        return {}
    pivots: dict[int, Linear] = {}
    found = {}
    for k, row in rows.items():
        while (column := max(row, default=-1)) in pivots:
            row = _eliminated(row, pivots[column], column)
        if column >= 0:
            pivots[column] = row
        else:
            found[k] = row
    return found


def _eliminated(row: Linear, pivot: Linear, column: int) -> Linear:
    factor, row = row[column] / pivot[column], dict(row)
    for key, entry in pivot.items():
        row[key] = row.get(key, 0.0) - factor * entry
        if abs(row[key]) <= CANCELLATION * abs(factor * entry):
            del row[key]
    return row


def _has_full_rank(rows: list[Linear], width: int) -> bool:
    """A quick proof for the usual case; False proves nothing."""
    entries = [(i, key, x) for i, row in enumerate(rows) for key, x in row.items() if key >= 0]
    at, columns, numbers = map(np.array, zip(*entries, strict=True))
    matrix = csr_array(
        (numbers, (at.astype(np.int32), columns.astype(np.int32))), (len(rows), width)
    )
    matched = maximum_bipartite_matching(matrix, perm_type="column")
    if (matched < 0).any():
        return False
    try:
        diagonal = np.abs(splu(matrix[:, matched].tocsc()).U.diagonal())
    except RuntimeError:
        return False
    return bool(diagonal.min() > 1e-10 * diagonal.max())


class _Reader:
    def __init__(self, position: dict[int, int], uncertain: set[int]) -> None:
        self.position, self.uncertain = position, uncertain
        self._random, self._weights = Random(0), dict[Any, float]()

    def linear(self, expression: Any) -> Linear | None:
        """None unless the own variables have certain, constant coefficients."""
        row: Linear = {}
        stack = [(expression, 1.0)]
        while stack:
            node, factor = stack.pop()
            if type(node) in native_types:
                key, factor = CERTAIN, factor * node
            elif id(node) in self.position:
                key = self.position[id(node)]
            elif (terms := self._terms(node, factor)) is not None:
                stack += terms
                continue
            else:
                used = leaves(node)
                if not self.position.keys().isdisjoint(used):
                    return None
                key = CERTAIN if self.uncertain.isdisjoint(used) else UNCERTAIN
                number = self._number(node)
                factor *= self._weight(node) if number is None else number
            row[key] = row.get(key, 0.0) + factor
        return {key: entry for key, entry in row.items() if entry}

    def _terms(self, node: Any, factor: float) -> list[tuple[Any, float]] | None:
        if not node.is_expression_type():
            return None
        args = node.args
        if isinstance(node, expr.SumExpression) or node.is_named_expression_type():
            return [(arg, factor) for arg in args]
        if isinstance(node, expr.NegationExpression):
            return [(args[0], -factor)]
        if isinstance(node, expr.ProductExpression):
            for datum, rest in (args, args[::-1]):
                if (number := self._number(datum)) is not None:
                    return [(rest, factor * number)]
        if isinstance(node, expr.DivisionExpression) and (number := self._number(args[1])):
            return [(args[0], factor / number)]
        return None

    def _number(self, node: Any) -> float | None:
        """The node's value, if that is the same in all scenarios and for all decisions."""
        if type(node) in native_types:
            return node
        if is_free(node) or (node.is_expression_type() and node.is_potentially_variable()):
            return None
        return value(node, exception=False) if self.uncertain.isdisjoint(leaves(node)) else None

    def _weight(self, node: Any) -> float:
        product = isinstance(node, expr.ProductExpression)
        key = frozenset(map(id, node.args)) if product else id(node)
        return self._weights.setdefault(key, self._random.uniform(1, 2))
