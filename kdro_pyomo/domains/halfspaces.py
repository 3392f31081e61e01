"""Computations on a bounded set {z: rows @ z <= limits} with coefficients of order one."""

from contextlib import suppress
from typing import Any

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.domains.geometry import directions, on_sphere

# Beyond this dimension a polytope may have too many vertices to list.
_MOST_LISTED_DIMENSIONS = 6
# The most that a set can be thick and yet count as flat; within a domain's tolerance.
_FLAT_THICKNESS = 2e-8


def minimise(cost: Array, rows: Any, limits: Array) -> Any:
    """SciPy's result for a linear program in free variables."""
    from scipy.optimize import linprog

    # Presolve cannot always tell an unbounded program from an infeasible one.
    options = {"presolve": False, "primal_feasibility_tolerance": 1e-9}
    return linprog(cost, rows, limits, bounds=(None, None), method="highs-ds", options=options)


def normalised(rows: Array, limits: Array) -> tuple[Array, Array]:
    """The same half-spaces with unit normals, without the rows that are zero."""
    norms = np.linalg.norm(rows, axis=1)
    kept = norms > 1e-10
    return rows[kept] / norms[kept, None], limits[kept] / norms[kept]


def restricted(rows: Array, limits: Array, centre: Array, basis: Array) -> tuple[Array, Array]:
    """The half-spaces in the coordinates y of the plane centre + basis @ y."""
    turned = rows @ basis
    # A row nearly parallel to the plane would cut off parts of the set that lie just beside it.
    grazing = np.linalg.norm(turned, axis=1) < 1e-2
    return normalised(turned, limits - rows @ centre + _FLAT_THICKNESS * grazing)


def interior(rows: Array, limits: Array) -> tuple[Array, Array]:
    """The analytic centre, and orthonormal columns that span the set's directions."""
    from scipy.linalg import null_space

    centre, basis = np.zeros(rows.shape[1]), np.eye(rows.shape[1])
    while basis.shape[1]:
        normals, room = restricted(rows, limits, centre, basis)
        cost = np.r_[np.zeros(basis.shape[1]), -1.0]
        ball = minimise(cost, np.column_stack([normals, np.ones(len(room))]), room)
        if ball.x[-1] > 1e-9:
            return centre + basis @ _analytic_centre(normals, room, ball.x[:-1]), basis
        # No ball fits, so the row with the largest multiplier is an equality throughout the set.
        # One row at a time: two that are nearly opposite would take away two dimensions.
        centre = centre + basis @ ball.x[:-1]
        basis = basis @ null_space(normals[[ball.ineqlin.marginals.argmin()]])
    return centre, basis


def nearest(rows: Array, limits: Array, point: Array) -> Array:
    """The nearest point to one outside, for a set with the origin in its interior."""
    from scipy.optimize import nnls

    # Lawson and Hanson's reduction of a least-distance program to NNLS.
    excess = rows @ point - limits
    scale = excess.max()
    matrix = np.vstack([rows.T, excess / scale])
    target = np.zeros(len(matrix))
    target[-1] = 1
    active = nnls(matrix, target, maxiter=100 * max(matrix.shape))[0] > 0
    # Solving on the active rows is more accurate than the residual, near a sharp corner.
    found = point - np.linalg.lstsq(rows[active], excess[active])[0]
    return found / max(1.0, (rows @ found / limits).max())


def vertices(rows: Array, limits: Array, count: int, rng: np.random.Generator) -> Array:
    """All vertices in low dimension, else those in `count` directions. Some may repeat."""
    from scipy import sparse, spatial

    dim = rows.shape[1]
    if 2 <= dim <= _MOST_LISTED_DIMENSIONS and len(rows) <= 500:
        # Qhull gets the set stretched until it is round, since a thin one exceeds its precision.
        shape = _inner_ellipsoid(rows, limits)
        halfspaces = np.column_stack([rows @ shape / limits[:, None], -np.ones(len(rows))])
        with suppress(spatial.QhullError):
            listed = spatial.HalfspaceIntersection(
                halfspaces, np.zeros(dim), qhull_options="Qx Q12"
            )
            return listed.intersections @ shape
    along = directions(count if dim > 1 else 2, dim, rng)
    found = []
    # Several directions share one program, because the call costs more than the solve.
    for batch in np.array_split(along, -(-len(along) // 16)):
        blocks = sparse.block_diag([sparse.csr_array(rows)] * len(batch))
        found.append(minimise(-batch.ravel(), blocks, np.tile(limits, len(batch))).x)
    return np.concatenate(found).reshape(-1, dim)


def walk(rows: Array, limits: Array, count: int, rng: np.random.Generator) -> Array:
    """Nearly uniform points, from as many hit-and-run chains that start at the origin."""
    dim = rows.shape[1]
    # Steps shaped like the set's inner ellipsoid also cross a long, thin set.
    shape = _inner_ellipsoid(rows, limits)
    points = np.zeros((count, dim))
    for _ in range(20 + 5 * dim):
        step = on_sphere(count, dim, rng) @ shape
        rates = step @ rows.T / np.maximum(limits - points @ rows.T, 1e-300)
        points += step * rng.uniform(1 / rates.min(axis=1), 1 / rates.max(axis=1))[:, None]
    return points


def _inner_ellipsoid(rows: Array, limits: Array) -> Array:
    """The symmetric map from the unit ball to an ellipsoid about the origin that fits the set."""
    _, stiffness, axes = np.linalg.svd(rows / limits[:, None], full_matrices=False)
    return (axes.T / stiffness) @ axes


def _analytic_centre(rows: Array, limits: Array, point: Array) -> Array:
    """Damped Newton steps on the log barrier, whose minimiser is unique and well inside."""
    for _ in range(200):
        scaled = rows / (limits - rows @ point)[:, None]
        step = np.linalg.lstsq(scaled, np.ones(len(rows)))[0]
        decrement = np.linalg.norm(scaled @ step)
        point = point - step / (1 + decrement)
        if decrement < 1e-8:
            break
    return point
