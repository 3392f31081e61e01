"""Judge decisions by rows that they were not fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kdro_pyomo.ambiguity import Mean
from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.outcome import FEASIBILITY, State
from kdro_pyomo.solving.problem import Problem


@dataclass(frozen=True, eq=False)
class Trial:
    """One decision on its held-out rows.

    Attributes
    ----------
    z : ndarray
        Each block's risk, as a loss in the user's units, and then the decision.
    signals : ndarray
        For each row, the loss and each treated constraint's excess; NaN without a solution.
    broken : ndarray of bool
        Whether a row has no solution, or breaks a constraint that must always hold.
    """

    z: Array
    weights: Array
    signals: Array
    broken: Array


class Judge:
    """Scores by the model's own objective, with one block's risk taken from held-out rows."""

    def __init__(self, model: Any, position: int) -> None:
        problem = Problem(model)
        self.position, self.outer = position, problem.outer
        self.part = problem.parts[position]

    def trial(self, points: Array, weights: Array) -> Trial:
        """Of the decision now in the model."""
        z = self.outer.current()
        z[: len(self.outer.parts)] *= [part.block.loss_scale.value for part in self.outer.parts]
        evaluation = self.part.block.evaluate(points)
        treated = [row.name for row in self.part.template.treated]
        hard = evaluation.violations.drop(columns=treated).to_numpy()
        outcome = evaluation._outcome
        solved = outcome.state == State.SOLVED
        signals = np.where(solved[:, None], outcome.signals, np.nan)
        return Trial(z, weights, signals, ~solved | (hard > 0).any(axis=1))

    def verdict(self, trials: list[Trial]) -> tuple[float, float]:
        """The objective, and by how much the constraints are missed; 0 if they all hold.

        The rows are pooled first, since one fold may be too short to show a tail.
        """
        shares = np.array([trial.weights.sum() for trial in trials])
        weights = np.concatenate([trial.weights for trial in trials]) / shares.sum()
        losses, *excesses = np.vstack([trial.signals for trial in trials]).T
        missed = weights @ np.concatenate([trial.broken for trial in trials])
        measure, *others = self.part.measures
        for other, excess in zip(others, excesses, strict=True):
            missed += _shortfall(other, np.nan_to_num(excess), weights)
        if np.isnan(losses).any():
            return np.nan, float(missed)
        risk = empirical_risk(measure, losses, weights)
        score, over = shares @ [self._at(trial.z, risk) for trial in trials] / shares.sum()
        return float(self.outer.sign * score), float(missed + over)

    def _at(self, z: Array, risk: float) -> tuple[float, float]:
        """The objective at this risk, and the relative excess of the constraints on it."""
        outer, z = self.outer, z.copy()
        z[self.position] = risk
        rows, slopes = outer.values(z), outer.jacobian(z)[:, self.position]
        excess, slopes = rows[outer.inequalities], slopes[outer.inequalities]
        excess, term = excess[slopes != 0].clip(0), np.abs(slopes[slopes != 0] * risk)
        relative = excess / np.maximum(excess, term).clip(1e-300)
        return outer.objective_of(rows), float(relative[relative > FEASIBILITY].sum())


def empirical_risk(measure: Mean, losses: Array, weights: Array) -> float:
    """The measure under the weighted losses. Both kinds of CVaR are then the classical one."""
    tail, order = getattr(measure, "tail", 1.0), np.argsort(-losses)
    reached = np.cumsum(weights[order]).clip(max=tail)
    return float(np.diff(reached, prepend=0) @ losses[order] / reached[-1])


def _shortfall(measure: Mean, excess: Array, weights: Array) -> float:
    """For `Chance`, the share of failures past that allowed; else the mean excess, relatively."""
    mean = weights @ excess
    size = abs(mean) + weights @ np.abs(excess - mean)
    if (allowed := getattr(measure, "tail", None)) is not None:
        over = weights @ (excess > FEASIBILITY * size) - allowed
    else:
        over = mean / (size or 1)
    return float(over) if over > FEASIBILITY else 0.0
