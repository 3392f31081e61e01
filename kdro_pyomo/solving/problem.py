"""A whole model with its blocks, and the finite master problem on their supports."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Discretised, Part
from kdro_pyomo.errors import ModelError, UndefinedError
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.scenarios.survey import Survey
from kdro_pyomo.scenarios.template import Template
from kdro_pyomo.solving.outer import Outer


@dataclass(frozen=True, eq=False)
class Layout:
    """The master's linear and conic part. Its leading variables are the outer model's z."""

    program: Program
    cost: Affine
    outputs: Array
    parts: list[Discretised]


@dataclass(frozen=True, eq=False)
class Dualised:
    """A block's certificates with a solution `y` and the multipliers of the inequalities."""

    discretised: Discretised
    y: Array
    multipliers: Array

    def weights(self) -> Array:
        """How much each support point matters to any condition."""
        certificates = self.discretised.certificates
        return sum(c.weights(self.multipliers, c.all_conditions) for c in certificates)


@dataclass(frozen=True, eq=False)
class Step:
    """A solved master.

    Attributes
    ----------
    value : float
        Its optimum as a minimum, in the user's units: the optimistic end of the gap.
    own : list of ndarray
        For each block, the scenarios' own variables.
    duals : list of Dualised, or None
    pressure : list of ndarray, or None
        For each block, the multipliers of each scenario's own constraints, summed.
    """

    z: Array
    value: float
    own: list[Array]
    duals: list[Dualised] | None = None
    pressure: list[Array] | None = None


class Problem:
    """Reads the model afresh, so that any change since the blocks were built counts."""

    def __init__(self, model: Any, executor: Executor | None = None) -> None:
        survey = Survey(model)
        if not survey.robustifiers:
            raise ModelError(
                "The model has no active DRORobustify block; add one as m.dro = "
                "kd.DRORobustify(...). An AbstractModel needs create_instance() first."
            )
        self.model = model
        self.parts = [
            Part(b, Template(b.specification, survey), executor) for b in survey.robustifiers
        ]
        self.outer = Outer(survey, self.parts)
        self.origin = self.outer.current()
        # With one risk that is also the objective, the master's dual is already the tightest.
        only = self.parts[0]
        self.is_simple = sum(len(part.measures) for part in self.parts) == 1 and (
            self.outer.objective is only.block.component("objective")
        )

    @property
    def is_discrete(self) -> bool:
        own = any(part.evaluator.system.integer.any() for part in self.parts)
        return bool(own or self.outer.integer.any() or self.outer.has_ordered_sets)

    @property
    def is_linear(self) -> bool:
        compiled = [self.outer.compiled, *(part.evaluator.system.compiled for part in self.parts)]
        return all(function.is_linear for function in compiled)

    def decide(self, z: Array) -> None:
        for part, columns in zip(self.parts, self.outer.columns, strict=True):
            part.evaluator.decide(z[columns])

    def outcomes(self, z: Array, starts: list[Array] | None = None) -> list[Outcome]:
        """Each block's scenarios on its support."""
        self.decide(z)
        return [
            part.evaluator.solve(part.support.points, None if starts is None else starts[k])
            for k, part in enumerate(self.parts)
        ]

    def defined_start(self, z: Array) -> tuple[Array, list[Outcome]]:
        """`z`, or if a new scenario has no value there, a point back towards the origin."""
        first = self.outcomes(z)
        for share in (1, 0.9, 0.5, 0.1, 0):
            trial = self.origin + share * (z - self.origin)
            outcomes = first if share == 1 else self.outcomes(trial)
            if not any((outcome.state == State.UNDEFINED).any() for outcome in outcomes):
                return trial, outcomes
        self.decide(z)
        return z, first

    def layout(self) -> Layout:
        outer, program = self.outer, Program()
        z = program.variables(len(outer.variables), outer.lower, outer.upper)
        outputs = program.variables(outer.outputs.stop)

        def cover(terms: list[Affine]) -> Affine:
            return program.maximum(Affine.stack(terms))

        entries = [outputs[k] for k in range(len(outputs))]
        cost = cover(kinks.pieces(outer.tree, entries, Affine.of(0), cover))
        parts = [part.discretise(program) for part in self.parts]
        for k, discretised in enumerate(parts):
            loss, *others = discretised.certificates
            program.equal(z[k], loss.bound)
            for certificate in others:
                program.at_most(certificate.bound, 0)
        return Layout(program, cost, outputs.columns, parts)

    def step(self, layout: Layout, y: Array, multipliers: Array, own: list, pressure: list) -> Step:
        value = float(layout.cost(y)[0] * self.outer.sizes[0])
        y = layout.program.tightened(y)
        duals = [Dualised(discretised, y, multipliers) for discretised in layout.parts]
        return Step(y[: len(self.outer.variables)], value, own, duals, pressure)


def require_defined(part: Part, points: Array, outcome: Outcome) -> None:
    if (broken := np.flatnonzero(outcome.state == State.UNDEFINED)[:1]).size:
        raise UndefinedError(
            f"In {part.block.name}, {part.evaluator.culprit(outcome[broken])} is undefined at "
            f"{part.describe_point(points[broken[0]])}. Shrink the domain to where the model has "
            "a value, or bound and initialise the variables so that it has one there."
        )
