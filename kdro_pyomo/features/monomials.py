"""Polynomial kernels by standardised monomials, which stay well conditioned for any units."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb, factorial, prod
from typing import Any

import numpy as np
from scipy.special import binom

from kdro_pyomo.arrays import Array
from kdro_pyomo.features.maps import FeatureMap
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.features.space import Basis, Space
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.kernels.blocks import row_blocks

MAX_MONOMIALS = 600


def monomial_count(series: Array, dim: int) -> int:
    return sum(comb(dim + degree - 1, degree) for degree in np.flatnonzero(series).tolist())


class Monomials(FeatureMap):
    """Products of powers of (x - centre) / scale."""

    def __init__(self, exponents: Array, centre: Array, scale: Array) -> None:
        self.exponents, self.centre, self.scale = exponents, centre, scale
        self.count = len(exponents)

    def _powers(self, x: Array, exponents: Array) -> Array:
        values = np.ones((len(x), len(exponents)))
        for column, powers in zip(((x - self.centre) / self.scale).T, exponents.T, strict=True):
            used = np.flatnonzero(powers > 0)
            values[:, used] *= column[:, None] ** powers[used]
        return values

    def __call__(self, x: Array) -> Array:
        return self._powers(x, self.exponents)

    def expand(self, x: Array, w: Array) -> Array:
        return np.concatenate([self(x[rows]) @ w for rows in row_blocks(len(x), self.count)])

    def expand_with_gradient(self, x: Array, w: Array) -> tuple[Array, Array]:
        gradient = np.empty(x.shape)
        for k, unit in enumerate(np.eye(x.shape[1], dtype=int)):
            used = self.exponents[:, k] > 0
            heights = (w * self.exponents[:, k])[used]
            gradient[:, k] = self._powers(x, self.exponents[used] - unit) @ heights
        return self.expand(x, w), gradient / self.scale

    def expression(self, x: Sequence[Any], w: Array, functions: Any) -> Any:
        columns = zip(x, self.centre.tolist(), self.scale.tolist(), strict=True)
        scaled = [(value - centre) / scale for value, centre, scale in columns]
        return sum(
            height * prod(u**power for u, power in zip(scaled, powers, strict=True) if power)
            for height, powers in zip(w.tolist(), self.exponents.tolist(), strict=True)
        )


class PolynomialSpace(Space):
    """The space of k(x, y) = Σ_n series_n (x·y)^n."""

    def __init__(
        self, kernel: Kernel, sample: Sample, series: Array, box: tuple[Array, Array], order: int
    ) -> None:
        super().__init__(kernel, sample)
        dim = sample.points.shape[1]
        exponents = np.array(
            [
                np.bincount(np.array(factors, dtype=int), minlength=dim)
                for degree in np.flatnonzero(series).tolist()
                for factors in combinations_with_replacement(range(dim), degree)
            ]
        )
        # A shift brings in lower degrees, so it needs all of them in the space.
        centre = sample.mean if (series > 0).all() else np.zeros(dim)
        reach = np.abs(np.array(box) - centre).max(axis=0)
        scale = np.where(reach > 0, reach, 1)
        self.features, self.order = Monomials(exponents, centre, scale), order
        self.mean = self.features.mean(sample.points, sample.weights)
        raw, own = exponents[:, None], exponents[None]
        expansion = binom(own, raw) * (-centre) ** (own - raw).clip(0) / scale**own
        shares = [
            series[sum(powers)] * factorial(sum(powers)) / prod(map(factorial, powers))
            for powers in exponents.tolist()
        ]
        self.metric = expansion.prod(axis=2) / np.array(shares)[:, None] ** (1 / order)

    def basis(self, points: Array, radius: float, rough: bool = False) -> Basis:
        identity = np.eye(len(self.mean))
        values = self.features(points)
        return Basis(values, self.mean, self.features, identity, self.metric, self.order)
