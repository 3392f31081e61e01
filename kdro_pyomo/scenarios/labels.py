"""Match the labels of a table's columns to the names of a model's components."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from numbers import Real

from kdro_pyomo.errors import DataError

_DECIMAL = re.compile(r"[+-]?(\d+\.\d*|\.\d+)(e[+-]?\d+)?|[+-]?\d+e[+-]\d+")


def normalise(label: Hashable) -> str:
    """A spelling of a label that ignores case, spaces, and quotes and number forms in indices.

    Examples
    --------
    >>> normalise(" Feed[0.0, 'A'] ")
    'feed[0,a]'
    >>> normalise((1, "A"))
    '1,a'
    """
    if isinstance(label, tuple):
        return _index(",".join(map(normalise, label)))
    text = "".join(str(label).split()).casefold()
    if isinstance(label, Real) or "[" not in text:
        return _index(text)
    return re.sub(r"\[([^\[\]]*)\]", lambda found: f"[{_index(found[1])}]", text)


def match_labels(
    labels: Sequence[Hashable], names: Sequence[str], aliases: Sequence[Sequence[Hashable]]
) -> list[int]:
    """For each name, the position of its column among `labels`. Other columns are ignored.

    An exact name beats a normalised name, which beats an exact alias and then a normalised one.
    The default labels 0, 1, ... of a table with one column a name are taken by position, unless
    they match aliases in full, or an alias contradicts a position (as indices from 1 do).

    Parameters
    ----------
    labels : sequence
        The table's column labels.
    names : sequence of str
        Full component names, such as ``plant.Yield[WHEAT]``.
    aliases : sequence of sequences
        Other labels accepted for each name. One that two names share is not used.

    Raises
    ------
    DataError
        If a name has no column, or several that match equally well.
    """
    labels = list(labels)
    exact: list[Hashable] = labels
    loose: list[Hashable] = [normalise(label) for label in labels]
    stages: list[tuple[list[Hashable], list[set[Hashable]]]] = [
        (exact, [{name} for name in names]),
        (loose, [{normalise(name)} for name in names]),
        (exact, [set(others) for others in aliases]),
        (loose, [set(map(normalise, others)) for others in aliases]),
    ]
    found: dict[int, int] = {}
    for keys, accepted in stages:
        taken = set(found.values())
        columns = defaultdict(list)
        for position, key in enumerate(keys):
            if position not in taken:
                columns[key].append(position)
        owners = Counter(key for options in accepted for key in options)
        for index, options in enumerate(accepted):
            matches = sorted(p for key in options if owners[key] == 1 for p in columns[key])
            if index in found or not matches:
                continue
            if len(matches) > 1:
                twins = _listed([labels[position] for position in matches])
                problem = f"The columns {twins} all match {names[index]}; keep one of them."
                raise DataError(f"{problem} {_overview(labels, names)}")
            found[index] = matches[0]
    if len(found) == len(names):
        return [found[index] for index in range(len(names))]
    if labels == list(range(len(names))):
        if all(position == index for index, position in found.items()):
            return list(range(len(names)))
        raise DataError(
            "The columns are numbered from 0, which could mean positions or indices; label them "
            f"with the names, or pass a plain array. {_overview(labels, names)}"
        )
    missing = _listed([name for index, name in enumerate(names) if index not in found])
    raise DataError(f"No column matches {missing}; add or rename one. {_overview(labels, names)}")


def _index(text: str) -> str:
    parts = (part.strip("'\"") for part in text.removeprefix("(").removesuffix(")").split(","))
    return ",".join(
        repr(float(part)).removesuffix(".0") if _DECIMAL.fullmatch(part) else part for part in parts
    )


def _overview(labels: Sequence[Hashable], names: Sequence[str]) -> str:
    return f"Wanted: {_listed(names)}. Found: {_listed(labels)}."


def _listed(items: Sequence[Hashable]) -> str:
    shown = ", ".join(repr(item) if isinstance(item, str) else str(item) for item in items[:20])
    return shown + (f" and {len(items) - 20} more" if len(items) > 20 else "") or "none"
