"""Compiled expressions, against Pyomo's own values and against finite differences."""

import pickle

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression

import kdro_pyomo as kd
from kdro_pyomo.scenarios.compiled import compile_tape
from kdro_pyomo.scenarios.tape import record

UNARY = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh atanh floor ceil"
PARAMETERS = np.array([1.7])


@pytest.fixture(scope="module")
def m():
    m = pyo.ConcreteModel()
    x, y = m.x, m.y = pyo.Var(), pyo.Var()
    xi, p = m.xi, m.p = pyo.Param(mutable=True), pyo.Param(mutable=True, initialize=PARAMETERS[0])
    m.named = pyo.Expression(expr=x * y - xi)
    m.rows = [
        *(getattr(pyo, name)(x * y * xi) for name in UNARY.split()),
        pyo.acosh(p + x), m.named**2 - m.named, -x / (y + p), x**y, 2**xi, abs(x - y), 3.5, y,
        MaxExpression((x, y, xi)), MinExpression((x, y, 0.5)), 2 * x - 3 * y + p * xi * x + 1,
        pyo.Expr_if(x <= y, x**2, y * xi), pyo.Expr_if(pyo.inequality(0.3, x, 0.6), y, xi),
    ]  # fmt: skip
    return m


def compiled(m, rows=None):
    return compile_tape(record(rows or m.rows, ([m.x], [m.y], [m.xi], [m.p])))


def draw(count):
    return np.hsplit(np.random.default_rng(0).uniform(0.1, 0.9, (count, 3)), [2])


@pytest.mark.parametrize("count", [1, 7, 300])
def test_values_are_pyomos(m, count):
    variables, data = draw(count)
    (found,) = pickle.loads(pickle.dumps(compiled(m))).values(variables, data, PARAMETERS)
    for point, rows in zip(np.c_[variables, data].tolist(), found, strict=True):
        m.x.value, m.y.value, m.xi.value = point
        assert rows == pytest.approx([pyo.value(row) for row in m.rows], rel=1e-12)


def test_derivatives_match_finite_differences(m):
    function, (variables, data), rng = compiled(m), draw(5), np.random.default_rng(1)
    seeds, move = rng.normal(size=(5, function.height)), 1e-6 * rng.normal(size=(5, 2))

    def change(of):
        return pytest.approx((of(1) - of(-1)).ravel() / 2, rel=1e-5, abs=1e-13)

    def values(at, data=data):
        return function.values(at, data, PARAMETERS)[0]

    def pulled(at):
        return function.pullback(seeds, at, data, PARAMETERS)

    jacobian = function.jacobian.stacked(function.jacobian(variables, data, PARAMETERS)[0])
    hessian = function.hessian.stacked(function.hessian(seeds, variables, data, PARAMETERS)[0])
    assert jacobian @ move.ravel() == change(lambda side: values(variables + side * move))
    assert hessian @ move.ravel() == change(lambda side: pulled(variables + side * move)[1])
    in_data = change(lambda side: np.vecdot(seeds, values(variables, data + side * 1e-6)))
    assert 1e-6 * pulled(variables)[0].ravel() == in_data


def test_linearity_is_in_the_variables_and_sees_jumps(m):
    assert compiled(m, [pyo.exp(m.xi) * m.x + m.p**2 * m.y]).is_linear
    for row in (m.x * m.y, pyo.floor(m.x), abs(m.x), pyo.Expr_if(m.x <= 1, m.y, 2 * m.y)):
        assert not compiled(m, [row]).is_linear


def test_an_external_function_is_refused_by_name():
    m = pyo.ConcreteModel()
    m.x, m.lookup = pyo.Var(), pyo.ExternalFunction(lambda x: x)
    with pytest.raises(kd.errors.ModelError, match="lookup"):
        record([m.lookup(m.x)], [[m.x]])
