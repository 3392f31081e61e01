"""The norm of Σ c_i k(z_i, ·) for many points, with a bound on the error."""

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.features.cholesky import pivoted_cholesky
from kdro_pyomo.kernels import Kernel

# Up to this many points, the exact sum is as quick as finding a basis.
EXACT_POINTS = 15_000
GROUP_POINTS = 1_000
BASIS_POOL = 3_000
MAX_RANK = 1_000
_STRIP = 256


def squared_norm(
    kernel: Kernel, points: Array, coefficients: Array, tol: float
) -> tuple[float, float]:
    """c'Kc, and a bound on its error that keeps the norm within the share `tol`.

    The function is split into its projection on a low-rank basis and the residuals of groups of
    points. Only the inner products between different groups' residuals are left out, and the
    triangle inequality bounds them. Groups merge in pairs until that bound is small enough, so
    a kernel without low rank ends at the exact sum, having computed no pair of points twice.
    """
    if len(points) <= EXACT_POINTS or tol == 0:
        return max(_exact(kernel, points, coefficients), 0.0), 0.0
    from scipy.linalg import solve_triangular

    # In random groups, positive and negative terms cancel, which keeps the residuals small.
    order = np.random.default_rng(0).permutation(len(points))
    points, coefficients = points[order], coefficients[order]
    pool, diagonal = points[:BASIS_POOL], kernel.diagonal(points)
    pivots, factor = pivoted_cholesky(kernel, pool, 1e-10 * diagonal.mean(), MAX_RANK)
    groups = np.array_split(np.arange(len(points)), 2 ** (len(points) // GROUP_POINTS).bit_length())
    values = [kernel.expand(pool[pivots], points[g], coefficients[g]) for g in groups]
    projections = solve_triangular(factor[pivots], np.transpose(values), lower=True).T
    squares = np.array([_exact(kernel, points[g], coefficients[g]) for g in groups])
    projected = (projections.sum(axis=0) ** 2).sum()
    rounding = 1e-15 * (np.abs(coefficients) @ np.sqrt(diagonal)) ** 2
    while True:
        residuals = np.maximum(squares - (projections**2).sum(axis=1), 0)
        value = projected + residuals.sum()
        error = max(np.sqrt(residuals).sum() ** 2 - residuals.sum(), 0.0)
        if len(groups) == 1 or error <= value * (1 - 1 / (1 + tol) ** 2) + rounding:
            return float(value), float(error)
        pairs = list(zip(groups[::2], groups[1::2], strict=True))
        cross = [
            coefficients[a] @ kernel.expand(points[a], points[b], coefficients[b]) for a, b in pairs
        ]
        squares = squares[::2] + squares[1::2] + 2 * np.array(cross)
        projections = projections[::2] + projections[1::2]
        groups = [np.concatenate(pair) for pair in pairs]


def _exact(kernel: Kernel, points: Array, coefficients: Array) -> float:
    """The sum over one triangle of the Gram matrix, a strip at a time."""
    total = 0.0
    for start in range(0, len(points), _STRIP):
        strip = slice(start, start + _STRIP)
        doubled = 2 * coefficients[start:]
        doubled[:_STRIP] = coefficients[strip]
        total += coefficients[strip] @ kernel.expand(points[strip], points[start:], doubled)
    return float(total)
