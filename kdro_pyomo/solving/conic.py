"""Solve a cone program with Clarabel."""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy.sparse import csc_array

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Cones, Program
from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import InfeasibleError, SolverError, UnboundedError

SUPERNODAL_FROM = 12_000  # Matrix entries; below this, the simpler factorisation is faster.


@dataclass(frozen=True, eq=False)
class Solution:
    """The variables, and the multipliers of the inequalities and of the equalities."""

    y: Array
    multipliers: Array
    prices: Array


def solve_conic(
    program: Program, cost: Affine, centre: Array | None = None, curvature: Array | None = None
) -> Solution:
    """Minimise `cost`, plus d·curvature·d / 2 where d is the leading variables less `centre`."""
    size, (lower, upper) = program.size, program.bounds()
    fixed = lower == upper
    above, below = (np.flatnonzero(np.isfinite(side) & ~fixed) for side in (lower, upper))
    equalities = [*program.equalities, Affine.variables(np.flatnonzero(fixed)) - lower[fixed]]
    bounds = lower[above] - Affine.variables(above), Affine.variables(below) - upper[below]
    inequalities = [*program.inequalities, *bounds]
    rows = Affine.stack([*equalities, *inequalities, *map(_cone_rows, program.cones)])
    equal, unequal = sum(map(len, equalities)), sum(map(len, inequalities))
    kinds = [clarabel.ZeroConeT(equal), clarabel.NonnegativeConeT(unequal)]
    for count, width in (cones.vectors.shape for cones in program.cones):
        kinds += [clarabel.SecondOrderConeT(width + 2)] * count
    shift, quadratic = np.zeros(size), csc_array((size, size))
    if centre is not None:
        shift[: len(centre)] = centre
    if curvature is not None:
        quadratic = csc_array(np.triu(curvature))
        quadratic.resize(size, size)
    matrix = rows.matrix(size).tocsc()
    gradient = np.bincount(cost.columns, cost.values, size).astype(float)
    for careful in (False, True):
        settings = _settings(matrix.nnz, careful)
        found = clarabel.DefaultSolver(
            quadratic, gradient, matrix, -rows(shift), kinds, settings
        ).solve()
        status = str(found.status)
        if status == "Solved" or status.endswith("Infeasible"):
            break
    if status.endswith("PrimalInfeasible"):
        raise InfeasibleError("The constraints contradict each other.")
    if status.endswith("DualInfeasible"):
        raise UnboundedError("The objective improves without end.")
    if not status.endswith("Solved"):
        raise SolverError(f"Clarabel stopped with {status}; check the model's scaling.")
    duals = np.array(found.z)
    return Solution(np.array(found.x) + shift, duals[equal : equal + unequal], duals[:equal])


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
