"""Vectors of affine expressions in a program's variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from kdro_pyomo.arrays import Array


@dataclass(frozen=True, eq=False)
class Affine:
    """Entry i is constant[i] plus the sum of values[k] · y[columns[k]] over k with rows[k] = i.

    Supports `+`, `-`, `*` by numbers, `matrix @`, and indexing. Length one broadcasts.
    """

    rows: Array
    columns: Array
    values: Array
    constant: Array

    __array_ufunc__ = None  # Makes NumPy hand `array @ affine` to this class.

    @classmethod
    def of(cls, value: Any) -> "Affine":
        if isinstance(value, Affine):
            return value
        none = np.zeros(0, dtype=int)
        return cls(none, none, np.zeros(0), np.atleast_1d(np.asarray(value, dtype=float)))

    @classmethod
    def variables(cls, columns: Array) -> "Affine":
        count = len(columns)
        return cls(np.arange(count), columns, np.ones(count), np.zeros(count))

    @classmethod
    def linear(cls, matrix: Any, columns: Array, constant: Array) -> "Affine":
        """constant + matrix @ y[columns], for a dense or sparse matrix."""
        if isinstance(matrix, np.ndarray):
            rows, terms = np.nonzero(matrix)
            return cls(rows, columns[terms], matrix[rows, terms], constant)
        entries = matrix.tocoo()
        return cls(entries.row, columns[entries.col], entries.data, constant)

    @classmethod
    def stack(cls, parts: Sequence[Any]) -> "Affine":
        vectors = [cls.of(part) for part in [np.zeros(0), *parts]]
        starts = np.cumsum([0] + [len(vector) for vector in vectors[:-1]])
        return cls(
            np.concatenate([v.rows + start for v, start in zip(vectors, starts, strict=True)]),
            np.concatenate([vector.columns for vector in vectors]),
            np.concatenate([vector.values for vector in vectors]),
            np.concatenate([vector.constant for vector in vectors]),
        )

    def __len__(self) -> int:
        return len(self.constant)

    @property
    def is_variables(self) -> bool:
        """Whether entry i is just the variable columns[i]."""
        plain = (self.values == 1).all() and not self.constant.any()
        return bool(plain and np.array_equal(self.rows, np.arange(len(self))))

    def __call__(self, y: Array) -> Array:
        return self.constant + np.bincount(self.rows, self.values * y[self.columns], len(self))

    def matrix(self, width: int) -> coo_array:
        return coo_array((self.values, (self.rows, self.columns)), shape=(len(self), width))

    def __getitem__(self, index: Any) -> "Affine":
        wanted = np.atleast_1d(np.arange(len(self))[index])
        counts = np.bincount(self.rows, minlength=len(self))
        taken = counts[wanted]
        shifts = (np.cumsum(counts) - counts)[wanted] - (np.cumsum(taken) - taken)
        terms = np.argsort(self.rows, kind="stable")[
            np.arange(taken.sum()) + np.repeat(shifts, taken)
        ]
        rows = np.repeat(np.arange(len(wanted)), taken)
        return Affine(rows, self.columns[terms], self.values[terms], self.constant[wanted])

    def _spread(self, length: int) -> "Affine":
        return self if len(self) == length else self[np.zeros(length, dtype=int)]

    def __add__(self, other: Any) -> "Affine":
        other = Affine.of(other)
        constant = self.constant + other.constant
        a, b = self._spread(len(constant)), other._spread(len(constant))
        return Affine(
            np.concatenate([a.rows, b.rows]),
            np.concatenate([a.columns, b.columns]),
            np.concatenate([a.values, b.values]),
            constant,
        )

    def __mul__(self, factor: Any) -> "Affine":
        constant = self.constant * factor
        own = self._spread(len(constant))
        factors = factor[own.rows] if np.ndim(factor) else factor
        return Affine(own.rows, own.columns, own.values * factors, constant)

    def __rmatmul__(self, matrix: Any) -> "Affine":
        matrix = np.atleast_2d(matrix)
        return self.linear(matrix[:, self.rows] * self.values, self.columns, matrix @ self.constant)

    def __neg__(self) -> "Affine":
        return self * -1.0

    def __sub__(self, other: Any) -> "Affine":
        return self + -Affine.of(other)

    def __rsub__(self, other: Any) -> "Affine":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__
