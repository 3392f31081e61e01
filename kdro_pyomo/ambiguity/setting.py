"""The data of one problem: the sample, the domain, and the spaces that its sets ask for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import DataError
from kdro_pyomo.features import Features
from kdro_pyomo.features.kernel_space import KernelSpace
from kdro_pyomo.features.monomials import MAX_MONOMIALS, PolynomialSpace, monomial_count
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.features.space import MappedSpace, Space
from kdro_pyomo.kernels import Kernel


@dataclass(eq=False)
class Setting:
    """A sample on a bound domain, with the default kernel and features."""

    sample: Sample
    domain: Domain
    kernel: Kernel
    features: Features
    _spaces: list[tuple[Any, Space]] = field(default_factory=list)

    def space(
        self, kernel: Kernel | None = None, order: int = 2, features: Features | None = None
    ) -> Space:
        """The space of a kernel. Equal requests get the same object."""
        request = (kernel or self.kernel, order, features or self.features)
        for known, space in self._spaces:
            if known == request:
                return space
        self._spaces.append((request, self._build(*request)))
        return self._spaces[-1][1]

    def _build(self, kernel: Kernel, order: int, features: Features) -> Space:
        sample, (lower, upper) = self.sample, self.domain.bounds()
        kernel = kernel.fit(sample.points, sample.weights, upper - lower)
        rng = np.random.default_rng(0)
        spread = [sample.thinned(2000), self.domain.extremes(64, rng), self.domain.sample(500, rng)]
        if (mapped := features.build(kernel, np.vstack(spread), order)) is not None:
            return MappedSpace(kernel, sample, mapped, order)
        series = kernel.dot_product_series()
        if series is not None and monomial_count(series, len(lower)) <= MAX_MONOMIALS:
            return PolynomialSpace(kernel, sample, series, (lower, upper), order)
        if order != 2:
            raise DataError(
                f"An ℓ^{order} ball needs finitely many features, and {kernel!r} has more than "
                f"{MAX_MONOMIALS}; pass features=RandomFourier(count), or a lower degree."
            )
        return KernelSpace(kernel, sample)
