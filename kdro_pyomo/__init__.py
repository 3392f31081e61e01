"""Kernel distributionally robust optimisation for Pyomo models.

Each name is imported when it is first used, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import Any

import kdro_pyomo.plugin  # noqa: F401  Registers SolverFactory("kdro").

_HOMES = {
    "robustify": "DRORobustify",
    "solver": "solve",
    "factory": "from_factory",
    "solving.result": "Result Status",
    "kernels": "Kernel Gaussian Laplacian Matern Linear Polynomial SymbolicKernel",
    "features": "Exact Nystroem RandomFourier",
    "domains": "Domain Box Points Ellipsoid Polyhedron ConvexHull AroundSamples Product",
    "ambiguity": (
        "AmbiguitySet MMDBall NormBall LpBall WassersteinBall Empirical SampleHull "
        "AnyDistribution Hull Mixture Contamination Mean CVaR KernelCVaR"
    ),
    "scenarios.treatments": "AffineRule Chance InExpectation Soft",
    "analysis.evaluation": "Evaluation",
    "analysis.worst_case": "WorstCase",
    "analysis.mmd": "mmd witness",
    "analysis.sweep": "sweep",
    "analysis.comparison": "compare",
    "errors": (
        "KDROError DataError DomainError EmptySetError SizeLimitError ModelError UndefinedError "
        "SolverError SolverUnavailableError LicenceError InfeasibleError UnboundedError"
    ),
}
_MODULES = {"radius": "analysis.radius", "plots": "plots", "learning": "learning"}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = [*_HOME_OF, "radius"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOME_OF, *_MODULES]
