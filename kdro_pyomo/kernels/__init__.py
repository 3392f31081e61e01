"""Positive semidefinite kernels, which `+` and `*` combine."""

from kdro_pyomo.kernels.base import Kernel
from kdro_pyomo.kernels.dot_product import Linear, Polynomial
from kdro_pyomo.kernels.radial import Gaussian, Laplacian, Matern
from kdro_pyomo.kernels.symbolic import SymbolicKernel

__all__ = ["Gaussian", "Kernel", "Laplacian", "Linear", "Matern", "Polynomial", "SymbolicKernel"]
