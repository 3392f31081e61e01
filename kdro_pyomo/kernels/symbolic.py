"""A kernel given as a SymPy formula."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array, merge_duplicates
from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels.base import Kernel

CHECKED_ROWS = 300


class SymbolicKernel(Kernel):
    """A kernel given as a SymPy formula in the coordinates of two points.

    `fit` refuses a formula that is not finite, symmetric and positive semidefinite on the
    samples (on 300 of them, if there are more).

    Parameters
    ----------
    expression : sympy.Expr
        The value k(x, y).
    x, y : Symbol or sequence of Symbol, optional
        The coordinates of the two points. They may be left out when the symbols are named
        x and y, or x0, x1, ... and y0, y1, ...
    universal : bool
        Your assurance that the mean embedding tells all distributions apart.

    Examples
    --------
    >>> import sympy
    >>> x, y = sympy.symbols("x y")
    >>> SymbolicKernel(1 / (1 + (x - y) ** 2))([0.0], [2.0])
    array([[0.2]])
    """

    def __init__(
        self, expression: Any, x: Any = None, y: Any = None, universal: bool = False
    ) -> None:
        import sympy

        if not isinstance(expression, sympy.Expr):
            raise DataError(f"expression is {expression!r}; pass a SymPy expression.")
        if x is None and y is None:
            x, y = _named_symbols(expression)
        self.formula, self.universal = expression, bool(universal)
        self.x, self.y = (
            tuple(v) if sympy.utilities.iterables.iterable(v) else (v,) for v in (x, y)
        )
        symbols = {v for v in self.x + self.y if isinstance(v, sympy.Symbol)}
        if not 0 < len(symbols) == 2 * len(self.x) == 2 * len(self.y):
            raise DataError(f"x is {x} and y is {y}; pass distinct symbols, as many in each.")
        if unknown := expression.free_symbols - symbols:
            raise DataError(
                f"{expression} also depends on {sorted(map(str, unknown))}; substitute numbers "
                "for them, or list them in x and y."
            )
        height = self._real.subs(dict(zip(*self._coordinates, strict=True)))
        self.bound = float(height) if height.is_number and height.is_positive else None

    def expression(self, x: Sequence[Any], centre: Array, functions: Any) -> Any:
        import sympy

        self._check_columns(len(x))
        calls = self._real.atoms(sympy.Function, sympy.Min, sympy.Max)
        names = {type(call).__name__ for call in calls} - {"Abs"}
        if missing := sorted(name for name in names if not hasattr(functions, name)):
            raise DataError(
                f"{self!r} uses {', '.join(missing)}, which a global search cannot express; "
                "write the kernel with exp, log, sqrt, Abs and trigonometric functions."
            )
        table = {name: getattr(functions, name) for name in names | {"sqrt"}}
        build = sympy.lambdify(self._coordinates, self._real, [table, "math"])
        return build(x, [float(c) for c in centre])

    @cached_property
    def _coordinates(self) -> tuple[tuple[Any, ...], ...]:
        import sympy

        return tuple(sympy.symbols(f"{name}:{len(self.x)}", real=True) for name in "xy")

    @cached_property
    def _real(self) -> Any:
        # SymPy's symbols are complex by default, and then Abs has no usable derivative.
        x, y = self._coordinates
        return self.formula.xreplace(dict(zip(self.x + self.y, x + y, strict=True)))

    @cached_property
    def _value(self) -> Callable[..., Any]:
        return self._compile([self._real])

    @cached_property
    def _slopes(self) -> Callable[..., Any]:
        return self._compile([self._real.diff(v) for v in self._coordinates[0]])

    def _compile(self, formulas: list[Any]) -> Callable[..., Any]:
        import sympy

        return sympy.lambdify(self._coordinates, formulas, ["scipy", "numpy"], cse=True)

    def _evaluate(self, function: Callable[..., Any], x: Array, y: Array) -> list[Array]:
        self._check_columns(len(x))
        zero = np.zeros(np.broadcast_shapes(x.shape, y.shape)[1:])
        with np.errstate(all="ignore"):
            return [zero + value for value in function(x, y)]

    def _check_columns(self, dim: int) -> None:
        if dim != len(self.x):
            raise DataError(
                f"{self!r} has {len(self.x)} symbols a point, but the points have {dim} columns; "
                "give x and y one symbol a column."
            )

    def _fit(self, samples: Array, weights: Array, fallback: Any) -> Kernel:
        rows = merge_duplicates(samples, weights)[0]
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), CHECKED_ROWS)).astype(int)]
        gram = self._matrix(rows, rows)
        slack = 1e-9 * np.abs(gram).max()
        if np.abs(gram - gram.T).max() > slack:
            raise DataError(
                f"{self!r} is not symmetric: k(x, y) and k(y, x) differ by up to "
                f"{np.abs(gram - gram.T).max():.3g} on the samples. Pass a symmetric formula."
            )
        if (least := np.linalg.eigvalsh(gram)[0]) < -slack:
            raise DataError(
                f"{self!r} is not positive semidefinite: its Gram matrix on the samples has the "
                f"eigenvalue {least:.3g}. Build it from sums and products of known kernels."
            )
        return self

    def _matrix(self, x: Array, y: Array) -> Array:
        (values,) = self._evaluate(self._value, x.T[:, :, None], y.T[:, None, :])
        if np.iscomplexobj(values) or not np.isfinite(values).all():
            i, j = divmod(int(np.argmax(~np.isfinite(values) | np.iscomplex(values))), len(y))
            raise DataError(
                f"{self!r} is {values[i, j]} at x = {x[i]}, y = {y[j]}; pass a formula that is "
                "real and finite on the whole domain."
            )
        return values

    def _diagonal(self, x: Array) -> Array:
        return self._evaluate(self._value, x.T, x.T)[0]

    def _weighted(self, x: Array, y: Array, c: Array) -> tuple[Array, Array]:
        slopes = np.array(self._evaluate(self._slopes, x.T[:, :, None], y.T[:, None, :]))
        slopes[~np.isfinite(slopes)] = 0  # 0/0 at a kink
        return np.vecdot(self._matrix(x, y), c), np.vecdot(slopes, c).T

    def _settings(self) -> Hashable:
        return self._real, len(self.x), self.universal

    def __getstate__(self) -> dict[str, Any]:
        # Generated functions cannot be pickled; they are rebuilt on first use.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __repr__(self) -> str:
        return f"SymbolicKernel({self.formula})"


def _named_symbols(expression: Any) -> tuple[list[Any], list[Any]]:
    """The symbols x and y, or x0, x1, ... and y0, y1, ... in the order of their numbers."""
    named = {str(symbol): symbol for symbol in expression.free_symbols}
    suffixes = sorted({name[1:] for name in named}, key=lambda text: (len(text), text))
    paired = named.keys() == {letter + suffix for letter in "xy" for suffix in suffixes}
    if not (named and paired and all(re.fullmatch(r"_?\d*", suffix) for suffix in suffixes)):
        raise DataError(
            f"The symbols of {expression} are {sorted(named)}; name them x and y, or x0, x1, ... "
            "and y0, y1, ..., or pass the arguments x and y."
        )
    return [named["x" + s] for s in suffixes], [named["y" + s] for s in suffixes]
