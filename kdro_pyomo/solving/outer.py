"""The model around the blocks: the objective and the constraints that stay single."""

from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.bounds import certain_bounds
from kdro_pyomo.scenarios.checks import kept_apart
from kdro_pyomo.scenarios.compiled import compile_tape
from kdro_pyomo.scenarios.components import distinct, is_free, leaves, names_of
from kdro_pyomo.scenarios.evaluator import limits_of, starting_values, values_of
from kdro_pyomo.scenarios.outcome import FEASIBILITY
from kdro_pyomo.scenarios.rows import rows_of, smoothed
from kdro_pyomo.scenarios.sizes import blurred, constraint_sizes
from kdro_pyomo.scenarios.survey import Survey
from kdro_pyomo.scenarios.tape import record


class Outer:
    """Its variables z are each block's `bound`, then the decision.

    Attributes
    ----------
    sign : int
        -1 if the objective is maximised; `tree` is always minimised.
    outputs, inequalities, equalities : slice
        Places among the compiled rows.
    columns : list of ndarray
        For each block, where its scenarios' shared variables are in z.
    sizes : ndarray
        The magnitude of each row, and first that of the objective.
    """

    def __init__(self, survey: Survey, parts: list[Part]) -> None:
        self.parts = parts
        self.objective = _only_objective(survey, parts)
        self.sign = 1 if self.objective.is_minimizing() else -1
        taken = {id(constraint) for part in parts for constraint in part.template.constraints}
        every = [
            row
            for key, constraint in survey.constraints.items()
            if key not in taken and not _is_met_by_data(constraint, survey.leaves[key])
            for row in rows_of(constraint)
        ]
        inequalities = smoothed([row for row in every if not row.equality], set())
        self.rows = inequalities + [row for row in every if row.equality]
        outputs: list[Any] = []
        self.tree = kinks.numbered(kinks.split(self.objective.expr, set(), self.sign), outputs)
        expressions = outputs + [row.expression for row in self.rows]
        used = leaves(*expressions)
        kept_apart({part.block.name: part.template for part in parts}, [self.objective])
        ordered = [variable for sos in survey.ordered_sets for variable in sos.get_variables()]
        shared = [variable for part in parts for variable in part.template.shared]
        bounds = [part.block.bound for part in parts]
        self.variables = distinct(filter(is_free, [*bounds, *shared, *used.values(), *ordered]))
        scales = [part.block.loss_scale for part in parts]
        parameters = distinct([*scales, *(leaf for leaf in used.values() if not is_free(leaf))])
        self._parameters = values_of(parameters)
        self.compiled = compile_tape(record(expressions, (self.variables, [], [], parameters)))
        ends = np.cumsum([0, len(outputs), len(inequalities)]).tolist()
        self.outputs, self.inequalities, self.equalities = map(
            slice, ends, [*ends[1:], len(expressions)]
        )
        position = {id(variable): k for k, variable in enumerate(self.variables)}
        self.columns = [np.array([position[id(v)] for v in p.template.shared], int) for p in parts]
        self.integer = np.array([not variable.is_continuous() for variable in self.variables])
        self.ordered = np.isin(list(position), list(map(id, ordered)))
        lifted = [entry for part in parts for entry in part.template.bounds]
        self.lower, self.upper = limits_of(certain_bounds(self.variables, lifted))
        self.sizes = np.ones(len(expressions))

    def current(self) -> Array:
        """The model's values, with 0 or the nearest bound for a variable that has none."""
        return starting_values(self.variables, self.lower, self.upper)

    @property
    def parameters(self) -> Array:
        self._parameters[: len(self.parts)] = [part.scales[0] for part in self.parts]
        return self._parameters

    def values(self, z: Array) -> Array:
        return self.compiled.values(z[None], z[None, :0], self.parameters)[0][0]

    def objective_of(self, rows: Array) -> float:
        return float(kinks.evaluate(self.tree, rows[None])[0])

    def is_violated(self, z: Array) -> Array:
        """For each row, whether it is a constraint that `z` breaks."""
        rows = self.values(z) / self.sizes
        rows[self.outputs], rows[self.equalities] = 0, np.abs(rows[self.equalities])
        return rows > FEASIBILITY

    def jacobian(self, z: Array) -> Array:
        jacobian, dense = self.compiled.jacobian, np.zeros((self.compiled.height, len(z)))
        dense[jacobian.rows, jacobian.columns] = jacobian(z[None], z[None, :0], self.parameters)[0]
        return dense

    def measure(self, z: Array) -> Array:
        """Update `sizes`, and return each row's slope in each block's `bound`."""
        jacobian, count = self.compiled.jacobian, len(self.parts)
        (entries,), (rows,) = jacobian(z[None], z[None, :0], self.parameters)
        entries, rows = (finite(x) for x in (entries, rows))
        of_risk, slopes = jacobian.columns < count, np.zeros((len(rows), count))
        slopes[jacobian.rows[of_risk], jacobian.columns[of_risk]] = entries[of_risk]
        entries, at = entries * ~of_risk, z[jacobian.columns]
        spans = np.abs(at).clip(1e-2)
        terms = np.bincount(jacobian.rows, np.abs(entries) * spans, len(rows))
        risks = np.abs(slopes).sum(axis=1)
        self.sizes = np.maximum(terms, risks)
        if self.rows:
            linear, exact = (
                np.bincount(jacobian.rows, x, len(rows))
                for x in (entries * at, np.abs(entries * at))
            )
            self.sizes = np.maximum(constraint_sizes(exact, terms, rows - linear), risks)
            self.sizes[risks == 0] = np.maximum(self.sizes, np.abs(rows))[risks == 0]
        top = np.max([risks, 1e-2 * np.abs(rows), 1e-3 * terms], axis=0)[self.outputs].max()
        if not risks[self.outputs].any() and np.abs(rows[self.outputs]).max() <= 1e-3 * top:
            top = max(top, np.abs(finite(self.values(blurred(z)) - rows))[self.outputs].max())
        self.sizes[self.outputs] = top
        self.sizes[self.sizes == 0] = 1
        return slopes

    def check_direction(self, slopes: Array) -> None:
        """`risk` is only ever bounded from its bad side, so nothing may reward raising it."""
        wrong = slopes < -1e-6 * self.sizes[:, None]
        wrong[self.equalities] = False
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            names = [self.objective.name] * self.outputs.stop + [row.name for row in self.rows]
            raise ModelError(
                f"{names[row]} rewards a higher {self.parts[column].block.name}.risk, which is a "
                "worst case only when it is minimised or bounded above. Negate the loss."
            )


def _is_met_by_data(constraint: Any, used: dict[int, Any]) -> bool:
    """Whether it has no free variable and holds; as a row, it would only upset a solver."""
    if any(map(is_free, used.values())):
        return False
    values_of(list(used.values()))
    return constraint.slack() >= -FEASIBILITY * max(1, abs(constraint()))


def _only_objective(survey: Survey, parts: list[Part]) -> Any:
    taken = [
        part.block.objective for part in parts if part.template.specification.objective is not None
    ]
    found = survey.objectives + [objective for objective in taken if objective.active]
    if len(found) != 1:
        raise ModelError(
            f"The model needs one active objective, but has {names_of(found)}; write one that "
            "uses the block's `risk`, and deactivate any other."
        )
    return found[0]
