"""A low-rank factor of a Gram matrix that is never formed."""

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SizeLimitError
from kdro_pyomo.kernels import Kernel

MAX_FACTOR_ENTRIES = 250_000_000


def pivoted_cholesky(
    kernel: Kernel, points: Array, tol: float, max_rank: int
) -> tuple[Array, Array]:
    """Factor kernel(points, points) ≈ factor @ factor.T, taking the worst-fitted point next.

    Parameters
    ----------
    kernel : Kernel
        A fitted kernel.
    points : ndarray, shape (n, d)
    tol : float
        Stop once no residual diagonal entry is above this, or above its own rounding error.
    max_rank : int
        Stop at this many columns.

    Returns
    -------
    pivots : ndarray, shape (rank,)
        The rows chosen, in order.
    factor : ndarray, shape (n, rank)
        `factor[pivots]` is lower triangular.

    Raises
    ------
    SizeLimitError
        If the factor grows past 250 million entries (2 GB).
    """
    count = len(points)
    max_rank = min(max_rank, count)
    residual = kernel.diagonal(points)
    noise = 8 * np.finfo(float).eps * residual
    # Untouched pages cost nothing, so a generous `max_rank` is free.
    columns = np.empty((min(max_rank, MAX_FACTOR_ENTRIES // max(count, 1)), count))
    pivots: list[int] = []
    for rank in range(max_rank):
        residual[residual <= noise] = 0
        pivot = int(residual.argmax())
        if residual[pivot] <= max(tol, 0):
            break
        if rank == len(columns):
            raise SizeLimitError(
                f"The Gram matrix of {count:,} points needs a rank above {rank}, past the limit "
                f"of {MAX_FACTOR_ENTRIES:,} entries; use fewer points or a wider bandwidth."
            )
        root = np.sqrt(residual[pivot])
        column = kernel(points[pivot : pivot + 1], points)[0]
        column -= columns[:rank, pivot] @ columns[:rank]
        column /= root
        column[pivots], column[pivot] = 0, root
        columns[rank] = column
        residual -= column * column
        pivots.append(pivot)
    return np.array(pivots, dtype=int), columns[: len(pivots)].T
