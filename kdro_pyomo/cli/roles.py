"""The roles that the user gives to a model's variables and constraints, by name."""

from dataclasses import dataclass, field
from typing import Any, Self

from pyomo.common.log import LoggingIntercept
from pyomo.core import Constraint, Var

import kdro_pyomo as kd
from kdro_pyomo.cli.options import split_names
from kdro_pyomo.cli.wording import listed
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios.components import members


@dataclass(frozen=True)
class Roles:
    """Names only, so that a saved decision can hold them. No `first_stage` means all variables."""

    uncertain: list[str]
    first_stage: list[str] = field(default_factory=list)
    chance: dict[str, float] = field(default_factory=dict)
    soft: dict[str, float] = field(default_factory=dict)
    in_expectation: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, options: Any, uncertain: list[str]) -> Self:
        first_stage, in_mean = map(split_names, (options.first_stage, options.in_expectation))
        return cls(uncertain, first_stage, dict(options.chance), dict(options.soft), in_mean)

    def add_block(self, model: Any, data: dict[str, Any], **settings: Any) -> Any:
        """Give the model its block. `data` holds the members that `uncertain` names."""
        rows = {
            f"--{option}": {name: _named(model, name, Constraint, f"--{option}") for name in names}
            for option, names in [
                ("chance", self.chance),
                ("soft", self.soft),
                ("in-expectation", self.in_expectation),
            ]
        }
        treatments = [kd.Chance(rows["--chance"][name], p) for name, p in self.chance.items()]
        treatments += [kd.Soft(rows["--soft"][name], price) for name, price in self.soft.items()]
        treatments += map(kd.InExpectation, rows["--in-expectation"].values())
        block = kd.DRORobustify(
            uncertain=[data[name] for name in self.uncertain],
            first_stage=[_named(model, n, Var, "--first-stage") for n in self.first_stage] or None,
            constraints=treatments,
            **settings,
        )
        name = "dro"
        while hasattr(model, name):
            name += "_"
        try:
            # Pyomo would log the error that is about to be shown.
            with LoggingIntercept(module="pyomo.core"):
                model.add_component(name, block)
        except ModelError as error:
            if self.first_stage or "first_stage=" not in str(error):
                raise
            raise ModelError(
                "The uncertain data enter a constraint or bound, so it matters which variables "
                "are decided before those data are known. Name them with --first-stage; the "
                f"others adapt to each scenario. The candidates: {_candidates(model, Var)}."
            ) from None
        return block


def _find(model: Any, name: str) -> Any:
    """The component or member of this name; None if there is none, or the name is malformed."""
    try:
        return model.find_component(name)
    except Exception:  # Pyomo's name parser raises many kinds, AssertionError among them.
        return None


def _named(model: Any, name: str, kind: type, option: str) -> list[Any]:
    component = _find(model, name)
    found = [] if component is None else list(members(component, option))
    if not found or any(getattr(member, "ctype", None) is not kind for member in found):
        raise ModelError(
            f"{option} names {name!r}, which is no {kind.__name__} of the model; choose from "
            f"{_candidates(model, kind)}."
        )
    return found


def _candidates(model: Any, kind: type) -> str:
    components = model.component_objects(kind, active=True)
    names = [c.name for c in components if not all(getattr(m, "fixed", False) for m in c.values())]
    return listed(names, 30)
