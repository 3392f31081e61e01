"""What a model must satisfy to be stated per scenario. Each check raises `ModelError`."""

from typing import Any

from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.components import is_free, leaves, names_of
from kdro_pyomo.scenarios.survey import Specification, Survey


def still_as_specified(specification: Specification) -> None:
    if loose := [member for member in specification.uncertain if is_free(member)]:
        raise ModelError(
            f"The uncertain Var {names_of(loose)} is not fixed; fix it to any value, "
            "or make it a mutable Param."
        )
    again = "call the block's remove(), and add it again"
    objective = specification.objective
    if objective is not None and objective.is_minimizing() != (specification.sign > 0):
        raise ModelError(f"{objective.name} changed its sense after the block took it; {again}.")
    listed = [c for treatment in specification.treatments for c in treatment.constraints]
    for member in [*specification.uncertain, *listed]:
        if member.parent_component() is None or member.parent_block() is None:
            raise ModelError(
                f"{member.name}, which the block was given, is no longer on the model. "
                f"Keep a reference to the model while you use its block; or {again}."
            )


def staged(specification: Specification, sources: list[Any]) -> None:
    """`sources` are the constraints and bounded variables that depend on the data."""
    if sources and specification.first_stage is None:
        raise ModelError(
            f"The uncertain data enter {names_of(sources)}, so the block must know which "
            "variables are decided before those data are known. Pass first_stage=[...]; "
            "all other variables get a copy per scenario."
        )


def data_in_use(specification: Specification, used: dict[int, Any]) -> None:
    # An indexed component may be used in part, as a time series is without its start.
    in_use = {id(m.parent_component()) for m in specification.uncertain if id(m) in used}
    idle = [m for m in specification.uncertain if id(m.parent_component()) not in in_use]
    if idle and specification.lift is None:
        raise ModelError(
            f"The uncertain {names_of(idle)} occurs in neither the loss nor a constraint "
            "or bound. A value computed from it while the model was built is a plain "
            "number; write that as an Expression, or use kd.from_factory."
        )
    if not in_use:
        raise ModelError(
            f"No number in the loss, a constraint or a bound changes with "
            f"{', '.join(specification.lift.columns)}; have the factory use its arguments."
        )


def copyable(
    specification: Specification, survey: Survey, used: dict[int, Any], own: list[Any]
) -> None:
    """`used` holds the scenario's leaves, and `own` those that are copied."""
    copied, uncertain = set(map(id, own)), set(map(id, specification.uncertain))
    for ordered in survey.ordered_sets:
        if not copied.isdisjoint(map(id, ordered.get_variables())):
            raise ModelError(
                f"The SOS constraint {ordered.name} holds per-scenario variables; write it "
                "with binary variables (for Piecewise, pw_repn='INC')."
            )
    for block in survey.robustifiers:
        if id(block.bound) in used:
            raise ModelError(
                f"{block.name}.risk is in a loss, or in a constraint with uncertain data or "
                "per-scenario variables. Use it with first-stage variables only."
            )
        theirs = block.specification.uncertain
        if both := [m for m in theirs if id(m) in used and id(m) not in uncertain]:
            raise ModelError(
                f"This block's scenarios use {names_of(both)}, which belongs to the block "
                f"{block.name}; list all data that meet in a loss or constraint in one block."
            )


def kept_apart(templates: dict[str, Any], objectives: list[Any]) -> None:
    """What varies by scenario in one of these named blocks has no single value for others."""
    for name, template in templates.items():
        for objective in objectives:
            used = leaves(objective.expr)
            if nominal := [x for x in template.uncertain + template.own if id(x) in used]:
                raise ModelError(
                    f"The objective {objective.name} uses {names_of(nominal)}, which varies by "
                    f"scenario in {name}; move those terms into the loss, and use {name}.risk."
                )
        for rival, other in templates.items():
            # States follow from the decision, so copies of them agree; choices need not.
            theirs = set(map(id, other.shared + (other.own if template.freedom else [])))
            if rival != name and (clash := [v for v in template.own if id(v) in theirs]):
                raise ModelError(
                    f"{name} chooses {names_of(clash)} per scenario, and {rival} uses it too. "
                    "List it in both first_stage, or use one block, with kd.Chance or "
                    "kd.InExpectation for the second risk."
                )
