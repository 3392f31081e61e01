"""Expressions with `abs` and `max`, as sums and maxima of smooth ones.

Solvers stall on a kink, but have no trouble with its epigraph.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from pyomo.common.numeric_types import native_types
from pyomo.core import value
from pyomo.core.expr import numeric_expr as expr

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.components import involves, is_free, leaves

MAX_BRANCHES = 64
MAX_DEPTH = 50
_KINKS = (expr.AbsExpression, expr.MaxExpression, expr.MinExpression)
_OPAQUE = (expr.LinearExpression, expr.PowExpression, expr.UnaryFunctionExpression)


@dataclass(frozen=True, eq=False)
class Largest:
    """The maximum of the children. Leaves are expressions, or after `numbered` their numbers."""

    children: Sequence[Any]


@dataclass(frozen=True, eq=False)
class Added:
    """The sum of the children."""

    children: Sequence[Any]


ZERO = Added(())


def split(node: Any, uncertain: set[int], factor: Any = 1, depth: int = 0) -> Any:
    """factor · node, with its convex kinks brought to the top; the rest stay inside leaves."""
    found = _split(node, uncertain, factor, depth) if has_kink(node) else None
    return _times(factor, node) if found is None else found


def _times(factor: Any, node: Any) -> Any:
    return node if type(factor) in native_types and factor == 1 else factor * node


def _split(node: Any, uncertain: set[int], factor: Any, depth: int) -> Any:
    if type(node) in native_types or not node.is_expression_type() or depth > MAX_DEPTH:
        return None
    args, depth = node.args, depth + 1
    if isinstance(node, expr.LinearExpression | expr.MonomialTermExpression):
        return None
    if node.is_named_expression_type():
        return _split(args[0], uncertain, factor, depth)
    if isinstance(node, expr.NegationExpression):
        return _split(args[0], uncertain, -factor, depth)
    if isinstance(node, expr.SumExpression):
        parts = [_split(arg, uncertain, factor, depth) for arg in args]
        if not (kinked := [part for part in parts if part is not None]):
            return None
        smooth = [arg for arg, part in zip(args, parts, strict=True) if part is None]
        return Added([_times(factor, sum(smooth)), *kinked] if smooth else kinked)
    if isinstance(node, expr.DivisionExpression) and _is_data(args[1]):
        return _split_multiple(1 / args[1], args[0], uncertain, factor, depth)
    if isinstance(node, expr.ProductExpression):
        for datum, rest in (args, args[::-1]):
            if _is_data(datum):
                return _split_multiple(datum, rest, uncertain, factor, depth)
    if not isinstance(node, _KINKS) or not node.is_potentially_variable():
        return None
    # A Param without a value is reported when the scenario is compiled.
    positive = (value(factor, exception=False) or 0) > 0
    if isinstance(node, expr.AbsExpression) and positive:
        return Largest([split(args[0], uncertain, sign * factor, depth) for sign in (1, -1)])
    if isinstance(node, expr.MaxExpression if positive else expr.MinExpression):
        return Largest([split(arg, uncertain, factor, depth) for arg in args])
    return None


def _split_multiple(datum: Any, node: Any, uncertain: set[int], factor: Any, depth: int) -> Any:
    if not involves(datum, uncertain):
        return _split(node, uncertain, factor * datum, depth)
    if not has_kink(node):
        return None
    # Its sign may vary, but a maximum can be scaled by its positive and its negative part.
    return Added(
        [
            _scaled(split(node, uncertain, sign * factor, depth), (abs(datum) + sign * datum) / 2)
            for sign in (1, -1)
        ]
    )


def has_kink(node: Any) -> bool:
    """Whether `split` could reach one, whatever the signs on the way."""
    stack = [node]
    while stack:
        node = stack.pop()
        if type(node) in native_types or not node.is_expression_type():
            continue
        if isinstance(node, _KINKS) and node.is_potentially_variable():
            return True
        if not isinstance(node, _OPAQUE):
            stack += node.args
    return False


def _scaled(tree: Any, factor: Any) -> Any:
    if isinstance(tree, Largest | Added):
        return type(tree)([_scaled(child, factor) for child in tree.children])
    return factor * tree


def _is_data(node: Any) -> bool:
    if type(node) in native_types or not node.is_potentially_variable():
        return True
    return not any(map(is_free, leaves(node).values()))


def branches(tree: Any) -> list[Any] | None:
    """Smooth expressions whose maximum is the tree; None if there would be too many."""
    if not isinstance(tree, Largest | Added):
        return [tree]
    options = [option for option in map(branches, tree.children) if option is not None]
    if len(options) < len(tree.children):
        return None
    if isinstance(tree, Largest):
        return [branch for option in options for branch in option]
    if np.prod([float(len(option)) for option in options]) > MAX_BRANCHES:
        return None
    return [sum(terms) for terms in product(*options)]


def numbered(tree: Any, outputs: list[Any]) -> Any:
    """The tree with each leaf moved to the end of `outputs` and replaced by its position."""
    if isinstance(tree, Largest | Added):
        return type(tree)([numbered(child, outputs) for child in tree.children])
    outputs.append(tree)
    return len(outputs) - 1


def evaluate(tree: Any, outputs: Array) -> Array:
    """The tree's value for each row of `outputs`."""
    if isinstance(tree, int):
        return outputs[:, tree]
    values = [evaluate(child, outputs) for child in tree.children] or [np.zeros(len(outputs))]
    return np.max(values, axis=0) if isinstance(tree, Largest) else np.sum(values, axis=0)


def mark_active(tree: Any, outputs: Array, rows: Array, seeds: Array) -> None:
    """Set `seeds` to 1, in the given `rows`, at the outputs that make up the tree's value."""
    if isinstance(tree, int):
        seeds[rows, tree] = 1
    elif isinstance(tree, Added):
        for child in tree.children:
            mark_active(child, outputs, rows, seeds)
    else:
        top = np.argmax([evaluate(child, outputs) for child in tree.children], axis=0)
        for k, child in enumerate(tree.children):
            mark_active(child, outputs, rows & (top == k), seeds)


def pieces(tree: Any, outputs: Sequence[Any], zero: Any, cover: Callable[[list], Any]) -> list[Any]:
    """Linear terms whose maximum bounds the tree. `cover` makes a variable above its terms."""
    if isinstance(tree, int):
        return [outputs[tree]]
    options = [pieces(child, outputs, zero, cover) for child in tree.children]
    if isinstance(tree, Largest):
        return [piece for option in options for piece in option]
    return [sum((option[0] if len(option) == 1 else cover(option) for option in options), zero)]
