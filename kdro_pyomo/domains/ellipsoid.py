"""An ellipsoid, which may be flat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, as_number, column_labels
from kdro_pyomo.domains.base import Domain, NewVariables
from kdro_pyomo.domains.columns import Labels, Order, brief, positions, read_rows, read_vector, take
from kdro_pyomo.domains.geometry import (
    UnitBox,
    directions,
    dot,
    onto_ellipsoid,
    reciprocal,
    tie,
)
from kdro_pyomo.errors import DomainError


class Ellipsoid(Domain):
    """The points with ``(x - center)' inv(shape) (x - center) <= radius**2``.

    Parameters
    ----------
    center : float, array_like, dict or Series
        The centre. A dict or Series is matched by label.
    shape : float, array_like, dict, Series or DataFrame
        A positive semidefinite matrix, such as a covariance; a singular one gives a flat
        ellipsoid. A scalar or a vector gives the semi-axes at radius 1 instead.
    radius : float
        Scales the ellipsoid about its centre.
    """

    def __init__(self, center: Any, shape: Any, radius: float = 1.0) -> None:
        self.center, labels = read_vector(center, "The ellipsoid's center")
        self.shape, self.labels = _read_shape(shape, labels)
        self.radius = as_number(radius, "The ellipsoid's radius")
        sizes = {*self.center.shape, *self.shape.shape}
        if len(sizes) > 1:
            raise DomainError(
                f"The ellipsoid's center has size {self.center.shape} and its shape "
                f"{self.shape.shape}; pass d values, and a d x d matrix or d semi-axes."
            )
        self.dim = sizes.pop() if sizes else None

    @staticmethod
    def around(samples: Any, margin: float = 0.25) -> "Ellipsoid":
        """The ellipsoid with the samples' mean and covariance that holds them all, widened.

        Parameters
        ----------
        samples : array_like or DataFrame
            One point a row. A DataFrame is matched by label and may hold unused columns.
        margin : float
            Each side moves out by this share of the ellipsoid's width.
        """
        return _Enclosing(samples, margin)

    def __repr__(self) -> str:
        shape = brief(self.shape) if self.shape.ndim < 2 else "{} x {}".format(*self.shape.shape)
        return f"Ellipsoid({brief(self.center)}, {shape}, radius={self.radius:.4g})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        self.center = take(self.center, order, "The ellipsoid's center", names)
        if self.shape.ndim == 2 and order is not None:
            self.shape = self.shape[order]
        self.shape = take(self.shape, order, "The ellipsoid's shape", names)
        matrix = self.shape if self.shape.ndim == 2 else np.diag(self.shape * np.abs(self.shape))
        spread, lengths, self._rotation = _principal_axes(matrix)
        self._axes = lengths / 2  # the bounding box is two spreads wide
        # The symmetric root does not depend on the signs or order of the eigenvectors.
        self._root = (self._rotation * self._axes) @ self._rotation.T
        return self.center - self.radius * spread, self.center + self.radius * spread

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        box = UnitBox(*self.bounds())
        kept = self._axes > 0
        # Drawing in all columns makes the result independent of the eigenvectors' signs.
        basis = self._rotation[:, kept]
        ball = rng.standard_normal((count, len(kept))) @ basis
        length = rng.random((count, 1)) ** (1 / max(kept.sum(), 1))
        ball *= length * reciprocal(np.linalg.norm(ball, axis=1, keepdims=True))
        return box.decode(0.5 + (ball * self._axes[kept]) @ basis.T)

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        box = UnitBox(*self.bounds())
        rank = np.count_nonzero(self._axes)
        if self.points is not None:
            return self.points[:count]
        free = box.width > 0
        along = directions(count if rank > 1 else min(count, 2), free.sum(), rng)
        pulled = along @ self._root[free]
        return box.decode(0.5 + pulled / np.linalg.norm(pulled, axis=1)[:, None] @ self._root)

    def project(self, points: Array) -> Array:
        box = UnitBox(*self.bounds())
        nearest = onto_ellipsoid((box.encode(points) - 0.5) @ self._rotation, self._axes)
        return box.decode(0.5 + nearest @ self._rotation.T)

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        box = UnitBox(*self.bounds())
        ball = new_variables(len(x), -1.0, 1.0)
        unit = [0.5 + dot(row, ball) for row in self._root]
        return [sum(value**2 for value in ball) <= 1, *tie(x, box, unit)]


class _Enclosing(Ellipsoid):
    """`Ellipsoid.around`, fitted once it is known which columns are in use."""

    def __init__(self, samples: Any, margin: float) -> None:
        rows, self.labels = read_rows(samples, "samples")
        self._rows: Array | None = rows
        self._margin = as_number(margin, "margin")
        self.dim = rows.shape[1]

    def __repr__(self) -> str:
        if self._rows is None:
            return super().__repr__()
        return f"Ellipsoid.around({len(self._rows)} points, margin={self._margin:g})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        if self._rows is not None:
            rows = take(self._rows, order, "The data of Ellipsoid.around", names)
            # Averaging the differences leaves a constant column exactly constant.
            self.center = rows[0] + (rows - rows[0]).mean(axis=0)
            offsets = rows - self.center
            self.shape = offsets.T @ offsets / len(rows)
            # A thin direction is thickened, because one treated as flat would lose samples.
            spread, lengths, rotation = _principal_axes(self.shape)
            turned = (offsets * reciprocal(spread)) @ rotation
            lengths[(lengths == 0) & (np.abs(turned).max(axis=0) > 1e-9)] = 1e-5
            self.shape = (rotation * lengths**2) @ rotation.T * np.outer(spread, spread)
            reach = np.linalg.norm(turned * reciprocal(lengths), axis=1).max()
            self.radius, self._rows = float(reach) * (1 + 2 * self._margin), None
        return super()._prepare(samples, None, names)


def _read_shape(shape: Any, labels: Labels) -> tuple[Array, Labels]:
    name = "The ellipsoid's shape"
    if column_labels(shape) is None and np.array(shape, dtype=object).ndim < 2:
        return read_vector(shape, name, labels)
    matrix, own = read_rows(shape, name)
    if own is None or matrix.shape[0] != matrix.shape[1]:
        return matrix, labels
    labels = labels or own
    columns = positions(own, labels, name)
    rows = positions(list(shape.index), labels, name) if set(shape.index) == set(own) else columns
    return matrix[np.ix_(rows, columns)], labels


def _principal_axes(matrix: Array) -> tuple[Array, Array, Array]:
    """The columns' spreads, and the semi-axes and their directions in units of those spreads."""
    spread = np.sqrt(np.abs(np.diag(matrix)))
    divisor = np.where(spread > 0, spread, 1.0)
    correlation = matrix / np.outer(divisor, divisor)
    values, rotation = np.linalg.eigh(correlation)
    if values[0] < -1e-9 or not np.allclose(correlation, correlation.T):
        raise DomainError(
            f"The ellipsoid's shape, with the diagonal {brief(np.diag(matrix))}, is not symmetric "
            "positive semidefinite; pass a covariance matrix, or semi-axes of at least 0."
        )
    return spread, np.sqrt(np.where(values > 1e-14 * values[-1], values, 0.0)), rotation
