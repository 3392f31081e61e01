"""Program (7) on a block's support, as Pyomo components."""

from typing import Any

import numpy as np
from pyomo.common.numeric_types import native_types
from pyomo.core.base.units_container import units as unit_system
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.copies import copy_scenario
from kdro_pyomo.block.part import Part
from kdro_pyomo.scenarios.components import leaves

# IPOPT fails at a cone's apex, so a norm is at least this; many small cones get less each.
NORM_FLOOR, SHARE_FLOOR = 2e-5, 1e-7


def units_of(expression: Any) -> Any:
    """The units of an expression; None if no component in it has any."""
    components = (leaf.parent_component() for leaf in leaves(expression).values())
    if all(component.get_units() is None for component in components):
        return None
    return unit_system.get_units(expression)


def emit(part: Part, own: Array, complete: Any, cuts: Any = None) -> list[list[Any]]:
    """Fill the block's containers, and return each scenario's own variables.

    `complete`, given the program and the block's part of it, returns starting values.
    """
    block, template, points = part.block, part.template, part.support.points
    program = Program()
    discretised = part.discretise(program, cuts=cuts)
    loss, *others = discretised.certificates
    y = complete(program, discretised)
    terms = _variables(block, program, y, discretised.outputs, part.scales[0])
    lift, copies = template.specification.lift, []
    units = [units_of(output) for output in template.outputs]
    for j, data in enumerate(points if lift is None else lift(points)):
        where = part.describe_point(points[j])
        variables, outputs = copy_scenario(block.scenario[j], template, data, own[j], where)
        copies.append(variables)
        for k, (output, unit) in enumerate(zip(outputs, units, strict=True)):
            if unit is not None and type(output) not in native_types:
                output = output / unit
            terms[discretised.outputs[j, k]] = output, 1 / discretised.output_scales[k]

    block.loss_scale.set_value(part.scales[0])
    block.bound.set_value(float(loss.bound(y)[0]))
    block.linking[0] = block.bound == _expressions(loss.bound, terms)[0]
    for certificate in others:
        program.at_most(certificate.bound, 0)
    inequalities = Affine.stack(program.inequalities)
    is_majorant = np.zeros(len(inequalities), dtype=bool)
    for certificate in discretised.certificates:
        for rows in (rows for condition in certificate.conditions for rows in condition.rows):
            is_majorant[rows] = True
    for body, flag in zip(_expressions(inequalities, terms), is_majorant, strict=True):
        container = block.majorant if flag else block.linking
        container[len(container)] = body <= 0
    for body in _expressions(Affine.stack(program.equalities), terms):
        block.linking[len(block.linking)] = body == 0
    # A solver's tolerance on a squared norm leaves some norm unpaid. A weight curbs that, and
    # costs IPOPT iterations, so it grows with the radius as the unpaid cost does.
    radius = part.uncertainty.radius
    weight = float(np.clip(200 * radius**2, 1, 1e3))
    for cones in program.cones:
        floor = NORM_FLOOR / max(radius, 1) if len(cones.first) == 1 else SHARE_FLOOR
        for vector, a, b in zip(cones.vectors, cones.first, cones.second, strict=True):
            first, second = terms[a][0], terms[b][0]
            for side in (first, second):
                side.setlb(floor)
                side.set_value(max(side.value, 1e-2))
            square = sum(terms[column][0] ** 2 for column in vector)
            block.cone[len(block.cone)] = weight * (square - first * second) <= 0
    return copies


def _variables(
    block: Any, program: Program, y: Array, outputs: Array, scale: float
) -> list[tuple[Any, float]]:
    """For each of the program's variables but the outputs, a Pyomo variable and its factor."""
    terms: list[Any] = [None] * program.size
    terms[program.named["f0"][0]] = block.f0, 1 / scale
    for k, column in enumerate(program.named.get("w", [])):
        terms[column] = block.w[k], 1.0
    lower, upper = program.bounds()
    for column in np.setdiff1d(np.arange(program.size), outputs).tolist():
        if terms[column] is None:
            terms[column] = block.auxiliary[len(block.auxiliary)], 1.0
        variable, factor = terms[column]
        variable.bounds = tuple(
            float(x) if np.isfinite(x) else None for x in (lower[column], upper[column])
        )
        variable.set_value(float(y[column] / factor), skip_validation=True)
    return terms


def _expressions(rows: Affine, terms: list[tuple[Any, float]]) -> list[Any]:
    matrix = rows.matrix(len(terms)).tocsr()
    columns, values, ends = matrix.indices.tolist(), matrix.data.tolist(), matrix.indptr.tolist()
    expressions = []
    for constant, start, stop in zip(rows.constant.tolist(), ends, ends[1:], strict=False):
        linear, rest = [constant], 0
        for column, coefficient in zip(columns[start:stop], values[start:stop], strict=True):
            term, factor = terms[column]
            if type(term) not in native_types and term.is_variable_type():
                linear.append(MonomialTermExpression((coefficient * factor, term)))
            else:
                rest = rest + coefficient * factor * term
        expressions.append(LinearExpression(linear) + rest)
    return expressions
