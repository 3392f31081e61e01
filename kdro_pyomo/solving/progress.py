"""Show the rounds of a long solve."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kdro_pyomo.solving.result import Round

QUIET_SECONDS = 2


@contextmanager
def reporting(progress: Any) -> Iterator[Callable[[Round], None] | None]:
    """True shows a line on stderr; None does so on a terminal or in a notebook, if it is slow."""
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    if callable(progress) or not (progress or (progress is None and watched)):
        yield progress or None
        return
    from tqdm import tqdm

    layout, delay = "round {n}{postfix} [{elapsed}]", 0 if progress else QUIET_SECONDS
    with tqdm(bar_format=layout, delay=delay, leave=bool(progress), file=sys.stderr) as line:

        def report(latest: Round) -> None:
            ends = f"{latest.optimistic:.6g} to {latest.pessimistic:.6g}"
            text = f"objective {ends}, gap {latest.gap:.1e}, {latest.scenarios} scenarios"
            line.set_postfix_str(text, refresh=False)
            line.update()

        yield report
