"""The quantities whose risk a block bounds: its loss, and each constraint held in distribution."""

from dataclasses import dataclass
from typing import Any

from kdro_pyomo.ambiguity import CVaR, Mean
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.components import names_of
from kdro_pyomo.scenarios.rows import Row, rows_of
from kdro_pyomo.scenarios.survey import Specification
from kdro_pyomo.scenarios.treatments import Chance, Soft


@dataclass(frozen=True, eq=False)
class Signal:
    """A tree of sums and maxima over the scenario's `outputs`.

    The loss comes first and takes the block's measure. The risk of every other is at most 0.
    """

    name: str
    tree: Any
    outputs: slice
    measure: Mean | None = None


def read_signals(specification: Specification) -> tuple[list[Signal], list[Any], list[Row]]:
    """The signals, the smooth expressions that they are made of, and the treated rows."""
    uncertain = set(map(id, specification.uncertain))

    def largest(expressions: list[Any], factor: float = 1) -> list[Any]:
        return [kinks.split(expression, uncertain, factor) for expression in expressions]

    objective = specification.objective
    loss = largest(specification.loss or [objective.expr], specification.sign)
    terms = [kinks.Largest(loss) if len(loss) > 1 else loss[0]]
    trees: list[tuple[str, Any, Mean | None]] = []
    treated: list[Row] = []
    for treatment in specification.treatments:
        rows = [row for constraint in treatment.constraints for row in rows_of(constraint)]
        sides = [side for row in rows for side in row.sides()]
        treated += sides
        if isinstance(treatment, Soft):
            excesses = largest([side.expression for side in sides], treatment.penalty)
            terms += [kinks.Largest([excess, kinks.ZERO]) for excess in excesses]
        elif isinstance(treatment, Chance):
            if equalities := [row.source for row in rows if row.equality]:
                raise ModelError(
                    f"Chance got the equality {names_of(equalities)}, which has no probability "
                    "of holding; give it a band, or use kd.Soft."
                )
            every = treatment.constraints
            for group in [every] if treatment.joint else [[one] for one in every]:
                excesses = largest([row.expression for one in group for row in rows_of(one)])
                trees.append((names_of(group), kinks.Largest(excesses), CVaR(treatment.violation)))
        else:
            trees += [(side.name, largest([side.expression])[0], Mean()) for side in sides]
    outputs: list[Any] = []
    signals = []
    total = kinks.Added(terms) if len(terms) > 1 else terms[0]
    for name, tree, measure in [("loss", total, None), *trees]:
        start = len(outputs)
        numbered = kinks.numbered(tree, outputs)
        signals.append(Signal(name, numbered, slice(start, len(outputs)), measure))
    return signals, outputs, treated
