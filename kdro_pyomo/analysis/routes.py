"""Worst-case distributions by other routes than the exchange."""

from typing import Any

from kdro_pyomo.analysis.worst_case import WorstCase
from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import DataError


def by_route(part: Part, method: str, support: Any, tol: float) -> WorstCase:
    raise DataError(f"method is {method!r}; pass 'exchange'.")
