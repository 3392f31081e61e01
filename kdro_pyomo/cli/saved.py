"""Read a saved decision, and put it into a model."""

import json
import math
from pathlib import Path
from typing import Any

from pyomo.core import Constraint, Var, value

from kdro_pyomo.cli.answer import FORMAT, VERSION
from kdro_pyomo.cli.roles import Roles
from kdro_pyomo.cli.wording import listed
from kdro_pyomo.errors import DataError, ModelError
from kdro_pyomo.scenarios.components import leaves
from kdro_pyomo.scenarios.survey import active

TOLERANCE = 1e-5
_REMEDY = "give a file from `kdro solve --output`."


def read_decision(path: Path) -> tuple[dict[str, float], Roles]:
    """The first-stage values by name, and the roles under which they were found."""
    try:
        # As bytes, since a shell's > may have saved UTF-16 or a byte-order mark.
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}); check the path.") from None
    except ValueError as error:
        raise DataError(f"{path} is not JSON ({error}); {_REMEDY}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise DataError(f"{path} is no saved decision; {_REMEDY}")
    if content.get("version") not in range(1, VERSION + 1):
        raise DataError(
            f"{path} has version {content.get('version')!r}, and this release reads up to "
            f"{VERSION}; pip install --upgrade kdro-pyomo."
        )
    decision, roles = content.get("decision"), content.get("roles")
    if not isinstance(decision, dict) or not isinstance(roles, dict):
        raise DataError(
            f"{path} holds no decision (its status is {content.get('status')}); {_REMEDY}"
        )
    known = {key: roles.get(key, empty) for key, empty in vars(Roles([])).items()}
    faults = [f"decision.{name}" for name, item in decision.items() if not _is_number(item)]
    faults += [f"roles.{key}" for key, item in known.items() if not _fits(item, key)]
    if faults:
        raise DataError(f"{path} has a wrong entry for {listed(faults)}; correct it, or {_REMEDY}")
    return decision, Roles(**known)


def _is_number(item: Any) -> bool:
    return type(item) in (int, float) and math.isfinite(item)


def _fits(item: Any, key: str) -> bool:
    if key in ("chance", "soft"):
        return isinstance(item, dict) and all(map(_is_number, item.values()))
    names = isinstance(item, list) and all(isinstance(name, str) for name in item)
    return names and (bool(item) or key != "uncertain")


def impose(model: Any, block: Any, decision: dict[str, float]) -> None:
    """Set the decision. One that does not fit the model would get a score that means nothing."""
    variables = {v.name: v for v in model.component_data_objects(Var, descend_into=True)}
    unknown = [name for name in decision if name not in variables]
    unset = [variable.name for variable in block.read().shared if variable.name not in decision]
    if unknown or unset:
        problem = f"names {listed(unknown)}, which the model lacks" if unknown else ""
        raise ModelError(
            f"The decision {problem or f'has no value for {listed(unset)}'}; give the model that "
            "it was made for, or solve again."
        )
    broken = []
    for name, number in decision.items():
        variable = variables[name]
        low, high = (variable.value, variable.value) if variable.fixed else variable.bounds
        whole = variable.is_continuous() or abs(number - round(number)) <= TOLERANCE
        if not (whole and _within(number, low, high, 0)):
            broken.append(f"the bounds or domain of {name}")
        variable.set_value(number, skip_validation=True)
    # The block has switched off the uncertain constraints; those of the first stage remain.
    for constraint in active(model, Constraint):
        free = [x for x in leaves(constraint.expr).values() if not x.is_fixed()]
        if free and all(variable.name in decision for variable in free):
            body, size = value(constraint.body, exception=False), max(abs(x.value) for x in free)
            if body is None or not _within(body, constraint.lb, constraint.ub, size):
                broken.append(constraint.name)
    if broken:
        raise ModelError(
            f"The decision breaks {listed(broken)} whatever the data; give the model that it was "
            "made for, or solve again."
        )


def _within(number: float, low: float | None, high: float | None, size: float) -> bool:
    slack = TOLERANCE * max(1, size, abs(number))
    return (low is None or number >= low - slack) and (high is None or number <= high + slack)
