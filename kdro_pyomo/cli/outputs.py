"""Write the files that a command was asked for."""

import os
from pathlib import Path
from typing import Any

from kdro_pyomo.errors import DataError


def check_outputs(options: Any) -> None:
    """Refuse a path that cannot be written, or that is an input, before the work is done."""
    given = vars(options)
    inputs = [*options.data, *map(given.get, ("model", "samples", "test", "decision"))]
    taken = {path.resolve() for path in inputs if path}
    for option in ("output", "report"):
        if (path := given.get(option)) is None:
            continue
        if path.resolve() in taken:
            problem = "would overwrite another file of this command"
        elif path.is_dir() or not path.parent.is_dir():
            problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        elif not os.access(path if path.exists() else path.parent, os.W_OK):
            problem = "may not be written"
        else:
            taken.add(path.resolve())
            continue
        raise DataError(f"--{option} {path} {problem}; give another file.")


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    except OSError as error:
        raise DataError(
            f"{path} cannot be written ({error.strerror}); give another file."
        ) from None
