"""Make sure that a support carries a distribution of the set; else the master is unbounded."""

import numpy as np

from kdro_pyomo.ambiguity import KernelCVaR, Mean
from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.program import Program
from kdro_pyomo.ambiguity.uncertainty import Support, Uncertainty
from kdro_pyomo.errors import EmptySetError
from kdro_pyomo.solving.conic import solve_conic
from kdro_pyomo.solving.findings import Findings, separated
from kdro_pyomo.solving.landscape import Landscape
from kdro_pyomo.solving.search import Search

MAX_ROUNDS = 200


def meeting(uncertainty: Uncertainty, support: Support, measure: Mean) -> Support:
    """`support`, with whatever points it needs to meet the set.

    The risk of a loss of 0 is 0 if it does. If not, the dual separates the support from the
    set, and either the domain has a point on the other side or the set is empty.
    """
    if support.owners:  # Every signal needs such points, so they must be among the common ones.
        common = support[support.serving(None)] or uncertainty.core()
        return support.joined(meeting(uncertainty, common, measure).points)
    if uncertainty.needs_every_sample:
        support = support.joined(uncertainty.sample.points)
    fixed = isinstance(measure, KernelCVaR)
    if not uncertainty.spaces and not fixed:
        return (
            support if uncertainty.leaves_samples else support.joined(uncertainty.sample.points[:1])
        )
    search = None
    for _ in range(MAX_ROUNDS):
        program, zero = Program(), Affine.of(np.zeros(len(support)))
        certificate = uncertainty.certify(program, support, measure if fixed else Mean(), [zero])
        limited = program.extended()
        limited.confine(np.arange(program.size), *np.clip(program.bounds(), -1, 1))
        y = solve_conic(limited, certificate.bound).y
        if (distance := -certificate.bound(y)[0]) < 1e-7:
            return support
        conditions = [(0, c) for c in certificate.all_conditions if c.everywhere]
        landscape, search = (
            Landscape(uncertainty, conditions, y, np.ones(1)),
            search or Search(uncertainty),
        )
        outcome = landscape.solve(support.points)
        known = Findings(support.points, outcome, landscape.heights(support.points, outcome))
        enough, none = np.full(len(conditions), 0.1 * distance), np.zeros(len(support))
        for thorough in (False, True):
            findings = search.run(landscape, known, none, enough, thorough)
            if findings.heights.max(axis=0).clip(0).sum() >= 0.9 * distance:
                break
        else:
            break
        heights, scaled = findings.heights.max(axis=1), findings.points / uncertainty.widths
        count = 10 + len(support) // 2
        grown = support.joined(findings.points[separated(scaled, heights, 0, count, 0.01)])
        if len(grown) == len(support):
            return support  # What is left of the distance is rounding.
        support = grown
    if fixed:
        raise EmptySetError(
            f"No distribution of {uncertainty.ambiguity!r} is spread as evenly over the support "
            f"as {measure!r} asks; use a smaller tail, a larger radius, or kd.CVaR."
        )
    raise EmptySetError(
        f"The ambiguity set {uncertainty.ambiguity!r} is empty: it holds no distribution on "
        f"{uncertainty.domain!r}. Enlarge a radius. A NormBall is centred at 0, so add it to one "
        "set of distributions, as in SampleHull() + NormBall(0.1)."
    )
