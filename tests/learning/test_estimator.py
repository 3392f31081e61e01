import pickle

import numpy as np
import pytest
import sympy
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdro_pyomo.learning import TensorSVR

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 4))
Y = X[:, 0] * X[:, 1] + 0.1 * rng.normal(size=40)


@parametrize_with_checks([TensorSVR()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("ours", "theirs"), [("linear", "linear"), ("polynomial", "poly")])
def test_order_two_is_scikit_learns_svr(ours, theirs):
    settings = {"C": 2.0, "epsilon": 0.2, "degree": 3, "gamma": 0.3, "coef0": 0.5}
    expected = SVR(kernel=theirs, tol=1e-9, **settings).fit(X[:30], Y[:30])
    fitted = TensorSVR(2, ours, "epsilon_insensitive", **settings).fit(X[:30], Y[:30])
    assert fitted.predict(X) == pytest.approx(expected.predict(X), abs=1e-4)
    assert fitted.dual_coef_[expected.support_] == pytest.approx(expected.dual_coef_[0], abs=1e-3)


def test_grid_search_finds_the_interaction():
    grid = {"kernel": ["linear", "polynomial"], "order": [2, 4]}
    best = GridSearchCV(TensorSVR(), grid, cv=3, error_score="raise").fit(X, Y).best_estimator_
    assert best.kernel == "polynomial"
    assert np.abs(best.coef_).argmax() == 6  # after 1, x0 to x3 and x0²


def test_a_sympy_kernel_is_pickled_and_has_no_weights():
    fitted = TensorSVR(kernel=sympy.cosh, gamma=0.1).fit(X[:12], Y[:12])
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))
    assert not hasattr(fitted, "coef_")
