"""Kernels that depend on the scaled distance r = ||(x - y) / bandwidth|| alone."""

import copy
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from math import comb, perm
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_number, as_points
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels.bandwidth import median_bandwidth
from kdro_pyomo.kernels.base import Kernel


class Radial(Kernel):
    """The base of the kernels with a bandwidth."""

    universal = True
    shift_invariant = True
    bound = 1.0

    def __init__(self, bandwidth: Any = None) -> None:
        self.bandwidth = None if bandwidth is None else _as_bandwidth(bandwidth)

    def expression(self, x: Sequence[Any], centre: Array, functions: Any) -> Any:
        scales = np.broadcast_to(self._scale(len(x)), len(x))
        terms = zip(x, map(float, centre), map(float, scales), strict=True)
        return self._profile(sum(((v - c) / s) ** 2 for v, c, s in terms), functions)

    @abstractmethod
    def _profile(self, square: Any, functions: Any) -> Any:
        """The kernel as a function of a symbolic r²."""

    @abstractmethod
    def _values(self, x: Array, y: Array) -> Array:
        """The kernel matrix of scaled points."""

    @abstractmethod
    def _values_and_decay(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The matrices k and -k'(r) / r of scaled points."""

    def _fit(self, samples: Array, weights: Array, fallback: Any) -> Kernel:
        if self.bandwidth is not None:
            self._scale(samples.shape[1])
            return self
        fitted = copy.copy(self)
        fitted.bandwidth = _as_bandwidth(median_bandwidth(samples, weights, fallback))
        return fitted

    def _scale(self, dim: int) -> float | Array:
        if self.bandwidth is None:
            raise DataError(f"{self!r} has no bandwidth yet; pass one, or use kernel.fit(samples).")
        if isinstance(self.bandwidth, np.ndarray) and len(self.bandwidth) != dim:
            raise DataError(
                f"{self!r} has {len(self.bandwidth)} bandwidths, but the points have {dim} "
                "columns; pass one number, or one a column."
            )
        return self.bandwidth

    def _scaled(self, x: Array, y: Array) -> tuple[Array, Array]:
        # Centring first keeps the digits of data with a large offset.
        fewer = x if len(x) < len(y) else y
        centre, scale = fewer.sum(axis=0) / len(fewer), self._scale(x.shape[1])
        return (x - centre) / scale, (y - centre) / scale

    def _matrix(self, x: Array, y: Array) -> Array:
        return self._values(*self._scaled(x, y))

    def _diagonal(self, x: Array) -> Array:
        return np.ones(len(x))

    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        x, y = self._scaled(x, y)
        values, decay = self._values_and_decay(x, y)
        pull = decay * c
        gradient = pull @ y - pull.sum(axis=1)[:, None] * x
        return np.vecdot(values, c), gradient / self._scale(x.shape[1])

    def _settings(self) -> Hashable:
        return None if self.bandwidth is None else tuple(np.atleast_1d(self.bandwidth))

    def _arguments(self) -> list[str]:
        if self.bandwidth is None:
            return []
        shown = [f"{value:.4g}" for value in np.atleast_1d(self.bandwidth)]
        text = ", ".join(shown if len(shown) <= 6 else [*shown[:3], "...", shown[-1]])
        return [f"bandwidth=[{text}]" if np.ndim(self.bandwidth) else f"bandwidth={text}"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"


class Gaussian(Radial):
    """The kernel exp(-||(x - y) / bandwidth||² / 2).

    Parameters
    ----------
    bandwidth : float or array_like, optional
        One number, or one a column, in the data's units. If left out, `fit` standardises the
        columns and takes the median distance between samples.
    """

    def frequencies(self, count: int, dim: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((count, dim)) / self._scale(dim)

    def _profile(self, square: Any, functions: Any) -> Any:
        return functions.exp(-0.5 * square)

    def _values(self, x: Array, y: Array) -> Array:
        half_x, half_y = np.einsum("ij,ij->i", x, x) / 2, np.einsum("ij,ij->i", y, y) / 2
        # One matrix product gives -r²/2, but cancels digits where both points are far out.
        if min(half_x.max(), half_y.max()) < 32:
            left, right = np.ones((len(x), x.shape[1] + 2)), np.ones((x.shape[1] + 2, len(y)))
            left[:, 2:], left[:, 0], right[2:], right[1] = x, -half_x, y.T, -half_y
            exponent = left @ right
        else:
            exponent = _distances(x, y, "sqeuclidean")
            exponent *= -0.5
        return np.exp(exponent, out=exponent)

    def _values_and_decay(self, x: Array, y: Array) -> tuple[Array, Array]:
        values = self._values(x, y)
        return values, values


class Matern(Radial):
    """The Matérn kernel of r = ||(x - y) / bandwidth||, in scikit-learn's convention.

    Parameters
    ----------
    nu : float
        The smoothness: 0.5, 1.5, 2.5 and so on. With t = sqrt(2 nu) r these three are
        exp(-t), (1 + t) exp(-t) and (1 + t + t²/3) exp(-t).
    bandwidth : float or array_like, optional
        As for `Gaussian`.
    """

    def __init__(self, nu: float = 1.5, bandwidth: Any = None) -> None:
        super().__init__(bandwidth)
        self.nu = as_number(nu, "nu", 0.5, 20.5)
        if self.nu % 1 != 0.5:
            raise DataError(f"nu is {nu!r}; pass a half-integer such as 0.5, 1.5 or 2.5.")
        p = int(self.nu)
        self._series = [2**i * comb(p, i) / perm(2 * p, i) for i in range(p + 1)]
        # The terms of (P - P') / t, where k = P(t) exp(-t).
        padded = [*self._series, 0.0]
        self._decay_series = [padded[i] - (i + 1) * padded[i + 1] for i in range(1, p + 1)]

    def frequencies(self, count: int, dim: int, rng: np.random.Generator) -> Array:
        # The spectrum is Student's t with 2 nu degrees of freedom.
        spread = np.sqrt(2 * self.nu / rng.chisquare(2 * self.nu, (count, 1)))
        return rng.standard_normal((count, dim)) * spread / self._scale(dim)

    def _profile(self, square: Any, functions: Any) -> Any:
        t = functions.sqrt(2 * self.nu * square)
        return _horner(self._series, t) * functions.exp(-t)

    def _values(self, x: Array, y: Array) -> Array:
        t = _distances(x, y, "euclidean")
        t *= np.sqrt(2 * self.nu)
        factor = _horner(self._series, t)
        return np.multiply(np.exp(np.negative(t, out=t), out=t), factor, out=t)

    def _values_and_decay(self, x: Array, y: Array) -> tuple[Array, Array]:
        t = np.sqrt(2 * self.nu) * _distances(x, y, "euclidean")
        fall = np.exp(-t)
        if self.nu == 0.5:
            # Within rounding of the kink the direction is noise.
            return fall, np.divide(fall, t, out=np.zeros_like(t), where=t > 1e-12)
        return _horner(self._series, t) * fall, 2 * self.nu * _horner(self._decay_series, t) * fall

    def _settings(self) -> Hashable:
        return self.nu, super()._settings()

    def _arguments(self) -> list[str]:
        return [f"nu={self.nu:g}", *super()._arguments()]


class Laplacian(Matern):
    """The kernel exp(-||(x - y) / bandwidth||), with the Euclidean norm.

    Parameters
    ----------
    bandwidth : float or array_like, optional
        As for `Gaussian`.
    """

    def __init__(self, bandwidth: Any = None) -> None:
        super().__init__(0.5, bandwidth)

    def _arguments(self) -> list[str]:
        return Radial._arguments(self)


def _as_bandwidth(value: Any) -> float | Array:
    scalar = np.isscalar(value) or getattr(value, "ndim", None) == 0
    values = as_points([value] if scalar else value, "bandwidth")
    if values.shape[1] != 1 or values.min() <= 0:
        raise DataError(f"bandwidth is {value!r}; pass a positive number, or one a column.")
    return float(values[0, 0]) if scalar else values[:, 0]


def _distances(x: Array, y: Array, metric: str) -> Array:
    from scipy.spatial.distance import cdist  # slow to import, and the default rarely needs it

    return cdist(x, y, metric)


def _horner(series: list[float], t: Any) -> Any:
    value = series[-1]
    for term in series[-2::-1]:
        value = value * t + term
    return value
