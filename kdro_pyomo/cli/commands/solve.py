"""`kdro solve`."""

from dataclasses import asdict
from typing import Any

import kdro_pyomo as kd
from kdro_pyomo.cli.answer import Answer, Exit
from kdro_pyomo.cli.outputs import check_outputs, write
from kdro_pyomo.cli.study import Study
from kdro_pyomo.cli.wording import decision_text, for_command_line
from kdro_pyomo.errors import DataError
from kdro_pyomo.solving.result import aligned

_CODES = {"converged": Exit.OK, "interrupted": Exit.INTERRUPTED}
_FIELDS = "objective gap decision optimistic search certified rounds scenarios seconds"


def run(options: Any) -> Answer:
    check_outputs(options)
    if options.test and not options.report:
        raise DataError("--test is for --report; add that, or use `kdro evaluate`.")
    study = Study(options)
    result = kd.solve(
        study.model, time_limit=options.time_limit, search=options.search, **study.solving
    )
    content = {name: getattr(result, name) for name in _FIELDS.split()} | {
        "solver": result.solver_name,
        "radius": study.radius,
        "assumptions": result.assumptions[study.block.name],
        "constraints": list(map(asdict, result.constraints)),
        "notes": study.notes() + list(map(for_command_line, result.notes)),
    }
    status = str(result.status)
    answer = Answer("solve", status, _CODES.get(status, Exit.INCOMPLETE))
    answer.content = content | study.record()
    lines = [(label, for_command_line(text)) for label, text in result.summary()] + study.summary()
    # Saved first: the report takes longer, and may be interrupted.
    if options.output:
        write(options.output, answer.json() + "\n")
        lines.append(("saved", str(options.output)))
    if options.report and answer.code != Exit.INTERRUPTED:
        from kdro_pyomo.cli.report.page import render

        try:
            write(options.report, render(study, result))
            lines.append(("report", str(options.report)))
        except KeyboardInterrupt:
            answer.code, answer.error = Exit.INTERRUPTED, "interrupted before the report was made."
    answer.text = f"{aligned(lines)}\n\n{decision_text(result.decision)}"
    return answer
