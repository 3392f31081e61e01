"""Turn options into the domain, the set and the measure."""

from typing import Any

import numpy as np

import kdro_pyomo as kd
from kdro_pyomo.cli.wording import base_name, listed
from kdro_pyomo.errors import DataError
from kdro_pyomo.scenarios.labels import normalise

DEFAULT_TAIL = 0.05
_SIZED = {"mmd": "MMDBall", "wasserstein": "WassersteinBall", "contamination": "Contamination"}
_PLAIN = {"empirical": "Empirical", "sample-hull": "SampleHull", "any": "AnyDistribution"}


def has_radius(options: Any) -> bool:
    return options.set in _SIZED


def refuse_idle(options: Any) -> None:
    """An option without effect would let the user believe in a protection that is not there."""
    radius = getattr(options, "radius", None)
    if not has_radius(options) and (radius is not None or options.command == "sweep"):
        raise DataError(f"--set {options.set} has no radius; use one of {listed(list(_SIZED))}.")
    if options.set != "mmd" and (options.kernel or options.bandwidth):
        raise DataError(f"--set {options.set} has no kernel; leave out --kernel and --bandwidth.")
    if options.bandwidth and options.kernel in ("linear", "quadratic"):
        raise DataError(f"--kernel {options.kernel} has no bandwidth; leave out --bandwidth.")
    if options.tail is not None and options.measure == "mean":
        raise DataError("--tail does nothing to the mean; add --measure cvar, or leave it out.")
    needs_number = options.command == "solve" and has_radius(options) and options.set != "mmd"
    if needs_number and radius in (None, "auto"):
        raise DataError(
            f"--set {options.set} has no automatic radius; give --radius a number or cv."
        )


def ambiguity(options: Any, radius: float | None) -> Any:
    if has_radius(options):
        return getattr(kd, _SIZED[options.set])(radius)
    return getattr(kd, _PLAIN[options.set])()


def kernel(options: Any) -> Any:
    if options.kernel in ("linear", "quadratic"):
        return kd.Linear() if options.kernel == "linear" else kd.Polynomial(2)
    widths = options.bandwidth
    bandwidth = widths[0] if widths and len(widths) == 1 else widths
    return getattr(kd, (options.kernel or "gaussian").capitalize())(bandwidth=bandwidth)


def measure(options: Any) -> Any:
    if options.measure == "mean":
        return kd.Mean()
    return (kd.CVaR if options.measure == "cvar" else kd.KernelCVaR)(options.tail or DEFAULT_TAIL)


def radii(options: Any, samples: Any) -> list[float]:
    """Radii from none to ample, in the set's own units."""
    steps = np.array([0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8])
    if options.set == "wasserstein":
        steps *= np.linalg.norm(samples.std(ddof=0))
    elif options.kernel in ("linear", "quadratic"):
        steps *= 10 * kd.radius.bootstrap(samples, kernel(options))
    return sorted({float(f"{step:.2g}") for step in steps})


def box(options: Any, samples: Any, members: dict[str, Any]) -> Any:
    """The samples' range with its margin, within what the model declares, or else --bounds."""
    points, names = samples.to_numpy(), list(samples.columns)
    around = kd.Box.around(points, options.margin)
    sides = np.column_stack([around.lower, around.upper])
    for k, name in enumerate(names):
        low, high = _declared(members[name])
        sides[k] = sides[k].clip(low, high)
        _require_inside(name, points[:, k], low, high, "what the model declares; correct either")
    # Those of a whole component come first, so that a member's own win.
    for target, given in sorted(options.bounds, key=lambda item: item[0].endswith("]")):
        chosen = [k for k, name in enumerate(names) if target in (name, base_name(name))] or [
            k
            for k, name in enumerate(map(normalise, names))
            if normalise(target) in (name, base_name(name))
        ]
        if not chosen:
            raise DataError(f"--bounds names {target!r}; use a column: {listed(names)}.")
        for side, limit in enumerate(given):
            sides[chosen, side] = sides[chosen, side] if limit is None else limit
    for name, column, (low, high) in zip(names, points.T, sides, strict=True):
        _require_inside(name, column, low, high, "its --bounds; widen them")
    return kd.Box(*sides.T)


def _declared(member: Any) -> tuple[float, float]:
    """The limits of a Param's `within`, or of a fixed Var's domain."""
    domain = member.domain if member.is_variable_type() else member.parent_component().domain
    low, high = domain.bounds()
    return (
        float(low) if isinstance(low, int | float) else -np.inf,
        float(high) if isinstance(high, int | float) else np.inf,
    )


def _require_inside(name: str, column: Any, low: float, high: float, source: str) -> None:
    if column.min() < low or column.max() > high:
        raise DataError(
            f"The samples of {name} run from {column.min():g} to {column.max():g}, outside "
            f"{low:g}:{high:g}, which is {source}, or drop those rows."
        )
