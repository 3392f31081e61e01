"""The copies of the trained tensors: their average, and the last that gave a finite loss."""

from typing import Any

import torch
from torch import Tensor

# Iterate k weighs about k^3, which forgets the early ones without knowing when training ends.
_FORGETTING = 3


class Iterates:
    """Averages `trained` in place of the optimiser's iterate, and takes back a bad step."""

    def __init__(self, trained: list[Tensor], buffers: list[Tensor]) -> None:
        self.trained, self.guarded = trained, trained + buffers
        self.average, self.good = _clones(trained), _clones(self.guarded)
        self.count = 0
        #: The optimiser's iterate, while the average is loaded in its place.
        self.parked: list[Tensor] | None = None

    @torch.no_grad()
    def keep(self) -> None:
        """Note the present tensors as good."""
        _copy(self.good, self.guarded)

    @torch.no_grad()
    def revert(self) -> None:
        """Go back to the last good tensors."""
        _copy(self.guarded, self.good)

    @torch.no_grad()
    def accumulate(self) -> None:
        """Count the present tensors into the average."""
        self.count += 1
        for average, tensor in zip(self.average, self.trained, strict=True):
            average.lerp_(tensor, (_FORGETTING + 1) / (_FORGETTING + self.count))

    @torch.no_grad()
    def load_average(self) -> None:
        """Put the average in place, if there is one."""
        if self.parked is None and self.count:
            self.parked = _clones(self.trained)
            _copy(self.trained, self.average)

    @torch.no_grad()
    def load_iterate(self) -> None:
        """Undo `load_average`."""
        if self.parked is not None:
            _copy(self.trained, self.parked)
            self.parked = None

    def state(self) -> dict[str, Any]:
        """What a checkpoint needs besides the trained tensors."""
        return {name: getattr(self, name) for name in ("average", "good", "count", "parked")}


def _clones(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
