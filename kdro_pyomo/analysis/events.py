"""The largest probability that a distribution of the set gives to an event."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity import Mean
from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.ambiguity.uncertainty import Support
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.scenarios.outcome import Outcome
from kdro_pyomo.solving.conic import solve_conic
from kdro_pyomo.solving.findings import Findings, separated
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.pruning import IDLE_WEIGHT
from kdro_pyomo.solving.search import Search

MAX_ROUNDS = 12
# A program's cost grows with the cube of its points, and a rough bound is still safe.
PRUNE_FROM, MOST_NEW = 100, 50
# The width of a rounded step, as a share of the signal's scale. It overstates by its square.
ROUNDING = 0.01


class Exceeding:
    """A part's evaluator, with one signal replaced by a step up to 1 at `level`.

    On a continuum the step's foot is a parabola, which a search can climb. Cut off at 0, it
    lies above the event's indicator, so no probability is understated.
    """

    def __init__(self, part: Part, signal: int, level: float) -> None:
        self.part, self.signal, self.level = part, signal, level
        self._width = ROUNDING * part.scales[signal]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.part.evaluator, name)

    def _depth(self, outcome: Outcome) -> Array:
        return (self.level - self.system.signals(outcome.rows)[:, self.signal]) / self._width

    def solve(self, points: Array, *arguments: Any, **options: Any) -> Outcome:
        uncertainty = self.part.uncertainty
        outcome = self.part.evaluator.solve(points, *arguments, **options)
        depth, signals = self._depth(outcome).clip(0), outcome.signals.copy()
        step = 1 - depth**2
        isolated = uncertainty.finite_points is not None
        sharp = (depth > 0) & (isolated | (uncertainty.sample.index_of(points) >= 0))
        signals[:, self.signal] = np.where(sharp, step.clip(max=0), step)
        return replace(outcome, signals=signals)

    def slopes(self, points: Array, outcome: Outcome, channels: Array) -> Array:
        chain = np.where(channels == self.signal, 2 * self._depth(outcome).clip(0) / self._width, 1)
        return chain[:, None] * self.part.evaluator.slopes(points, outcome, channels)


def probability_range(
    part: Part,
    support: Support,
    event: Exceeding | Array,
    precision: float,
    decided: Callable[[float, float], bool] = lambda lower, upper: False,
) -> tuple[float, float]:
    """The two ends of the worst-case probability of an excess, or of one point of `support`.

    They come within `precision` of each other unless they are `decided` or the rounds run out.
    """
    uncertainty, steps = part.uncertainty, event if isinstance(event, Exceeding) else None
    search = Search(uncertainty, part.evaluator.cost) if steps else Search(uncertainty)
    routes = {point: set(senders) for point, senders in (support.routes or {}).items()}
    support, signal = replace(support, routes=routes), steps.signal if steps else 0
    empty = Landscape(uncertainty, [], np.zeros(0), np.ones(len(part.scales)), steps)
    for number in range(MAX_ROUNDS):
        points, program = support.points, Program()
        outcome = empty.solve(points)
        inside = outcome.signals[:, signal].clip(0) if steps else (points == event).all(axis=1)
        certificate = uncertainty.certify(program, support, Mean(), [Affine.of(inside)])
        solution = solve_conic(program, certificate.bound)
        y, own = program.tightened(solution.y), certificate.conditions[0]
        if decided(lower := float(certificate.bound(y)[0]), 1.0):
            return lower, 1.0
        sides = certificate.dual.side_conditions
        conditions = [*sides, replace(own, slope=0), *([own] if steps else [])]
        landscape = replace(empty, conditions=[(signal, c) for c in conditions], y=y)
        known = Findings(points, outcome, landscape.heights(points, outcome))
        weights = certificate.weights(solution.multipliers, certificate.all_conditions)
        enough = np.full(len(conditions), precision / (1 + len(sides)))
        for thorough in (False, True):
            findings = search.run(landscape, known, weights, enough, thorough)
            tops = findings.heights[:, : len(conditions)].max(axis=0).clip(0)
            upper = float(lower + tops[: len(sides)].sum() + tops[len(sides) :].max())
            done = upper - lower <= precision or decided(lower, upper) or number == MAX_ROUNDS - 1
            if not done or search.is_complete(thorough):
                break
        if done:
            break
        scaled, count = findings.points / uncertainty.widths, 10 + min(len(points) // 2, MOST_NEW)
        if steps and len(points) > PRUNE_FROM and not uncertainty.needs_every_sample:
            support = support[weights > IDLE_WEIGHT]
        for heights, condition in zip(findings.heights.T, conditions, strict=False):
            new = separated(
                scaled, heights, max(0.3 * enough[0], 0.05 * heights.max()), count, 0.02
            )
            support = support.joined(findings.points[new])
            if len(new):
                condition.majorant.learn(y, findings.points[new], heights[new])
    return lower, upper
