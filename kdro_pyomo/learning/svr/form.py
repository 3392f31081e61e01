"""The polynomial term of the dual, however it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from kdro_pyomo.arrays import Array


class Form(ABC):
    """F(u) = K[u^m] / m = Σ_k |v_k|^m / m, where v = Σ_i u_i conj(φ(x_i))."""

    order: int

    @abstractmethod
    def gradient(self, u: Array) -> Array:
        """The gradient, which is the model's output at the training points."""

    @abstractmethod
    def hessian(self, u: Array) -> Array:
        """The real Hessian. A complex u counts as its real parts, then its imaginary parts."""

    @abstractmethod
    def line(self, u: Array, du: Array) -> Callable[[float], float]:
        """The derivative of F(u + t du), as a cheap function of t."""

    def rounding(self, u: Array) -> float:
        """An estimate of the error in F(u) that the storage itself causes."""
        return 0.0


def real_matrix(plain: Array, conjugate: Array) -> Array:
    """The real matrix of the map du -> plain @ du + conjugate @ conj(du)."""
    total = plain + conjugate
    if not np.iscomplexobj(total):
        return total
    difference = plain - conjugate
    return np.block([[total.real, -difference.imag], [total.imag, difference.real]])
