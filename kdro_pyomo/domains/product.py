"""The Cartesian product of domains."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains.base import Domain, NewVariables
from kdro_pyomo.domains.columns import Order
from kdro_pyomo.errors import DomainError, SizeLimitError

_MOST_POINTS = 5_000_000


class Product(Domain):
    """One domain for each group of columns.

    Parameters
    ----------
    *domains : Domain
        The factors, or one list of them. If all carry labels, columns are matched by label;
        otherwise the factors take consecutive columns. A single factor that fits any dimension,
        such as ``Box(0, 1)``, takes the columns left over; several take one column each.

    Notes
    -----
    A product of finite factors may have up to five million points.
    """

    _holds_samples = True  # each factor checks its own columns

    def __init__(self, *domains: Domain | Sequence[Domain]) -> None:
        given = [d for item in domains for d in (item if isinstance(item, Sequence) else [item])]
        if not given or not all(isinstance(domain, Domain) for domain in given):
            raise DomainError(
                f"Product got {given!r}; pass one or more domains, such as Box(0, 1)."
            )
        self.factors = given
        self._columns: list[Array] | None = None
        if all(factor.dim is not None for factor in given):
            self.dim = sum(factor.dim or 0 for factor in given)
        if all(factor.labels is not None for factor in given):
            labels = [label for factor in given for label in factor.labels or []]
            # Several frames that each number their columns from 0 name nothing.
            numbered = all(f.labels == list(range(f.dim or 0)) for f in given)
            self.labels = None if numbered and len(given) > 1 else labels

    def __repr__(self) -> str:
        shown = [repr(factor) for factor in self.factors]
        return f"Product({', '.join(shown if len(shown) <= 3 else [shown[0], '...', shown[-1]])})"

    def _prepare(self, samples: Array, order: Order, names: Sequence[str]) -> tuple[Array, Array]:
        sizes = self._sizes(len(names))
        starts = np.cumsum([0, *sizes])
        places = np.arange(len(names)) if order is None else np.array(order)
        groups = self._columns or [
            np.flatnonzero((places >= start) & (places < start + size))
            for start, size in zip(starts, sizes, strict=False)
        ]
        factors, self._columns = [], []
        for factor, columns, start in zip(self.factors, groups, starts, strict=False):
            if not len(columns):
                continue
            own = [names[column] for column in columns]
            chosen = None if order is None else (places[columns] - start).tolist()
            if chosen is None:
                _check_position(factor, own, names)
            factors.append(factor._bound(samples[:, columns], chosen, own))
            self._columns.append(columns)
        self.factors = factors
        self._back = np.argsort(np.concatenate(self._columns))
        lowers, uppers = zip(*(factor.bounds() for factor in factors), strict=True)
        return np.concatenate(lowers)[self._back], np.concatenate(uppers)[self._back]

    @property
    def points(self) -> Array | None:
        parts = [part for factor, _ in self._parts() if (part := factor.points) is not None]
        if len(parts) < len(self.factors):
            return None
        total = math.prod(len(part) for part in parts)
        if total > _MOST_POINTS:
            raise SizeLimitError(
                f"{self!r} has {total:,} points, and the limit is {_MOST_POINTS:,}; "
                "use fewer points, or a Box for some columns."
            )
        return self._combinations(parts, np.arange(total))

    def contains(self, points: Array) -> Array:
        points = np.asarray(points, dtype=float)
        return np.all([f.contains(points[:, columns]) for f, columns in self._parts()], axis=0)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        # Unshuffled, two evenly spread sequences would move in step and trace a line.
        return self._join(rng.permutation(f.sample(count, rng)) for f, _ in self._parts())

    def extremes(self, count: int, rng: np.random.Generator) -> Array:
        parts = [factor.extremes(max(count, 1), rng) for factor, _ in self._parts()]
        total = math.prod(len(part) for part in parts)
        if total <= count:
            return self._combinations(parts, np.arange(total))
        if total < 2**62:
            return self._combinations(parts, rng.choice(total, count, replace=False))
        return self._join(rng.choice(part, count) for part in parts)

    def project(self, points: Array) -> Array:
        return self._join(factor.project(points[:, columns]) for factor, columns in self._parts())

    def constrain(self, x: Sequence[Any], new_variables: NewVariables) -> list[Any]:
        return [
            relation
            for factor, columns in self._parts()
            for relation in factor.constrain([x[column] for column in columns], new_variables)
        ]

    def _parts(self) -> list[tuple[Domain, Array]]:
        self.bounds()  # refuses an unbound domain
        return list(zip(self.factors, self._columns or [], strict=True))

    def _join(self, blocks: Iterable[Array]) -> Array:
        return np.hstack(list(blocks))[:, self._back]

    def _combinations(self, parts: list[Array], codes: Array) -> Array:
        """One row of each part for every code, read as a number with the parts as digits."""
        blocks = []
        for part in reversed(parts):
            codes, digits = np.divmod(codes, len(part))
            blocks.append(part[digits])
        return self._join(reversed(blocks))

    def _sizes(self, dim: int) -> list[int]:
        dims = [factor.dim for factor in self.factors]
        unknown, left = dims.count(None), dim - sum(size or 0 for size in dims)
        if unknown and (left < unknown or left > unknown > 1):
            raise DomainError(
                f"The factors of {self!r} cannot be fitted to {dim} columns; state each factor's "
                "dimension, as in Box([0, 0], [1, 1]), so that they add up."
            )
        return [size or left // unknown for size in dims]


def _check_position(factor: Domain, own: Sequence[str], names: Sequence[str]) -> None:
    """Refuse a labelled factor that its position would put on other columns than it names."""
    for label, name in zip(factor.labels or [], own, strict=False):
        if label != name and label in names:
            raise DomainError(
                f"The factor {factor!r} has the label {label!r} at the position of column {name}; "
                "label every factor of the Product, or list them in the order of the columns."
            )
