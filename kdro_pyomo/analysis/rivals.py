"""The decisions that a Kernel DRO decision is compared with, each on its own copy of the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core import value

import kdro_pyomo  # `solve` lies a layer above, so it is looked up when it is called.
from kdro_pyomo.ambiguity import AnyDistribution, Empirical, KernelCVaR, Mean
from kdro_pyomo.arrays import Array
from kdro_pyomo.domains import Points
from kdro_pyomo.errors import (
    InfeasibleError,
    KDROError,
    ModelError,
    SolverUnavailableError,
    UnboundedError,
)
from kdro_pyomo.scenarios.components import names_of
from kdro_pyomo.scenarios.survey import Survey
from kdro_pyomo.solving.result import Result

NOMINAL, AVERAGE, ROBUST, WORST = NAMES = ("nominal", "sample average", "Kernel DRO", "worst case")


@dataclass(frozen=True)
class Rival:
    """A copy of the model that holds one decision; `result` is None if there is no such one."""

    model: Any
    block: Any
    result: Result | None
    status: str
    note: str


def only_block(model: Any) -> Any:
    """The one `DRORobustify` block of a model."""
    blocks = Survey(model).robustifiers if hasattr(model, "component_objects") else []
    if len(blocks) != 1:
        raise ModelError(
            f"A comparison needs a Pyomo model with one DRORobustify block, and this has "
            f"{names_of(blocks)}; add a block, or remove all but one."
        )
    return blocks[0]


def solve_rivals(model: Any, **options: Any) -> dict[str, Rival]:
    """Each of `NAMES`, solved with the `options` of `kd.solve`."""
    # The block's own problem comes first: a fault there is the caller's, and raises.
    robust = _solve(model, ROBUST, options)
    return {name: robust if name == ROBUST else _solve(model, name, options) for name in NAMES}


def _solve(original: Any, name: str, options: dict[str, Any]) -> Rival:
    model = original.model().clone()
    block, note = only_block(model), ""
    try:
        note = _restate(block, name)
        result = kdro_pyomo.solve(model, **options)
    except KDROError as error:
        status = {InfeasibleError: "infeasible", UnboundedError: "unbounded"}.get(type(error))
        if isinstance(error, SolverUnavailableError) or (name == ROBUST and status is None):
            raise
        return Rival(model, block, None, status or "failed", f"{note} {error}".strip())
    return Rival(model, block, result, str(result.status), " ".join([note, *result.notes]).strip())


def _restate(block: Any, name: str) -> str:
    """Turn the block into the named problem, and say what there is to know about it."""
    if name == ROBUST:
        return ""
    # Chosen support points, and the measure that depends on them, are part of Kernel DRO alone.
    block._support_request, block.last_solution = None, None
    if isinstance(block.measure, KernelCVaR):
        block.measure = Mean()
    if name != NOMINAL:
        block.update(ambiguity=Empirical() if name == AVERAGE else AnyDistribution())
        return ""
    point, note = _nominal_point(block)
    # One scenario does not determine a decision rule's gains.
    for gain in block.gain.values():
        gain.fix(0)
    block.update(samples=point[None], domain=Points(point[None]), ambiguity=Empirical())
    return note


def _nominal_point(block: Any) -> tuple[Array, str]:
    specification, uncertainty = block.specification, block.uncertainty
    if specification.lift is None:
        point = np.array([value(x, exception=False) for x in specification.uncertain], dtype=float)
        lower, upper = uncertainty.domain.bounds()
        # A placeholder such as 0 would make a straw man of the nominal decision.
        if ((lower <= point) & (point <= upper)).all():
            return point, "For the model's own values."
    return uncertainty.sample.mean, "For the sample mean: the model has no values in the domain."
