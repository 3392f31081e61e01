"""The block that users add to their model."""

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from pyomo.core.base.block import declare_custom_block

from kdro_pyomo.arrays import as_number
from kdro_pyomo.block.arguments import read_points
from kdro_pyomo.block.base import RobustBlockData
from kdro_pyomo.block.part import Part

if TYPE_CHECKING:
    from kdro_pyomo.analysis.evaluation import Evaluation
    from kdro_pyomo.analysis.worst_case import WorstCase

DRORobustify: Any  # The decorator defines it.


@declare_custom_block(name="DRORobustify", rule="build")
class DRORobustifyData(RobustBlockData):
    """Makes a model's decision robust to a shift in the distribution of its data.

    On support points ζ_j, it states

        risk = f0 + δ*(f),    loss(θ, ζ_j) ≤ f0 + f(ζ_j),

    where f = w·φ and δ* is the ambiguity set's support function. Any solver can solve that;
    `kd.solve` enforces the inequality on the whole domain.

    Parameters
    ----------
    uncertain : list
        Mutable Params or fixed Vars: scalar, indexed or sliced.
    samples : array or DataFrame
        One row a sample. Array columns follow `uncertain`; labelled ones are matched by name.
    domain : Domain
        Where the data can lie.
    ambiguity : AmbiguitySet
    loss : expression or list, optional
        A list means its maximum, and the block offers `risk` for your objective or constraints.
        Left out, the block takes over the active objective and keeps its sense.
    first_stage : list, optional
        The variables decided before the data are known, and any `AffineRule`. All others are
        copied per scenario. Required once a constraint or bound involves the data.
    weights : array, optional
        Of the samples.
    kernel : Kernel, optional
        `Gaussian()` by default.
    features : Features, optional
        `Exact()` by default.
    support : int or array, optional
        The points ζ_j, or their number. Left out, they are chosen to suit the model.
    measure : optional
        `Mean()`, `CVaR(tail)` or `KernelCVaR(tail)`.
    constraints : list, optional
        `Chance`, `InExpectation` or `Soft` treatments. Constraints that are not listed hold
        wherever the set can put mass.

    Attributes
    ----------
    risk : Expression
        The worst-case risk, in the loss's units.
    f0, w : Var
        f0 is in the loss's units, and w in units of the Param `loss_scale`.
    majorant : Constraint
        The inequality at each support point.
    scenario : Block
        For each support point, the copied variables and constraints.
    """

    def worst_case(
        self,
        tol: float = 1e-5,
        *,
        method: str = "exchange",
        search: str = "local",
        support: Any = None,
        executor: Executor | None = None,
    ) -> "WorstCase":
        """The set's worst distribution for the decision now in the model.

        Parameters
        ----------
        tol : float
            The relative gap to reach.
        method : {"exchange", "support", "perturbation", "sdp"}
            "exchange" searches the whole domain. The others are the paper's routes, which give
            a distribution of the set but no bound: reweighting the points of `support` (23),
            moving the samples (24), and the semidefinite dual of reweighting (25).
        search : {"local", "global"}
            As in `kd.solve`.
        support : int or array, optional
            For "support" and "sdp"; the block's own if left out.
        executor : concurrent.futures.Executor, optional
        """
        from kdro_pyomo.analysis.routes import by_route
        from kdro_pyomo.analysis.worst_case import worst_case
        from kdro_pyomo.solving.global_search import choose_prover

        part, tol = Part(self, self.read(), executor), as_number(tol, "tol", 1e-9, 1)
        if method != "exchange":
            return by_route(part, method, support, tol)
        return worst_case(part, tol, choose_prover(search, [part]))

    def evaluate(self, samples: Any, *, executor: Executor | None = None) -> "Evaluation":
        """Solve each sample's own variables at the current decision. Samples may lie anywhere."""
        from kdro_pyomo.analysis.evaluation import Evaluation, decide_as_in_model, solved_carefully
        from kdro_pyomo.analysis.worst_case import coupled_verdict

        points = read_points(samples, "samples", self.columns, self.aliases)
        part = Part(self, self.read(), executor)
        decide_as_in_model(part)
        if part.is_coupled:
            coupled_verdict(part, 1e-4)
        index = samples.index if hasattr(samples, "iloc") else None
        return Evaluation(points, part, solved_carefully(part, points), index)

    def _fill(self) -> None:
        from kdro_pyomo.solving.statement import state

        state(self)
