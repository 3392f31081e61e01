"""Turn cells into numbers, with either decimal mark and with thousands separators."""

from numbers import Number
from typing import Any, NoReturn

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DataError

_SPACERS = " \u00a0\u202f\u2009'’"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """A number with this decimal mark. Groups of two digits are the Indian style."""
    gap = f"[{_OTHER[mark]}{_SPACERS}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+"
    whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})" if mark == "." else ")"
    return f"(?:[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?)"


class Column:
    """A column's cells: those stored as numbers, and the text that is still to be read.

    Parameters
    ----------
    cells : Series
        Indexed by the row in the file.
    header : str
        Names the column in messages.
    """

    def __init__(self, cells: Any, header: str) -> None:
        from pandas.api.types import infer_dtype

        self.cells, self.header = cells, header
        if cells.dtype.kind in "biuf" or infer_dtype(cells, skipna=False) == "string":
            self.stored = np.full(len(cells), cells.dtype.kind in "biuf")
        else:
            self.stored = np.array([isinstance(cell, Number) for cell in cells])
        text = cells[~self.stored].astype(object).astype("string[pyarrow]").fillna("")
        self.text = text.str.strip().str.replace("−", "-")
        self.fits = {mark: self.text.str.fullmatch(_pattern(mark)).astype(bool) for mark in _OTHER}
        invalid = ~(self.fits["."] | self.fits[","])
        if invalid.any():
            self._refuse(invalid.idxmax())

    def evident_mark(self) -> str | None:
        """The decimal mark, if some cell can be read with only one of the two."""
        misfits = {mark: (~fits).idxmax() for mark, fits in self.fits.items() if not fits.all()}
        if len(misfits) == 2:
            one, other = (f"{self.text[row]!r} in row {row}" for row in sorted(misfits.values()))
            raise DataError(
                f"column {self.header!r} mixes decimal marks: {one} and {other}; use one of them."
            )
        return _OTHER[next(iter(misfits))] if misfits else None

    def customary_mark(self, delimiter: str | None) -> str:
        """The mark usual with this delimiter, unless a cell such as 1,234 casts doubt on it."""
        mark = "," if delimiter == ";" else "."
        marked = self.text.str.contains("[.,]").astype(bool)
        doubtful = self.text.str.contains(_OTHER[mark], regex=False).astype(bool)
        if delimiter != "," and not doubtful.any() and not marked.all():
            doubtful = marked  # beside 987, the cell 1.234 looks like thousands
        if doubtful.any():
            row = doubtful.idxmax()
            raise DataError(
                f"row {row}, column {self.header!r} holds {self.text[row]!r}, which could have a "
                "decimal mark or a thousands separator; state the decimal mark, or save the "
                "numbers without separators and with other than three decimals."
            )
        return mark

    def values(self, mark: str) -> Array:
        """The finite numbers, with the text read by this decimal mark."""
        if not self.fits[mark].all():
            row = (~self.fits[mark]).idxmax()
            raise DataError(
                f"row {row}, column {self.header!r} holds {self.text[row]!r}, but the decimal "
                f"mark was given as {mark!r}; correct one of them."
            )
        plain = self.text.str.replace(f"[{_OTHER[mark]}{_SPACERS}]", "", regex=True)
        values = np.empty(len(self.cells))
        values[self.stored] = self.cells[self.stored].to_numpy(dtype=float, na_value=np.nan)
        values[~self.stored] = plain.str.replace(",", ".").to_numpy(dtype=object).astype(float)
        if not np.isfinite(values).all():
            self._refuse(self.cells.index[np.isfinite(values).argmin()])
        return values

    def _refuse(self, row: int) -> NoReturn:
        place, cell = f"row {row}, column {self.header!r}", str(self.cells[row]).strip()
        if self.cells.isna()[row] or not cell:
            raise DataError(f"{place} is empty; fill that cell or delete the row.")
        raise DataError(
            f"{place} holds {cell[:40]!r}, which is not a finite number; "
            "write a plain number, without a unit or % sign, or delete the row."
        )


def read_numbers(columns: list[Column], delimiter: str | None, decimal: str | None) -> list[Array]:
    """Each column's values. One that does not show its decimal mark follows the others."""
    if decimal is not None:
        return [column.values(decimal) for column in columns]
    marks = [column.evident_mark() for column in columns]
    seen = set(marks) - {None}
    shared = seen.pop() if len(seen) == 1 else None
    return [
        column.values(mark or shared or column.customary_mark(delimiter))
        for column, mark in zip(columns, marks, strict=True)
    ]
