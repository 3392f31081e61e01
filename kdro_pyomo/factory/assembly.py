"""`from_factory`: probe the factory, rewrite one of its models, and add the block."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyomo.core import Block, Expression, Param

from kdro_pyomo.arrays import column_labels
from kdro_pyomo.block.arguments import as_table, bind_domain, check_kinds, read_points
from kdro_pyomo.block.specify import as_list, loss_pieces
from kdro_pyomo.errors import DataError, ModelError
from kdro_pyomo.factory.lift import Lift
from kdro_pyomo.factory.probes import off_constant_columns, probe_points
from kdro_pyomo.factory.rewriting import Rewriter
from kdro_pyomo.robustify import DRORobustify
from kdro_pyomo.scenarios.components import is_rule
from kdro_pyomo.scenarios.treatments import AffineRule, InExpectation


def from_factory(
    create_model: Callable[..., Any],
    *,
    samples: Any,
    domain: Any = None,
    first_stage: Any = None,
    loss: Any = None,
    constraints: Any = None,
    probes: Any = None,
    **options: Any,
) -> Any:
    """Build a model with a `dro` block from a function of the uncertain data.

    Use it where the data are Python floats, immutable Params or derived values. The function is
    called at every point that is looked at, and the numbers are read from the model it returns.

    Parameters
    ----------
    create_model : callable
        Called as ``create_model(**row)`` with one float a column; returns a new concrete model.
    samples : DataFrame or dict
        Its column labels are the function's keywords.
    domain : Domain
    first_stage, constraints : list, optional
        As in `DRORobustify`, with components given by name: ``["size"]``,
        ``[kd.Soft("limit", 100)]``. An `AffineRule` is `on` column labels.
    loss : str, list of str or callable, optional
        The names of variables or expressions, or a function of the model.
    probes : array or DataFrame, optional
        More points at which to learn the function's branches, besides samples and extreme and
        random points of the domain.
    **options
        `ambiguity`, and any other keyword of `DRORobustify`.

    Returns
    -------
    ConcreteModel
        The function's model at a central sample, with a Param of its block `dro_data` in the
        place of each number that varies.

    Raises
    ------
    ModelError
        Here or in a later solve, if the models differ in more than numbers, terms and
        inequalities, or in a way that no probe showed.
    UndefinedError
        If the function raises at a point.
    """
    if not callable(create_model) or hasattr(create_model, "component"):
        raise ModelError(
            "from_factory needs the function that builds the model; for a model that is already "
            "built, use kd.DRORobustify."
        )
    samples = as_table(samples, "samples")
    columns = _keywords(samples)
    if "uncertain" in options:
        raise DataError("from_factory takes no `uncertain`; the columns of samples are uncertain.")
    check_kinds(domain=domain, ambiguity=options.get("ambiguity"))
    aliases: list[Any] = [[]] * len(columns)
    points = read_points(samples, "samples", columns, aliases)
    given = points[:0] if probes is None else read_points(probes, "probes", columns, aliases)
    bound = bind_domain(domain, points, columns, aliases)
    lift = Lift(_WithData(create_model, loss), columns, bound)
    points = probe_points(points, bound, given)
    constraints = constraints if is_rule(constraints) else as_list(constraints)
    base = lift.learn(
        points, off_constant_columns(points[0], bound), partial(_averaged, constraints)
    )

    model, holder = base.model, base.model.dro_data
    values = dict(zip(columns, points[0].tolist(), strict=True))
    holder.column = Param(columns, initialize=values, mutable=True)
    carriers = Rewriter(base, lift.pattern, lift.shapes, holder).carriers
    first_stage, constraints = (
        _with_rules_on(holder.column, given(model) if is_rule(given) else given)
        for given in (first_stage, constraints)
    )
    model.dro = DRORobustify(
        uncertain=[holder.column, *carriers],
        samples=samples,
        domain=domain,
        first_stage=first_stage,
        loss=None if loss is None else holder.loss,
        constraints=constraints,
        lift=lift,
        **options,
    )
    return model


def _averaged(constraints: Any, model: Any) -> list[Any]:
    """The constraints that hold in expectation, which need a value at every point."""
    listed = as_list(constraints(model) if is_rule(constraints) else constraints)
    averaged = [item.resolved(model) for item in listed if isinstance(item, InExpectation)]
    return [constraint for item in averaged for constraint in item.constraints]


def _keywords(samples: Any) -> list[str]:
    labels = column_labels(samples)
    if not labels or not all(isinstance(label, str) for label in labels):
        raise DataError(
            f"The columns of samples are {labels or 'not labelled'}; pass a DataFrame whose "
            "column labels are the factory's keywords."
        )
    return list(map(str, labels))


@dataclass(frozen=True)
class _WithData:
    """The loss is made on each model, as it too may hold numbers that vary."""

    create_model: Callable[..., Any]
    loss: Any

    def __call__(self, /, **row: float) -> Any:
        model = self.create_model(**row)
        if not hasattr(model, "component") or not model.is_constructed():
            return model
        for name in ("dro", "dro_data"):
            if model.component(name) is not None:
                raise ModelError(
                    f"The factory's model already has {name}; return a new model without it."
                )
        model.dro_data = Block()
        if self.loss is not None:
            pieces = loss_pieces(self.loss(model) if is_rule(self.loss) else self.loss, model)
            model.dro_data.loss = Expression(range(len(pieces)), initialize=dict(enumerate(pieces)))
        return model


def _with_rules_on(column: Any, listed: Any) -> Any:
    """With the labels in each `AffineRule` replaced by the Params of those columns."""

    def members_of(labels: Any) -> list[Any]:
        if unknown := [label for label in as_list(labels) if label not in list(column)]:
            raise ModelError(
                f"AffineRule is on {unknown[0]!r}, which is no column of the samples; "
                f"pick from {', '.join(column)}."
            )
        return [column[label] for label in as_list(labels)]

    def translated(rule: AffineRule) -> AffineRule:
        if is_rule(on := rule.on):
            return replace(rule, on=lambda *index: members_of(on(*index)))
        return replace(rule, on=members_of(list(column) if on is None else on))

    if listed is None:
        return None
    return [translated(item) if isinstance(item, AffineRule) else item for item in as_list(listed)]
