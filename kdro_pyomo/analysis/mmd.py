"""The maximum mean discrepancy between two samples, and the function that witnesses it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kdro_pyomo.analysis.embedding_norm import squared_norm
from kdro_pyomo.arrays import Array, as_number, as_points, as_weights, column_labels
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import Gaussian, Kernel
from kdro_pyomo.scenarios.labels import match_labels

TOLERANCE = 1e-3


def mmd(
    x: Any,
    y: Any,
    kernel: Kernel | None = None,
    *,
    x_weights: Any = None,
    y_weights: Any = None,
    unbiased: bool = False,
    squared: bool = False,
    tol: float = TOLERANCE,
) -> float:
    """The distance between the kernel mean embeddings of two samples.

    It is on the scale of an `MMDBall`'s radius.

    Parameters
    ----------
    x, y : array_like or DataFrame
        One point a row. If both are DataFrames, the columns of `x` are looked up in `y`.
    kernel : Kernel, optional
        `Gaussian()` if left out. A missing bandwidth is fitted on `x`, as the block fits it on
        its samples. There is no domain here, so a constant column of `x` gets bandwidth 1.
    x_weights, y_weights : array_like, optional
        Uniform if left out.
    unbiased : bool
        Leave out each point's pairing with itself. This estimates the squared distance between
        the distributions behind the samples without bias. That estimate can be negative: the
        distance returned is then 0.
    squared : bool
        Return the square; with `unbiased`, also when it is negative.
    tol : float
        Past 15,000 distinct points, the biased distance may be off by up to this share. The
        bound is guaranteed, and the real error is usually far smaller. With 0, or with a kernel
        that has no low rank on the data, all pairs are summed: in bounded memory, but in
        quadratic time.
    """
    tol = as_number(tol, "tol", 0, 1)
    first, second = Embedding.pair(x, y, kernel, x_weights, y_weights)
    value = first.minus(second).squared_norm(tol)[0]
    if unbiased:
        value -= _bias(first, "x", tol) + _bias(second, "y", tol)
    return value if squared else float(np.sqrt(max(value, 0.0)))


def witness(
    x: Any, y: Any, kernel: Kernel | None = None, *, x_weights: Any = None, y_weights: Any = None
) -> "Embedding":
    """The function of norm 1 whose mean on `x` most exceeds its mean on `y`.

    The excess is ``mmd(x, y, kernel)``, and the parameters are those of `mmd`.

    Returns
    -------
    callable
        Maps n points to n values, positive where `x` has more mass than `y`.

    Raises
    ------
    DataError
        If the kernel cannot tell the samples apart.
    """
    first, second = Embedding.pair(x, y, kernel, x_weights, y_weights)
    gap = first.minus(second)
    square = gap.squared_norm()[0]
    if square <= 1e-15 * (first.weights @ first.kernel.diagonal(first.points)):
        raise DataError(
            f"x and y have MMD 0 under {first.kernel!r}, so no function tells them apart; "
            "pass samples that differ, or another kernel."
        )
    return Embedding(gap.kernel, gap.points, gap.weights / np.sqrt(square), gap.labels)


@dataclass(frozen=True, eq=False)
class Embedding:
    """The function Σ weights_i kernel(points_i, ·), callable on an array or a DataFrame."""

    kernel: Kernel
    points: Array = field(repr=False)
    weights: Array = field(repr=False)
    labels: list[Hashable] | None = None

    @classmethod
    def of(cls, samples: Any, kernel: Any, weights: Any, names: tuple[str, str]) -> "Embedding":
        """The mean embedding of checked samples and weights, with the kernel fitted on them."""
        points = as_points(samples, names[0])
        shares = as_weights(weights, len(points), names[1])
        return cls(as_kernel(kernel).fit(points, shares), points, shares, column_labels(samples))

    @classmethod
    def pair(
        cls,
        x: Any,
        y: Any,
        kernel: Any,
        x_weights: Any,
        y_weights: Any,
        names: tuple[str, str, str, str] = ("x", "y", "x_weights", "y_weights"),
    ) -> tuple["Embedding", "Embedding"]:
        """Two mean embeddings, with the kernel and the columns of the first."""
        first = cls.of(x, kernel, x_weights, (names[0], names[2]))
        points = first._aligned(y, names[1])
        shares = as_weights(y_weights, len(points), names[3])
        return first, cls(first.kernel, points, shares, first.labels)

    def __call__(self, points: Any) -> Array:
        return self.kernel.expand(self._aligned(points, "points"), self.points, self.weights)

    def minus(self, other: "Embedding") -> "Embedding":
        """The difference. Shared points cancel here, before any rounding in the kernel."""
        both = np.vstack([self.points, other.points])
        points, places = np.unique(both, axis=0, return_inverse=True)
        own, others = np.split(places.ravel(), [len(self.points)])
        weights = np.bincount(own, self.weights, len(points))
        weights -= np.bincount(others, other.weights, len(points))
        return Embedding(self.kernel, points[weights != 0], weights[weights != 0], self.labels)

    def squared_norm(self, tol: float = TOLERANCE) -> tuple[float, float]:
        """The squared norm, and a bound on its error."""
        return squared_norm(self.kernel, self.points, self.weights, tol)

    def _aligned(self, table: Any, name: str) -> Array:
        labels = column_labels(table)
        if self.labels is not None and labels is not None and labels != self.labels:
            names, aliases = [str(own) for own in self.labels], [[own] for own in self.labels]
            table = table.iloc[:, match_labels(labels, names, aliases)]
        return as_points(table, name, self.points.shape[1])


def as_kernel(kernel: Any) -> Kernel:
    """The kernel given, or the default for None."""
    if kernel is not None and not isinstance(kernel, Kernel):
        raise DataError(f"kernel is {kernel!r}; pass a kernel such as Gaussian().")
    return Gaussian() if kernel is None else kernel


def _bias(sample: Embedding, name: str, tol: float) -> float:
    """By how much the mean over all pairs exceeds the mean over pairs of different rows."""
    if np.count_nonzero(sample.weights) < 2:
        raise DataError(f"{name} has one point of positive weight; pass two, or unbiased=False.")
    own = sample.weights**2
    diagonal = own @ sample.kernel.diagonal(sample.points)
    return float((diagonal - own.sum() * sample.squared_norm(tol)[0]) / (1 - own.sum()))
