"""A whole model with its blocks, and the finite master problem on their supports."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity import KernelCVaR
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
    limits: list[slice]


@dataclass(frozen=True, eq=False)
class Dualised:
    """A block's certificates with a solution `y` and the multipliers of the inequalities."""

    discretised: Discretised
    y: Array
    multipliers: Array

    def risks(self) -> Array:
        """Each signal's risk on the support, in the user's units."""
        bounds = [certificate.bound(self.y)[0] for certificate in self.discretised.certificates]
        return np.array(bounds) * self.discretised.scales

    def weights(self) -> Array:
        """How much each support point matters to any condition."""
        total = np.zeros(len(self.discretised.support))
        for certificate in self.discretised.certificates:
            for condition in certificate.all_conditions:
                mass = certificate.weights(self.multipliers, [condition])
                # A flat majorant that touches everywhere spreads weight without preferring any.
                if (
                    not (mass[condition.points] > 1e-6 * mass.sum()).all()
                    or not condition.majorant.leaves_samples
                    or np.ptp(condition.majorant.values(self.y)) > 1e-5
                ):
                    total += mass
        return total


@dataclass(frozen=True, eq=False)
class Step:
    """A solved master.

    Attributes
    ----------
    granted : ndarray
        The risk that the rest of the model allows each block, in the loss's units.
    value : float
        Its optimum as a minimum, in the user's units: the optimistic end of the gap.
    own : list of ndarray
        For each block, the scenarios' own variables.
    duals : list of Dualised, or None
    pressure : list of ndarray, or None
        For each block, the multipliers of each scenario's own constraints, summed.
    prices : list of ndarray, or None
        For each block, what a unit of each signal's risk costs the objective.
    pending : bool
        Whether the master would do better on the same support if called again.
    hessian : ndarray or None
        The Lagrangian's in z, if it is known to have negative curvature.
    """

    z: Array
    granted: Array
    value: float
    own: list[Array]
    duals: list[Dualised] | None = None
    pressure: list[Array] | None = None
    prices: list[Array] | None = None
    pending: bool = False
    hessian: Array | None = None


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
        for part in self.parts:
            part.skips_loss = len(part.measures) > 1 and part.template.loss_is_certain
        self.outer = Outer(survey, self.parts)
        self.origin = self.outer.current()
        # With one risk that is also the objective, the master's dual is already the tightest.
        # KernelCVaR has no search that would see by how much linearised losses miss it.
        only = self.parts[0]
        self.is_simple = sum(len(part.measures) for part in self.parts) == 1 and (
            self.outer.objective is only.block.component("objective")
            and not isinstance(only.measures[0], KernelCVaR)
        )

    @property
    def is_discrete(self) -> bool:
        own = any(part.evaluator.system.integer.any() for part in self.parts)
        return bool(own or self.outer.integer.any() or self.outer.ordered.any())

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
            part.evaluator.solve_afresh(part.support.points)
            if starts is None
            else part.evaluator.solve(part.support.points, starts[k])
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
        limits = []
        for k, (part, discretised) in enumerate(zip(self.parts, parts, strict=True)):
            bounds = Affine.stack([certificate.bound for certificate in discretised.certificates])
            granted = Affine.stack([z[k], np.zeros(len(bounds) - 1)])
            limits.append(program.at_most(bounds + part.margins / part.scales, granted))
        return Layout(program, cost, outputs.columns, parts, limits)

    def step(self, layout: Layout, y: Array, multipliers: Array, own: list, pressure: list) -> Step:
        unit = self.outer.sizes[0]
        prices = [
            unit * multipliers[rows].clip(0) / part.scales
            for rows, part in zip(layout.limits, self.parts, strict=True)
        ]
        # Without the margins, a convex problem would gain at most their price.
        refund = sum(price @ part.margins for price, part in zip(prices, self.parts, strict=True))
        value, y = float(layout.cost(y)[0] * unit - refund), layout.program.tightened(y)
        duals = [Dualised(discretised, y, multipliers) for discretised in layout.parts]
        z = y[: len(self.outer.variables)]
        return Step(z, self.risks(z), value, own, duals, pressure, prices)

    def risks(self, z: Array) -> Array:
        """Each block's `bound` in the loss's units."""
        return z[: len(self.parts)] * [part.scales[0] for part in self.parts]


def telling(part: Part, weights: Array) -> Array:
    """Weights to prune by. A tiny ball moves too little mass to mark the points that it uses."""
    radius = part.uncertainty.radius
    return weights / min(1e3 * radius, 1) if radius else weights


def require_defined(part: Part, points: Array, outcome: Outcome) -> None:
    if (broken := np.flatnonzero(outcome.state == State.UNDEFINED)[:1]).size:
        raise UndefinedError(
            f"In {part.block.name}, {part.evaluator.culprit(outcome[broken])} is undefined at "
            f"{part.describe_point(points[broken[0]])}. Shrink the domain to where the model has "
            "a value, or bound and initialise the variables so that it has one there."
        )
