import json

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from models import least_squares


def least_mean_loss(data, points, weights):
    roots = np.sqrt(weights)
    a = np.vstack([root * (data.A0 + x * data.A1) for x, root in zip(points, roots, strict=True)])
    b = np.outer(roots, data.b).ravel()
    return np.sum((a @ np.linalg.lstsq(a, b)[0] - b) ** 2)


def test_study_of_a_data_file(run, tmp_path):
    rng = np.random.default_rng(1)
    data = least_squares.Data(*rng.normal(size=(2, 5, 3)), rng.normal(size=5))
    path = tmp_path / "data.json"
    path.write_text(json.dumps({key: array.tolist() for key, array in data._asdict().items()}))
    risks, losses = run(least_squares, "--data", str(path))

    average = least_mean_loss(data, np.linspace(-0.45, 0.45, 10), np.full(10, 0.1))
    # The loss is convex in ξ, so the worst distribution of all lies on the two ends.
    ends = minimize_scalar(lambda p: -least_mean_loss(data, [-1, 1], [p, 1 - p]), bounds=(0, 1))
    assert risks[[0, 2]].tolist() == pytest.approx([average, -ends.fun], rel=5e-4)
    assert risks.is_monotonic_increasing
    assert losses.loc[4, "Kernel DRO"] < losses.loc[4, "sample average"]


def test_kernel_dro_lies_between_the_sample_average_and_the_worst_case(capsys):
    losses = least_squares.trial(least_squares.generate_data(), seed=0)
    assert not capsys.readouterr().out  # A solve that does not converge prints its result.
    order = ["sample average", "relaxed", "Kernel DRO", "worst case"]
    assert losses.loc[0, order].is_monotonic_increasing
    assert losses.loc[4, order].is_monotonic_decreasing
    assert losses["kernel CVaR"].tolist() == pytest.approx(losses["Kernel DRO"].tolist(), rel=0.02)

    # Up to shift 1 the test data lie in the domain, so the bound holds if they lie in the ball.
    covered = losses.loc[:1]
    assert (covered["MMD"] < least_squares.RADIUS).all()
    assert (covered["Kernel DRO"] < covered["bound"]).all()
    assert losses.loc[4, "Kernel DRO"] > losses.loc[4, "bound"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is not JSON"),
        (b"\x80\x81", "is not JSON"),
        (b"[1, 2]", '"A0" is missing'),
        (b'{"A0": [[1]], "b": [1]}', '"A1" is missing'),
        (b'{"A0": [[1, 2], [3]], "A1": [[1]], "b": [1]}', '"A0" must be a list of equally long'),
        (b'{"A0": [[1]], "A1": [["x"]], "b": [1]}', '"A1" must be'),
        (b'{"A0": [[1]], "A1": [[1]], "b": [null]}', '"b" must be a list of finite numbers'),
        (b'{"A0": [[1]], "A1": [[1, 2]], "b": [1]}', '"A1" is (1, 2)'),
        (b'{"A0": [[1]], "A1": [[1]], "b": [1, 2]}', '"b" has 2 numbers'),
        (b'{"A0": [[1]], "A1": [[0]], "b": [1]}', '"A1" is all zeros'),
    ],
)
def test_a_bad_data_file_is_explained(tmp_path, capsys, content, message):
    path = tmp_path / "data.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        least_squares.main(["--data", str(path)])
    error = capsys.readouterr().err
    assert message in error
    assert str(path) in error
