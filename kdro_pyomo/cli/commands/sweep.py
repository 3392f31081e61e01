"""`kdro sweep`."""

from typing import Any

import kdro_pyomo as kd
from kdro_pyomo.cli import choices
from kdro_pyomo.cli.answer import Answer, Exit
from kdro_pyomo.cli.outputs import check_outputs, write
from kdro_pyomo.cli.study import Study
from kdro_pyomo.cli.wording import for_command_line, number
from kdro_pyomo.solving.result import aligned

MOST_VARIABLES = 6


def run(options: Any) -> Answer:
    check_outputs(options)
    study = Study(options)
    radii = options.radii or choices.radii(options, study.samples)
    table = kd.sweep(
        study.model, radii, ambiguity=study.ambiguity, test=study.test, **study.solving
    )
    if options.output:
        write(options.output, table.to_csv(index=False))
    last = table.columns.get_loc("rounds" if study.test is None else "test_violations")
    heads, variables = list(table.columns[: last + 1]), list(table.columns[last + 1 :])
    notes = {
        radius: for_command_line(" ".join(said)) for radius, said in table.attrs["notes"].items()
    }
    decided = table["objective"].notna()
    rows = [
        {head: row[head] for head in heads}
        | {"decision": {v.removeprefix("decision."): row[v] for v in variables} if has else None}
        | {"note": notes.get(row["radius"], "")}
        for row, has in zip(table.to_dict("records"), decided, strict=True)
    ]
    lines = study.summary() + [(f"at {radius:g}", note) for radius, note in sorted(notes.items())]
    if len(variables) > MOST_VARIABLES:
        lines.append(("note", f"--json and --output have all {len(variables):,} variables."))
    shown = table[[head for head in heads if head != "rounds"] + variables[:MOST_VARIABLES]]
    sizes = shown.select_dtypes("number").abs().max()
    formats = {name: lambda x, size=size: number(x, size) for name, size in sizes.items()}
    formats |= {"radius": "{:g}".format, "gap": "{:.1e}".format, "test_violations": "{:.1%}".format}
    text = f"{aligned(lines)}\n\n{shown.to_string(index=False, formatters=formats, na_rep='-')}"
    if (table["status"] == "converged").all():
        status, code = "converged", Exit.OK
    elif decided.any():
        status, code = "incomplete", Exit.INCOMPLETE
    else:
        status = table["status"].iloc[0]
        code = Exit.SOLVER if status == "failed" else Exit.NO_DECISION
    return Answer("sweep", status, code, text, {"rows": rows} | study.record())
