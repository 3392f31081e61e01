"""Find the row of a sheet that names the model's components."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kdro_pyomo.errors import DataError
from kdro_pyomo.scenarios.labels import normalise

Known = Callable[[str], str | None]

# The header must be among this many rows at the top.
HEADER_ROWS = 100
_NUMERIC = re.compile(r"[-+−]?[\d.,][\d.,' eE+-]*")


@dataclass(frozen=True)
class Header:
    """A row's number in the file, its cells as text, and the component that each names."""

    row: int
    texts: list[str]
    names: list[str | None]

    @classmethod
    def read(cls, row: int, cells: Sequence[Any], known: Known) -> "Header":
        """Look up each cell as written, then normalised."""
        texts = ["" if cell is None else " ".join(str(cell).split()) for cell in cells]
        if texts:
            texts[0] = texts[0].lstrip("# ") or texts[0]  # NumPy writes its header as a comment
        names = [(known(text) or known(normalise(text))) if text else None for text in texts]
        return cls(row, texts, names)

    @property
    def score(self) -> tuple[int, int]:
        """Higher for a likelier header: the components named, then the cells filled."""
        return len(set(self.names) - {None}), sum(map(bool, self.texts))

    def used(self) -> dict[str, int]:
        """The position of each component's column."""
        columns: dict[str, int] = {}
        for position, name in enumerate(self.names):
            if name in columns:
                raise DataError(
                    f"columns {columns[name] + 1} ({self.texts[columns[name]]!r}) and "
                    f"{position + 1} ({self.texts[position]!r}) both refer to {name}; "
                    "remove or rename one."
                )
            if name is not None:
                columns[name] = position
        return columns


def find_header(rows: Iterable[tuple[int, Sequence[Any]]], known: Known) -> Header:
    """The likeliest header among numbered rows. It may name no component."""
    best = Header(0, [], [])
    for row, cells in rows:
        below = (cell for cell, name in zip(cells, best.names, strict=False) if name)
        if row > HEADER_ROWS or any(_NUMERIC.fullmatch(str(cell).strip()) for cell in below):
            break  # once the data have begun, a later header would silently drop them
        header = Header.read(row, cells, known)
        if header.score > best.score:
            best = header
    return best


def require_names(header: Header) -> None:
    """Refuse a header that names no component."""
    if not any(header.texts):
        raise DataError("there is no table; save a header row with the samples below it.")
    if not any(header.names):
        shown = ", ".join(repr(text[:40]) for text in header.texts[:12])
        raise DataError(
            f"no header names a component of the model (found {shown}); head each column with "
            f"a name such as demand or Yield[WHEAT], within the first {HEADER_ROWS} rows."
        )


def join_indices(cells: list[str]) -> list[str]:
    """Put together again a header such as feed[1,A] that was split at its unquoted comma."""
    joined: list[str] = []
    for position, cell in enumerate(cells):
        is_open = joined and joined[-1].count("[") > joined[-1].count("]")
        if is_open and any("]" in later for later in cells[position:]):
            joined[-1] += f",{cell}"
        else:
            joined.append(cell)
    return joined
