"""One pass over the user's own part of a model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pyomo.core import Block, Constraint, Objective, SOSConstraint
from pyomo.core.base.block import BlockData

from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.components import distinct, leaves
from kdro_pyomo.scenarios.disjunctions import SAFE_STEP

_FIRST_STEPS = {
    "Disjunct": SAFE_STEP,
    "LogicalConstraint": "apply TransformationFactory('core.logical_to_linear') first",
    "Complementarity": "apply one of the 'mpec' transformations first",
    "Arc": "apply TransformationFactory('network.expand_arcs') first",
}
_FIRST_STEPS["Disjunction"] = _FIRST_STEPS["Disjunct"]


@dataclass(eq=False)
class Specification:
    """What a block was asked for, in terms of the model's scalar components.

    Attributes
    ----------
    loss : list or None
        The pieces; None where `objective` was taken over.
    first_stage : list or None
    rules : list of tuple
        A variable, and the affine expression that it equals.
    lift : callable or None
        Maps points of the domain to the values of `uncertain`, where those are derived data.
    containers : list
        The indexed Vars that are first-stage as a whole, with any members that they gain later.
    sign : int
        -1 where the loss is a maximised objective's negative, else 1.
    taken : list
        The constraints that the block has deactivated, to state them per scenario.
    bounds : list of tuple
        A first-stage variable, and the uncertain lower and upper bounds taken from it.
    """

    uncertain: list[Any]
    loss: list[Any] | None
    objective: Any
    first_stage: list[Any] | None
    treatments: list[Any]
    rules: list[tuple[Any, Any]]
    lift: Any = None
    containers: list[Any] = field(default_factory=list)
    sign: int = 1
    taken: list[Any] = field(default_factory=list)
    bounds: list[tuple[Any, Any, Any]] = field(default_factory=list)


class Robustifier(BlockData):
    """A block that states part of the model per scenario. A survey does not look inside it."""

    specification: Specification | None = None


def _members(block: Any, kind: type, only_active: bool = True) -> Iterator[Any]:
    """While an abstract model is instantiated, its later components do not exist yet."""
    for component in block.component_objects(kind, active=only_active or None, descend_into=False):
        if component.is_constructed():
            yield from (member for member in component.values() if member.active or not only_active)


def user_blocks(block: Any, only_active: bool = True) -> Iterator[Any]:
    """The active blocks from `block` down, with each `Robustifier` but nothing inside one."""
    yield block
    if not isinstance(block, Robustifier):
        for child in _members(block, Block, only_active):
            yield from user_blocks(child, only_active)


def robustifiers(model: Any, only_active: bool = True) -> list[Any]:
    blocks = user_blocks(model, only_active)
    return distinct(b for b in blocks if isinstance(b, Robustifier) and b.specification)


def _is_live(member: Any, model: Any) -> bool:
    """Whether it is still part of `model`, and on an active block there."""
    block = None if member.parent_component() is None else member.parent_block()
    while block is not None and block is not model and block.active:
        block = block.parent_block()
    return block is model


def taken_constraints(model: Any) -> list[Any]:
    """Those that are inactive only because a block states them per scenario."""
    held = [c for block in robustifiers(model) for c in block.specification.taken]
    # A Reference brings a constraint in from wherever it is.
    referenced = {
        id(member)
        for block in user_blocks(model)
        if held and not isinstance(block, Robustifier)
        for component in block.component_objects(Constraint, descend_into=False)
        if component.is_reference()
        for member in component.values()
    }
    return [c for c in held if id(c) in referenced or _is_live(c, model)]


def active(block: Any, kind: type) -> list[Any]:
    """The active members of one kind in the user's own part of `block`."""
    parts = (part for part in user_blocks(block) if not isinstance(part, Robustifier))
    return distinct(member for part in parts for member in _members(part, kind))


class Survey:
    """The model's constraints, those that blocks have taken included, with their leaves."""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, BlockData):
            raise ModelError(f"The model is {model!r}; pass a ConcreteModel or one of its blocks.")
        self.model, self.robustifiers = model, robustifiers(model)
        self.disjuncts: list[Any] = []
        for block in user_blocks(model):
            if not isinstance(block, Robustifier):
                self._check_components(block)
        every = [*taken_constraints(model), *active(model, Constraint)]
        self.constraints = {id(constraint): constraint for constraint in every}
        self.leaves = {key: leaves(c.expr) for key, c in self.constraints.items()}
        self.objectives = active(model, Objective)
        self.ordered_sets = active(model, SOSConstraint)

    def _check_components(self, block: Any) -> None:
        for component in block.component_objects(descend_into=False):
            kind = component.ctype.__name__ if component.is_constructed() else ""
            if kind == "ContinuousSet" and "scheme" not in component.get_discretization_info():
                raise ModelError(
                    f"The ContinuousSet {component.name} is not discretised; apply "
                    "TransformationFactory('dae.collocation') or 'dae.finite_difference', and "
                    "any reduction of the controls, before adding the block."
                )
            if kind in _FIRST_STEPS and any(member.active for member in component.values()):
                raise ModelError(f"The {kind} {component.name} is active; {_FIRST_STEPS[kind]}.")
            if kind == "Disjunct":
                inside = {"ctype": component.ctype, "descend_into": (Block, component.ctype)}
                for disjunct in component.values():
                    self.disjuncts += [disjunct, *disjunct.component_data_objects(**inside)]
