"""One decision's scenario as Pyomo expressions in the data, in terms that global solvers take."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any, NamedTuple

import casadi as ca
import pyomo.core as pyo
from pyomo.contrib.fbbt.fbbt import compute_bounds_on_expr

from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.tape import Tape

STEEP = 1e3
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


class Restated(NamedTuple):
    """Attributes
    ----------
    rows : list
        The tape's outputs.
    guards : list
        What must not be negative for them to have a value.
    summits : list
        Exponents and negated divisors. Where one is highest, a row may have a spike.
    """

    rows: list[Any]
    guards: list[Any]
    summits: list[Any]


def restated(tape: Tape, symbols: Sequence[Any], absolute: Absolute) -> Restated:
    """The tape in terms of `symbols`, each a float or a Pyomo expression."""
    nodes: list[Any] = [*symbols, *[None] * len(tape.steps), *tape.constants[::-1]]
    steps, guards, summits = _STEPS | _kinks(absolute), [], []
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
            elif name in ("exp", "rdivide") and _is_steep(arguments[-1]):
                summits.append(arguments[0] if name == "exp" else -arguments[1])
        else:
            shown = "a comparison" if name in ("lt", "le", "eq", "if_else") else name
            raise ModelError(
                f"search='global' cannot take {shown} of the uncertain data; write it with abs, "
                f"{', '.join(vars(FUNCTIONS))} and powers, or use search='local'."
            )
    return Restated([nodes[number] for number in tape.outputs], guards, summits)


def _is_steep(expression: Any) -> bool:
    if not pyo.is_potentially_variable(expression):
        return False
    lower, upper = compute_bounds_on_expr(expression)
    if lower is None or upper is None:
        return False
    return bool(upper - lower > STEEP or 0 < lower < upper / STEEP)


def alternatives(tree: Any, outputs: Sequence[Any], absolute: Absolute) -> list[Any]:
    """Expressions whose maximum is a signal's tree."""
    if isinstance(tree, int):
        return [outputs[tree]]
    options = [alternatives(child, outputs, absolute) for child in tree.children]
    if isinstance(tree, kinks.Largest):
        return [piece for option in options for piece in option]
    smooth = kinks.branches(kinks.Added([kinks.Largest(option) for option in options]))
    return smooth or [sum(reduce(_kinks(absolute)["fmax"], option) for option in options)]
