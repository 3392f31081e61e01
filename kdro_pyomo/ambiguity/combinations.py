"""Sets made of other sets."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.balls import NormBall
from kdro_pyomo.ambiguity.base import AmbiguitySet
from kdro_pyomo.ambiguity.dual import Dual, Function
from kdro_pyomo.ambiguity.limits import AnyDistribution, Empirical
from kdro_pyomo.ambiguity.majorants import Lowest, Majorant, Total
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import as_number, as_weights
from kdro_pyomo.errors import DataError
from kdro_pyomo.features.space import Space


class Combination(AmbiguitySet):
    """Operands that share one kernel are combined as embeddings, and others as distributions."""

    # Set where a simplified operand no longer shows that it had a kernel of its own.
    _kernels_differ = False

    def __init__(self, *operands: AmbiguitySet) -> None:
        if not operands or not all(isinstance(operand, AmbiguitySet) for operand in operands):
            raise DataError(
                f"{type(self).__name__} got {operands!r}; pass ambiguity sets such as "
                "kd.MMDBall(0.1)."
            )
        self.operands = operands

    @property
    def free_of_norm(self) -> bool:
        return all(operand.free_of_norm for operand in self.operands)

    def space(self, setting: Setting) -> Space | None:
        spaces = {operand.space(setting) for operand in self.operands} - {None}
        return spaces.pop() if len(spaces) == 1 and not self._kernels_differ else None

    def simplified(self, setting: Setting) -> AmbiguitySet:
        simpler = copy.copy(self)
        simpler.operands = [operand.simplified(setting) for operand in self.operands]
        simpler._kernels_differ = self.space(setting) is None
        return simpler

    def _centred_majorants(self, dual: Dual, levels: Affine) -> Majorant:
        """The highest function whose mean is at most levels[k] on operand k."""
        parts = []
        for k, operand in enumerate(self.operands):
            majorant, cost = operand.majorise(dual)
            if len(cost.values) > 20:  # Else the row of each point would repeat all its terms.
                cost = dual.program.maximum(cost)
            parts.append(dual.shifted(majorant, levels[k] - cost))
        return Lowest(parts, dual.program, dual.at_sample)


class MinkowskiSum(Combination):
    """`a + b`, the sums of their embeddings: δ*(f) = δ*_a(f) + δ*_b(f)."""

    @property
    def free_of_norm(self) -> bool:
        return False

    def support_function(self, f: Function) -> Affine:
        return sum((operand.bound(f) for operand in self.operands), Affine.of(0))

    def space(self, setting: Setting) -> Space:
        # An offset is no distribution, so it can only be read in its own space.
        offsets = [part for part in self.operands if type(part) is NormBall]
        spaces = (operand.space(setting) for operand in [*offsets, *self.operands])
        return next((space for space in spaces if space), None) or setting.space()

    def simplified(self, setting: Setting) -> AmbiguitySet:
        kept = [part for part in self.operands if type(part) is not NormBall or part.radius]
        if len(kept) == 1 and self.space(setting).kernel.universal:
            return kept[0].simplified(setting)
        return super().simplified(setting)

    def __repr__(self) -> str:
        return f"({' + '.join(map(repr, self.operands))})"


class Intersection(Combination):
    """`a & b`, the distributions in both: δ*(f) = inf over g + h = f of δ*_a(g) + δ*_b(h).

    The operands may have different kernels.
    """

    def support_function(self, f: Function) -> Affine:
        total = Affine.of(0)
        for operand in self.operands[1:]:
            share = f.dual.function(f.space, self.free_of_norm)
            total, f = total + operand.bound(share), f - share
        return total + self.operands[0].bound(f)

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        majorants, costs = zip(*(operand.majorise(dual) for operand in self.operands), strict=True)
        return Total(*majorants), sum(costs, Affine.of(0))

    def __repr__(self) -> str:
        return f"({' & '.join(map(repr, self.operands))})"


class Hull(Combination):
    """The convex hull of the sets: δ*(f) is the largest of their support functions."""

    def support_function(self, f: Function) -> Affine:
        return f.maximum(*(operand.bound(f) for operand in self.operands))

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        if self.space(dual.setting):
            return super().majorise(dual)
        return self._centred_majorants(dual, Affine.of(np.zeros(len(self.operands)))), Affine.of(0)

    def __repr__(self) -> str:
        return f"Hull({', '.join(map(repr, self.operands))})"


class Mixture(Combination):
    """One embedding of each set, in fixed proportions: δ*(f) = Σ weights_k δ*_k(f)."""

    def __init__(self, sets: Sequence[AmbiguitySet], weights: Any) -> None:
        if not isinstance(sets, Sequence):
            raise DataError(f"Mixture got {sets!r}; pass a list of sets, and a list of weights.")
        super().__init__(*sets)
        shares = as_weights(weights, len(sets), "The weights of Mixture")
        if weights is not None and not np.isclose(np.sum(weights), 1):
            raise DataError(f"The weights of Mixture sum to {np.sum(weights):g}; make that 1.")
        self.operands = [operand for operand, share in zip(sets, shares, strict=True) if share]
        self.weights = shares[shares > 0]

    def support_function(self, f: Function) -> Affine:
        return self.weights @ Affine.stack([operand.bound(f) for operand in self.operands])

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        if self.space(dual.setting):
            return super().majorise(dual)
        levels = dual.offsets(len(self.operands))
        return self._centred_majorants(dual, levels), self.weights @ levels

    def worst_mean(self, f: Function) -> Affine:
        if self.space(f.dual.setting):
            return super().worst_mean(f)
        return self.weights @ Affine.stack([operand.worst_mean(f) for operand in self.operands])

    def __repr__(self) -> str:
        return f"Mixture({list(self.operands)}, {self.weights.round(6).tolist()})"


class Contamination(Mixture):
    """The sample, with `fraction` of its mass replaced by a distribution of `other`."""

    def __init__(self, fraction: float, other: AmbiguitySet | None = None) -> None:
        self.fraction = as_number(fraction, "The fraction of Contamination", high=1)
        other = AnyDistribution() if other is None else other
        super().__init__([Empirical(), other], [1 - self.fraction, self.fraction])

    def space(self, setting: Setting) -> None:
        return None

    def __repr__(self) -> str:
        return f"Contamination({self.fraction:g}, {self.operands[-1]!r})"
