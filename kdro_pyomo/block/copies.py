"""One scenario's copy of a template, as Pyomo components."""

from typing import Any

from pyomo.common.modeling import unique_component_name
from pyomo.common.numeric_types import native_types
from pyomo.core import Any as AnyIndex
from pyomo.core import ConstraintList, Var, value
from pyomo.core.expr import Expr_ifExpression, ExpressionReplacementVisitor, ProductExpression

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import InfeasibleError, UndefinedError
from kdro_pyomo.scenarios.components import is_free, leaves
from kdro_pyomo.scenarios.kinks import has_kink
from kdro_pyomo.scenarios.template import Template


class _Substitution(ExpressionReplacementVisitor):
    """Also takes the branch of each `Expr_if` that the data decide.

    The other branch may have no value, and the NL writer reads a literal False as true.
    """

    def beforeChild(self, node: Any, child: Any, child_idx: int) -> tuple[bool, Any]:
        if isinstance(child, Expr_ifExpression):
            condition, then, otherwise = child.args
            if not any(map(is_free, leaves(condition).values())):
                walk = _Substitution(self.substitute).walk_expression
                return False, walk(then if value(walk(condition)) else otherwise)
        return super().beforeChild(node, child, child_idx)

    def exitNode(self, node: Any, data: Any) -> Any:
        result = super().exitNode(node, data)
        # What the data switch off may be a kink, which some interfaces refuse even times 0.
        switched = result is not node and isinstance(result, ProductExpression)
        off = switched and any(type(arg) in native_types and arg == 0 for arg in result.args)
        return 0 if off and has_kink(result) else result


def copy_scenario(
    block: Any, template: Template, data: Array, start: Array, where: str
) -> tuple[list[Any], list[Any]]:
    """Fill `block` with variables and constraints; return the own variables and the outputs."""
    own = _copy_variables(block, template, start)
    swaps = dict(zip(map(id, template.own), own, strict=True))
    for member, number in zip(template.uncertain, data.tolist(), strict=True):
        units = (
            member.get_units()
            if member.is_variable_type()
            else member.parent_component().get_units()
        )
        swaps[id(member)] = number if units is None else number * units

    def copied(expression: Any, name: Any) -> Any:
        try:
            result = _Substitution(swaps).walk_expression(expression)
            if type(result) is complex:
                raise ValueError("a complex number")
        except (ArithmeticError, ValueError, TypeError) as error:
            raise UndefinedError(
                f"{getattr(name, 'name', name)} is undefined at {where} ({error}); "
                "shrink the domain to where the model has a value."
            ) from None
        return result

    block.rows = ConstraintList()
    for row in template.inequalities + template.equalities:
        body = copied(row.expression, row)
        if type(body) not in native_types and body.is_potentially_variable():
            block.rows.add(body == 0 if row.equality else body <= 0)
        elif value(body) > 1e-9:
            raise InfeasibleError(
                f"{row.name} cannot hold at {where}, whatever the decision; shrink the domain, "
                "or treat the constraint with kd.Soft or kd.Chance."
            )
    outputs = [
        copied(output, signal.name)
        for signal in template.signals
        for output in template.outputs[signal.outputs]
    ]
    return own, outputs


def _copy_variables(block: Any, template: Template, start: Array) -> list[Any]:
    containers: dict[int, Any] = {}
    copies = []
    for variable, (lower, upper), number in zip(
        template.own, template.own_bounds, start.tolist(), strict=True
    ):
        original = variable.parent_component()
        if id(original) not in containers:
            indices = [AnyIndex] if original.is_indexed() else []
            containers[id(original)] = Var(*indices, dense=not indices, units=original.get_units())
            name = unique_component_name(
                block, original.name if original.name != "rows" else "rows_"
            )
            block.add_component(name, containers[id(original)])
        copy = containers[id(original)][variable.index()]
        copy.domain, copy.lower, copy.upper = variable.domain, lower, upper
        copy.set_value(number, skip_validation=True)
        copies.append(copy)
    return copies
