"""The master with the decision held fixed, which is a cone program whatever the model."""

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.arrays import Array, finite
from kdro_pyomo.block.part import Discretised, Part
from kdro_pyomo.scenarios.outcome import Outcome, State
from kdro_pyomo.solving.conic import solve_conic
from kdro_pyomo.solving.problem import Dualised


def tightest(part: Part, rows: Array) -> Dualised:
    """The least bound on each signal's risk, for scenarios with these `rows` on the support."""
    program = Program()
    discretised = part.discretise(program, rows)
    solution = solve_conic(program, _total(discretised))
    return Dualised(discretised, program.tightened(solution.y), solution.multipliers)


def completed(program: Program, discretised: Discretised, rows: Array) -> Array:
    """Values of a program's variables that fit scenarios with these `rows`, to start from."""
    pinned, outputs = program.extended(), rows[:, : discretised.outputs.shape[1]]
    outputs = finite(outputs / discretised.output_scales).ravel()
    pinned.confine(discretised.outputs.ravel(), outputs, outputs)
    return solve_conic(pinned, _total(discretised)).y


def _total(discretised: Discretised) -> Affine:
    return sum((certificate.bound for certificate in discretised.certificates), Affine.of(0))


def usable_rows(outcome: Outcome) -> Array:
    """An unsolved scenario borrows a solved one's rows; a verdict marks it as broken anyway."""
    solved, rows = outcome.state == State.SOLVED, outcome.rows.copy()
    rows[~solved] = rows[solved][0] if solved.any() else 0
    return rows
