"""How each constraint that holds in distribution stands at a decision."""

from kdro_pyomo.solving.exchange import Candidate, Exchange
from kdro_pyomo.solving.result import ConstraintRisk


def constraint_risks(exchange: Exchange, candidate: Candidate) -> list[ConstraintRisk]:
    return [
        ConstraintRisk(signal.name, float(risk), getattr(signal.measure, "tail", None))
        for part, verdict in zip(exchange.problem.parts, candidate.verdicts, strict=True)
        for signal, risk in zip(part.template.signals[1:], verdict.upper[1:], strict=True)
    ]
