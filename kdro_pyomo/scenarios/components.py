"""Resolve what users pass for components, and find the components of an expression."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from pyomo.common.numeric_types import native_types
from pyomo.core import Param, Var, value
from pyomo.core.base.component import ComponentBase
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice

from kdro_pyomo.errors import ModelError


def members(given: Any, name: str, block: Any = None) -> Iterator[Any]:
    """The scalar members of a component, a slice, a name on `block`, or a list of those."""
    if isinstance(given, str) and block is not None:
        if (found := block.find_component(given)) is None:
            raise ModelError(f"{name} names {given!r}, which the model does not have.")
        yield from members(found, name)
    elif isinstance(given, ComponentBase):
        if given.is_reference():
            yield from members(list(given.values()), name, block)
        elif block is not None and given.model() is not block.model():
            raise ModelError(
                f"{name} holds {given.name}, which belongs to another model, such as the one "
                "this was cloned from; pass this model's own component, or its name."
            )
        elif given.is_indexed():
            yield from (given[index] for index in _indices(given))
        else:
            yield given
    elif isinstance(given, IndexedComponent_slice | Iterable) and not isinstance(given, str):
        for item in given.values() if isinstance(given, Mapping) else given:
            yield from members(item, name, block)
    else:
        number = " An immutable Param is a plain number; declare it with mutable=True."
        raise ModelError(
            f"{name} holds {given!r}, which is no Pyomo component."
            + (number if isinstance(given, int | float) else " Pass components or slices.")
        )


def _indices(component: Any) -> list[Any]:
    """A Param with a default, or with no values yet, has members that `keys` would skip."""
    if component.ctype is Param and component.index_set().isfinite():
        valued = any(value(x, exception=False) is not None for x in component.sparse_values())
        if not valued or component.default() is not Param.NoValue:
            return list(component.index_set())
    return list(component.keys())


def is_rule(given: Any) -> bool:
    """Whether this is a Python function; Pyomo's own objects are callable too."""
    return isinstance(given, FunctionType | MethodType | partial)


def distinct(components: Iterable[Any]) -> list[Any]:
    return list({id(component): component for component in components}.values())


def uncertain_members(given: Any, block: Any) -> list[Any]:
    """The mutable Params and fixed Vars that `given` stands for."""
    for item in given if isinstance(given, list | tuple) else [given]:
        item = block.find_component(item) if isinstance(item, str) else item
        _require_mutable(item)
    found = list(members(given, "uncertain", block))
    for member in found:
        if member.ctype not in (Param, Var) and not getattr(member, "is_variable_type", bool)():
            raise ModelError(f"uncertain holds {member.name}; pass mutable Params or fixed Vars.")
        _require_mutable(member)
    if not found:
        raise ModelError("uncertain is empty; list the mutable Params or fixed Vars that vary.")
    counts = Counter(map(id, found))
    if twice := distinct(member for member in found if counts[id(member)] > 1):
        raise ModelError(f"uncertain lists {names_of(twice)} twice; list each value once.")
    return found


def _require_mutable(item: Any) -> None:
    if isinstance(item, Param) and not item.mutable and not item.is_reference():
        raise ModelError(
            f"The uncertain Param {item.name} is immutable, so it is already a plain number "
            "in every expression. Declare it with mutable=True, or use kd.from_factory."
        )


def aliases(member: Any) -> list[Hashable]:
    """The labels, besides its full name, by which a column may refer to a member."""
    return [member.local_name] + ([] if member.index() is None else [member.index()])


def names_of(components: Iterable[Any], limit: int = 6) -> str:
    every = list(components)
    shown = ", ".join(component.name for component in every[:limit]) or "nothing"
    return shown + (f" and {len(every) - limit} more" if len(every) > limit else "")


def leaves(*expressions: Any) -> dict[int, Any]:
    """The Vars and mutable Params in the expressions, by id, in a repeatable order."""
    found: dict[int, Any] = {}
    seen: set[int] = set()
    stack = list(expressions)
    while stack:
        node = stack.pop()
        if type(node) in native_types or id(node) in seen:
            continue
        seen.add(id(node))
        if node.is_expression_type():
            stack.extend(reversed(node.args))
        elif node.is_variable_type() or (node.is_parameter_type() and not node.is_constant()):
            found[id(node)] = node
    return found


def involves(expression: Any, ids: set[int]) -> bool:
    return type(expression) not in native_types and not ids.isdisjoint(leaves(expression))


def is_free(leaf: Any) -> bool:
    return leaf.is_variable_type() and not leaf.fixed
