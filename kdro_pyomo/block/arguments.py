"""Check the arguments that are data, and turn them into a setting."""

from collections.abc import Hashable
from functools import partial
from typing import Any

from kdro_pyomo.ambiguity import AmbiguitySet, Mean
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import Array, as_points, as_weights, column_labels, merge_duplicates
from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import DataError, SizeLimitError
from kdro_pyomo.features import Features
from kdro_pyomo.features.sample import Sample
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.scenarios.labels import match_labels

MAX_SAMPLE_ENTRIES = 100_000_000

Aliases = list[list[Hashable]]


_KINDS = {
    "domain": (Domain, "kd.Box.around(samples)"),
    "ambiguity": (AmbiguitySet, "kd.MMDBall(0.1)"),
    "kernel": (Kernel, "kd.Gaussian()"),
    "features": (Features, "kd.Exact()"),
    "measure": (Mean, "kd.CVaR(0.05)"),
}


def check_kinds(**arguments: Any) -> None:
    for name, given in arguments.items():
        kind, example = _KINDS[name]
        if not isinstance(given, kind):
            raise DataError(f"{name} is {given!r}; pass something like {name}={example}.")


def as_table(given: Any, name: str) -> Any:
    """A mapping of columns or another library's frame as a DataFrame; anything else as it is."""
    labels = list(given) if isinstance(given, dict) else column_labels(given)
    if labels is None or hasattr(given, "iloc"):
        return given
    import pandas as pd

    try:
        return pd.DataFrame({label: given[label] for label in labels})
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold one list a column, all of one length: {error}") from None


def read_points(table: Any, name: str, columns: list[str], aliases: Aliases) -> Array:
    """Points with one column for each of `columns`, matched by label if the table has labels."""
    if table is None:
        raise DataError(f"{name} is missing; pass an array or a DataFrame, one row a point.")
    table = as_table(table, name)
    if len(columns) > 1 and hasattr(table, "iloc") and table.ndim == 1:
        table = table.to_frame().T  # One labelled row.
    if (labels := column_labels(table)) is not None:
        table = table.iloc[:, match_labels(labels, columns, aliases)]
    if getattr(table, "size", 0) > MAX_SAMPLE_ENTRIES:
        raise SizeLimitError(
            f"{name} holds {table.size:,} values, past the limit of {MAX_SAMPLE_ENTRIES:,}; "
            "thin the rows."
        )
    return as_points(table, name, len(columns))


def read_observations(
    samples: Any, weights: Any, columns: list[str], aliases: Aliases
) -> tuple[Array, Array]:
    """The points and their weights. Weights with the samples' row labels are matched by those."""
    points = read_points(samples, "samples", columns, aliases)
    if hasattr(samples, "iloc") and hasattr(weights, "iloc"):
        rows, theirs = samples.index, weights.index
        if theirs.is_unique and len(theirs) == len(rows) and theirs.isin(rows).all():
            weights = weights.loc[rows]
    return points, as_weights(weights, len(points))


def bind_domain(domain: Domain, points: Array, columns: list[str], aliases: Aliases) -> Domain:
    return domain.bind(points, partial(match_labels, names=columns, aliases=aliases), columns)


def read_setting(
    block: Any, observations: tuple[Array, Array], domain: Domain, **choices: Any
) -> Setting:
    bound = bind_domain(domain, observations[0], block.columns, block.aliases)
    return Setting(Sample(*merge_duplicates(*observations)), bound, **choices)
