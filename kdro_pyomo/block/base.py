"""The block's components and state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Expression, Objective, Param, Var

from kdro_pyomo.ambiguity import AmbiguitySet, Mean
from kdro_pyomo.ambiguity.uncertainty import Support, Uncertainty
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.arguments import check_kinds, read_observations, read_setting
from kdro_pyomo.block.description import description
from kdro_pyomo.block.emission import units_of
from kdro_pyomo.block.on_demand import BlockOnDemand, ConstraintOnDemand, VarOnDemand
from kdro_pyomo.block.part import LastSolution
from kdro_pyomo.block.specify import read_specification
from kdro_pyomo.block.supports import carried_over, requested_support
from kdro_pyomo.block.takeover import hand_back, reclaim, take_over
from kdro_pyomo.block.watch import Watch
from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import DataError, ModelError
from kdro_pyomo.features import Exact, Features
from kdro_pyomo.kernels import Gaussian, Kernel
from kdro_pyomo.scenarios.checks import kept_apart
from kdro_pyomo.scenarios.components import aliases
from kdro_pyomo.scenarios.survey import Robustifier, Survey
from kdro_pyomo.scenarios.template import Template

_ON_DEMAND = {
    "w": VarOnDemand,
    "auxiliary": VarOnDemand,
    "majorant": ConstraintOnDemand,
    "linking": ConstraintOnDemand,
    "cone": ConstraintOnDemand,
    "scenario": BlockOnDemand,
}


class Description(str):
    """Text that shows without quotes at a prompt."""

    __repr__ = str.__str__


class RobustBlockData(Robustifier):
    """All of the block that needs no solver.

    Attributes
    ----------
    observations : tuple of ndarray
        The samples and their weights, in the order given and with any duplicates.
    working_support : Support
        The points that the next solve starts from.
    support_is_fixed : bool
        Whether those are the user's, or else are chosen to suit the model.
    suited, stated : Watch or None
        The model as it was when the support was chosen, and when the components were filled.
    """

    working_support: Support
    last_solution: LastSolution | None = None
    suited: Watch | None = None
    stated: Watch | None = None
    _stating = False

    def build(
        self,
        *index: Any,
        uncertain: Any = None,
        samples: Any = None,
        domain: Any = None,
        ambiguity: Any = None,
        loss: Any = None,
        first_stage: Any = None,
        weights: Any = None,
        kernel: Kernel | None = None,
        features: Features | None = None,
        support: Any = None,
        measure: Mean | None = None,
        constraints: Any = None,
        lift: Any = None,
        **unknown: Any,
    ) -> None:
        try:
            if unknown:
                raise DataError(
                    f"DRORobustify has no keyword {', '.join(unknown)}; check its spelling."
                )
            choices: dict[str, Any] = {
                "kernel": Gaussian() if kernel is None else kernel,
                "features": Exact() if features is None else features,
            }
            self.measure = Mean() if measure is None else measure
            check_kinds(domain=domain, ambiguity=ambiguity, measure=self.measure, **choices)
            if self.parent_block() is None:
                raise ModelError(
                    "DRORobustify is on no model; assign it, as in m.dro = DRORobustify(...)."
                )
            reclaim(self.model())
            index = index if self.parent_component().is_indexed() else ()
            self._declare()
            specification = read_specification(
                self, index, uncertain, loss, first_stage, constraints, lift
            )
            self.columns = lift.columns if lift else [m.name for m in specification.uncertain]
            self.aliases = (
                [[]] * len(self.columns) if lift else list(map(aliases, specification.uncertain))
            )
            self._domain, self.support_request = domain, support
            self.observations = read_observations(samples, weights, self.columns, self.aliases)
            setting = read_setting(self, self.observations, domain, **choices)
            self._use(Uncertainty(setting, ambiguity))
            template = Template(specification, Survey(self.model()))
            self._declare_risk(template)
            self.specification = specification
            take_over(template)
        except BaseException:
            # Pyomo would leave the half-built block on the model.
            if self.parent_block() is not None and not self.parent_component().is_indexed():
                self.parent_block().del_component(self)
            raise

    def _declare(self) -> None:
        self.offset, self.gain = Var(AnyIndex, dense=False), Var(AnyIndex, dense=False)
        self.f0, self.bound = Var(initialize=0), Var(initialize=0)
        self.loss_scale = Param(initialize=1.0, mutable=True)
        for name, kind in _ON_DEMAND.items():
            options = {} if kind is ConstraintOnDemand else {"dense": False}
            self.add_component(name, kind(AnyIndex, **options))

    def _declare_risk(self, template: Template) -> None:
        risk, taken = template.sign * self.loss_scale * self.bound, template.specification.objective
        units = next(filter(lambda u: u is not None, map(units_of, template.outputs)), None)
        self.risk = Expression(expr=risk if units is None else risk * units)
        if taken is not None:
            self.objective = Objective(expr=self.risk, sense=taken.sense)

    def _use(self, uncertainty: Uncertainty) -> None:
        support = requested_support(self, uncertainty, self.support_request)
        self.support_is_fixed = support is not None
        if support is None and self.last_solution is not None:
            support = carried_over(self.working_support, uncertainty)
        none = Support(uncertainty.sample.points[:0], np.zeros(0))
        self.uncertainty, self.working_support = uncertainty, support or none
        self.suited = None
        self.clear_program()

    def update(
        self,
        *,
        samples: Any = None,
        weights: Any = None,
        domain: Domain | None = None,
        ambiguity: AmbiguitySet | None = None,
        radius: float | None = None,
    ) -> None:
        """Change the data or the set. The next `kd.solve` starts from the last one's support.

        New `samples` are equally weighted unless `weights` come with them. A Param or a fixed
        Var of the model needs no call: just change its value.
        """
        setting, domain = self.uncertainty.setting, self._domain if domain is None else domain
        ambiguity = self.uncertainty.ambiguity if ambiguity is None else ambiguity
        check_kinds(domain=domain, ambiguity=ambiguity)
        if samples is None and weights is not None:
            raise DataError("update got weights without samples; pass both.")
        observations = self.observations
        if samples is not None:
            observations = read_observations(samples, weights, self.columns, self.aliases)
        if samples is not None or domain is not self._domain:
            choices = {"kernel": setting.kernel, "features": setting.features}
            setting = read_setting(self, observations, domain, **choices)
        self._use(
            Uncertainty(setting, ambiguity if radius is None else ambiguity.with_radius(radius))
        )
        self._domain, self.observations = domain, observations

    def read(self) -> Template:
        """The scenario as the model now stands."""
        if self.specification is None:
            raise ModelError("This block was removed from its model; add a new one.")
        return Template(self.specification, Survey(self.model()))

    def describe(self) -> str:
        """What is shared, what is copied, and how many degrees of freedom a scenario keeps."""
        return Description("\n".join(f"{a:20}{b}" for a, b in description(self, self.read())))

    def deactivate(self) -> None:
        """Also gives the model back its own objective, constraints and bounds."""
        if self.active and self.specification is not None:
            hand_back(self.specification, self.model())
        super().deactivate()

    def activate(self) -> None:
        if not self.active and self.specification is not None:
            take_over(self.read())
        super().activate()

    def remove(self) -> None:
        """Delete the block, and give the model back its own objective, constraints and bounds."""
        self.deactivate()
        self.specification = None
        if self.parent_component().is_indexed():
            del self.parent_component()[self.index()]
        else:
            self.parent_block().del_component(self)

    @property
    def support(self) -> Array:
        """The points of program (7), one a row."""
        if self.suited is None:
            self.state_program()
        return self.working_support.points.copy()

    def clear_program(self) -> None:
        self.stated = None
        for name in _ON_DEMAND:
            self.component(name).clear()

    @contextmanager
    def stating(self) -> Iterator[None]:
        """Empty the components and let them be filled; a failure leaves them empty."""
        self.clear_program()
        self._stating = True
        try:
            yield
        except BaseException:
            self.clear_program()
            raise
        finally:
            self._stating = False

    def state_program(self, review: bool = False) -> None:
        """Fill the components if they are empty, or with `review` if the model has changed."""
        if self._stating or self.specification is None or not self.active:
            return
        if self.stated is None or (review and not self.stated.is_current(self)):
            survey = Survey(self.model())
            templates = {b.name: Template(b.specification, survey) for b in survey.robustifiers}
            kept_apart(templates, survey.objectives)
            self._fill()

    def _fill(self) -> None:
        raise NotImplementedError
