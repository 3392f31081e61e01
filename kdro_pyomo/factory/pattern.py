"""What a factory's models have in common, and which of their numbers vary."""

from dataclasses import dataclass
from math import isclose

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import ModelError
from kdro_pyomo.factory.forms import CONSTANT, Form, Term
from kdro_pyomo.factory.snapshot import EQUALITY, INEQUALITY, RANGE, Key, Slot, Snapshot

# A term seen less often than this gives no evidence that any of its numbers is constant.
EVIDENCE = 3
_ALWAYS_TRUE = {INEQUALITY: {"body": -1.0}, RANGE: {"lower": -1.0, "body": 0.0, "upper": 1.0}}
# Without one of these a model is another model; without a variable or expression it is not.
_ESSENTIAL = (EQUALITY, "minimised", "maximised", "SOS")


@dataclass(frozen=True)
class Numbers:
    """One term's numbers.

    Attributes
    ----------
    usual : tuple of float
    columns : dict
        For the position of each number that varies, its place among all that do.
    optional : bool
        Whether some models lack the term, which gives it the coefficient 0.
    """

    usual: tuple[float, ...]
    columns: dict[int, int]
    optional: bool


class Pattern:
    """Made from snapshots at probe points, each given with its point in words.

    Attributes
    ----------
    slots : dict
        The numbers of each term of each slot, in any of the probes.
    usual : list of float
        A value of each number that varies; the first probe's where it has one.
    """

    def __init__(self, probes: list[tuple[str, Snapshot]], required: list[Key]) -> None:
        """No model may lack the inequalities in `required`."""
        self._origins: dict[Key, str] = {}
        self.kinds: dict[Key, str] = {}
        for where, snapshot in probes:
            for key, kind in snapshot.kinds.items():
                self.kinds.setdefault(key, kind)
                self._origins.setdefault(key, where)
        self._essential = [key for key, kind in self.kinds.items() if kind.startswith(_ESSENTIAL)]
        self._essential += required
        self._optional = [key for key, kind in self.kinds.items() if kind in _ALWAYS_TRUE]
        seen: dict[Slot, list[Form]] = {}
        for where, snapshot in probes:
            for slot, form in self._forms(snapshot, where).items():
                seen.setdefault(slot, []).append(form)
        self.usual: list[float] = []
        self.slots = {slot: self._merge(forms) for slot, forms in seen.items()}
        self._constant = {slot: forms[0] for slot, forms in seen.items() if not self.varies(slot)}

    def varies(self, slot: Slot) -> bool:
        return any(numbers.columns for numbers in self.slots[slot].values())

    def _merge(self, forms: list[Form]) -> dict[Term, Numbers]:
        if all(form == forms[0] for form in forms):
            return {term: Numbers(usual, {}, False) for term, usual in forms[0].items()}
        merged = {}
        for term in dict.fromkeys(term for form in forms for term in form):
            rows = [form[term] for form in forms if term in form]
            optional, columns = len(rows) < len(forms), {}
            usual = rows[0] if term in forms[0] else (0.0, *rows[0][1:])
            for position, numbers in enumerate(zip(*rows, strict=True)):
                doubtful = optional and (position == 0 or len(rows) < EVIDENCE)
                if doubtful or not _same(min(numbers), max(numbers)):
                    columns[position] = len(self.usual)
                    self.usual.append(usual[position])
            merged[term] = Numbers(usual, columns, optional)
        return merged

    def _forms(self, snapshot: Snapshot, where: str) -> dict[Slot, Form]:
        """The snapshot's forms, with a missing inequality as one that always holds."""
        for key in [*snapshot.kinds, *self._essential]:
            kind = snapshot.kinds.get(key, "missing")
            if key not in self.kinds:
                raise _unforeseen(key, where)
            if kind != self.kinds[key]:
                raise ModelError(
                    f"In the factory's models, {key} is {kind} at {where}, but {self.kinds[key]} "
                    f"at {self._origins[key]}. Only terms, and inequalities that are not held in "
                    "expectation, may come and go; make it the same at all points."
                )
        return snapshot.forms | {
            (key, part): {CONSTANT: (number,)}
            for key in self._optional
            if key not in snapshot.kinds
            for part, number in _ALWAYS_TRUE[self.kinds[key]].items()
        }

    def read(self, snapshot: Snapshot, where: str) -> Array:
        """The numbers that vary. Anything else that differs from the probes is an error."""
        row = list(self.usual)
        for slot, form in self._forms(snapshot, where).items():
            if form == self._constant.get(slot):
                continue
            terms = self.slots.get(slot, {})
            if not form.keys() <= terms.keys():
                raise _unforeseen(slot[0], where)
            for term, known in terms.items():
                numbers = form.get(term) or (0.0, *known.usual[1:])
                for position, (number, usual) in enumerate(zip(numbers, known.usual, strict=True)):
                    if position in known.columns:
                        row[known.columns[position]] = number
                    elif not _same(number, usual):
                        raise _unforeseen(slot[0], where)
        return np.array(row, dtype=float)


def _same(a: float, b: float) -> bool:
    """Up to the rounding of a computation that cancels the data out."""
    return isclose(a, b, rel_tol=1e-14)


def _unforeseen(key: Key, where: str) -> ModelError:
    return ModelError(
        f"At {where}, the factory changes {key} in a way that it did at none of the points where "
        "it was probed. Pass this point in probes=[...], or remove the branch from the factory."
    )
