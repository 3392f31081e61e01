"""Solve a cone program with Clarabel."""

from dataclasses import dataclass
from time import monotonic

import clarabel
import numpy as np
from scipy.sparse import csc_array

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Cones, Program
from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import InfeasibleError, SolverError, UnboundedError

ACCEPTED_ERROR = 3e-7
SUPERNODAL_FROM = 12_000  # Matrix entries; below this, the simpler factorisation is faster.


class OutOfTime(Exception):
    """No `SolverError`, since those make the caller try another way."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The variables, and the multipliers of the inequalities and of the equalities."""

    y: Array
    multipliers: Array
    prices: Array


def solve_conic(
    program: Program,
    cost: Affine,
    sizes: Array | None = None,
    centre: Array | None = None,
    curvature: Array | None = None,
    deadline: float = np.inf,
) -> Solution:
    """Minimise `cost`, plus d·curvature·d / 2 where d is the leading variables less `centre`.

    `sizes` are the magnitudes expected of the variables.
    """
    size, (lower, upper) = program.size, program.bounds()
    sizes = np.ones(size) if sizes is None else sizes
    shift = np.zeros(size) if centre is None else np.pad(centre, (0, size - len(centre)))
    kept = (
        lower == upper,
        np.isfinite(lower) & (lower < upper),
        np.isfinite(upper) & (lower < upper),
    )
    fixed, above, below = map(np.flatnonzero, kept)
    equalities = [*program.equalities, _beyond(fixed, lower, 1 / sizes, shift)]
    bounds = _beyond(above, lower, -1 / sizes, shift), _beyond(below, upper, 1 / sizes, shift)
    rows = Affine.stack(
        [*equalities, *program.inequalities, *bounds, *map(_cone_rows, program.cones)]
    )
    equal, unequal = sum(map(len, equalities)), sum(map(len, [*program.inequalities, *bounds]))
    kinds = [clarabel.ZeroConeT(equal), clarabel.NonnegativeConeT(unequal)]
    for count, width in (cones.vectors.shape for cones in program.cones):
        kinds += [clarabel.SecondOrderConeT(width + 2)] * count
    gradient, sides = np.bincount(cost.columns, cost.values, size), -rows(shift)
    quadratic = np.zeros((0, 0)) if curvature is None else curvature
    for attempt in range(3):
        scaled = rows.values * sizes[rows.columns]
        matrix = csc_array((scaled, (rows.rows, rows.columns)), shape=(len(rows), size))
        leading = sizes[: len(quadratic)]
        hessian, settings = (
            _upper(quadratic * np.outer(leading, leading), size),
            _settings(matrix.nnz, attempt > 0),
        )
        settings.time_limit = max(deadline - monotonic(), 0)
        found = clarabel.DefaultSolver(
            hessian, gradient * sizes, matrix, sides, kinds, settings
        ).solve()
        status, step, duals = str(found.status), np.array(found.x) * sizes, np.array(found.z)
        if status == "MaxTime":
            raise OutOfTime
        if status.endswith("PrimalInfeasible") and attempt:
            raise InfeasibleError("The constraints contradict each other.")
        if status.endswith("DualInfeasible") and attempt:
            raise UnboundedError("The objective improves without end.")
        if status.endswith("Solved"):
            # Clarabel's tolerances let a small residual times a large variable pass for optimal.
            residual = gradient + np.bincount(rows.columns, rows.values * duals[rows.rows], size)
            residual[: len(quadratic)] += quadratic @ step[: len(quadratic)]
            error = max(abs(residual @ step), abs(found.obj_val - found.obj_val_dual))
            if error <= ACCEPTED_ERROR * 10**attempt * max(1, abs(found.obj_val)):
                return Solution(step + shift, duals[equal : equal + unequal], duals[:equal])
            sizes = np.maximum(sizes, np.abs(step).clip(max=1e8))
    raise SolverError(f"Clarabel did not reach its accuracy ({status}); check the model's scaling.")


def widened(sizes: Array, effects: Array, room: Array) -> Array:
    """`sizes`, raised within `room` where a move of that size would pass for having no effect.

    A decision of order 1e8 that starts at 0 would otherwise look optimal where it stands.
    """
    telling = np.where(effects > 1e-14, 1e-2 / effects.clip(1e-14), 0)
    return np.maximum(sizes, np.minimum(telling, room))


def _beyond(columns: Array, limits: Array, factors: Array, shift: Array) -> Affine:
    """factor · (y - limit), shrunk where the limit is so far off that it would set the scale."""
    factors = factors[columns]
    factors = factors / np.abs(factors * (limits - shift)[columns]).clip(1)
    return Affine(np.arange(len(columns)), columns, factors, -factors * limits[columns])


def _upper(block: Array, size: int) -> csc_array:
    """The upper triangle of `block`, in the corner of a matrix of `size`."""
    columns, rows = np.nonzero(np.tril(block))
    starts = np.searchsorted(columns, np.arange(size + 1))
    return csc_array((block[rows, columns], rows, starts), shape=(size, size))


def _cone_rows(cones: Cones) -> Affine:
    """-(a + b, a - b, 2 v) for each cone, since ‖v‖² ≤ a b says that the first is the longest."""
    count, width = cones.vectors.shape
    columns = np.c_[cones.first, cones.second, cones.first, cones.second, cones.vectors]
    rows = np.r_[0, 0, 1, 1, 2 : width + 2] + (width + 2) * np.arange(count)[:, None]
    values = np.tile(np.r_[-1.0, -1, -1, 1, np.full(width, -2)], count)
    return Affine(rows.ravel(), columns.ravel(), values, np.zeros(count * (width + 2)))


def _settings(entries: int, careful: bool) -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.direct_solve_method = "faer" if entries > SUPERNODAL_FROM else "qdldl"
    settings.reduced_tol_feas = settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = 1e-5
    # Refinement doubles the time and is seldom needed; the residuals show when it was.
    settings.iterative_refinement_enable = careful
    settings.max_iter = 200 if careful else 50
    return settings
