"""Call a factory at points of the domain, and read the numbers that vary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from pyomo.core import Param
from pyomo.core.base.block import BlockData
from pyomo.core.expr.numeric_expr import enable_expression_optimizations

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import KDROError, ModelError, UndefinedError
from kdro_pyomo.factory.forms import Shapes
from kdro_pyomo.factory.pattern import Pattern
from kdro_pyomo.factory.snapshot import Snapshot

CACHED_NUMBERS = 5_000_000
STEP = 1e-6


class Lift:
    """Maps a point to itself followed by the numbers that vary, as `DRORobustify` needs.

    Attributes
    ----------
    domain : Domain
        The factory is differentiated by calls inside it only.
    """

    pattern: Pattern

    def __init__(self, factory: Callable[..., Any], columns: list[str], domain: Domain) -> None:
        self.factory, self.columns, self.domain = factory, columns, domain
        self.shapes = Shapes()
        self._cache: dict[bytes, Array] = {}

    def learn(self, points: Array, extras: Array, required: Callable[[Any], list[Any]]) -> Snapshot:
        """Find the pattern, and return the first point's model. `extras` may fail to build.

        `required` picks the inequalities of a model that no other may lack.
        """
        base, probes = self._snapshot(points[0]), list(map(self._probe, points))
        where, twin = probes[0]
        if changed := [slot for slot, form in base.forms.items() if twin.forms.get(slot) != form]:
            raise ModelError(
                f"Two calls of the factory at {where} differ in {changed[0][0]}; make it depend "
                "on its arguments only, for example by seeding its random numbers."
            )
        picked = set(map(id, required(base.model)))
        keys = [key for key, member in base.members.items() if id(member) in picked]
        self.pattern = Pattern(probes, keys)
        if len(extras):
            with suppress(ModelError):
                self.pattern = Pattern(probes + list(map(self._probe, extras)), keys)
        for point, (where, snapshot) in zip(points, probes, strict=True):
            self._cache[point.tobytes()] = self.pattern.read(snapshot, where)
        return base

    def _probe(self, point: Array) -> tuple[str, Snapshot]:
        return self._describe(point), self._snapshot(point).without_model()

    def __call__(self, points: Array) -> Array:
        width = len(self.columns) + len(self.pattern.usual)
        rows = np.empty((len(points), width))
        for row, point in zip(rows, points, strict=True):
            if (numbers := self._cache.get(point.tobytes())) is None:
                numbers = self.pattern.read(self._snapshot(point), self._describe(point))
                if len(self._cache) * (width + 30) > CACHED_NUMBERS:
                    self._cache = {}
                self._cache[point.tobytes()] = numbers
            row[:] = np.r_[point, numbers]
        return rows

    def pullback(self, points: Array, gradients: Array) -> Array:
        """Gradients in the points, from gradients in what this returns."""
        lower, upper = self.domain.bounds()
        widths = np.where(upper > lower, upper - lower, 1.0)
        result, steps = np.zeros(points.shape), np.diag(STEP * widths)
        for k, (point, gradient) in enumerate(zip(points, gradients, strict=True)):
            # On the boundary, the domain may allow a step only to one side, or only aslant.
            ahead, behind = (self.domain.project(point + sign * steps) for sign in (1, -1))
            forwards = np.diag(ahead - point) >= 0.999 * np.diag(point - behind)
            neighbours = np.where(forwards[:, None], ahead, behind)
            values = self(np.vstack([point, neighbours]))
            changes = values[1:] - values[0]
            # A number that stays put may have no derivative, as the exponent of 0 has none.
            rises = np.where(changes == 0, 0, changes * np.nan_to_num(gradient, posinf=0, neginf=0))
            moves = (neighbours - point) / widths
            if np.abs(moves).max() > 1e-3 * STEP:
                result[k] = np.linalg.lstsq(moves, rises.sum(axis=1), rcond=1e-3)[0] / widths
        return result

    def _describe(self, point: Array) -> str:
        pairs = zip(self.columns, point.tolist(), strict=True)
        return ", ".join(f"{name}={number!r}" for name, number in pairs)

    def _snapshot(self, point: Array) -> Snapshot:
        try:
            with _unsimplified():
                model = self.factory(**dict(zip(self.columns, point.tolist(), strict=True)))
                if not isinstance(model, BlockData) or not model.is_constructed():
                    raise ModelError(f"The factory returns {model!r}; return a concrete model.")
                return Snapshot(model, self.shapes)
        except KDROError:
            raise
        except Exception as error:  # The user's code may raise anything.
            raise UndefinedError(
                f"The factory fails at {self._describe(point)} ({type(error).__name__}: {error}). "
                "It gets one float for each column of the samples, at any point of the domain; "
                "drop a column, or shrink the domain."
            ) from error


@contextmanager
def _unsimplified() -> Iterator[None]:
    """Have Pyomo keep x**1 as a power, so that it has the shape of x**1.1."""
    probe = Param(mutable=True, initialize=1.0)
    probe.construct()
    zero, one = isinstance(probe**0, int), probe**1 is probe
    enable_expression_optimizations(zero=False, one=False)
    try:
        yield
    finally:
        enable_expression_optimizations(zero=zero, one=one)
