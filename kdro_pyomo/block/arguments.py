"""Check a block's arguments, and turn them into a specification and a setting."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from pyomo.core import Objective
from pyomo.core.base.component import ComponentBase

from kdro_pyomo.ambiguity import AmbiguitySet, Mean
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import Array, as_points, as_weights, column_labels, merge_duplicates
from kdro_pyomo.block.emission import units_of
from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import DataError, ModelError, SizeLimitError
from kdro_pyomo.features import Features
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.scenarios.components import distinct, is_rule, members, names_of, uncertain_members
from kdro_pyomo.scenarios.labels import match_labels
from kdro_pyomo.scenarios.survey import Specification, active
from kdro_pyomo.scenarios.treatments import AffineRule, Treatment

MAX_SAMPLE_ENTRIES = 100_000_000

_KINDS = {
    "domain": (Domain, "kd.Box.around(samples)"),
    "ambiguity": (AmbiguitySet, "kd.MMDBall(0.1)"),
    "kernel": (Kernel, "kd.Gaussian()"),
    "features": (Features, "kd.Exact()"),
    "measure": (Mean, "kd.CVaR(0.05)"),
}


def check_kinds(**arguments: Any) -> None:
    for name, given in arguments.items():
        kind, example = _KINDS[name]
        if not isinstance(given, kind):
            raise DataError(f"{name} is {given!r}; pass something like {name}={example}.")


def read_points(table: Any, name: str, columns: list[str], aliases: list[list[Hashable]]) -> Array:
    """Points with one column for each of `columns`, matched by label if the table has labels."""
    if isinstance(table, dict):
        import pandas as pd

        table = pd.DataFrame(table)
    if (labels := column_labels(table)) is not None:
        table = table.iloc[:, match_labels(labels, columns, aliases)]
    if getattr(table, "size", 0) > MAX_SAMPLE_ENTRIES:
        raise SizeLimitError(
            f"{name} holds {table.size:,} values, past the limit of {MAX_SAMPLE_ENTRIES:,}; "
            "thin the rows."
        )
    return as_points(table, name, len(columns))


def read_observations(block: Any, samples: Any, weights: Any) -> tuple[Array, Array]:
    points = read_points(samples, "samples", block.columns, block.aliases)
    return points, as_weights(weights, len(points))


def bind_domain(block: Any, domain: Domain, points: Array) -> Domain:
    select = partial(match_labels, names=block.columns, aliases=block.aliases)
    return domain.bind(points, select, block.columns)


def read_setting(
    block: Any, observations: tuple[Array, Array], domain: Domain, **choices: Any
) -> Setting:
    bound = bind_domain(block, domain, observations[0])
    return Setting(Sample(*merge_duplicates(*observations)), bound, **choices)


def read_specification(
    block: Any, uncertain: Any, loss: Any, first_stage: Any, constraints: Any, lift: Any
) -> Specification:
    """Functions stand for components that an abstract model does not have yet."""
    parent = block.parent_block()
    if parent is None:
        raise ModelError("DRORobustify is on no model; assign it, as in m.dro = DRORobustify(...).")
    uncertain, loss, first_stage, constraints = (
        given(parent) if is_rule(given) else given
        for given in (uncertain, loss, first_stage, constraints)
    )
    data = uncertain_members(uncertain, parent)
    listed = _as_list(first_stage) + _as_list(constraints)
    rules = _decision_rules(block, [item for item in listed if isinstance(item, AffineRule)], data)
    shared = None
    if first_stage is not None or rules:
        plain = [item for item in _as_list(first_stage) if not isinstance(item, AffineRule)]
        ruled = {id(variable) for variable, _ in rules}
        shared = [v for v in _variables(plain, "first_stage", parent) if id(v) not in ruled]
        shared += [*block.offset.values(), *block.gain.values()]
    treatments = _treatments(
        [c for c in _as_list(constraints) if not isinstance(c, AffineRule)], parent
    )
    objective = _objective(parent) if loss is None else None
    pieces = None if loss is None else _pieces(loss)
    return Specification(data, pieces, objective, shared, treatments, rules, lift)


def _as_list(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _variables(given: Any, name: str, parent: Any) -> list[Any]:
    found = distinct(members(given, name, parent))
    if wrong := [member for member in found if not getattr(member, "is_variable_type", bool)()]:
        raise ModelError(f"{name} holds {names_of(wrong)}; pass variables only.")
    return found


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
            offset, unit = block.offset[variable.name], units_of(variable)
            offset.set_value(variable.value or 0.0)
            total = offset
            for member in rule.inputs(variable, uncertain):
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


def _pieces(loss: Any) -> list[Any]:
    pieces = []
    for item in _as_list(loss):
        indexed = isinstance(item, ComponentBase) and item.is_indexed()
        pieces += list(item.values()) if indexed else [item]
    for piece in pieces:
        if not isinstance(piece, int | float | np.number) and not _is_numeric(piece):
            raise ModelError(f"loss holds {piece}; pass a numeric expression or a list of them.")
    if not pieces:
        raise ModelError("loss is an empty list; pass at least one expression.")
    return [float(piece) if isinstance(piece, np.number) else piece for piece in pieces]


def _is_numeric(piece: Any) -> bool:
    return getattr(piece, "is_numeric_type", bool)()
