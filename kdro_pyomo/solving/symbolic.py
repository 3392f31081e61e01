"""One decision's scenario as Pyomo expressions in the data, in terms that global solvers take."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any

import casadi as ca
import pyomo.core as pyo
from pyomo.contrib.fbbt.fbbt import compute_bounds_on_expr
from pyomo.core.expr import ExpressionReplacementVisitor, PowExpression

from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.tape import Tape

FUNCTIONS = SimpleNamespace(
    **{name: getattr(pyo, name) for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tan")},
    sinh=lambda x: (pyo.exp(x) - pyo.exp(-x)) / 2,
    cosh=lambda x: (pyo.exp(x) + pyo.exp(-x)) / 2,
    tanh=lambda x: 1 - 2 / (pyo.exp(2 * x) + 1),
)
_STEPS: dict[str, Callable[..., Any]] = vars(FUNCTIONS) | {
    "times": operator.mul,
    "rdivide": operator.truediv,
    "power": operator.pow,
    "minus": operator.sub,
}
Absolute = Callable[[Any], Any]


def _kinks(absolute: Absolute) -> dict[str, Callable[..., Any]]:
    return {
        "fabs": absolute,
        "fmax": lambda a, b: (a + b + absolute(a - b)) / 2,
        "fmin": lambda a, b: (a + b - absolute(a - b)) / 2,
    }


def restated(tape: Tape, symbols: Sequence[Any], absolute: Absolute) -> tuple[list[Any], list[Any]]:
    """The tape's outputs, and the arguments that must not be negative for them to have a value.

    Each of `symbols` is a float or a Pyomo expression.
    """
    nodes: list[Any] = [*symbols, *[None] * len(tape.steps), *tape.constants[::-1]]
    steps, guards = _STEPS | _kinks(absolute), []
    for place, (name, numbers) in enumerate(tape.steps, len(symbols)):
        arguments = [nodes[number] for number in numbers]
        if name == "sum":
            nodes[place] = sum(arguments, 0.0)
        elif all(isinstance(argument, float) for argument in arguments):
            nodes[place] = float(getattr(ca, name)(*map(ca.DM, arguments)))
        elif name in steps:
            nodes[place] = steps[name](*arguments)
            root = name == "power" and isinstance(arguments[1], float) and arguments[1] % 1
            if root or name in ("log", "log10", "sqrt"):
                guards.append(arguments[0])
        else:
            shown = "a comparison" if name in ("lt", "le", "eq", "if_else") else name
            raise ModelError(
                f"search='global' cannot take {shown} of the uncertain data; write it with abs, "
                f"{', '.join(vars(FUNCTIONS))} and powers, or use search='local'."
            )
    return [nodes[number] for number in tape.outputs], guards


def alternatives(tree: Any, outputs: Sequence[Any], absolute: Absolute) -> list[Any]:
    """Expressions whose maximum is a signal's tree."""
    if isinstance(tree, int):
        return [outputs[tree]]
    options = [alternatives(child, outputs, absolute) for child in tree.children]
    if isinstance(tree, kinks.Largest):
        return [piece for option in options for piece in option]
    smooth = kinks.branches(kinks.Added([kinks.Largest(option) for option in options]))
    return smooth or [sum(reduce(_kinks(absolute)["fmax"], option) for option in options)]


class Unexpanded(ExpressionReplacementVisitor):
    """Gives the base of each power a variable of its own, in `block`.

    The solvers' interfaces would multiply ((x - a) / 1e-6)² out, and lose it to rounding.
    """

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block
        block.variables, block.rows = pyo.VarList(), pyo.ConstraintList()

    def exitNode(self, node: Any, data: Any) -> Any:
        node = super().exitNode(node, data)
        if not isinstance(node, PowExpression) or not pyo.is_potentially_variable(node.args[0]):
            return node
        base = self.block.variables.add()
        base.bounds = compute_bounds_on_expr(node.args[0])
        self.block.rows.add(base == node.args[0])
        return base ** node.args[1]
