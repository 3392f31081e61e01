"""A large NLP from many evaluations of a few compiled functions.

Its Jacobian and Hessian are put together from those of one scenario, so nothing is
differentiated again when the support changes.
"""

from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np
from scipy.sparse import csc_matrix

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import SolverError
from kdro_pyomo.scenarios.compiled import Smooth


@dataclass(frozen=True, eq=False)
class Elements:
    """One function at several points, each with its own row of `columns`, `data` and `outputs`.

    Each row is divided by its size. The first rows then equal the variables `outputs`, those
    from `first_equality` on are 0, and those between are at most 0.
    """

    smooth: Smooth
    columns: Array
    data: Array
    parameters: Array
    outputs: Array
    sizes: Array
    first_equality: int

    def is_equality(self) -> Array:
        row = np.arange(self.smooth.height)
        equal = (row < self.outputs.shape[1]) | (row >= self.first_equality)
        return np.tile(equal, len(self.columns))

    def factors(self) -> Array:
        return np.tile(1 / self.sizes, len(self.columns))

    def ties(self) -> Affine:
        """Minus the outputs' variables, in the place of their rows."""
        count, width = self.outputs.shape
        rows = np.arange(width) + self.smooth.height * np.arange(count)[:, None]
        zeros = np.zeros(count * self.smooth.height)
        return Affine(rows.ravel(), self.outputs.ravel(), -np.ones(rows.size), zeros)

    def linearised(self) -> Affine:
        """The rows of a linear function."""
        jacobian = self.smooth.jacobian
        entries, constants = jacobian(np.zeros(self.columns.shape), self.data, self.parameters)
        if not (np.isfinite(entries).all() and np.isfinite(constants).all()):
            raise SolverError("A coefficient of the model is not finite.")
        rows = Affine.linear(jacobian.stacked(entries), self.columns.ravel(), constants.ravel())
        return rows * self.factors() + self.ties()


def assemble(
    size: int, cost: Affine, linear: Affine, groups: list[Elements]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The problem for `nlpsol`, whose rows are `linear` and then the groups', and its options."""
    affine = Affine.stack([linear, *(group.ties() for group in groups)])
    x, seeds = ca.MX.sym("x", size), ca.MX.sym("seeds", len(affine))
    values, start = [ca.DM.zeros(len(linear))], len(linear)
    jacobian = [(affine.rows, affine.columns, np.ones(len(affine.rows)), ca.DM(affine.values))]
    hessian = []
    for group in groups:
        smooth, count, factors = group.smooth, len(group.columns), ca.DM(group.factors())
        inputs = (
            ca.reshape(x[group.columns.ravel().tolist()], smooth.width, count),
            ca.reshape(ca.DM(group.data.ravel()), group.data.shape[1], count),
            ca.DM(group.parameters),
        )
        values.append(ca.vec(smooth.values.mapped(count)(*inputs)) * factors)
        first = smooth.jacobian
        rows = start + first.rows + smooth.height * np.arange(count)[:, None]
        scaling = np.tile(1 / group.sizes[first.rows], count)
        jacobian.append(
            (rows, group.columns[:, first.columns], scaling, first.mapped(count)(*inputs)[0])
        )
        own_seeds = seeds[start : start + factors.numel()] * factors
        second = smooth.hessian
        rows, columns = group.columns[:, second.rows], group.columns[:, second.columns]
        entries = second.mapped(count)(ca.reshape(own_seeds, smooth.height, count), *inputs)
        hessian.append((rows, columns, (rows <= columns).astype(float), entries))
        start += factors.numel()
    g = ca.vertcat(*values) + _constant(affine.matrix(size)) @ x + ca.DM(affine.constant)
    none, unused = ca.MX.sym("p", 0), ca.MX.sym("objective_seed")
    derivatives = {
        "jac_g": ca.Function("jac_g", [x, none], [g, _sparse(jacobian, len(affine), size)]),
        "hess_lag": ca.Function(
            "hess_lag", [x, none, unused, seeds], [_sparse(hessian, size, size)]
        ),
    }
    return {"x": x, "f": ca.densify(_constant(cost.matrix(size)) @ x), "g": g}, derivatives


def _constant(matrix: Any) -> Any:
    return ca.DM(csc_matrix(matrix))


def _sparse(parts: list[tuple[Array, Array, Array, Any]], height: int, width: int) -> Any:
    """The sum of factor · entry at each row and column; a factor of 0 leaves the entry out."""
    rows, columns, factors = (np.concatenate([np.ravel(p[k]) for p in parts]) for k in range(3))
    used = np.flatnonzero(factors)
    places, slots = np.unique(
        columns[used].astype(np.int64) * height + rows[used], return_inverse=True
    )
    starts = np.searchsorted(places // height, np.arange(width + 1))
    pattern = ca.Sparsity(height, width, starts.tolist(), (places % height).tolist())
    summing = csc_matrix((factors[used], (slots, used)), shape=(len(places), len(factors)))
    entries = ca.vertcat(*(ca.vec(part[3]) for part in parts))
    return ca.sparsity_cast(ca.densify(_constant(summing) @ entries), pattern)
