"""Variable bounds that depend on the uncertain data."""

from collections.abc import Iterable
from typing import Any

from kdro_pyomo.scenarios.components import involves

# A variable with its uncertain lower and upper bound; None stands for a certain one.
Lifted = tuple[Any, Any, Any]


def uncertain_bounds(
    variables: Iterable[Any], uncertain: set[int], taken: Iterable[Lifted]
) -> list[Lifted]:
    """Those of `variables` that have such a bound, or had one until a block took it."""
    earlier = {id(entry[0]): still_taken(entry) for entry in taken}
    every = {key: entry[0] for key, entry in earlier.items()} | {id(v): v for v in variables}
    found = []
    for key, variable in every.items():
        if key in uncertain:
            continue
        _, low, high = earlier.get(key, (None, None, None))
        lower, upper = (
            side if involves(side, uncertain) else None
            for side in (
                variable.lower if low is None else low,
                variable.upper if high is None else high,
            )
        )
        if lower is not None or upper is not None:
            found.append((variable, lower, upper))
    return found


def still_taken(entry: Lifted) -> Lifted:
    """Without the sides to which the user has given a new bound since they were taken."""
    variable, lower, upper = entry
    least, most = variable.domain.bounds()
    return (
        variable,
        lower if _is_only(variable.lower, least) else None,
        upper if _is_only(variable.upper, most) else None,
    )


def _is_only(bound: Any, of_domain: float | None) -> bool:
    return bound is None or (isinstance(bound, int | float) and bound == of_domain)


def certain_bounds(variables: list[Any], lifted: list[Lifted]) -> list[tuple[Any, Any]]:
    """The lower and upper bound of each variable, without those `lifted` into rows."""
    gone = {id(variable): sides for variable, *sides in lifted}
    pairs = []
    for variable in variables:
        lower, upper = gone.get(id(variable), (None, None))
        lower = variable.lower if lower is None else variable.domain.bounds()[0]
        pairs.append((lower, variable.upper if upper is None else variable.domain.bounds()[1]))
    return pairs
