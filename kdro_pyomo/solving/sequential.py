"""The master in the decision alone, by a sequence of cone programs.

Where scenarios have no recourse, their states are eliminated and the losses linearised; the
Lagrangian's Hessian supplies the curvature. This is Newton's method, so from the last round's
decision one or two small cone programs do what takes an NLP solver twenty large steps.
"""

from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.errors import SolverError, UnboundedError
from kdro_pyomo.scenarios.outcome import FEASIBILITY, Outcome, State
from kdro_pyomo.solving.conic import Solution, solve_conic
from kdro_pyomo.solving.problem import Layout, Problem, Step, require_defined
from kdro_pyomo.solving.reduced import Reduced

MAX_VARIABLES = 600
MAX_TANGENT_ENTRIES = 100_000_000
MAX_STEPS = 40
ROWS_AT_ONCE = 200


@dataclass(frozen=True, eq=False)
class _Iterate:
    z: Array
    outer: Array
    outcomes: list[Outcome]


def suits(problem: Problem) -> bool:
    size = len(problem.outer.variables)
    entries = sum(len(p.support) * p.evaluator.system.compiled.width for p in problem.parts) * size
    recourse = any(part.evaluator.optimises for part in problem.parts)
    return size <= MAX_VARIABLES and entries <= MAX_TANGENT_ENTRIES and not recourse


