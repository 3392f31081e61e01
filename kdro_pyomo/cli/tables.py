"""Read samples from a CSV, TSV, Excel or Parquet file as people save them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from kdro_pyomo.cli import formats
from kdro_pyomo.cli.cells import Column, read_numbers
from kdro_pyomo.cli.headers import Known
from kdro_pyomo.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

_TOTAL = r"\s*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt):?\s*"


@dataclass(frozen=True)
class Table:
    """The samples in a file.

    Attributes
    ----------
    frame : DataFrame
        Finite floats, one row a sample, with the components' canonical names as columns.
    ignored : list of str
        The other headers, such as that of a date. A column without one is "column 3".
    """

    frame: "pd.DataFrame"
    ignored: list[str]


def read_table(
    path: str | Path, known: Known, *, decimal: str | None = None, sheet: str | None = None
) -> Table:
    """Read the columns that name components of a model.

    Title rows above the header and empty rows are skipped. Text must be UTF-8, delimited by
    commas, semicolons, tabs or bars.

    Parameters
    ----------
    path : str or Path
        A workbook (.xlsx, .xlsm), a Parquet file (.parquet, .pq), or else delimited text.
    known : callable
        Returns the canonical name of the component that a header refers to, or None. It is
        asked with the header as written, and then with its normalised spelling.
    decimal : {".", ","}, optional
        The decimal mark. If left out, the cells show it. Where all read like 1.234, it is a
        comma in a semicolon file and a point elsewhere, and signs to the contrary are an error.
    sheet : str, optional
        The workbook's sheet; needed only if several hold samples.

    Raises
    ------
    DataError
        If the file is unreadable or ambiguous, or a cell in use is not a number. Rows are
        numbered as in the file.
    SizeLimitError
        Past 200 MB (unpacked, for a workbook), 2 million rows or 12 million cells.
    """
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal is {decimal!r}; pass '.' or ','.")
    try:
        return _table(_read(Path(path), known, sheet), decimal)
    except DataError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror or error}); check it.") from None


def _read(path: Path, known: Known, sheet: str | None) -> formats.Sheet:
    formats.check_size(path.stat().st_size, formats.MAX_BYTES, "bytes")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise DataError(f"{suffix} files are not supported; save the sheet as .xlsx or CSV.")
    try:
        if suffix in (".xlsx", ".xlsm"):
            return formats.read_workbook(path, known, sheet)
        if suffix in (".parquet", ".pq"):
            return formats.read_parquet(path, known)
    except DataError:
        raise
    except (BadZipFile, KeyError, ParseError, ValueError) as error:
        raise DataError(
            f"this is not a readable {suffix} file ({error}); save it again in that format, "
            "without a password."
        ) from None
    return formats.read_text(path, known)


def _table(sheet: formats.Sheet, decimal: str | None) -> Table:
    import pandas as pd

    header, used = sheet.header, sheet.header.used()
    if sheet.cells.empty:
        raise DataError("there are no samples below the header; add one row for each.")
    width = max(len(header.texts), sheet.cells.shape[1])
    cells, ignored = sheet.cells.reindex(columns=range(width)), []
    for position in sorted(set(range(width)) - set(used.values())):
        text = cells[position].dropna().astype("string[pyarrow]")
        _refuse_totals(text, len(cells))
        title = header.texts[position] if position < len(header.texts) else ""
        if title or any(cell.strip() for cell in text):
            ignored.append(title or f"column {position + 1}")
    columns = [Column(cells[position], header.texts[position]) for position in used.values()]
    values = read_numbers(columns, sheet.delimiter, decimal)
    frame = pd.DataFrame(dict(zip(used, values, strict=True)))
    _refuse_unlabelled_total(frame)
    return Table(frame, ignored)


def _refuse_unlabelled_total(frame: "pd.DataFrame") -> None:
    """Small counts can add up by chance, so the row must also stand far above the others."""
    above, last = frame.iloc[:-1], frame.iloc[-1]
    adds_up = (above.sum() - last).abs() <= 1e-3 * above.abs().sum()
    if adds_up.all() and (last.abs() > 3 * above.abs().max()).any():
        raise DataError(
            "the last row is the sum of the rows above it, so it looks like a total and not a "
            "sample; delete it, or move it up if it is one."
        )


def _refuse_totals(text: "pd.Series", count: int) -> None:
    """A row of sums would pass for an extreme sample. A frequent "total" is a category."""
    totals = text[text.str.fullmatch(_TOTAL, case=False)]
    if 0 < len(totals) < count / 2:
        raise DataError(
            f"row {totals.index[0]} is labelled {totals.iloc[0]!r}, so it looks like a sum and "
            "not a sample; delete the row, or change its label."
        )
