"""Put the report's sections together."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from tqdm import tqdm

import kdro_pyomo as kd
from kdro_pyomo import plots
from kdro_pyomo.analysis.rivals import NOMINAL
from kdro_pyomo.cli import choices
from kdro_pyomo.cli.report import figures, findings
from kdro_pyomo.cli.report.evidence import gather
from kdro_pyomo.cli.report.figures import picture
from kdro_pyomo.cli.study import Study
from kdro_pyomo.cli.wording import decision_values, for_command_line, number, release, say
from kdro_pyomo.errors import KDROError, SolverError
from kdro_pyomo.scenarios.components import leaves
from kdro_pyomo.solving.progress import QUIET_SECONDS

MOST_TRAJECTORIES = 200

Section = dict[str, Any]


def render(study: Study, result: Any) -> str:
    """The page. A section that cannot be made says why, and leaves the others standing."""
    makers = {"comparison": _comparison, "sweep": _sweep, "majorant": _majorant, "fans": _fans}
    shown = tqdm(
        makers.items(), "report", unit="part", disable=None, delay=QUIET_SECONDS, leave=False
    )
    sections = {name: _attempt(name, make, study, result) for name, make in shown}
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "plain": for_command_line}
    return environment.get_template("page.html").render(
        study=study,
        result=result,
        maximises=study.block.read().sign < 0,
        objective_name=study.block.specification.objective.name,
        decision=decision_values(result.decision),
        convergence=picture(plots.convergence, result),
        version=release(),
        **sections,
    )


def _attempt(name: str, make: Callable[[Study], Section], study: Study, result: Any) -> Section:
    try:
        if result.status == "time_limit" and name != "fans":
            raise SolverError("It takes further solves, and the first used up --time-limit.")
        return make(study)
    except KDROError as error:
        reason = for_command_line(error)
        say(f"warning: the report lacks its {name} section. {reason}")
        return {"missing": reason}


def _comparison(study: Study) -> Section:
    evidence = gather(study)
    table, tol = evidence.comparison, study.options.tol
    second = "violation_rate" if table["violation_rate"].max() > 0 else "difference"
    return {
        "evidence": evidence,
        "tail": table.attrs["tail"],
        "nominal": table.loc[0.0].loc[NOMINAL, "note"],
        "held_out": findings.rows(table, 0.0, tol),
        "shifted": findings.rows(table, 1.0, tol),
        "decisions": findings.decisions(table),
        "pictures": {key: picture(figures.shift_curve, table, key) for key in ("mean", second)},
    }


def _sweep(study: Study) -> Section:
    if study.radius is None:
        return {}
    radii = sorted({*choices.radii(study.options, study.samples), study.radius})
    if len(study.samples) > 1_000 and study.radius:
        radii.remove(0)  # It would take a scenario for every sample.
    table = kd.sweep(study.model, radii, ambiguity=study.ambiguity, progress=False, **study.solving)
    return {"picture": picture(figures.price_of_robustness, table, study.radius)}


def _majorant(study: Study) -> Section:
    template = study.block.read()
    varying = set(map(id, template.own + template.uncertain))
    if varying.isdisjoint(leaves(*template.outputs[template.signals[0].outputs])):
        return {}  # The objective is the same under every distribution.
    return {"picture": picture(plots.majorant, study.block)}


def _fans(study: Study) -> Section:
    rows = study.samples[:: len(study.samples) // (MOST_TRAJECTORIES + 1) + 1]
    return {"pictures": figures.fans(study.block, rows), "count": len(rows)}
