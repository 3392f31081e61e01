"""Risk measures, and the certificate that bounds one on a support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.base import AmbiguitySet
from kdro_pyomo.ambiguity.dual import Condition, Dual
from kdro_pyomo.ambiguity.majorants import Majorant
from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.errors import DataError


@dataclass(frozen=True, eq=False)
class Certificate:
    """A signal's worst-case risk is at most `bound`, plus what each condition is violated by.

    Attributes
    ----------
    majorant : Majorant
        f0 + f.
    conditions : list of Condition
        The measure's own come first; their multipliers are the worst-case weights.
    count : int
        The size of the support that the conditions' points refer to.
    """

    bound: Affine
    f0: Affine
    majorant: Majorant
    conditions: list[Condition]
    dual: Dual
    count: int

    def within(self, places: Array, count: int) -> "Certificate":
        """The same, with its points at `places` of a support of `count` points."""
        conditions = [replace(c, points=places[c.points]) for c in self.conditions]
        return replace(self, conditions=conditions, count=count)

    @property
    def all_conditions(self) -> list[Condition]:
        return self.conditions + self.dual.side_conditions

    def weights(self, multipliers: Array, conditions: Sequence[Condition] | None = None) -> Array:
        """The multipliers of the conditions, summed at each support point."""
        mass = np.zeros(self.count)
        for condition in self.conditions if conditions is None else conditions:
            for rows in condition.rows:
                mass[condition.points] += multipliers[rows].clip(0)
        return mass


@dataclass(frozen=True)
class Mean:
    """The worst-case expected loss."""

    def certify(self, dual: Dual, ambiguity: AmbiguitySet, pieces: list[Affine]) -> Certificate:
        """Bound the risk of the largest of `pieces`, each given on the support."""
        f0 = dual.program.variables(1, name="f0")
        f, cost = ambiguity.majorise(dual)
        majorant = dual.shifted(f, f0)
        extra, conditions = self._conditions(dual, majorant, pieces)
        return Certificate(f0 + cost + extra, f0, majorant, conditions, dual, len(dual.support))

    def _conditions(
        self, dual: Dual, majorant: Majorant, pieces: list[Affine]
    ) -> tuple[Affine, list[Condition]]:
        return Affine.of(0), [dual.require(1.0, pieces, majorant)]


@dataclass(frozen=True)
class _Tail(Mean):
    tail: float

    def __post_init__(self) -> None:
        name = f"The tail of {type(self).__name__}"
        if as_number(self.tail, name, high=1) == 0:
            raise DataError(f"{name} is 0; pass a share above 0, such as 0.05 for the worst 5%.")


@dataclass(frozen=True)
class CVaR(_Tail):
    """The worst-case mean of the worst `tail` share of the losses.

    It is min over t of the worst-case mean of t + [loss - t]₊ / tail.
    """

    def threshold(self, certificate: Certificate, y: Array) -> float:
        """The t of a solved certificate, for a tail below 1."""
        above_threshold = certificate.conditions[1].majorant
        return float((certificate.majorant.values - above_threshold.values)(y)[0])

    def _conditions(
        self, dual: Dual, majorant: Majorant, pieces: list[Affine]
    ) -> tuple[Affine, list[Condition]]:
        if self.tail == 1:  # The threshold would fall without end.
            return super()._conditions(dual, majorant, pieces)
        threshold, slope = dual.program.variables(1), 1 / self.tail
        return Affine.of(0), [
            dual.require(slope, pieces, dual.shifted(majorant, (slope - 1) * threshold)),
            dual.require(0, pieces, dual.shifted(majorant, -threshold)),
        ]


@dataclass(frozen=True)
class KernelCVaR(_Tail):
    """The majorant with its constraint relaxed to a penalty on the block's support points ζ_j.

    It is the least f0 + δ*(f) + mean_j [loss(ζ_j) - f0 - f(ζ_j)]₊ / tail. Unlike `CVaR`, it
    depends on the support and is no bound for distributions off it.
    """

    def _conditions(
        self, dual: Dual, majorant: Majorant, pieces: list[Affine]
    ) -> tuple[Affine, list[Condition]]:
        excess = dual.program.variables(len(dual.support), lower=0)
        condition = dual.require(1.0, [piece - excess for piece in pieces], majorant)
        return (dual.shares / self.tail) @ excess, [replace(condition, everywhere=False)]
