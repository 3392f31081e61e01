"""Containers that are filled when something first looks into them.

Copying a model per scenario takes longer than `kd.solve` does, and that never needs the copies.
"""

from typing import Any

from pyomo.core.base.block import IndexedBlock
from pyomo.core.base.constraint import IndexedConstraint
from pyomo.core.base.var import IndexedVar


class _OnDemand:
    __slots__ = ()

    def _fill(self: Any, review: bool = False) -> Any:
        if (block := self.parent_block()) is not None:
            block.state_program(review)
        return super()

    def __len__(self) -> int:
        return self._fill().__len__()

    def __contains__(self, index: Any) -> bool:
        return self._fill().__contains__(index)

    def __getitem__(self, index: Any) -> Any:
        return self._fill().__getitem__(index)

    def keys(self, *args: Any, **kwargs: Any) -> Any:
        return self._fill().keys(*args, **kwargs)

    # Solvers come in through these two, so these check whether the model has changed.
    def values(self, *args: Any, **kwargs: Any) -> Any:
        return self._fill(review=True).values(*args, **kwargs)

    def items(self, *args: Any, **kwargs: Any) -> Any:
        return self._fill(review=True).items(*args, **kwargs)


class VarOnDemand(_OnDemand, IndexedVar):
    pass


class ConstraintOnDemand(_OnDemand, IndexedConstraint):
    pass


class BlockOnDemand(_OnDemand, IndexedBlock):
    pass
