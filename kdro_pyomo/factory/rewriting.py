"""Turn one of a factory's models into the model of all of them."""

from typing import Any

from pyomo.core import Any as AnyIndex
from pyomo.core import ComponentUID, Constraint, Expr_if, Integers, Param, Reals

from kdro_pyomo.errors import ModelError
from kdro_pyomo.factory.forms import CONSTANT, Shapes
from kdro_pyomo.factory.pattern import Pattern
from kdro_pyomo.factory.snapshot import EQUALITY, INEQUALITY, RANGE, Key, Slot, Snapshot

_RELATIONS = (EQUALITY, INEQUALITY, RANGE)


class Rewriter:
    """Puts a mutable Param in the place of each number that varies.

    Attributes
    ----------
    carriers : list
        For each such number, the Param or fixed Var of the model that now holds it.
    """

    def __init__(self, base: Snapshot, pattern: Pattern, shapes: Shapes, holder: Any) -> None:
        self.base, self.pattern, self.shapes = base, pattern, shapes
        self.carriers: list[Any] = [None] * len(pattern.usual)
        self._numbers = holder.number = Param(AnyIndex, mutable=True)
        varying = [slot for slot in pattern.slots if pattern.varies(slot)]
        rows = {key: None for key, _ in varying if pattern.kinds[key] in _RELATIONS}
        for key in rows:
            self._rewrite_constraint(key)
        for slot in varying:
            key, part = slot
            if part == "value":
                self.carriers[pattern.slots[slot][CONSTANT].columns[0]] = self._find(key)
            elif part == "expr":
                self._find(key).expr = self._expression(slot)
            elif key not in rows:
                self._rewrite_bounds(key)

    def _find(self, key: Key) -> Any:
        if key in self.base.members:
            return self.base.members[key]
        # A Param that only some of the models use.
        component = self.base.model.find_component(key.component)
        if getattr(component, "mutable", False) and key.member in component:
            member = self.base.members[key] = component[key.member]
            if (key, "value") in self.pattern.slots:
                member.set_value(self.pattern.slots[key, "value"][CONSTANT].usual[0])
            return member
        raise _partial(key)

    def _expression(self, slot: Slot) -> Any:
        total = 0
        for term, known in self.pattern.slots[slot].items():
            numbers: list[Any] = list(known.usual)
            for position, column in known.columns.items():
                self._numbers[column] = known.usual[position]
                numbers[position] = self.carriers[column] = self._numbers[column]
            built = self.shapes.build(term, iter(numbers), self._find)
            if known.optional and self.shapes.may_be_undefined(term):
                built = Expr_if(IF=numbers[0] == 0, THEN=0, ELSE=built)
            total = total + built
        return total

    def _rewrite_bounds(self, key: Key) -> None:
        """The bounds that were read include the domain's, which may be what varies."""
        variable, slots = self._find(key), [(key, "lower"), (key, "upper")]
        variable.domain = Reals if variable.is_continuous() else Integers
        variable.bounds = [self._expression(s) if s in self.pattern.slots else None for s in slots]

    def _rewrite_constraint(self, key: Key) -> None:
        kind, body = self.pattern.kinds[key], self._expression((key, "body"))
        if kind == RANGE:
            relation = self._expression((key, "lower")), body, self._expression((key, "upper"))
        else:
            relation = body == 0 if kind == EQUALITY else body <= 0
        if key in self.base.members:
            self.base.members[key].set_value(relation)
            return
        component = self.base.model.find_component(key.component)
        if component is None:
            path, _, name = str(ComponentUID(key.component)).rpartition(".")
            if (block := self.base.model.find_component(path) if path else self.base.model) is None:
                raise _partial(key)
            component = Constraint() if key.member is None else Constraint(AnyIndex)
            block.add_component(name, component)
        try:
            component[key.member] = relation
        except KeyError:
            if not hasattr(component, "add"):
                raise _partial(key) from None
            component.index_set().add(key.member)  # A ConstraintList that is longer elsewhere.
            component[key.member] = relation
        component[key.member].activate()
        if not all(block.active for block in _ancestors(component)):
            raise _partial(key)


def _ancestors(component: Any) -> list[Any]:
    parent = component.parent_block()
    return [] if parent is None else [parent, *_ancestors(parent)]


def _partial(key: Key) -> ModelError:
    return ModelError(
        f"The factory creates {key} at some points only; create the same blocks, index sets, "
        "variables and named expressions at all points."
    )
