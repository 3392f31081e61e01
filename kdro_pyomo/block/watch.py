"""Notice that the user has changed the model since its scenarios were copied."""

from typing import Any

from pyomo.core import Constraint, Expression, Objective, Param, Var, value

from kdro_pyomo.scenarios.components import distinct
from kdro_pyomo.scenarios.survey import Robustifier, active, taken_constraints, user_blocks
from kdro_pyomo.scenarios.template import Template


class Watch:
    """Holds components and not their ids, so that it stays valid in a clone.

    It covers the whole model, since any change can move the decision, and with it the worst case.
    """

    def __init__(self, block: Any, template: Template) -> None:
        self._uncertain = template.uncertain
        self._objects, self._numbers = self._look(block)

    def _look(self, block: Any) -> tuple[list[Any], list[Any]]:
        """What counts by its identity, and what counts by its value."""
        model, specification = block.model(), block.specification
        objectives = active(model, Objective)
        objectives += [] if specification.objective is None else [specification.objective]
        # A row that another block takes over is the same row, so rows are compared as a set.
        rows = distinct([*active(model, Constraint), *taken_constraints(model)])
        objects = [row.expr for row in objectives + rows]
        numbers = [objective.sense for objective in objectives]
        numbers.append(any(constraint.active for constraint in specification.taken))
        uncertain = set(map(id, self._uncertain))
        for part in user_blocks(model):
            if isinstance(part, Robustifier):
                variables = [*part.offset.values(), *part.gain.values()]  # type: ignore[attr-defined]
            else:
                variables = list(part.component_data_objects(Var, descend_into=False))
                named = part.component_data_objects(Expression, descend_into=False)
                objects += [expression.expr for expression in named]
                for param in part.component_objects(Param, descend_into=False):
                    data = param.sparse_values() if param.mutable else ()
                    numbers += [_number(x) for x in data if id(x) not in uncertain]
            numbers += [_state(v) for v in variables if id(v) not in uncertain]
        return objects, numbers

    def is_current(self, block: Any) -> bool:
        objects, numbers = self._look(block)
        return numbers == self._numbers and _identities(objects) == _identities(self._objects)


def _identities(objects: list[Any]) -> list[int]:
    return sorted(map(id, objects))


def _number(node: Any) -> float | None:
    return None if node is None else value(node, exception=False)


def _state(variable: Any) -> tuple[Any, ...]:
    fixed = (variable.value,) if variable.fixed else None
    return fixed, _number(variable.lower), _number(variable.upper), variable.is_continuous()
