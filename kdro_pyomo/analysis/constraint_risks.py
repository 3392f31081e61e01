"""How each constraint that holds in distribution stands at a decision."""

import contextlib
from functools import cache
from time import monotonic

import numpy as np

from kdro_pyomo.ambiguity import CVaR
from kdro_pyomo.ambiguity.dual import Condition
from kdro_pyomo.ambiguity.majorants import Constant
from kdro_pyomo.ambiguity.uncertainty import Support, farthest_first
from kdro_pyomo.analysis.events import Exceeding, probability_range
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import SolverError
from kdro_pyomo.scenarios.outcome import FEASIBILITY
from kdro_pyomo.solving.examiner import Examiner
from kdro_pyomo.solving.exchange import Candidate, Exchange
from kdro_pyomo.solving.findings import Findings
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.result import ConstraintRisk
from kdro_pyomo.solving.verdict import Verdict

# Of a probability, as a share of the one allowed.
PRECISION = 5e-3
PROBES = 12


def constraint_risks(exchange: Exchange, candidate: Candidate) -> list[ConstraintRisk]:
    """One entry for each `Chance` and `InExpectation` constraint of a feasible candidate."""
    exchange.problem.decide(candidate.z)
    risks = []
    for examiner, verdict in zip(exchange.examiners, candidate.verdicts, strict=True):
        risks += _of_block(examiner, verdict, exchange.deadline)
    return risks


def _of_block(examiner: Examiner, verdict: Verdict, deadline: float) -> list[ConstraintRisk]:
    part, support, risks = examiner.part, verdict.dual.discretised.support, []
    anywhere = cache(lambda mass: _reaches(part, support, _remote_points(part), mass))
    for k, signal in enumerate(part.template.signals[1:], 1):
        risk, measure = float(verdict.upper[k]), signal.measure
        if not isinstance(measure, CVaR):
            risks.append(ConstraintRisk(signal.name, risk))
            continue
        # An excess within the solver's tolerance is no failure.
        level = max(risk, 0) + FEASIBILITY * verdict.dual.discretised.scales[k]
        probability, robust = _markov_bound(measure, verdict, k, level), False
        with contextlib.suppress(SolverError):  # The bound stands without the rest.
            if monotonic() < deadline and part.is_coupled:
                robust = anywhere(measure.tail)
            elif monotonic() < deadline:
                worst, excess = _largest_excess(examiner, verdict, k)
                if excess <= level:
                    robust = anywhere(measure.tail) and _reaches(part, support, worst, measure.tail)
                # A local search could miss what the global one found, so there the bound stays.
                if examiner.kind != "global":
                    event, precision = Exceeding(part, k, level), PRECISION * measure.tail
                    found = 0.0
                    if excess > level:
                        found = probability_range(part, support.joined(worst), event, precision)[1]
                    probability = min(probability, max(found, 0.0))
        probability = 0.0 if robust else probability
        risks.append(ConstraintRisk(signal.name, risk, measure.tail, probability, robust))
    return risks


def _markov_bound(measure: CVaR, verdict: Verdict, k: int, level: float) -> float:
    """t + E[g - t]₊ / tail ≤ risk gives P(g > level) ≤ tail · (risk - t) / (level - t)."""
    discretised = verdict.dual.discretised
    threshold = measure.threshold(discretised.certificates[k], verdict.dual.y)
    room = max(verdict.upper[k] - threshold * discretised.scales[k], 0)
    return float(measure.tail * room / (room + level - verdict.upper[k]))


def _largest_excess(examiner: Examiner, verdict: Verdict, k: int) -> tuple[Array, float]:
    """Where signal `k` is highest among the points that can carry mass, and its value there."""
    part, points = examiner.part, verdict.dual.discretised.support.points
    floor = Condition(1.0, Constant(0, 0), [], np.zeros(0))
    landscape = Landscape(part.uncertainty, [(k, floor)], np.zeros(0), part.scales, part.evaluator)
    outcome = landscape.solve(points)
    known = Findings(points, outcome, landscape.heights(points, outcome))
    enough = np.array([FEASIBILITY])
    found = examiner.search.run(landscape, known, verdict.dual.weights(), enough, thorough=True)
    heights = np.where(landscape.matters(found.points), found.heights[:, 0], -np.inf)
    return found.points[[heights.argmax()]] + 0.0, float(heights.max() * part.scales[k])


def _remote_points(part: Part) -> Array:
    """Where mass is hardest to put: far from the samples' mean, or from every one of them."""
    uncertainty, rng = part.uncertainty, np.random.default_rng(0)
    domain, sample, widths = uncertainty.domain, uncertainty.sample, uncertainty.widths
    pool = domain.points
    if pool is None:
        pool = np.vstack([domain.extremes(256, rng), domain.sample(500, rng)])
    if len(pool) > 2 * PROBES:
        known = sample.thinned(200), sample.mean[None]
        chosen = [farthest_first(pool / widths, points / widths, PROBES // 2) for points in known]
        pool = pool[list(dict.fromkeys(chosen[0] + chosen[1]))]
    return pool + 0.0


def _reaches(part: Part, support: Support, points: Array, mass: float) -> bool:
    """Whether, for each of `points`, some distribution of the set puts `mass` on it."""
    uncertainty, least = part.uncertainty, mass * (1 - 1e-5)
    if not uncertainty.leaves_samples and (uncertainty.sample.index_of(points) < 0).any():
        return False

    def decided(lower: float, upper: float) -> bool:
        return lower >= least or upper < least

    return all(
        probability_range(part, support.joined(point[None]), point, 1e-4 * mass, decided)[0]
        >= least
        for point in points
    )
