"""Read a power series from a SymPy function."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DataError

CHECKED_TERMS = 12


def read_series(function: Any) -> tuple[Any, Array | None, float]:
    """The formula, its coefficients if it is a polynomial, and its radius of convergence.

    `function` is a SymPy expression in one symbol, or maps a symbol to one. The coefficients
    must not be negative; of an infinite series the first `CHECKED_TERMS` are checked.
    """
    import sympy

    s = sympy.Symbol("s")
    try:
        formula = function(s) if callable(function) else function
    except (TypeError, AttributeError):
        formula = None
    if not isinstance(formula, sympy.Expr) or len(formula.free_symbols) != 1:
        raise DataError(
            f"kernel is {function!r}; pass a kernel's name, or a SymPy function of one "
            "variable such as sympy.cosh or 1 / (2 - s)."
        )
    return _analyse(formula.xreplace(dict.fromkeys(formula.free_symbols, s)), s)


def evaluate(formula: Any, s: Array) -> Array:
    """A formula of `read_series` at each entry of `s`."""
    return _compile(formula)(s)


@lru_cache(maxsize=32)
def _compile(formula: Any) -> Callable[[Array], Array]:
    import sympy

    return sympy.lambdify(list(formula.free_symbols), formula, ["scipy", "numpy"])


@lru_cache(maxsize=32)
def _analyse(formula: Any, s: Any) -> tuple[Any, Array | None, float]:
    import mpmath
    import sympy

    finite = formula.is_polynomial(s)
    if finite:
        terms = sympy.Poly(formula, s).all_coeffs()[::-1]
    else:
        if not formula.subs(s, 0).is_finite:
            raise DataError(f"The kernel {formula} is singular at 0; pass a power series.")
        # Symbolic derivatives of a nested function take many seconds.
        with mpmath.workdps(40):
            taylor = mpmath.taylor(sympy.lambdify(s, formula, "mpmath"), 0, CHECKED_TERMS - 1)
        terms = [sympy.N(mpmath.chop(term, 1e-30), 6) for term in taylor]
    for power, term in enumerate(terms):
        if not term.is_nonnegative:
            raise DataError(
                f"The series of the kernel {formula} has the coefficient {term} at s^{power}; "
                "pass a function whose Taylor coefficients at 0 are not negative."
            )
    if finite:
        return formula, np.array(terms, dtype=float), np.inf
    return formula, None, _radius(formula, s)


def _radius(formula: Any, s: Any) -> float:
    """With no negative coefficient, a series converges up to its first positive singularity."""
    import sympy

    positive = sympy.Interval.open(0, sympy.oo)
    # SymPy finds poles, so turn the branch points of roots and inverse functions into poles.
    roots = [1 / p.base for p in formula.atoms(sympy.Pow) if p.base.has(s) and not p.exp.is_integer]
    calls = [call for call in formula.atoms(sympy.Function) if call.func != sympy.exp]
    slopes = [call.diff(s) for call in calls]
    try:
        poles = [sympy.singularities(f, s, positive) for f in (formula, *slopes, *roots)]
        found = sympy.Union(*poles)
        if not found.is_finite_set:  # periodic, as for tan
            found = sympy.Intersection(found, sympy.Interval(0, 100))
        if found.is_empty or isinstance(found, sympy.FiniteSet):
            return min(map(float, found), default=np.inf)
    except NotImplementedError:
        pass
    raise DataError(
        f"SymPy cannot find where the series of the kernel {formula} converges; "
        "simplify it, or pass its Taylor polynomial."
    )
