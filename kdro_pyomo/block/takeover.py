"""The changes that a block makes to the user's own components, and their undoing."""

from typing import Any

from kdro_pyomo.scenarios.bounds import still_taken
from kdro_pyomo.scenarios.survey import Specification, robustifiers
from kdro_pyomo.scenarios.template import Template


def _ledger(model: Any) -> list[Specification]:
    """Kept on the model, because Pyomo does not tell a block that it is being deleted."""
    return model.model().private_data("kdro_pyomo").setdefault("specifications", [])


def take_over(template: Template) -> None:
    """Switch off the nominal objective, rows and bounds that the scenarios replace."""
    specification = template.specification
    if specification not in (ledger := _ledger(template.model)):
        ledger.append(specification)
    if specification.objective is not None:
        specification.objective.deactivate()
    known = set(map(id, specification.taken))
    for constraint in template.constraints:
        if id(constraint) not in known:
            known.add(id(constraint))
            specification.taken.append(constraint)
        constraint.deactivate()
    own = set(map(id, template.own))
    specification.bounds = [entry for entry in template.bounds if id(entry[0]) not in own]
    for variable, lower, upper in specification.bounds:
        if lower is not None:
            variable.setlb(None)
        if upper is not None:
            variable.setub(None)


def hand_back(specification: Specification, model: Any) -> None:
    """Undo `take_over`, except for what another block has taken too."""
    ledger = _ledger(model)
    if specification in ledger:
        ledger.remove(specification)
    others = [b.specification for b in robustifiers(model) if b.specification is not specification]
    if specification.objective is not None:
        specification.objective.activate()
    held = {id(constraint) for other in others for constraint in other.taken}
    for constraint in specification.taken:
        if id(constraint) not in held and constraint.parent_component() is not None:
            constraint.activate()
    held = {id(entry[0]) for other in others for entry in other.bounds}
    for variable, lower, upper in map(still_taken, specification.bounds):
        if lower is not None and id(variable) not in held:
            variable.setlb(lower)
        if upper is not None and id(variable) not in held:
            variable.setub(upper)
    specification.taken, specification.bounds = [], []


def reclaim(model: Any) -> None:
    """Hand back what blocks had taken that were deleted or replaced without `remove`."""
    present = [block.specification for block in robustifiers(model, only_active=False)]
    for specification in list(_ledger(model)):
        if specification not in present:
            hand_back(specification, model)