class Sequential:
    """Keeps its multipliers from round to round. It raises `SolverError` to give up."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.outer = problem, problem.outer
        self._known: list[dict[bytes, Array]] = [{} for _ in problem.parts]
        self._outer_seeds = np.zeros(self.outer.compiled.height)
        self._outer_seeds[0] = 1

    def solve(self, z: Array, outcomes: list[Outcome], accuracy: float, deadline: float) -> Step:
        """Minimise to within `accuracy`, in the user's units."""
        problem, outer = self.problem, self.outer
        self.layout: Layout = problem.layout()
        self._rows = Affine.stack(self.layout.program.inequalities)
        self._unit = outer.sizes[0]
        self._recall(outcomes)
        here, reach = _Iterate(z, outer.values(z), outcomes), 10.0
        for _ in range(MAX_STEPS):
            if not all(
                np.isin(o.state, (State.SOLVED, State.UNDEFINED)).all() for o in here.outcomes
            ):
                break
            problem.decide(here.z)
            models = [
                Reduced(p.evaluator.system, o)
                for p, o in zip(problem.parts, here.outcomes, strict=True)
            ]
            if not all(np.isfinite(model.tangents).all() for model in models):
                break
            spans = np.maximum(np.abs(here.z), np.minimum(outer.upper - outer.lower, 1).clip(1e-12))
            solution, gain, reach = self._subproblem(here, models, spans, reach)
            step = solution.y[: len(z)] - here.z
            length = np.abs(step / spans)[len(models) :].max(initial=0)
            there, share, (soft, hard) = self._search_line(here, models, solution, step, gain)
            settled = max(soft, abs(gain)) <= accuracy / self._unit and hard <= 0.3 * FEASIBILITY
            settled = settled and share == 1 and (length < 0.99 * reach or reach >= 10)
            if settled or (monotonic() > deadline and share == 1):
                for part, outcome in zip(problem.parts, there.outcomes, strict=True):
                    require_defined(part, part.support.points, outcome)
                return self._finish(solution, there, settled)
            here, reach = there, max(reach, 4 * length) if share == 1 else 2 * share * length
            if np.abs(here.z).max() > 1e15:
                raise UnboundedError("The objective improves without end.")
        raise SolverError("Newton's method did not converge.")

    def _recall(self, outcomes: list[Outcome]) -> None:
        """Seeds are multipliers in the user's units, so they outlast a change of scale."""
        self.seeds, self.chosen = [], []
        for part, known, outcome in zip(self.problem.parts, self._known, outcomes, strict=True):
            width = part.evaluator.system.outputs.stop
            seeds = np.zeros((len(outcome), width + outcome.excess.shape[1]))
            for row, point in zip(seeds, part.support.points, strict=True):
                row[:] = known.get(point.tobytes(), 0)
            if not seeds.any():
                loss = part.template.signals[0].outputs
                seeds[:, loss] = 1 / seeds[:, loss].size
            self.seeds.append(seeds)
            chosen = seeds[:, width:] > 1e-6 * self._unit
            self.chosen.append(
                chosen | (chosen.size <= ROWS_AT_ONCE) | _worst(outcome.excess, -1e-2)
            )

    def _curvature(self, z: Array, models: list[Reduced], spans: Array) -> Array:
        outer, hessian = self.outer, self.outer.compiled.hessian
        total = np.zeros((len(z), len(z)))
        (entries,) = hessian(self._outer_seeds[None], z[None], z[None, :0], outer.parameters)
        total[hessian.rows, hessian.columns] = finite(entries[0])
        for model, seeds, columns in zip(models, self.seeds, outer.columns, strict=True):
            total[np.ix_(columns, columns)] += model.curvature(seeds)
        values, vectors = np.linalg.eigh(total * np.outer(spans, spans) / self._unit)
        vectors /= spans[:, None]
        # Negative curvature is mirrored, which keeps the step's length and makes it descend.
        return (vectors * (np.abs(values) + 1e-10)) @ vectors.T

    def _subproblem(
        self, here: _Iterate, models: list[Reduced], spans: Array, reach: float
    ) -> tuple[Solution, float, float]:
        """The cone program's solution, the Lagrangian's predicted fall, and the trust radius."""
        outer, layout, z = self.outer, self.layout, here.z
        base, columns = layout.program.extended(), np.arange(len(z))

        def linear(slopes: Array, at: Array, values: Array) -> Affine:
            values = finite(values)
            return Affine.linear(slopes, at, values - slopes @ z[at])

        slopes = finite(outer.jacobian(z)) / outer.sizes[:, None]
        rows = linear(slopes, columns, here.outer / outer.sizes)
        places = (
            base.equal(rows[outer.outputs], Affine.variables(layout.outputs)),
            base.at_most(rows[outer.inequalities], 0),
            base.equal(rows[outer.equalities], 0),
        )
        ties, gradients = [], []
        for model, part, at in zip(models, layout.parts, outer.columns, strict=True):
            scales = np.tile(part.output_scales, len(part.outputs))
            gradients.append(model.output_slopes())
            values = model.outcome.rows[:, : part.outputs.shape[1]].ravel()
            outputs = linear(gradients[-1] / scales[:, None], at, values / scales)
            ties.append(base.equal(outputs, Affine.variables(part.outputs.ravel())))
        curvature, free = self._curvature(z, models, spans), columns[len(models) :]
        sizes = np.ones(base.size)
        sizes[free] = spans[free]
        while True:
            program, hard = base.extended(), []
            box = np.clip(z + reach * np.outer([-1, 1], spans), outer.lower, outer.upper)
            program.confine(free, *box[:, free])
            for model, chosen, at in zip(models, self.chosen, outer.columns, strict=True):
                steep = (
                    model.excess_slopes(*np.nonzero(chosen))
                    if chosen.any()
                    else np.zeros((0, len(at)))
                )
                hard.append(
                    (steep, program.at_most(linear(steep, at, model.outcome.excess[chosen]), 0))
                )
            try:
                solution = solve_conic(program, layout.cost, sizes, z, curvature)
            except SolverError:
                if reach >= 1e6:
                    raise
                reach = max(10.0, 1e3 * reach)
                continue
            step = solution.y[: len(z)] - z
            missed = [
                _worst(np.where(chosen, 0, model.excess_after(step[at])), 0.1 * FEASIBILITY)
                for model, chosen, at in zip(models, self.chosen, outer.columns, strict=True)
            ]
            if not any(rows.any() for rows in missed):
                break
            self.chosen = [old | new for old, new in zip(self.chosen, missed, strict=True)]
        prices, multipliers = solution.prices, solution.multipliers
        outer_duals = np.r_[prices[places[0]], multipliers[places[1]], prices[places[2]]]
        self._outer_seeds = self._unit * outer_duals / outer.sizes
        change = outer_duals @ slopes[:, free] @ step[free]
        for k, (part, at) in enumerate(zip(layout.parts, outer.columns, strict=True)):
            of_outputs = prices[ties[k]].reshape(part.outputs.shape) / part.output_scales
            of_excess = np.zeros(self.chosen[k].shape)
            of_excess[self.chosen[k]] = multipliers[hard[k][1]]
            self.seeds[k] = self._unit * np.hstack([of_outputs, of_excess])
            change += (
                of_outputs.ravel() @ gradients[k] + multipliers[hard[k][1]] @ hard[k][0]
            ) @ step[at]
        return solution, -change, reach

    def _search_line(
        self, here: _Iterate, models: list[Reduced], solution: Solution, step: Array, gain: float
    ) -> tuple[_Iterate, float, tuple[float, float]]:
        """Accept a step that nears the cone program's target, or that lowers the Lagrangian."""
        risks = np.arange(len(step)) < len(models)
        z = np.where(risks, here.z + step, here.z)
        here, step = _Iterate(z, self.outer.values(z), here.outcomes), np.where(risks, 0, step)
        before, level = max(self._shortfall(here, solution.y)), self._lagrangian(here)
        for share in 0.5 ** np.arange(12):
            z = np.clip(here.z + share * step, self.outer.lower, self.outer.upper)
            starts = [
                m.own_after(share * step[at])
                for m, at in zip(models, self.outer.columns, strict=True)
            ]
            there = _Iterate(z, self.outer.values(z), self.problem.outcomes(z, starts))
            pairs = list(zip(here.outcomes, there.outcomes, strict=True))
            if any(
                ((old.state == State.SOLVED) & (new.state != State.SOLVED)).any()
                for old, new in pairs
            ):
                continue
            if (np.isfinite(here.outer) & ~np.isfinite(there.outer)).any():
                continue
            after = self._shortfall(there, solution.y)
            mending = any((old.state != State.SOLVED).any() for old, _ in pairs)
            nearer = max(after) <= (1 - 0.1 * share) * before + 1e-8
            lower = (
                self._lagrangian(there) <= level - 0.1 * share * gain and max(after) <= 5 * before
            )
            if nearer or lower or mending:
                return there, share, after
        raise SolverError("Newton's method found no step.")

    def _shortfall(self, at: _Iterate, y: Array) -> tuple[float, float]:
        """How far the true outputs are above what `y` allows, and the worst true constraint."""
        y, outer = y.copy(), self.outer
        rows = finite(at.outer / outer.sizes)
        y[self.layout.outputs] = rows[outer.outputs]
        hard = np.r_[0, rows[outer.inequalities], np.abs(rows[outer.equalities])].max()
        for part, outcome in zip(self.layout.parts, at.outcomes, strict=True):
            outputs = outcome.rows[:, : part.outputs.shape[1]] / part.output_scales
            y[part.outputs] = finite(outputs)
            hard = np.nanmax(outcome.excess, initial=hard)
        return self._rows(y).max(initial=0), hard

    def _lagrangian(self, at: _Iterate) -> float:
        total = self._outer_seeds @ at.outer
        for part, seeds, outcome in zip(self.layout.parts, self.seeds, at.outcomes, strict=True):
            total += np.vdot(
                seeds, np.hstack([outcome.rows[:, : part.outputs.shape[1]], outcome.excess])
            )
        return total / self._unit

    def _finish(self, solution: Solution, there: _Iterate, settled: bool) -> Step:
        pressure = []
        for k, (part, seeds) in enumerate(zip(self.layout.parts, self.seeds, strict=True)):
            self._known[k] = dict(
                zip(map(np.ndarray.tobytes, part.support.points), seeds, strict=True)
            )
            pressure.append(seeds[:, part.outputs.shape[1] :].sum(axis=1) / self._unit)
        own = [outcome.own for outcome in there.outcomes]
        step = self.problem.step(self.layout, solution.y, solution.multipliers, own, pressure)
        return step if settled else replace(step, value=-np.inf)


def _worst(excess: Array, floor: float) -> Array:
    """A mask of the highest entries above `floor`, with each constraint's worst point first."""
    mask = np.zeros(excess.shape, dtype=bool)
    if excess.size:
        excess = np.nan_to_num(excess, nan=-1)
        ranks = np.where(excess > floor, excess - floor, 0)
        ranks[ranks.argmax(axis=0), np.arange(ranks.shape[1])] *= 1e6
        above = np.flatnonzero(ranks)
        mask.flat[above[np.argsort(-ranks.flat[above])[:ROWS_AT_ONCE]]] = True
    return mask
