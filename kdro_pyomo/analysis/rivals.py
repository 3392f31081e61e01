"""The decisions that a Kernel DRO decision is compared with, each on its own copy of the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core import value

from kdro_pyomo.ambiguity import AmbiguitySet, AnyDistribution, Empirical, KernelCVaR, Mean
from kdro_pyomo.analysis.series import Series, Solved, find_block
from kdro_pyomo.arrays import Array
from kdro_pyomo.domains import Points
from kdro_pyomo.errors import LicenceError, SizeLimitError, UndefinedError
from kdro_pyomo.parallel import Parcel

NOMINAL, AVERAGE, ROBUST, WORST = NAMES = ("nominal", "sample average", "Kernel DRO", "worst case")


@dataclass(frozen=True)
class Rival:
    """One solve and, if it gave a decision, that decision's losses and statuses at test points."""

    solved: Solved
    losses: Array | None = None
    status: Array | None = None


def try_rival(job: Any, name: str) -> Rival:
    """Solve for one of `NAMES`. The job holds the arguments of `Series`, and the test points."""
    (original, *recipe), points = job.open() if isinstance(job, Parcel) else job
    model = original.clone()
    ambiguity, notes = _restate(find_block(model, None)[0], name)
    series = Series(model, *recipe)
    try:
        solved = series.solve(ambiguity.radius or 0.0, ambiguity)
    except (LicenceError, SizeLimitError, UndefinedError) as error:
        # The sample average needs more scenarios than the block, and the worst case may reach
        # further. A fault in the block's own problem is the caller's.
        if name == ROBUST:
            raise
        solved = Solved("failed", notes=[str(error)])
    solved.notes[:0] = notes
    if solved.decision is None:
        return Rival(solved)
    evaluation = series.block.evaluate(points)
    return Rival(solved, evaluation.losses, evaluation.status)


def _restate(block: Any, name: str) -> tuple[AmbiguitySet, list[str]]:
    """Prepare the block for the named problem; return its set, and what to know about it."""
    if name == ROBUST:
        return block.uncertainty.ambiguity, []
    # Chosen support points, and the measure that depends on them, are part of Kernel DRO alone.
    block.support_request, block.last_solution = None, None
    if isinstance(block.measure, KernelCVaR):
        block.measure = Mean()
    if name != NOMINAL:
        return Empirical() if name == AVERAGE else AnyDistribution(), []
    point, note = _nominal_point(block)
    # One scenario does not determine a decision rule's gains.
    for gain in block.gain.values():
        gain.fix(0)
    block.update(samples=point[None], domain=Points(point[None]), ambiguity=Empirical())
    return Empirical(), [note]


def _nominal_point(block: Any) -> tuple[Array, str]:
    specification, uncertainty = block.specification, block.uncertainty
    if specification.lift is None:
        point = np.array([value(x, exception=False) for x in specification.uncertain], dtype=float)
        lower, upper = uncertainty.domain.bounds()
        # A placeholder such as 0 would make a straw man of the nominal decision.
        if ((lower <= point) & (point <= upper)).all():
            return point, "It uses the model's own values."
    return (
        uncertainty.sample.mean,
        "It uses the sample mean: the model has no values in the domain.",
    )
