"""Domains: the bounded sets on which the uncertain values may lie."""

from kdro_pyomo.domains.around import AroundSamples
from kdro_pyomo.domains.base import Domain
from kdro_pyomo.domains.box import Box
from kdro_pyomo.domains.ellipsoid import Ellipsoid
from kdro_pyomo.domains.hull import ConvexHull
from kdro_pyomo.domains.points import Points
from kdro_pyomo.domains.polyhedron import Polyhedron
from kdro_pyomo.domains.product import Product

__all__ = [
    "AroundSamples",
    "Box",
    "ConvexHull",
    "Domain",
    "Ellipsoid",
    "Points",
    "Polyhedron",
    "Product",
]
