"""The four losses, as one family, and their terms in the dual."""

from dataclasses import dataclass

import numpy as np

from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.errors import DataError


@dataclass(frozen=True)
class Loss:
    """C·L(t) = max over |u| <= cap of u·t - epsilon |u| - q |u|² / 2."""

    epsilon: float
    q: float
    cap: float

    @classmethod
    def named(cls, name: str, C: float, epsilon: float, rho: float) -> "Loss":
        """The loss of that name, multiplied by C."""
        C = as_number(C, "C", 1e-300)
        losses = {
            "epsilon_insensitive": cls(as_number(epsilon, "epsilon"), 0, C),
            "absolute": cls(0, 0, C),
            "squared": cls(0, 1 / C, np.inf),
            "huber": cls(0, 1 / C, as_number(rho, "rho", 1e-300) * C),
        }
        if not isinstance(name, str) or name not in losses:
            raise DataError(f"loss is {name!r}; pass one of {tuple(losses)}.")
        return losses[name]

    def primal(self, residuals: Array) -> float:
        """C Σ L(residuals_i)."""
        excess = np.maximum(np.abs(residuals) - self.epsilon, 0)
        u = np.minimum(excess / self.q, self.cap) if self.q else self.cap
        return float(np.sum(u * (excess - self.q * u / 2)))

    def dual(self, u: Array) -> float:
        """The conjugate of `primal`, for |u| <= cap."""
        size = np.abs(u)
        return float(self.epsilon * size.sum() + self.q * (size @ size) / 2)

    def intercept(self, residuals: Array, multiplier: complex) -> complex:
        """The best constant in closed form if there is one, else the multiplier of Σu = 0."""
        if self.cap == np.inf:
            return residuals.mean()
        if self.q == 0 and not np.iscomplexobj(residuals):
            # The midpoint, when a whole interval is optimal.
            return np.median(np.r_[residuals - self.epsilon, residuals + self.epsilon])
        return multiplier

    def barrier(self, u: Array, mu: float) -> tuple[Array, Array]:
        """Smooth `dual` by log barriers of weight mu on the cap and on the cone of |u|.

        Returns a and b: the gradient is a u, and the Hessian of entry i is a_i I + b_i u_i u_iᵀ.
        """
        size = np.abs(u)
        a, b = np.full(len(u), float(self.q)), np.zeros(len(u))
        if self.cap < np.inf:
            room = (self.cap - size) * (self.cap + size)
            a += 2 * mu / room
            b += 4 * mu / room**2
        if self.epsilon:
            root = np.hypot(mu, self.epsilon * size)
            slope = self.epsilon**2 / (mu + root)
            a += slope
            b -= slope**2 / root
        return a, b

    def reach(self, u: Array, du: Array) -> float:
        """The largest t with |u + t du| <= cap."""
        if self.cap == np.inf:
            return np.inf
        size, along = np.abs(u), (u.conj() * du).real
        room = (self.cap - size) * (self.cap + size)
        with np.errstate(divide="ignore"):
            return float(np.min(room / (along + np.sqrt(along**2 + room * np.abs(du) ** 2))))
