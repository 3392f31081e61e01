"""Check the arguments that refer to the model, and turn them into a specification."""

from collections.abc import Iterator, ValuesView
from typing import Any

import numpy as np
from pyomo.core import BooleanVar, Objective, Var
from pyomo.core.base.component import ComponentBase
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice

from kdro_pyomo.block.emission import units_of
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.components import distinct, is_rule, members, names_of, uncertain_members
from kdro_pyomo.scenarios.survey import Specification, active
from kdro_pyomo.scenarios.treatments import AffineRule, Treatment


def read_specification(
    block: Any,
    index: tuple[Any, ...],
    uncertain: Any,
    loss: Any,
    first_stage: Any,
    constraints: Any,
    lift: Any,
) -> Specification:
    """Functions of the parent and the block's index stand for components not yet constructed."""
    parent = block.parent_block()
    uncertain, loss, first_stage, constraints = (
        given(parent, *index) if is_rule(given) else given
        for given in (uncertain, loss, first_stage, constraints)
    )
    # An iterator can be read only once.
    first_stage = None if first_stage is None else as_list(first_stage)
    constraints = as_list(constraints)
    if uncertain is None:
        raise ModelError("uncertain is missing; list the mutable Params or fixed Vars that vary.")
    data = uncertain_members(uncertain, parent)
    listed = as_list(first_stage) + constraints
    rules = _decision_rules(block, [item for item in listed if isinstance(item, AffineRule)], data)
    shared, containers = None, []
    if first_stage is not None or rules:
        plain = [item for item in as_list(first_stage) if not isinstance(item, AffineRule)]
        ruled = {id(variable) for variable, _ in rules}
        shared = [v for v in _variables(plain, "first_stage", parent) if id(v) not in ruled]
        containers = _whole(plain, parent, [variable for variable, _ in rules])
        shared += [*block.offset.values(), *block.gain.values()]
    treatments = _treatments([c for c in constraints if not isinstance(c, AffineRule)], parent)
    objective = _objective(parent) if loss is None else None
    pieces = None if loss is None else loss_pieces(loss, parent)
    sign = 1 if objective is None or objective.is_minimizing() else -1
    return Specification(data, pieces, objective, shared, treatments, rules, lift, containers, sign)


def as_list(given: Any) -> list[Any]:
    if isinstance(given, list | tuple | np.ndarray | Iterator | ValuesView):
        return list(given)
    return [] if given is None else [given]


def _variables(given: Any, name: str, parent: Any) -> list[Any]:
    found = distinct(map(_as_binary, members(given, name, parent)))
    if wrong := [member for member in found if not getattr(member, "is_variable_type", bool)()]:
        raise ModelError(f"{name} holds {names_of(wrong)}; pass variables only.")
    return found


def _as_binary(member: Any) -> Any:
    """A Boolean variable, such as a Disjunct's indicator, stands for its binary."""
    binary = member.get_associated_binary() if member.ctype is BooleanVar else None
    return member if binary is None else binary


def _whole(given: list[Any], parent: Any, ruled: list[Any]) -> list[Any]:
    split = {id(variable.parent_component()) for variable in ruled}
    found = [parent.find_component(item) if isinstance(item, str) else item for item in given]
    whole = [item for item in found if isinstance(item, Var) and not item.is_reference()]
    return [item for item in whole if id(item) not in split]


def _treatments(given: list[Any], parent: Any) -> list[Treatment]:
    for item in given:
        if not isinstance(item, Treatment):
            raise ModelError(
                f"constraints holds {item}; wrap each in kd.Chance, kd.InExpectation or kd.Soft. "
                "A constraint that is not listed holds in every scenario."
            )
    return [item.resolved(parent) for item in given]


def _decision_rules(block: Any, rules: list[AffineRule], uncertain: list[Any]) -> list[Any]:
    equations = []
    for rule in rules:
        for variable in _variables(rule.variables, "AffineRule", block.parent_block()):
            if variable.fixed:
                continue
            if not variable.is_continuous():
                raise ModelError(f"AffineRule got the integer {variable.name}; list it plainly.")
            if variable.name in block.offset:
                raise ModelError(f"{variable.name} is in two AffineRules; keep one of them.")
            offset, unit = block.offset[variable.name], units_of(variable)
            offset.set_value(variable.value or 0.0)
            total = offset
            for member in rule.inputs(variable, uncertain, block.parent_block()):
                gain, per = block.gain[variable.name, member.name], units_of(member)
                gain.set_value(0.0)
                total = total + gain * (member if per is None else member / per)
            equations.append((variable, total if unit is None else total * unit))
    return equations


def _objective(parent: Any) -> Any:
    found = active(parent, Objective) or active(parent.model(), Objective)
    if len(found) != 1:
        raise ModelError(
            f"The block takes over one active objective, but the model has {names_of(found)}; "
            "leave exactly one active, or pass loss=... and use the block's `risk`."
        )
    return found[0]


def loss_pieces(loss: Any, parent: Any) -> list[Any]:
    pieces: list[Any] = []
    for item in as_list(loss):
        named = isinstance(item, str | ComponentBase | IndexedComponent_slice)
        pieces += members(item, "loss", parent) if named else [item]
    for piece in pieces:
        if not isinstance(piece, int | float | np.number) and not _is_numeric(piece):
            raise ModelError(f"loss holds {piece}; pass a numeric expression or a list of them.")
    if not pieces:
        raise ModelError("loss is an empty list; pass at least one expression.")
    return [float(piece) if isinstance(piece, np.number) else piece for piece in pieces]


def _is_numeric(piece: Any) -> bool:
    return getattr(piece, "is_numeric_type", bool)()
