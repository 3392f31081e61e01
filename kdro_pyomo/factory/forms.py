"""Expressions as shapes and numbers, in a form that does not depend on special values.

Pyomo builds other trees for x + 0 than for x + 1. As a sum of terms, both have one shape.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from pyomo.common.numeric_types import native_types
from pyomo.core import value
from pyomo.core.expr import numeric_expr as expr
from pyomo.core.expr.relational_expr import RelationalExpression

from kdro_pyomo.scenarios.components import leaves

# A term is a shape and which of the terms with that shape it is. Its coefficient comes first
# among its numbers, followed by the numbers of its arguments.
Term = tuple[int, int]
Form = dict[Term, tuple[float, ...]]
CONSTANT: Term = (0, 0)


class Shapes:
    """Numbers each shape that it meets, and can build an expression of any of them.

    A shape is the constant, a component's key, or an operation with its arguments' terms.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {None: 0}
        # For an operation, a node that can make others like it, and its arguments' terms.
        self._recipes: list[tuple[Any, Any]] = [(None, None)]

    def form(self, node: Any, key_of: Callable[[Any], Hashable | None]) -> Form:
        """`key_of` gives the key of a component, and None for one that is on no model."""
        linear: dict[int, float] = {0: 0.0}
        curved: list[tuple[int, tuple[float, ...]]] = []
        stack = [(node, 1.0)]
        while stack:
            node, factor = stack.pop()
            if type(node) in native_types or (node.is_numeric_type() and node.is_constant()):
                linear[0] += factor * float(value(node))
            elif not node.is_expression_type() or node.is_named_expression_type():
                if (key := key_of(node)) is not None:
                    shape = self._number(key, key, None)
                    linear[shape] = linear.get(shape, 0.0) + factor
                else:
                    stack.append((node.expr if node.is_expression_type() else value(node), factor))
            elif isinstance(node, expr.SumExpression):
                stack += [(arg, factor) for arg in reversed(node.args)]
            elif (multiple := _as_multiple(node)) is not None:
                stack.append((multiple[1], factor * multiple[0]))
            elif isinstance(node, expr.MaxExpression | expr.MinExpression) and not leaves(node):
                linear[0] += factor * value(node)  # A bound combined with its variable's domain.
            else:
                arguments = [sorted(self.form(arg, key_of).items()) for arg in node.args]
                terms = tuple(tuple(term for term, _ in argument) for argument in arguments)
                inner = [x for argument in arguments for _, numbers in argument for x in numbers]
                curved.append((self._operation(node, terms), (factor, *inner)))
        form: Form = {(shape, 0): (number,) for shape, number in linear.items()}
        seen: Counter[int] = Counter()
        for shape, numbers in curved:
            form[shape, seen[shape]] = numbers
            seen[shape] += 1
        return form

    def _operation(self, node: Any, terms: tuple[Any, ...]) -> int:
        if isinstance(node, expr.ProductExpression):
            return self._number(("*", terms), None, terms)
        relation = isinstance(node, RelationalExpression)
        name = type(node).__name__, getattr(node, "strict", None) if relation else node.getname()
        if (name, terms) not in self._numbers:
            # Without its arguments, the node does not keep its model alive.
            node = node.create_node_with_local_data((1.0,) * node.nargs())
        return self._number((name, terms), node, terms)

    def _number(self, shape: Hashable, maker: Any, terms: Any) -> int:
        if shape not in self._numbers:
            self._numbers[shape] = len(self._recipes)
            self._recipes.append((maker, terms))
        return self._numbers[shape]

    def may_be_undefined(self, term: Term) -> bool:
        """False only for products of components, which have a value everywhere."""
        maker, terms = self._recipes[term[0]]
        if terms is None:
            return False
        return maker is not None or any(self.may_be_undefined(t) for one in terms for t in one)

    def build(self, term: Term, numbers: Iterator[Any], find: Callable[[Any], Any]) -> Any:
        """The term, with `numbers` in place of its own; `find` gives a key's component."""
        coefficient, (maker, terms) = next(numbers), self._recipes[term[0]]
        if term == CONSTANT:
            return coefficient
        if terms is None:
            return coefficient * find(maker)
        arguments = [_total([self.build(t, numbers, find) for t in one]) for one in terms]
        if maker is None:
            return coefficient * arguments[0] * arguments[1]
        node = maker.create_node_with_local_data(tuple(arguments))
        return node if isinstance(node, RelationalExpression) else coefficient * node


def _total(terms: list[Any]) -> Any:
    """The condition of an `Expr_if` comes with a constant 0, which cannot be added to it."""
    return terms[-1] if isinstance(terms[-1], RelationalExpression) else sum(terms)


def _as_multiple(node: Any) -> tuple[float, Any] | None:
    """The number and the expression, if the node is their product."""
    args = node.args
    if isinstance(node, expr.NegationExpression):
        return -1.0, args[0]
    if isinstance(node, expr.ProductExpression):
        for number, rest in (args, args[::-1]):
            if type(number) in native_types:
                return float(number), rest
    if isinstance(node, expr.DivisionExpression) and type(args[1]) in native_types:
        return 1 / float(args[1]), args[0]
    return None
