"""Notice that the user has changed the model since its scenarios were copied."""

from typing import Any

from pyomo.core import Constraint, Objective

from kdro_pyomo.scenarios.components import is_free
from kdro_pyomo.scenarios.survey import active
from kdro_pyomo.scenarios.template import Template


class Watch:
    """Holds components and not their ids, so that it stays valid in a clone."""

    def __init__(self, block: Any, template: Template) -> None:
        self._components = template.shared + template.own + template.parameters
        self._expressions, self._numbers = self._look(block)

    def _look(self, block: Any) -> tuple[list[Any], list[Any]]:
        model, specification = block.model(), block.specification
        rows = [*active(model, Objective), *active(model, Constraint), *specification.taken]
        rows += [] if specification.objective is None else [specification.objective]
        numbers = [
            leaf.bounds if is_free(leaf) else leaf(exception=False) for leaf in self._components
        ]
        return [row.expr for row in rows], numbers

    def is_current(self, block: Any) -> bool:
        expressions, numbers = self._look(block)
        return numbers == self._numbers and list(map(id, expressions)) == list(
            map(id, self._expressions)
        )
