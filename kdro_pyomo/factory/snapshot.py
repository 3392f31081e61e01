"""Everything about one of a factory's models that bears on its solution."""

from typing import Any, NamedTuple, Self

from pyomo.common.numeric_types import native_types
from pyomo.core import Constraint, Expression, Objective, Param, SOSConstraint, Var, value
from pyomo.core.expr import EqualityExpression

from kdro_pyomo.errors import ModelError
from kdro_pyomo.factory.forms import CONSTANT, Form, Shapes
from kdro_pyomo.scenarios.rows import is_open
from kdro_pyomo.scenarios.survey import active

INEQUALITY, RANGE, EQUALITY = "an inequality", "a range", "an equality"


class Key(NamedTuple):
    """Names one member in all of the factory's models."""

    component: str
    member: Any = None

    def __str__(self) -> str:
        if self.member is None:
            return self.component
        parts = self.member if isinstance(self.member, tuple) else (self.member,)
        return f"{self.component}[{','.join(map(str, parts))}]"


# A member, and one of "body", "lower", "upper", "expr" and "value".
Slot = tuple[Key, str]


class Snapshot:
    """Attributes
    ----------
    forms : dict
        The form in each slot.
    kinds : dict
        In words, what each member is, apart from its numbers.
    members : dict
        The member of each key.
    """

    def __init__(self, model: Any, shapes: Shapes) -> None:
        self.model, self._shapes = model, shapes
        self.forms: dict[Slot, Form] = {}
        self.kinds: dict[Key, str] = {}
        self.members: dict[Key, Any] = {}
        self._names: dict[int, str] = {}
        self._keys: dict[int, Key] = {}
        self._pending: list[tuple[Key, Any]] = []
        for kind in (Constraint, Objective, Expression, Var, SOSConstraint):
            for member in active(model, kind):
                self._key_of(member)
        while self._pending:
            key, member = self._pending.pop()
            self.kinds[key] = self._read(key, member)

    def without_model(self) -> Self:
        """Let go of the model, so that many snapshots take little memory."""
        self.model, self.members = None, {}
        return self

    def _key_of(self, member: Any) -> Key | None:
        if id(member) in self._keys:
            return self._keys[id(member)]
        if not hasattr(member, "parent_component"):  # A unit.
            self.members[Key(f"unit {member}")] = member
            return Key(f"unit {member}")
        component = member.parent_component()
        if id(component) not in self._names:
            if component is None or component.model() is not self.model:
                if getattr(member, "is_variable_type", bool)():
                    raise ModelError(
                        f"The factory's model uses the variable {member.name}, which is not part "
                        "of it; create all variables on the model that is returned."
                    )
                return None
            self._names[id(component)] = component.name
        key = self._keys[id(member)] = Key(self._names[id(component)], member.index())
        self.members[key] = member
        self._pending.append((key, member))
        return key

    def _note(self, key: Key, **slots: Any) -> None:
        for part, node in slots.items():
            if type(node) in native_types and node is not None:
                self.forms[key, part] = {CONSTANT: (float(node),)}
            elif node is not None:
                self.forms[key, part] = self._shapes.form(node, self._key_of)

    def _read(self, key: Key, member: Any) -> str:
        if member.ctype is Constraint:
            return self._read_constraint(key, member)
        if member.ctype is SOSConstraint:
            order = sorted(member.get_items(), key=lambda item: item[1])
            return f"SOS{member.level} of {', '.join(variable.name for variable, _ in order)}"
        if member.ctype is Param or (member.is_variable_type() and member.fixed):
            self._note(key, value=value(member, exception=False))
            return "a Param" if member.ctype is Param else "fixed"
        if member.is_variable_type():
            bounds = {"lower": member.lower, "upper": member.upper}
            bounds = {side: bound for side, bound in bounds.items() if not is_open(bound)}
            self._note(key, **bounds)
            kind = "continuous" if member.is_continuous() else "integer"
            return f"{kind} with {' and '.join(bounds) or 'no'} bound"
        self._note(key, expr=member.expr)
        if member.ctype is Objective and member.active:
            return "minimised" if member.is_minimizing() else "maximised"
        return "an expression"

    def _read_constraint(self, key: Key, constraint: Any) -> str:
        lower, body, upper = constraint.to_bounded_expression()
        if isinstance(constraint.expr, EqualityExpression):
            self._note(key, body=body - upper)
            return EQUALITY
        if is_open(lower) or is_open(upper):
            excess = -1 if is_open(upper) else body - upper
            self._note(key, body=excess if is_open(lower) else lower - body)
            return INEQUALITY
        self._note(key, lower=lower, body=body, upper=upper)
        return RANGE
