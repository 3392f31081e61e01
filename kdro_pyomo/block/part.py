"""One block while it is being discretised: its scenarios, support and scales."""

from concurrent.futures import Executor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.measures import Certificate
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.ambiguity.uncertainty import Support, Uncertainty
from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios import kinks
from kdro_pyomo.scenarios.template import Template


@dataclass(frozen=True, eq=False)
class Discretised:
    """A block's part of a program.

    Attributes
    ----------
    outputs : ndarray
        For each support point and output, the program's variable that stands for the output
        over its scale. Empty if the outputs were given as numbers.
    certificates : list of Certificate
        One for each signal, in units of its entry of `scales`.
    """

    support: Support
    outputs: Array
    output_scales: Array
    certificates: list[Certificate]
    scales: Array


@dataclass(frozen=True, eq=False)
class LastSolution:
    """What a block keeps of a solve, for the next one to start from."""

    variables: list[Any]
    points: Array
    own: Array

    def fits(self, template: Template) -> bool:
        return list(map(id, self.variables)) == list(map(id, template.own))


class Part:
    """Attributes
    ----------
    support : Support
    scales : ndarray
        The size of each signal. Solvers see the signals divided by it.
    margins : ndarray
        What the master adds to each risk, in the user's units, to keep clear of its limit.
    skips_loss : bool
        Whether the loss is bounded by a constant, which leaves it no worst-case distribution.
    """

    def __init__(self, block: Any, template: Template, executor: Executor | None = None) -> None:
        self.block, self.template, self.executor = block, template, executor
        self.uncertainty: Uncertainty = block.uncertainty
        self.measures = [signal.measure or block.measure for signal in template.signals]
        self.support: Support = block.working_support
        self.scales = np.ones(len(template.signals))
        self.margins = np.zeros(len(template.signals))
        self.skips_loss = False
        self._evaluator: Any = None

    @property
    def evaluator(self) -> Any:
        if self._evaluator is None:
            from kdro_pyomo.scenarios.evaluator import Evaluator

            self._evaluator = Evaluator(self.template, self.uncertainty.widths, self.executor)
            if (last := self.block.last_solution) and last.fits(self.template):
                self._evaluator.remember(last.points, last.own)
        return self._evaluator

    @property
    def is_coupled(self) -> bool:
        """Whether recourse trades the loss against constraints that hold in distribution."""
        return len(self.measures) > 1 and self.evaluator.optimises

    @property
    def splits_support(self) -> bool:
        """Whether each risk is bounded on its own points, since its rows are dense in them."""
        return len(self.measures) > 1 and self.uncertainty.is_ball and not self.is_coupled

    def rescale(self, own: Array, signals: Array) -> None:
        """Take the scales from the scenarios' solutions on the support."""
        reach = self.evaluator.measure(own, self.support.points)
        for k, column in enumerate(signals.T):
            if len(finite := column[np.isfinite(column)]):
                size = max(np.ptp(finite), 1e-2 * np.abs(finite).max(), 1e-3 * reach[k])
                self.scales[k] = size or self.scales[k]

    def discretise(
        self, program: Program, rows: Array | None = None, cuts: list[list[Array]] | None = None
    ) -> Discretised:
        """Bound each signal's risk on the support, for unknown outputs or those in `rows`.

        With `cuts`, a risk is instead the largest mean under those weightings of the support's
        first points: linear, and a bound from below.
        """
        signals, count = self.template.signals, len(self.support)
        output_scales = np.repeat(self.scales, [s.outputs.stop - s.outputs.start for s in signals])
        width, certificates = len(output_scales), []

        def cover(terms: list[Affine]) -> Affine:
            top = program.variables(count)
            for term in terms:
                program.at_most(term, top)
            return top

        if rows is None:
            columns = program.variables(count * width).columns.reshape(count, width)
            outputs, zero = [Affine.variables(c) for c in columns.T], Affine.of(np.zeros(count))
            groups = [kinks.pieces(signal.tree, outputs, zero, cover) for signal in signals]
        else:
            columns = np.zeros((count, 0), dtype=int)
            scaled = rows[:, :width] / output_scales
            groups = [[Affine.of(kinks.evaluate(signal.tree, scaled))] for signal in signals]
        for k, (measure, pieces) in enumerate(zip(self.measures, groups, strict=True)):
            if len(pieces) > 1 and self.uncertainty.spaces:  # A majorant's row is dense.
                pieces = [cover(pieces)]
            if cuts is None:
                certificates.append(self._certify(program, k, measure, pieces))
            else:
                certificates.append(_from_cuts(program, cuts[k], pieces[0]))
        return Discretised(self.support, columns, output_scales, certificates, self.scales.copy())

    def _certify(self, program: Program, k: int, measure: Any, pieces: list[Affine]) -> Certificate:
        support, certify = self.support, self.uncertainty.certify
        constant = self.skips_loss and k == 0
        if not (support.owners and self.splits_support):
            return certify(program, support, measure, pieces, constant)
        places = support.serving(k)
        pieces = [piece[places] for piece in pieces]
        return certify(program, support[places], measure, pieces, constant).within(
            places, len(support)
        )

    def describe_point(self, point: Array) -> str:
        return ", ".join(f"{n} = {x:.6g}" for n, x in zip(self.block.columns, point, strict=True))


def _from_cuts(program: Program, cuts: list[Array], signal: Affine) -> Any:
    weights = np.array([np.pad(cut, (0, len(signal) - len(cut))) for cut in cuts])
    program.variables(1, name="f0")
    return SimpleNamespace(bound=program.maximum(weights @ signal), conditions=[])
