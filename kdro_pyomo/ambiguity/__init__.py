"""Ambiguity sets and risk measures, each written once as data for a cone program."""

from kdro_pyomo.ambiguity.balls import LpBall, MMDBall, NormBall
from kdro_pyomo.ambiguity.base import AmbiguitySet
from kdro_pyomo.ambiguity.combinations import Contamination, Hull, Mixture
from kdro_pyomo.ambiguity.limits import AnyDistribution, Empirical, SampleHull
from kdro_pyomo.ambiguity.measures import CVaR, KernelCVaR, Mean
from kdro_pyomo.ambiguity.wasserstein import WassersteinBall

__all__ = [
    "AmbiguitySet",
    "AnyDistribution",
    "CVaR",
    "Contamination",
    "Empirical",
    "Hull",
    "KernelCVaR",
    "LpBall",
    "MMDBall",
    "Mean",
    "Mixture",
    "NormBall",
    "SampleHull",
    "WassersteinBall",
]
