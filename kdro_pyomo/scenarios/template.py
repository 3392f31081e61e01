"""One scenario of a model: what is shared, what is copied, and which rows it must meet."""

from collections import defaultdict
from typing import Any

from kdro_pyomo.errors import ModelError
from kdro_pyomo.scenarios import checks
from kdro_pyomo.scenarios.bounds import Lifted, certain_bounds, uncertain_bounds
from kdro_pyomo.scenarios.components import is_free, leaves
from kdro_pyomo.scenarios.disjunctions import check_disjuncts
from kdro_pyomo.scenarios.redundancy import UNCERTAIN, dependent_rows
from kdro_pyomo.scenarios.rows import Row, between, rows_of, smoothed
from kdro_pyomo.scenarios.signals import read_signals
from kdro_pyomo.scenarios.structure import surplus_equalities
from kdro_pyomo.scenarios.survey import Specification, Survey


class Template:
    """The part of a model that depends on one block's uncertain data. Reading changes nothing.

    Attributes
    ----------
    shared, own, parameters : list
        The first-stage variables in use, the variables copied per scenario, and all other data.
    signals, outputs, treated
        See `read_signals`.
    inequalities, equalities : list of Row
        What must hold wherever mass can lie, apart from the certain bounds of `own`.
    constraints : list
        The model's constraints that these rows and signals replace.
    bounds : list of tuple
        Each variable with an uncertain bound, and those bounds; None for a certain one.
    own_bounds : list of tuple
        The certain lower and upper bound of each own variable.
    freedom : int
        How many of `own` the equalities leave undetermined.
    """

    def __init__(self, specification: Specification, survey: Survey) -> None:
        self.specification, self.uncertain = specification, specification.uncertain
        self.sign, self.model = specification.sign, survey.model
        checks.still_as_specified(specification)
        self._uncertain = set(map(id, self.uncertain))
        self._first_stage = set(
            map(id, [*(specification.first_stage or ()), *specification.containers])
        )
        self._others = [
            block for block in survey.robustifiers if block.specification is not specification
        ]
        self.signals, self.outputs, self.treated = read_signals(specification)
        rules = [Row(variable - rule, variable, True) for variable, rule in specification.rules]
        used = leaves(*self.outputs, *(row.expression for row in rules))
        self.bounds = self._uncertain_bounds(survey, used)
        rows = [row for v, lower, upper in self.bounds for row in between(lower, v, upper, v)]
        used |= leaves(*(row.expression for row in rows))
        linked = self._linked_constraints(survey, used)
        if specification.lift is None:  # A factory reformulates afresh at each point.
            check_disjuncts(survey.disjuncts, self.uncertain, [v for v, _, _ in self.bounds])
        checks.staged(specification, [*linked, *(row.source for row in self.treated + rows)])
        for constraint in linked:
            rows += rows_of(constraint)
            used |= survey.leaves[id(constraint)]
        self.constraints = linked + [c for t in specification.treatments for c in t.constraints]
        self.own = [leaf for leaf in used.values() if self._is_own(leaf)]
        rest = {k: v for k, v in used.items() if k not in self._uncertain and not self._is_own(v)}
        self.shared = [leaf for leaf in rest.values() if is_free(leaf)]
        self.parameters = [leaf for leaf in rest.values() if not is_free(leaf)]
        checks.data_in_use(specification, used)
        checks.copyable(specification, survey, used, self.own)
        self.equalities, loose = self._determining([r for r in rows + rules if r.equality], survey)
        self.inequalities = smoothed([r for r in rows if not r.equality] + loose, self._uncertain)
        self.own_bounds = certain_bounds(self.own, self.bounds)
        self.freedom = len(self.own) - len(self.equalities)

    @property
    def expressions(self) -> list[Any]:
        """The outputs, the inequalities and the equalities, in the order they are compiled."""
        return self.outputs + [row.expression for row in self.inequalities + self.equalities]

    @property
    def loss_is_certain(self) -> bool:
        """Whether the loss is the same in every scenario, as with many chance constraints."""
        used = leaves(*self.outputs[self.signals[0].outputs])
        return self._uncertain.isdisjoint(used) and not any(map(self._is_own, used.values()))

    def _is_own(self, leaf: Any) -> bool:
        if self.specification.first_stage is None or not is_free(leaf):
            return False
        listed = self._first_stage
        return id(leaf) not in listed and id(leaf.parent_component()) not in listed

    def _uncertain_bounds(self, survey: Survey, used: dict[int, Any]) -> list[Lifted]:
        found = {id(variable): variable for variable in self.specification.first_stage or ()}
        found |= used | leaves(*(objective.expr for objective in survey.objectives))
        for group in survey.leaves.values():
            found |= group
        variables = [leaf for leaf in found.values() if leaf.is_variable_type()]
        taken = [entry for block in self._others for entry in block.specification.bounds]
        return uncertain_bounds(variables, self._uncertain, taken + self.specification.bounds)

    def _linked_constraints(self, survey: Survey, used: dict[int, Any]) -> list[Any]:
        """Those that hold uncertain data, or an own variable that is linked to it or to `used`."""
        specifications = [self.specification, *(block.specification for block in self._others)]
        treated = {id(c) for s in specifications for t in s.treatments for c in t.constraints}
        users = defaultdict(list)
        for key, group in survey.leaves.items():
            if key not in treated:
                for leaf in group:
                    users[leaf].append(key)
        pending = [*self._uncertain, *(key for key, leaf in used.items() if self._is_own(leaf))]
        linked: set[int] = set()
        while pending:
            for key in users.pop(pending.pop(), ()):
                if key not in linked:
                    linked.add(key)
                    pending += [k for k, leaf in survey.leaves[key].items() if self._is_own(leaf)]
        return [constraint for key, constraint in survey.constraints.items() if key in linked]

    def _determining(self, rows: list[Row], survey: Survey) -> tuple[list[Row], list[Row]]:
        """The equalities that each determine a variable, and the rest as inequalities."""
        position = {id(variable): k for k, variable in enumerate(self.own)}
        left = dependent_rows([row.expression for row in rows], position, self._uncertain)
        # Those with nothing left are dropped; those that only bind the decision need no check.
        loose = [rows[k] for k, rest in left.items() if rest and UNCERTAIN not in rest]
        doubtful = {id(rows[k]) for k, rest in left.items() if UNCERTAIN in rest}
        rows = [row for k, row in enumerate(rows) if k not in left or id(row) in doubtful]
        groups = [survey.leaves.get(id(row.source)) or leaves(row.expression) for row in rows]
        incidence = [[position[key] for key in group if key in position] for group in groups]
        surplus = surplus_equalities(incidence, len(position))
        for index, rivals in surplus.items():
            varies = any(not self._uncertain.isdisjoint(groups[rival]) for rival in rivals)
            # A decision rule can cancel the uncertainty, so with one the solver must tell.
            if varies and not self.specification.rules:
                raise ModelError(
                    f"The equality {rows[index].name} cannot hold in all scenarios: it depends "
                    "on the uncertain data, and no per-scenario variable is left to meet it. "
                    "Pass constraints=[kd.Soft(it, penalty)], make it an inequality, or take a "
                    "variable out of first_stage."
                )
        extra = {id(rows[index]) for index in surplus} or doubtful
        loose += [row for row in rows if id(row) in extra]
        kept = [row for row in rows if id(row) not in extra]
        return kept, [side for row in loose for side in row.sides()]
