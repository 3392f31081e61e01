"""The changes that a block makes to the user's own components, and their undoing."""

from kdro_pyomo.scenarios.survey import Specification
from kdro_pyomo.scenarios.template import Template


def take_over(template: Template) -> None:
    """Switch off the nominal objective, rows and bounds that the scenarios replace."""
    specification = template.specification
    if specification.objective is not None:
        specification.objective.deactivate()
    known = set(map(id, specification.taken))
    for constraint in template.constraints:
        if id(constraint) not in known:
            specification.taken.append(constraint)
        constraint.deactivate()
    own = set(map(id, template.own))
    specification.bounds = [entry for entry in template.bounds if id(entry[0]) not in own]
    for variable, lower, upper in specification.bounds:
        if lower is not None:
            variable.setlb(None)
        if upper is not None:
            variable.setub(None)


def hand_back(specification: Specification, others: list[Specification]) -> None:
    """Undo `take_over`, except for what one of the `others` has taken too."""
    if specification.objective is not None:
        specification.objective.activate()
    held = {id(constraint) for other in others for constraint in other.taken}
    for constraint in specification.taken:
        if id(constraint) not in held:
            constraint.activate()
    held = {id(entry[0]) for other in others for entry in other.bounds}
    for variable, lower, upper in specification.bounds:
        if lower is not None and id(variable) not in held:
            variable.setlb(lower)
        if upper is not None and id(variable) not in held:
            variable.setub(upper)
    specification.taken, specification.bounds = [], []
