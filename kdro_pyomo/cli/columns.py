"""Let a table's headers pick a model's uncertain components."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pyomo.core import Param, Var

from kdro_pyomo.cli.options import split_names
from kdro_pyomo.cli.tables import Table, read_table
from kdro_pyomo.cli.wording import base_name, listed
from kdro_pyomo.errors import DataError, ModelError
from kdro_pyomo.scenarios.components import members
from kdro_pyomo.scenarios.labels import normalise


class Catalogue:
    """The data of a model that a column may name.

    Attributes
    ----------
    members : dict
        The members of mutable Params and the fixed Vars, by name, in the model's order.
    """

    def __init__(self, model: Any, options: Any) -> None:
        self.options, self.members = options, dict[str, Any]()
        self._immutable: dict[str, str] = {}
        for param in model.component_objects(Param):
            if not param.mutable:
                self._immutable[normalise(param.name)] = param.name
            else:
                self.members |= {member.name: member for member in members(param, param.name)}
        self.members |= {v.name: v for v in model.component_data_objects(Var) if v.fixed}
        self._spellings = defaultdict(list)
        for name in self.members:
            self._spellings[normalise(name)].append(name)
        self._skipped = set(map(normalise, [*options.ignore, *split_names(options.ignore)]))

    def read(self, path: Path, wanted: Sequence[str] | None = None) -> Table:
        """The samples in a file, in the model's order; with `wanted`, exactly those columns."""
        sheet = self.options.sheet if path == self.options.samples else None
        reading = {"decimal": self.options.decimal, "sheet": sheet}
        try:
            table = read_table(path, lambda header: self._name(header, wanted), **reading)
        except DataError as error:
            if "no header names" not in str(error):
                raise
            raise DataError(f"{error} {self._offer(wanted)}") from None
        found = set(table.frame.columns)
        if wanted is None:
            self._refuse_immutable([name for name in table.frame if name not in self.members])
            self._refuse_misspelt(path, table.ignored, found)
            wanted = [name for name in self.members if name in found]
        elif missing := [name for name in wanted if name not in found]:
            raise DataError(f"{path} has no column for {listed(missing)}; add or rename one.")
        return Table(table.frame[list(wanted)], table.ignored)

    def _name(self, header: str, wanted: Sequence[str] | None) -> str | None:
        key = normalise(header)
        if key in self._skipped or base_name(key) in self._skipped:
            return None
        names = [header] if header in self.members else self._spellings.get(key, [])
        if len(names) > 1:
            raise DataError(f"the header {header!r} fits {listed(names)}; spell it as one of them.")
        if names:
            return names[0] if wanted is None or names[0] in wanted else None
        return header if wanted is None and base_name(key) in self._immutable else None

    def _offer(self, wanted: Sequence[str] | None) -> str:
        if wanted or self.members:
            return f"The columns can be: {listed(wanted or list(self.members))}."
        return (
            f"{self.options.model} has no mutable Param; declare the uncertain ones mutable=True."
        )

    def _refuse_immutable(self, headers: list[str]) -> None:
        if names := list(dict.fromkeys(self._immutable[base_name(normalise(h))] for h in headers)):
            raise ModelError(
                f"The Param {listed(names)} is immutable, so its values are already plain numbers "
                f"in the model. Add mutable=True where {self.options.model} declares it, or "
                f"leave it certain with --ignore {' '.join(names)}."
            )

    def _refuse_misspelt(self, path: Path, ignored: list[str], found: set[str]) -> None:
        """A column that is dropped for a typo would leave its value certain, and hide its risk."""
        unused = {_letters(name): name for name in self.members if name not in found}
        partly = set(map(base_name, found))
        indices = {
            _letters(name.removeprefix(base_name(name))): name
            for name in unused.values()
            if base_name(name) in partly
        }
        bases = {normalise(base_name(name)): name for name in self.members}
        for header in ignored:
            key = normalise(header)
            if key in self._skipped or base_name(key) in self._skipped:
                continue
            # A unit may follow the name, as in "demand (t)".
            letters = _letters(re.sub(r"\(.*\)$", "", key))
            close = [unused[match] for match in get_close_matches(letters, unused, 1, 0.8)]
            if (
                meant := next(iter(close), None)
                or indices.get(letters)
                or bases.get(base_name(key))
            ):
                raise DataError(
                    f"{path}: the column {header!r} names nothing in the model, but looks like "
                    f"{meant}; rename it, or leave it out with --ignore {header!r}."
                )


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
