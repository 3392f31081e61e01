import numpy as np
import pyomo.environ as pyo
import pytest
import sympy

from kdro_pyomo.errors import DataError
from kdro_pyomo.kernels import SymbolicKernel

x, y, a, b = sympy.symbols("x y a b")
POINTS = np.linspace(-1, 2, 7)


def test_symbols_are_inferred_in_numeric_order():
    xs, ys = sympy.symbols("x:11"), sympy.symbols("y:11")
    kernel = SymbolicKernel(sum((i + 1) * xs[i] * ys[i] for i in range(11)))
    assert kernel.diagonal(np.eye(11)) == pytest.approx(np.arange(1, 12))


def test_abs_has_a_slope_and_a_pyomo_form():
    kernel = SymbolicKernel(sympy.exp(-abs(a - b)), a, b).fit(POINTS)
    gradient = kernel.expand_with_gradient([0.0, 1.0], [0.0], [1.0])[1]
    assert gradient[:, 0] == pytest.approx([0, -np.exp(-1)])
    m = pyo.ConcreteModel()
    m.x = pyo.Var(initialize=-2)
    assert pyo.value(kernel.expression([m.x], np.zeros(1), pyo)) == pytest.approx(np.exp(-2))


def test_a_function_that_pyomo_lacks_is_named():
    kernel = SymbolicKernel(sympy.Min(x, y)).fit(POINTS + 2)
    assert kernel([1.0, 3.0], [2.0])[:, 0] == pytest.approx([1, 2])
    with pytest.raises(DataError, match="uses Min"):
        kernel.expression([0.0], np.zeros(1), pyo)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((x * y**2,), "not symmetric"),
        (((x - y) ** 2,), "not positive semidefinite"),
        ((sympy.sqrt(x * y),), "real and finite"),
        ((a * b,), "name them x and y"),
        ((a * x * y, x, y), r"also depends on \['a'\]"),
        ((x * y, [x, a], [y]), "as many in each"),
        ((x * y + a * b, [x, a], [y, b]), "1 columns"),
        (("x * y",), "SymPy expression"),
    ],
)
def test_a_bad_formula_is_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        SymbolicKernel(*arguments).fit(POINTS)
