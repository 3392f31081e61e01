"""A block in words."""

from collections import Counter
from typing import Any

from kdro_pyomo.features import Exact
from kdro_pyomo.scenarios.template import Template


def assumptions(block: Any, template: Template) -> dict[str, str]:
    """What the result rests on."""
    uncertainty, own = block.uncertainty, len(template.own)
    lines = {
        "ambiguity": f"{uncertainty.ambiguity!r} on {len(uncertainty.sample):,} distinct samples"
    }
    if uncertainty.spaces:
        features = uncertainty.setting.features
        lines["kernel"] = "; ".join(repr(space.kernel) for space in uncertainty.spaces)
        lines["kernel"] += "" if isinstance(features, Exact) else f", by {features!r}"
    lines |= {"domain": repr(uncertainty.domain), "measure": repr(block.measure)}
    if own:
        degrees = f"{template.freedom} degree{'s' * (template.freedom != 1)} of freedom"
        lines["scenario"] = f"{own} own variable{'s' * (own != 1)}, {degrees}"
        if template.freedom:
            lines["scenario"] += " (chosen after the uncertain data are known)"
    return lines


def description(block: Any, template: Template) -> list[tuple[str, str]]:
    """What is uncertain, what is shared and what is copied, then the assumptions."""
    derived = template.specification.lift is not None
    lines = [
        ("uncertain", ", ".join(block.columns) if derived else _counted(template.uncertain)),
        ("shared", _counted(template.shared)),
        ("copied variables", _counted(template.own)),
        ("copied constraints", _counted(template.constraints)),
        ("degrees of freedom", f"{template.freedom} a scenario"),
    ]
    for treatment in template.specification.treatments:
        lines.append((type(treatment).__name__, _counted(treatment.constraints)))
    return lines + [line for line in assumptions(block, template).items() if line[0] != "scenario"]


def _counted(members: list[Any]) -> str:
    counts = Counter(member.parent_component().name for member in members)
    return ", ".join(name if n == 1 else f"{name} ({n})" for name, n in counts.items()) or "none"
