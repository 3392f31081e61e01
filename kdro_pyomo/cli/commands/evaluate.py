"""`kdro evaluate`."""

import math
from dataclasses import replace
from typing import Any

import kdro_pyomo as kd
from kdro_pyomo.analysis.scores import scores
from kdro_pyomo.cli.answer import Answer, Exit
from kdro_pyomo.cli.columns import Catalogue
from kdro_pyomo.cli.model_file import load_model
from kdro_pyomo.cli.outputs import check_outputs, write
from kdro_pyomo.cli.roles import Roles
from kdro_pyomo.cli.saved import impose, read_decision
from kdro_pyomo.cli.wording import listed, number
from kdro_pyomo.errors import ModelError
from kdro_pyomo.solving.result import aligned


def run(options: Any) -> Answer:
    check_outputs(options)
    decision, roles = read_decision(options.decision)
    model = load_model(options.model, options.data, options.model_name)
    catalogue = Catalogue(model, options)
    if lacking := [name for name in roles.uncertain if name not in catalogue.members]:
        raise ModelError(
            f"The decision was made for an uncertain {listed(lacking)}, and {options.model} has "
            "no such mutable Param; give the model that it was made for."
        )
    table = catalogue.read(options.samples, roles.uncertain)
    block, notes = _add_block(model, roles, catalogue, table.frame)
    impose(model, block, decision)
    evaluation, sign = block.evaluate(table.frame), block.read().sign
    found = scores(evaluation.losses, evaluation.status, sign, options.tail)
    shares = (evaluation.violations > 0).mean()
    broken = shares[shares > 0].sort_values(ascending=False).to_dict()
    if options.output:
        write(options.output, evaluation.frame.to_csv(index=False))
    lines = [
        ("samples", f"{len(evaluation):,} rows of {options.samples.name}"),
        ("ignored columns", listed(table.ignored, len(table.ignored))),
        evaluation.summary()[0],
        *_levels(found, options.tail),
        ("violation rate", f"{found['violation_rate']:.1%} ± {found['violation_rate_se']:.1%}"),
        *([("broken", listed([f"{n} ({s:.1%})" for n, s in broken.items()]))] if broken else []),
        *(("note", note) for note in notes),
    ]
    content = {
        "objective": found["mean"],
        "decision": decision,
        "sense": "minimize" if sign > 0 else "maximize",
        "scores": found | {"tail_share": options.tail},
        "violations": broken,
        "ignored_columns": table.ignored,
        "notes": notes,
    }
    status, code = ("incomplete", Exit.INCOMPLETE) if found["unsolved"] else ("evaluated", Exit.OK)
    return Answer("evaluate", status, code, aligned(lines), content)


def _add_block(
    model: Any, roles: Roles, catalogue: Catalogue, samples: Any
) -> tuple[Any, list[str]]:
    """Single scenarios need no set; the box only gives the data's scale."""
    domain = kd.Box.around(samples, 0)
    settings = {"samples": samples, "domain": domain, "ambiguity": kd.AnyDistribution()}
    block = roles.add_block(model, catalogue.members, **settings)
    if not ((names := [*roles.chance, *roles.in_expectation]) and block.read().freedom):
        return block, []
    # To share out the allowed violations over these very rows would be to see the future.
    block.remove()
    strict = replace(roles, chance={}, in_expectation=[])
    note = f"Each scenario's own variables must meet {listed(names)} in full here."
    return strict.add_block(model, catalogue.members, **settings), [note]


def _levels(found: dict[str, float], tail: float) -> list[tuple[str, str]]:
    if found["unsolved"]:
        rest = f"the solved rows alone average {number(found['solved_mean'])}"
        return [("mean", f"none, as {found['unsolved']:.1%} of the rows have no solution; {rest}")]
    lines = []
    for label, key in (("mean", "mean"), (f"worst {100 * tail:g}%", "tail")):
        level, error = found[key], found[f"{key}_se"]
        spread = "" if math.isnan(error) else f" ± {number(error, abs(level))} (standard error)"
        lines.append((label, number(level) + spread))
    return lines
