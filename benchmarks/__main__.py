"""Time every workload beside its baseline, and write the table for the manual."""

import argparse
import sys
from pathlib import Path

from benchmarks.timing import import_seconds, measure
from benchmarks.workloads import workloads

AGREEMENT = 5e-4
MARK = "<!-- make bench -->"
HEADER = """\
| Workload | Baseline | Baseline, s | Ours, s | Ratio | Target | Values differ by | Peak MB, baseline / ours |
| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |"""  # noqa: E501


def line(workload, baseline, baseline_seconds, seconds, target, difference, memory=""):
    ratio = baseline_seconds / seconds
    wanted = "" if target is None else f"{target:.3g}" + ("" if ratio >= target else " (missed)")
    differs = "" if difference is None else f"{difference:.0e}"
    times = [f"{number:.3g}" for number in (baseline_seconds, seconds, ratio)]
    return "| " + " | ".join([workload, baseline, *times, wanted, differs, memory]) + " |"


def rows(seed, only):
    for workload in workloads(seed):
        if only in workload.name:
            theirs, ours = measure(workload.baseline), measure(workload.run)
            difference = abs(ours.value / theirs.value - 1) if workload.comparable else None
            yield {
                "workload": workload.name,
                "baseline": workload.baseline_name,
                "baseline_seconds": theirs.seconds,
                "seconds": ours.seconds,
                "target": workload.target,
                "difference": difference,
                "memory": f"{theirs.megabytes:.0f} / {ours.megabytes:.0f}",
            }
    if only in "import":
        times = map(import_seconds, ["pyomo.environ", "pyomo.environ, kdro_pyomo"])
        yield dict(zip(("baseline_seconds", "seconds"), times, strict=True)) | {
            "workload": "import, with Pyomo",
            "baseline": "Pyomo alone",
            "target": None,
            "difference": None,
        }
    if only in "learning":
        from benchmarks import learning

        yield from learning.rows()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of a workload's name, or 'learning'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--page", type=Path, help="a Markdown page whose table to replace")
    arguments = parser.parse_args()
    lines, disagreeing = [HEADER], []
    print(HEADER)
    for row in rows(arguments.seed, arguments.only):
        lines.append(line(**row))
        print(lines[-1], flush=True)
        if not (row["difference"] or 0) <= AGREEMENT:
            disagreeing.append(row["workload"])
    if disagreeing:
        sys.exit(f"The values differ by more than {AGREEMENT} on: {'; '.join(disagreeing)}.")
    if arguments.page:
        before, _, after = arguments.page.read_text(encoding="utf-8").split(MARK)
        table = "\n".join(["\n", *lines, "\n"])
        arguments.page.write_text(MARK.join([before, table, after]), encoding="utf-8")


if __name__ == "__main__":
    main()
