"""The sets at which Kernel DRO becomes a classical method."""

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.base import DistributionSet
from kdro_pyomo.ambiguity.dual import Dual, Function
from kdro_pyomo.ambiguity.majorants import AtSamples, Constant, Majorant


class Empirical(DistributionSet):
    """The sample's distribution alone, which gives the sample average: δ*(f) = mean f(ξ_i)."""

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        sample = dual.setting.sample
        dual.needs_every_sample = dual.singles_out_samples = True
        levels = dual.offsets(len(sample))
        return AtSamples(levels, sample, dual.support), sample.weights @ levels

    def worst_mean(self, f: Function) -> Affine:
        return f.mean()


class SampleHull(DistributionSet):
    """Every reweighting of the samples, which gives the scenario approach: δ*(f) = max f(ξ_i)."""

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        sample = dual.setting.sample
        dual.singles_out_samples = True
        return AtSamples(Affine.of(np.zeros(len(sample))), sample, dual.support), Affine.of(0)


class AnyDistribution(DistributionSet):
    """Every distribution on the domain, which gives worst-case robust optimisation."""

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        return Constant(0, len(dual.support)), Affine.of(0)
