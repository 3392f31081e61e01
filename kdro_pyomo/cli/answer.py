"""What a command gives back: text, a versioned JSON object and an exit code."""

import json
import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from kdro_pyomo.cli.wording import for_command_line
from kdro_pyomo.errors import InfeasibleError, KDROError, SolverError, UnboundedError

# Keys may be added within a version. Later releases must still read every earlier version.
FORMAT, VERSION = "kdro-pyomo", 1


class Exit(IntEnum):
    """The exit codes."""

    OK = 0
    INTERNAL = 1
    INPUT = 2
    NO_DECISION = 3
    INCOMPLETE = 4
    SOLVER = 5
    INTERRUPTED = 130


_FAILURES = [
    (InfeasibleError, "infeasible", Exit.NO_DECISION),
    (UnboundedError, "unbounded", Exit.NO_DECISION),
    (SolverError, "error", Exit.SOLVER),
    (KDROError, "error", Exit.INPUT),
    (KeyboardInterrupt, "interrupted", Exit.INTERRUPTED),
    (BaseException, "error", Exit.INTERNAL),
]


@dataclass
class Answer:
    """`content` holds the JSON object's keys, other than those that every object has."""

    command: str | None
    status: str
    code: Exit
    text: str = ""
    content: dict[str, Any] = field(default_factory=dict)
    error: str = ""

    def json(self) -> str:
        head = {"format": FORMAT, "version": VERSION, "command": self.command}
        always = {"status": self.status, "objective": None, "gap": None, "decision": None}
        return json.dumps(_strict(head | always | self.content), indent=2, allow_nan=False)


def failure(error: BaseException, command: str | None) -> Answer:
    """The answer of a command that raised."""
    status, code = next((s, c) for kind, s, c in _FAILURES if isinstance(error, kind))
    message = {
        Exit.INTERRUPTED: "interrupted before there was a result.",
        Exit.INTERNAL: f"unexpected {type(error).__name__}: {error}. Add --debug to see where.",
    }.get(code) or for_command_line(error)
    content = {"error": {"type": type(error).__name__, "message": message}}
    return Answer(command, status, code, content=content, error=message)


def _strict(item: Any) -> Any:
    """JSON has no NaN or infinity, and NumPy's scalars are not Python's."""
    if isinstance(item, dict):
        return {str(key): _strict(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_strict(value) for value in item]
    item = item.item() if hasattr(item, "item") else item
    return None if isinstance(item, float) and not math.isfinite(item) else item
