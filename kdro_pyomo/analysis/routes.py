"""Worst-case distributions by other routes than the exchange.

Each searches only some of the set's distributions, so its value is attained but is no bound.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity import LpBall, Mean, MMDBall
from kdro_pyomo.ambiguity.uncertainty import Support
from kdro_pyomo.analysis.evaluation import decide_as_in_model, solved_carefully
from kdro_pyomo.analysis.perturbation import perturbed
from kdro_pyomo.analysis.semidefinite import semidefinite_weights
from kdro_pyomo.analysis.worst_case import NEGLIGIBLE_WEIGHT, WorstCase, coupled_verdict
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.block.supports import requested_support
from kdro_pyomo.errors import DataError
from kdro_pyomo.features.space import Space
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.frozen import tightest
from kdro_pyomo.solving.nonempty import meeting
from kdro_pyomo.solving.problem import Dualised, require_defined

METHODS = ("support", "perturbation", "sdp")


def by_route(part: Part, method: str, support: Any, tol: float) -> WorstCase:
    """Reweight a support (23), move the samples (24), or solve the semidefinite dual (25)."""
    if method not in METHODS:
        raise DataError(f"method is {method!r}; pass 'exchange', {', '.join(map(repr, METHODS))}.")
    if method == "perturbation" and support is not None:
        raise DataError("method='perturbation' moves the samples and takes no support; drop it.")
    ball = None if method == "support" else _ball(part, method)
    decide_as_in_model(part)
    if part.is_coupled:
        coupled_verdict(part, tol)
    if ball and method == "perturbation":
        points, outcome = perturbed(part, *ball, tol)
        weights = part.uncertainty.sample.weights
        return _unsolved(part, method, points, outcome) or _mean(
            part, method, points, outcome, weights
        )
    part.support = _support(part, support)
    points = part.support.points
    outcome = solved_carefully(part, points)
    if unsolved := _unsolved(part, method, points, outcome):
        return unsolved
    if ball:
        weights = semidefinite_weights(*ball, points, outcome.signals[:, 0])
        return _mean(part, method, points, outcome, weights)
    part.rescale(outcome.own, outcome.signals)
    dual = tightest(part, outcome.rows)
    certificate = dual.discretised.certificates[0]
    risk = certificate.bound(dual.y)[0] * part.scales[0]
    return _case(part, method, points, outcome, certificate.weights(dual.multipliers), risk, dual)


def _ball(part: Part, method: str) -> tuple[Space, float]:
    ball, measure = part.uncertainty.ambiguity, part.measures[0]
    euclidean = type(ball) is MMDBall or (type(ball) is LpBall and ball.order == 2)
    if not euclidean or type(measure) is not Mean:
        raise DataError(
            f"method={method!r} takes the Mean over an MMDBall, not {measure!r} over {ball!r}; "
            "use method='support' or 'exchange'."
        )
    space = ball.space(part.uncertainty.setting)
    assert space is not None and ball.radius is not None
    return space, ball.radius


def _support(part: Part, request: Any) -> Support:
    """The points asked for, with any that they lack to carry a distribution of the set."""
    block, uncertainty = part.block, part.uncertainty
    support = None if request is None else requested_support(block, uncertainty, request)
    if support is None:
        # A block chooses its points when they are first asked for.
        support = block.working_support if len(block.support) else uncertainty.core()
    support = meeting(uncertainty, replace(support, routes=None, owners={}), part.measures[0])
    if uncertainty.leaves_samples or support.masses.any():
        return support
    return support[uncertainty.sample.index_of(support.points) >= 0]


def _unsolved(part: Part, method: str, points: Array, outcome: Outcome) -> WorstCase | None:
    require_defined(part, points, outcome)
    first = np.flatnonzero(outcome.state != State.SOLVED)[:1]
    if not len(first):
        return None
    risk = np.inf if outcome.state[first[0]] == State.INFEASIBLE else np.nan
    return _case(part, method, points[first], outcome[first], np.ones(1), risk)


def _mean(part: Part, method: str, points: Array, outcome: Outcome, weights: Array) -> WorstCase:
    return _case(part, method, points, outcome, weights, float(weights @ outcome.signals[:, 0]))


def _case(
    part: Part,
    method: str,
    points: Array,
    outcome: Outcome,
    weights: Array,
    risk: float,
    dual: Dualised | None = None,
) -> WorstCase:
    kept, value = weights > NEGLIGIBLE_WEIGHT, float(part.template.sign * risk)
    return WorstCase(
        points[kept], part, outcome[kept],
        value=value, attained=value, weights=weights[kept] / weights[kept].sum(),
        search=method, _dual=dual,
    )  # fmt: skip
