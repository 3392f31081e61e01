"""What every domain offers, and the checks that tie a domain to its samples."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains.columns import Labels, Order
from kdro_pyomo.errors import DomainError

NewVariables = Callable[..., list[Any]]

# A point this far outside, as a share of the bounding box's width, still counts as inside.
TOLERANCE = 1e-7
_CHECKED_AT_ONCE = 4096


class Domain(ABC):
    """A bounded set on which the uncertain values may lie.

    A domain is a description until `bind` has tied it to samples. The other methods are those
    of the bound domain; they take and return arrays with one point a row.

    Attributes
    ----------
    dim : int or None
        The number of columns; None if the description fits any number.
    labels : list or None
        The column labels of the data that the domain was built from.
    """

    dim: int | None = None
    labels: Labels = None
    _box: tuple[Array, Array] | None = None
    # True where the samples belong by construction, which saves checking them.
    _holds_samples = False

    def bind(
        self,
        samples: Array,
        select: Callable[[list[Hashable]], list[int]] | None = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """A copy that is ready for use, with the columns of `samples`.

        Parameters
        ----------
        samples : ndarray of shape (N, d)
            Finite points, all of which must lie in the domain.
        select : callable, optional
            Given the domain's labels, returns the position of each sample column among them.
            Without it, or without labels, columns are matched by position.
        names : sequence of str, optional
            The columns' names, for messages.

        Raises
        ------
        DomainError
            If the domain has another dimension, is unbounded or empty, or leaves out a sample.
        """
        names = [str(column) for column in range(samples.shape[1])] if names is None else names
        order = None if select is None or self.labels is None else select(self.labels)
        return self._bound(samples, order, names)

    def bounds(self) -> tuple[Array, Array]:
        """The lower and upper corners of the tight bounding box. A width may be zero."""
        if self._box is None:
            raise DomainError(f"{self!r} is not tied to samples yet; use domain.bind(samples).")
        return self._box[0].copy(), self._box[1].copy()

    @property
    def points(self) -> Array | None:
        """All points of a finite domain; None for any other."""
        lower, upper = self.bounds()
        return lower[None] if (lower == upper).all() else None

    def contains(self, points: Array) -> Array:
        """For each row, whether it lies in the domain, up to a small relative tolerance."""
        points = np.asarray(points, dtype=float)
        return (np.abs(self.project(points) - points) <= self._slack()).all(axis=1)

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """`count` points spread over the domain."""

    @abstractmethod
    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        """At most `count` vertices or boundary points, where worst cases tend to sit."""

    @abstractmethod
    def project(self, points: Array) -> Array:
        """The domain's nearest point to each row, with each column divided by its width."""

    @abstractmethod
    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        """Relations that hold exactly when `x` lies in the domain.

        Parameters
        ----------
        x : sequence
            Symbolic scalars, already confined to the bounding box.
        new_variables : callable
            ``new_variables(count, lower, upper, binary=False)`` returns a list of auxiliary
            variables with those scalar bounds.
        """

    @abstractmethod
    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        """Set up this fresh copy for the samples' columns, and return its bounding box."""

    def _bound(self, samples: Array, order: Order, names: Sequence[str]) -> Self:
        dim = samples.shape[1]
        if order is None and self.dim not in (None, dim):
            raise DomainError(
                f"The domain {self!r} has {self.dim} columns, but the samples have {dim} "
                f"({', '.join(names)}); give it one column for each uncertain value."
            )
        bound = copy.copy(self)
        bound._box = bound._prepare(samples, order, names)
        bound.dim, bound.labels = dim, None
        if not bound._holds_samples:
            bound._check(samples, names)
        return bound

    def _slack(self) -> Array:
        lower, upper = self.bounds()
        # The second term covers rounding in a column that is narrow for its magnitude.
        return TOLERANCE * (upper - lower) + 1e-14 * np.maximum(np.abs(lower), np.abs(upper))

    def _check(self, samples: Array, names: Sequence[str]) -> None:
        # In batches, so that a wrong domain fails before a million rows are projected on it.
        for start in range(0, len(samples), _CHECKED_AT_ONCE):
            inside = self.contains(samples[start : start + _CHECKED_AT_ONCE])
            if inside.all():
                continue
            row = start + int(np.argmin(inside))
            point = samples[row]
            nearest = self.project(point[None])[0]
            column = int(np.argmax(np.abs(nearest - point) / (self._slack() + 1e-200)))
            raise DomainError(
                f"The sample in row {row} lies outside the domain {self!r}: column "
                f"{names[column]} is {point[column]:.10g}, and the nearest point of the domain "
                f"has {nearest[column]:.10g}. Widen the domain, for example with "
                "Box.around(samples), or drop the row."
            )
