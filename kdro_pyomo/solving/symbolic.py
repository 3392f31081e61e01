"""One decision's scenario as Pyomo expressions in the data, in terms that global solvers take."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any

import casadi as ca
import pyomo.core as pyo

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
    nodes, guards = [*symbols, *[None] * len(tape.steps), *tape.constants[::-1]], []
    steps = _STEPS | _kinks(absolute)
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
