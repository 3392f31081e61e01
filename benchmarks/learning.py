"""The speed of `TensorSVR` and `SFGDRO` against what they replace."""

import time
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import torch
from torch import nn

from kdro_pyomo.kernels import Gaussian
from kdro_pyomo.learning import SFGDRO, Perturbation, TensorSVR

Row = dict[str, Any]


def rows() -> list[Row]:
    """One row a workload. `target` is the ratio baseline_seconds / seconds that is wanted."""
    return [
        dual_against_primal(),
        tensor_against_features("squared"),
        tensor_against_features("epsilon_insensitive"),
        step_against_plain(batch=256, proposals=3000),
        step_against_plain(batch=256, proposals=1024),
        step_against_plain(batch=64, proposals=256),
    ]


def dual_against_primal() -> Row:
    x, y = _sparse_problem(200, 10_000)

    def primal() -> float:
        w, b = cp.Variable(x.shape[1]), cp.Variable()
        objective = cp.sum_squares(y - x @ w - b) / 2 + 0.75 * cp.sum(cp.abs(w) ** (4 / 3))
        return cp.Problem(cp.Minimize(objective)).solve("CLARABEL")

    return _row(
        "TensorSVR, n = 200, d = 10,000",
        "CVXPY primal",
        _fastest(primal, 1),
        _fastest(lambda: TensorSVR().fit(x, y).objective_, 3),
        target=10,
    )


def tensor_against_features(loss: str) -> Row:
    x, y = _sparse_problem(90, 650)

    def fit(method: str) -> float:
        return TensorSVR(kernel="polynomial", loss=loss, method=method).fit(x, y).objective_

    return _row(
        f"TensorSVR, n = 90, d = 650, degree 2, {loss} loss",
        "explicit features",
        _fastest(lambda: fit("features"), 3),
        _fastest(lambda: fit("tensor"), 3),
        target=5,
    )


def step_against_plain(batch: int, proposals: int, steps: int = 40) -> Row:
    """A step with uniform proposals and 500 features, on the network of the MNIST study."""
    torch.manual_seed(0)
    x = torch.rand(batch + proposals, 784)
    y = torch.randint(2, (len(x),))
    loss = nn.CrossEntropyLoss(reduction="none")
    plain, robust = (
        nn.Sequential(nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
        for _ in range(2)
    )
    optimizer, domain = torch.optim.Adam(plain.parameters(), 1e-3), Perturbation(0.5, 0, 1)
    dro = SFGDRO(robust, loss, 0.5, domain, kernel=Gaussian(10), proposals=proposals, lr=1e-3)

    def plain_steps() -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            loss(plain(x), y).mean().backward()
            optimizer.step()

    def robust_steps() -> None:
        for _ in range(steps):
            dro.step(x[:batch], y[:batch])

    return _row(
        f"SFGDRO, {steps} steps on {batch} + {proposals:,} points",
        "plain steps on as many points",
        _fastest(plain_steps, 4),
        _fastest(robust_steps, 4),
        target=1 / 1.5,
    )


def _sparse_problem(count: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, dim))
    return x, x[:, :10].sum(axis=1) + 0.1 * rng.normal(size=count)


def _fastest(run: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The least time of a few runs, and the value of the last."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = run()
        seconds.append(time.perf_counter() - start)
    return min(seconds), value


def _row(
    workload: str, baseline: str, theirs: tuple[float, Any], ours: tuple[float, Any], target: float
) -> Row:
    return {
        "workload": workload,
        "baseline": baseline,
        "baseline_seconds": theirs[0],
        "seconds": ours[0],
        "target": target,
        "difference": None if ours[1] is None else float(abs(ours[1] / theirs[1] - 1)),
    }


if __name__ == "__main__":
    print(*rows(), sep="\n")
