"""Prove that no violator was missed."""

from typing import Any

import numpy as np

from kdro_pyomo.block.part import Part
from kdro_pyomo.errors import DataError
from kdro_pyomo.solving.examiner import Prover


def choose_prover(
    search: str, parts: list[Part], solver: Any = None, deadline: float = np.inf
) -> Prover | None:
    if search != "local":
        raise DataError(f"search is {search!r}; pass 'local'.")
    return None
