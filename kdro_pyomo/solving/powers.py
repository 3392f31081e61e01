"""Keep the powers in an expression from being multiplied out on their way to a solver."""

from typing import Any

from pyomo.contrib.fbbt.fbbt import compute_bounds_on_expr
from pyomo.core import Block, ConstraintList, VarList, is_potentially_variable
from pyomo.core.expr import ExpressionReplacementVisitor, PowExpression


class Bases(ExpressionReplacementVisitor):
    """Gives the bases of powers variables of their own, in `block`.

    Multiplied out, ((x - a) / 1e-4)² is lost in a solver's tolerances, and a norm is hidden.
    """

    def __init__(self) -> None:
        super().__init__()
        self.block, self._roots, self._everywhere = Block(concrete=True), 0, True
        self.block.variables, self.block.rows = VarList(), ConstraintList()

    def named(self, expression: Any, everywhere: bool = True) -> Any:
        """`expression` with its bases replaced: all of them, or only those under a root."""
        self._everywhere = everywhere
        return self.walk_expression(expression)

    def enterNode(self, node: Any) -> Any:
        self._roots += node.getname() == "sqrt"
        return super().enterNode(node)

    def exitNode(self, node: Any, data: Any) -> Any:
        self._roots -= node.getname() == "sqrt"
        node, wanted = super().exitNode(node, data), self._everywhere or self._roots
        if not (wanted and isinstance(node, PowExpression)):
            return node
        if not is_potentially_variable(node.args[0]):
            return node
        base = self.block.variables.add()
        base.bounds = compute_bounds_on_expr(node.args[0])
        self.block.rows.add(base == node.args[0])
        return base ** node.args[1]
