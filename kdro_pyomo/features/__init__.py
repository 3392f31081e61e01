"""Finite descriptions of a kernel's function space."""

from kdro_pyomo.features.maps import Exact, FeatureMap, Features, Nystroem, RandomFourier

__all__ = ["Exact", "FeatureMap", "Features", "Nystroem", "RandomFourier"]
