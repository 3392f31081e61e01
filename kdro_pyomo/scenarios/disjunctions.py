"""Refuse reformulated disjunctions in which the nominal data have become plain numbers."""

from typing import Any

from pyomo.core import Block, Constraint, TransformationFactory

from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.components import leaves

SAFE_STEP = (
    "apply TransformationFactory('gdp.bigm') with a bigM of your own that holds on the whole "
    "domain, or transform inside the function given to kd.from_factory"
)


def check_disjuncts(disjuncts: list[Any], uncertain: list[Any], bounded: list[Any]) -> None:
    """`bounded` holds the variables with uncertain bounds."""
    data = set(map(id, uncertain))
    doubtful = data | set(map(id, bounded))
    for disjunct in disjuncts:
        if disjunct.transformation_block is None:
            continue
        method = _method(disjunct)
        for constraint in disjunct.component_data_objects(Constraint, descend_into=Block):
            lower, body, upper = constraint.to_bounded_expression()
            # An estimated M keeps a constraint's bounds symbolic, but not its body.
            used = leaves(body) if method == "bigm" else leaves(lower, body, upper)
            causes = [leaf for key, leaf in used.items() if key in doubtful]
            if causes and not _is_symbolic(method, constraint):
                cause = ("" if id(causes[0]) in data else "the bounds of ") + causes[0].name
                raise ModelError(
                    f"gdp.{method} has fixed numbers in {constraint.name} at the nominal value "
                    f"of {cause}, so they do not hold on the whole domain. Build the model "
                    f"again, and {SAFE_STEP}."
                )
        # It leaves no trace of a Param that stood in a bound, so no such model can be trusted.
        if method == "hull" and not all(member.is_variable_type() for member in uncertain):
            raise ModelError(
                f"gdp.hull has replaced the bounds of the variables in {disjunct.name} by their "
                f"nominal values, and any uncertain Param in them is lost. Build the model again, "
                f"and {SAFE_STEP}."
            )


def _method(disjunct: Any) -> str:
    """Pyomo names the block that holds a reformulation after the transformation."""
    holder = disjunct.transformation_block.parent_block()
    names = [holder.local_name]
    for block in holder.model().component_objects(Block, descend_into=False):
        names.append(block.local_name if "pretransformation" in block.local_name else "")
    known = ("bound_pretransformation", "mbigm", "bigm", "hull", "binary_multiplication")
    return next((m for m in known if any(f"_{m}_" in name for name in names)), holder.local_name)


def _is_symbolic(method: str, constraint: Any) -> bool:
    if method != "bigm":
        return method == "binary_multiplication"
    try:
        sides = TransformationFactory("gdp.bigm").get_M_value_src(constraint)
    except KeyError:  # It was inactive, so nothing was made of it.
        return True
    return all(number is None or source is not None for number, source, _ in sides)
