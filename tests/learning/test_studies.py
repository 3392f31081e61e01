import numpy as np
import pytest
from scipy.optimize import linprog

from models import mnist, sparse_regression


def test_mnist_study(tmp_path):
    errors = mnist.main(["--quick", "--output", str(tmp_path)]).loc["tested"]
    assert errors.loc[0.0, ["plain", "SFG uniform 0.5"]].max() < 10
    assert errors.loc[0.4, "plain"] > 50
    assert (tmp_path / "mnist.png").exists()


def test_sparse_regression_study(tmp_path):
    scores, tubes = sparse_regression.main(["--quick", "--output", str(tmp_path)])
    assert scores.loc[["ridge", "order 4", "order 20"], "relative error"].is_monotonic_decreasing
    assert (tmp_path / "sparse_regression.png").exists()

    # Over the samples' hull the tube regression is Chebyshev's, a linear program.
    x, y = sparse_regression.tube_data().T
    line = np.column_stack([x, np.ones_like(x)])
    rows = np.column_stack([np.vstack([line, -line]), -np.ones(2 * len(x))])
    widest = linprog([0, 0, 1], rows, np.r_[y, -y], bounds=(None, None)).fun
    expected = widest - sparse_regression.TUBE
    assert tubes.loc["SampleHull", "largest loss"] == pytest.approx(expected, rel=1e-4)
    assert tubes["mean loss"].iloc[1] == pytest.approx(tubes["mean loss"].iloc[2], rel=1e-3)
