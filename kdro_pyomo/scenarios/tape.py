"""Pyomo expressions as plain data, and that data as CasADi expressions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.common.numeric_types import native_types
from pyomo.core import value
from pyomo.core.expr import numeric_expr, relational_expr

from kdro_pyomo.errors import ModelError

_OPERATIONS: list[tuple[type, str | None]] = [
    (numeric_expr.SumExpression, "sum"),
    (numeric_expr.ProductExpression, "times"),
    (numeric_expr.DivisionExpression, "rdivide"),
    (numeric_expr.PowExpression, "power"),
    (numeric_expr.NegationExpression, "minus"),
    (numeric_expr.AbsExpression, "fabs"),
    (numeric_expr.MaxExpression, "fmax"),
    (numeric_expr.MinExpression, "fmin"),
    (numeric_expr.Expr_ifExpression, "if_else"),
    (relational_expr.EqualityExpression, "eq"),
]
_JUMPS = ("floor", "ceil", "lt", "le", "eq")


@dataclass(frozen=True)
class Tape:
    """Nodes are the symbols, then the constants, then the steps.

    Attributes
    ----------
    sizes : tuple of int
        The number of symbols in each group.
    steps : tuple
        Each is the name of a CasADi function and its argument nodes, with constant k as -1 - k
        and step k as sum(sizes) + k.
    """

    sizes: tuple[int, ...]
    constants: tuple[float, ...]
    steps: tuple[tuple[str, tuple[int, ...]], ...]
    outputs: tuple[int, ...]


def record(expressions: Sequence[Any], groups: Sequence[Sequence[Any]]) -> Tape:
    """Write down the expressions in terms of groups of symbols."""
    nodes = {id(symbol): k for k, symbol in enumerate(s for group in groups for s in group)}
    first_step = sum(map(len, groups))
    constants: list[float] = []
    steps: list[tuple[str, tuple[int, ...]]] = []
    operations: dict[type, str | None] = {}

    def constant(number: Any) -> int:
        constants.append(float(number))
        return -len(constants)

    def step(name: str, *arguments: int) -> int:
        steps.append((name, arguments))
        return first_step + len(steps) - 1

    def number_of(node: Any) -> int:
        return constant(node) if type(node) in native_types else nodes[id(node)]

    def combine(node: Any, arguments: list[int]) -> int:
        kind = type(node)
        if kind not in operations:
            operations[kind] = next((n for base, n in _OPERATIONS if issubclass(kind, base)), None)
        name = operations[kind]
        if name == "minus":
            return step(name, constant(0), *arguments)
        if name in ("fmax", "fmin"):
            while len(arguments) > 1:
                arguments.append(step(name, arguments.pop(), arguments.pop()))
            return arguments[0]
        if name is not None:
            return step(name, *arguments)
        if node.is_named_expression_type():
            return arguments[0]
        if isinstance(node, numeric_expr.UnaryFunctionExpression):
            return step(node.getname(), *arguments)
        if isinstance(node, relational_expr.InequalityExpression):
            return step("lt" if node.strict else "le", *arguments)
        if isinstance(node, relational_expr.RangedExpression):
            low, high = ("lt" if strict else "le" for strict in node.strict)
            return step("logic_and", step(low, *arguments[:2]), step(high, *arguments[1:]))
        raise ModelError(
            f"The model calls {node.getname()}, which cannot be compiled; write it as a Pyomo "
            "expression, or solve the block's own program with SolverFactory('ipopt')."
        )

    stack = [(root, False) for root in reversed(expressions)]
    while stack:
        node, ready = stack.pop()
        if ready:
            nodes[id(node)] = combine(node, [number_of(arg) for arg in node.args])
        elif type(node) in native_types or id(node) in nodes:
            continue
        elif node.is_expression_type():
            stack.append((node, True))
            stack.extend([(arg, False) for arg in node.args if type(arg) not in native_types])
        else:
            nodes[id(node)] = constant(value(node))
    outputs = tuple(map(number_of, expressions))
    return Tape(tuple(map(len, groups)), tuple(constants), tuple(steps), outputs)


def replay(tape: Tape) -> tuple[list[Any], Any, Any, Any]:
    """CasADi symbols for each group; in them the outputs, the jumps and the denominators."""
    import casadi as ca

    symbols = [ca.SX.sym(f"s{k}", size) for k, size in enumerate(tape.sizes)]
    first_step = sum(tape.sizes)
    # A call into CasADi costs far more than an element, so equal steps of one depth go together.
    depths = [0] * (first_step + len(tape.steps) + len(tape.constants))
    levels: dict[tuple[int, str], list[int]] = defaultdict(list)
    for k, (name, arguments) in enumerate(tape.steps):
        depths[first_step + k] = depth = 1 + max([depths[a] for a in arguments], default=0)
        levels[depth, name].append(k)
    # Laid out as `depths` is, so that a constant's negative number counts from the end.
    nodes = ca.vertcat(*symbols, ca.SX.zeros(len(tape.steps)), ca.DM(tape.constants[::-1]))

    def gather(numbers: Sequence[int]) -> Any:
        return nodes[(np.array(numbers, dtype=int) % len(depths)).tolist(), 0]

    for (_, name), members in sorted(levels.items()):
        arguments_of = [tape.steps[k][1] for k in members]
        if name == "sum":
            owners = [row for row, arguments in enumerate(arguments_of) for _ in arguments]
            pattern = ca.Sparsity.triplet(len(members), len(owners), owners, range(len(owners)))
            result = ca.DM.ones(pattern) @ gather([a for terms in arguments_of for a in terms])
        else:
            result = getattr(ca, name)(*map(gather, zip(*arguments_of, strict=True)))
        nodes[[first_step + k for k in members], 0] = ca.densify(result)
    jumps = [first_step + k for k, (name, _) in enumerate(tape.steps) if name in _JUMPS]
    divisors = [arguments[1] for name, arguments in tape.steps if name == "rdivide"]
    powers = [arguments for name, arguments in tape.steps if name == "power"]
    divisors += [base for base, power in powers if power < 0 and tape.constants[-1 - power] < 0]
    return symbols, gather(tape.outputs), gather(jumps), gather([k for k in divisors if k >= 0])
