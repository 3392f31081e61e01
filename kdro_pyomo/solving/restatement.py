"""Fill a block's components on a given support, with starting values that fit each other."""

import contextlib
from typing import Any

import numpy as np

from kdro_pyomo.block.emission import emit
from kdro_pyomo.block.part import Part
from kdro_pyomo.block.takeover import take_over
from kdro_pyomo.block.watch import Watch
from kdro_pyomo.errors import SolverError
from kdro_pyomo.scenarios.evaluator import limits_of, starting_values
from kdro_pyomo.scenarios.outcome import Outcome
from kdro_pyomo.solving.frozen import completed


def restate(part: Part, outcome: Outcome | None, cuts: Any = None) -> list[list[Any]]:
    """Fill the block on the part's support, starting from `outcome`; return the own variables."""
    block, template = part.block, part.template
    risk = (block.bound.value or 0) * block.loss_scale.value

    def complete(program: Any, discretised: Any) -> Any:
        with contextlib.suppress(SolverError):
            if outcome is not None:
                return completed(program, discretised, outcome.rows)
        return np.zeros(program.size)

    limits = limits_of(template.own_bounds)
    if outcome is None:
        own = np.tile(starting_values(template.own, *limits), (len(part.support), 1))
    else:
        own = np.clip(np.nan_to_num(outcome.own), *limits)
    take_over(template)
    with block.stating():
        copies = emit(part, own, complete, cuts)
    if risk:  # What a solve reported stays, though the support may show a little less.
        block.bound.set_value(risk / block.loss_scale.value)
    block.working_support, block.stated = part.support, Watch(block, template)
    return copies
