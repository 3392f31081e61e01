"""Fill a block's components for a solver that is called on the model directly."""

import contextlib
from typing import Any

from kdro_pyomo.block.part import Part
from kdro_pyomo.block.takeover import take_over
from kdro_pyomo.errors import ModelError, SolverError
from kdro_pyomo.scenarios.evaluator import limits_of, starting_values
from kdro_pyomo.solving.embedded import Embedded
from kdro_pyomo.solving.exchange import Exchange
from kdro_pyomo.solving.nonempty import meeting
from kdro_pyomo.solving.problem import Problem
from kdro_pyomo.solving.restatement import restate
from kdro_pyomo.solving.run import start_decision

SUITING_TOLERANCE = 3e-4
SUITING_ROUNDS = 100
SPREAD_TO = 70


def state(block: Any) -> None:
    """Fill the block, on its own support if that is fixed or suits the model as it stands."""
    part = Part(block, block.read())
    take_over(part.template)
    scales = None
    if block.support_is_fixed:
        part.support = meeting(part.uncertainty, part.support, block.measure)
    elif block.suited is None or not block.suited.is_current(block):
        scales = _suit(part)
    outcome, shared = None, part.template.shared
    with contextlib.suppress(ModelError, SolverError):  # A start is a help, not a need.
        part.evaluator.decide(starting_values(shared, *limits_of([v.bounds for v in shared])))
        outcome = part.evaluator.solve(part.support.points)
        part.rescale(outcome.own, outcome.signals)
    part.scales = part.scales if scales is None else scales
    restate(part, outcome)
    block.suited = block.stated


def _suit(part: Part) -> Any:
    """Choose the points by the exchange, and return its scales; the decision is not loaded.

    Points spread blindly understate the risk, by a quarter in ten dimensions, and a solver
    would call that optimal. Those that the exchange ends with do not.
    """
    uncertainty, scales = part.uncertainty, None
    part.support = uncertainty.core()
    finite = uncertainty.finite_points
    if finite is not None and len(finite) <= SPREAD_TO:
        part.support = part.support.joined(finite)
    try:
        problem = Problem(part.block.model())
    except ModelError:  # The model is not finished, or calls what cannot be compiled.
        pass
    else:
        twin = next(other for other in problem.parts if other.block is part.block)
        exchange = Exchange(problem, Embedded(problem), SUITING_TOLERANCE)
        with contextlib.suppress(SolverError):  # The user's solver may do better.
            exchange.run(*start_decision(problem), SUITING_ROUNDS)
        if finite is None or len(finite) > SPREAD_TO:
            part.support = twin.support
        scales = twin.scales
    part.support = uncertainty.spread(part.support, max(SPREAD_TO, len(part.support) + 10))
    part.support = meeting(uncertainty, part.support, part.measures[0])
    return scales
