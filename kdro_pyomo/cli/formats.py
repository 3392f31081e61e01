"""Read the cells of a text, Excel or Parquet file, each with its row in the file."""

import csv
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kdro_pyomo.cli.headers import (
    HEADER_ROWS,
    Header,
    Known,
    find_header,
    join_indices,
    require_names,
)
from kdro_pyomo.errors import DataError, SizeLimitError

MAX_BYTES = 200_000_000
MAX_CELLS = 12_000_000
MAX_ROWS = 2_000_000
# In order of preference. A single column takes the first, which leaves decimal commas whole.
_DELIMITERS = "\t;,|"


@dataclass(frozen=True)
class Sheet:
    """A header, and a DataFrame of the cells below it, indexed by row and column position."""

    header: Header
    cells: Any
    delimiter: str | None = None


def check_size(size: int, limit: int, unit: str) -> None:
    """Refuse a table that is past a limit."""
    if size > limit:
        raise SizeLimitError(
            f"the table has at least {size:,} {unit}, and the limit is {limit:,}; "
            "keep fewer rows or columns, or pass the samples from Python."
        )


def read_text(path: Path, known: Known) -> Sheet:
    """A delimited file. The delimiter is the one under which a header names most components."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError('the file is not UTF-8 text; save it as "CSV UTF-8" or as .xlsx.') from None
    check_size(text.count("\n"), MAX_ROWS, "rows")
    lines = [f"{line}\n" for line in text.split("\n")]
    top = lines[:HEADER_ROWS]
    headers = {
        delimiter: find_header(
            ((row, join_indices(cells)) for row, cells in _records(top, delimiter, False)), known
        )
        for delimiter in _DELIMITERS
    }
    delimiter = max(headers, key=lambda option: headers[option].score)
    header = headers[delimiter]
    require_names(header)
    check_size(text.count(delimiter) + len(lines) - 1, MAX_CELLS, "cells")
    records = _records(lines[header.row :], delimiter, True, header.row)
    # A lone "" is how a file of one column marks a missing value.
    rows = {r: cells for r, cells in records if "".join(cells).strip() or lines[r - 1] == '""\n'}
    _check_widths(rows, len(header.texts))
    return Sheet(header, _frame(rows), delimiter)


def read_workbook(path: Path, known: Known, sheet: str | None) -> Sheet:
    """The named sheet of a workbook, or else the one visible sheet with a known header."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unpacked")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        pages = [
            page
            for page in book.worksheets
            if (page.sheet_state == "visible" if sheet is None else page.title == sheet)
        ]
        if not pages:
            raise DataError(f"there is no sheet {sheet!r}; choose one of {book.sheetnames}.")
        for page in pages:
            page.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        headers = {page.title: find_header(enumerate(page.values, 1), known) for page in pages}
        title = max(headers, key=lambda option: headers[option].score)
        require_names(headers[title])
        rivals = [name for name in headers if headers[name].score[0] == headers[title].score[0]]
        if len(rivals) > 1:
            raise DataError(f"the sheets {rivals} all hold samples; keep one, or name the sheet.")
        rows = {
            row: cells
            for row, cells in enumerate(book[title].values, 1)
            if row > headers[title].row and any(c is not None and str(c).strip() for c in cells)
        }
    return Sheet(headers[title], _frame(rows))


def read_parquet(path: Path, known: Known) -> Sheet:
    """A Parquet file, whose rows count from 1."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_size(file.metadata.num_rows, MAX_ROWS, "rows")
        check_size(file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
        header = Header.read(0, file.schema_arrow.names, known)
        require_names(header)
        cells = file.read().to_pandas(ignore_metadata=True)
    cells.index, cells.columns = cells.index + 1, range(cells.shape[1])
    return Sheet(header, cells.dropna(how="all") if cells.shape[1] > 1 else cells)


def _records(
    lines: Iterable[str], delimiter: str, strict: bool, skipped: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield skipped + line, cells
    except csv.Error as error:
        if strict:  # otherwise the delimiter is only being tried
            raise DataError(
                f"row {skipped + line + 1} cannot be split into cells ({error}); "
                "check its quotation marks."
            ) from None


def _check_widths(rows: dict[int, list[str]], width: int) -> None:
    """Refuse a row with a delimiter inside a value, which shifts the cells after it."""
    shortest = min(map(len, rows.values()), default=0)
    for row, cells in rows.items():
        if len(cells) > width and (len(cells) > shortest or "".join(cells[width:]).strip()):
            raise DataError(
                f"row {row} has {len(cells)} cells, but the header has {width}; give every column "
                "a header, and put quotation marks around values that hold the delimiter."
            )


def _frame(rows: dict[int, Any]) -> Any:
    import pandas as pd

    width = max(map(len, rows.values()), default=0)
    check_size(len(rows) * width, MAX_CELLS, "cells")
    padded = [c if len(c) == width else [*c, *[None] * (width - len(c))] for c in rows.values()]
    return pd.DataFrame(padded, index=list(rows), dtype=object)
