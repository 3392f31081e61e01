"""Text for a terminal: remedies as options, and numbers that can be read."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version

MOST_SHOWN = 30

# The library's errors give their remedies in Python.
_REMEDIES = {
    r"constraints=\[kd\.Soft\(it, penalty\)\]": "--soft NAME=PENALTY",
    r"kd\.Soft": "--soft",
    r"kd\.Chance": "--chance",
    r"kd\.InExpectation": "--in-expectation",
    r"kd\.CVaR": "--measure cvar",
    r",? or use kd\.from_factory": "",
    r",? or pass loss=\.\.\. and use the block's `risk`": "",
    r"first_stage(=\[\.\.\.\])?": "--first-stage",
    r" or under an AffineRule, or use a Points domain.*": ", or leave out --search.",
    r"solver='(\w+)'": r"--solver \1",
    r"`solver`": "--solver",
    r"search=['\"](\w+)['\"]": r"--search \1",
    r"use (an )?MMDBall": "use --set mmd",
    r"Shrink the domain": "Shrink the domain (--margin, --bounds)",
    r"Widen the domain, for example with Box\.around\(samples\)": "Widen --bounds",
    r"state the decimal mark": "state the decimal mark with --decimal",
    r"name the sheet": "name the sheet with --sheet",
}


def for_command_line(message: object) -> str:
    """A message of the library, with options in place of Python."""
    text = str(message)
    for pattern, replacement in _REMEDIES.items():
        text = re.sub(pattern, replacement, text)
    return text


def say(text: str) -> None:
    """Tell the user something that is not the result."""
    print(f"kdro: {text}", file=sys.stderr)


def number(value: float | None, scale: float = 0.0, digits: int = 6) -> str:
    """`digits` significant digits of the larger of `value` and `scale`; "-" for no number."""
    if value is None or math.isnan(value):
        return "-"
    size = max(abs(value), scale if math.isfinite(scale) else 0)
    if not 1e-4 <= size < 1e12:
        return f"{value:.{digits}g}"
    text = f"{value:z,.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text and not scale else text


def decision_values(decision: Mapping[str, float]) -> dict[str, str]:
    """Each value to the digits of its variable's largest, so that solver noise reads as 0."""
    scales: dict[str, float] = {}
    for name, value in decision.items():
        scales[base_name(name)] = max(scales.get(base_name(name), 0), abs(value))
    return {
        name: f"{value:z,.0f}" if value == round(value) else number(value, scales[base_name(name)])
        for name, value in decision.items()
    }


def decision_text(decision: Mapping[str, float]) -> str:
    shown = list(decision_values(decision).items())[:MOST_SHOWN]
    left, right = (max((len(row[side]) for row in shown), default=0) for side in (0, 1))
    lines = [f"  {name:{left}}  {value:>{right}}" for name, value in shown]
    if len(decision) > len(shown):
        lines.append(f"  and {len(decision) - len(shown):,} more; --json has them all")
    return "\n".join(["decision", *lines])


def release(package: str = "kdro-pyomo") -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "(not installed)"


def base_name(name: str) -> str:
    """A member's name without its last index."""
    return re.sub(r"\[[^\[\]]*\]$", "", name)


def listed(names: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more or "none"
