"""Scenarios with their states eliminated: values and derivatives in the decision alone."""

import numpy as np

from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.scenarios.outcome import Outcome, System
from kdro_pyomo.scenarios.states import States


class Reduced:
    """A block's scenarios, linearised at one decision. Seeds weigh outputs and then excesses."""

    def __init__(self, system: System, outcome: Outcome) -> None:
        self.system, self.outcome = system, outcome
        count, shared, jacobian = len(outcome), len(system.shared), system.compiled.jacobian
        self.inputs = system.variables(outcome.own), outcome.data, system.parameters
        entries = finite(jacobian(*self.inputs)[0])
        # How the shared and then the own variables move with the shared ones.
        self.tangents = np.zeros((count, system.compiled.width, shared))
        self.tangents[:, :shared] = np.eye(shared)
        if outcome.own.shape[1]:
            self.solve = States(system).factorised(outcome.own, outcome.data)
            used = (jacobian.rows >= system.equalities.start) & (jacobian.columns < shared)
            pushes = np.zeros((count, outcome.own.shape[1], shared))
            rows = jacobian.rows[used] - system.equalities.start
            pushes[:, rows, jacobian.columns[used]] = -entries[:, used]
            self.tangents[:, shared:] = self.solve(pushes, False)
        self._jacobian = jacobian.stacked(entries)
        self._flat = self.tangents.reshape(count * system.compiled.width, shared)

    def _slopes(self, points: Array, rows: Array) -> Array:
        return self._jacobian[points * self.system.compiled.height + rows] @ self._flat

    def output_slopes(self) -> Array:
        """One gradient for each scenario and output, in that order."""
        width = self.system.outputs.stop
        return self._slopes(*np.divmod(np.arange(len(self.outcome) * width), width))

    def excess_slopes(self, points: Array, excesses: Array) -> Array:
        system, (index, sign, _) = self.system, self.system.bound_rows()
        rows = excesses + system.inequalities.start
        general, slopes = rows < system.inequalities.stop, np.empty((len(rows), len(system.shared)))
        sizes = system.row_sizes[rows[general], None]
        slopes[general] = self._slopes(points[general], rows[general]) / sizes
        bound = rows[~general] - system.inequalities.stop
        tangents = self.tangents[points[~general], len(system.shared) + index[bound]]
        slopes[~general] = tangents * (sign / system.own_sizes[index])[bound, None]
        return slopes

    def own_after(self, step: Array) -> Array:
        return self.outcome.own + self.tangents[:, len(step) :] @ step

    def excess_after(self, step: Array) -> Array:
        change = (self._jacobian @ (self._flat @ step)).reshape(self.outcome.rows.shape)
        return self.system.excess(self.own_after(step), self.outcome.rows + change)

    def curvature(self, seeds: Array) -> Array:
        """The Hessian in the shared variables of seeds · (outputs, excesses)."""
        system, shared = self.system, len(self.system.shared)
        row_seeds, own_seeds = system.spread(seeds)
        if own_seeds.shape[1]:
            pulled = (row_seeds.ravel() @ self._jacobian).reshape(len(seeds), -1)[:, shared:]
            adjoint = self.solve((pulled + own_seeds)[:, :, None], True)
            row_seeds[:, system.equalities] = -adjoint[:, :, 0]
        weights = np.abs(seeds).sum(axis=1)
        used = weights >= 1e-6 * weights.max()
        variables, data, parameters = self.inputs
        hessian = system.compiled.hessian
        (entries,) = hessian(row_seeds[used], variables[used], data[used], parameters)
        tangents = self.tangents[used].reshape(used.sum() * system.compiled.width, shared)
        return tangents.T @ (hessian.stacked(finite(entries)) @ tangents)
