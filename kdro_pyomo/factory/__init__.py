"""Make a model robust whose data are plain numbers, given the function that builds it."""

from kdro_pyomo.factory.assembly import from_factory

__all__ = ["from_factory"]
