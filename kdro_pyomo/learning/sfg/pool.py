"""The points at which the constraint is tested."""

from collections.abc import Callable

import torch
from torch import Tensor

from kdro_pyomo.learning.sfg.regions import Region


class Pool:
    """Proposals and then the current examples, as columns: inputs, features and any targets.

    Drawing a point and computing its features can cost several times a pass through a small
    model. So proposals stay for a few steps, and only some are renewed in each.
    """

    def __init__(self, proposals: int, columns: list[Tensor]) -> None:
        self.proposals, self.columns = proposals, columns

    def renew(self, slots: Tensor, columns: list[Tensor]) -> None:
        """Replace the proposals in `slots`."""
        for stored, new in zip(self.columns, columns, strict=True):
            stored.index_copy_(0, slots, new)

    def with_examples(self, columns: list[Tensor]) -> list[Tensor]:
        """The proposals followed by these examples, without copying the proposals."""
        stop = self.proposals + len(columns[0])
        for position, new in enumerate(columns):
            stored = self.columns[position]
            if len(stored) < stop:
                self.columns[position] = torch.cat([stored[: self.proposals], new])
            else:
                stored[self.proposals : stop] = new
        return [stored[:stop] for stored in self.columns]


def climb(
    violation: Callable[[Tensor], Tensor], region: Region, examples: Tensor, steps: int
) -> Tensor:
    """From a uniform point for each example, the highest point of a projected ascent."""
    points = best = region.draw(examples)
    if steps == 0:
        return points
    highest = examples.new_full((len(examples),), -torch.inf)
    for remaining in range(steps, -1, -1):
        with torch.set_grad_enabled(remaining > 0):
            values = violation(points.requires_grad_(remaining > 0))
            slopes = torch.autograd.grad(values.sum(), points)[0] if remaining else None
        points, values = points.detach(), values.detach()
        # A point without a value must reach the step, which reports it.
        better = (values > highest) | values.isnan()
        best = torch.where(better[:, None], points, best.detach())
        highest = torch.where(better, values, highest)
        if slopes is not None:
            # The steps shrink, to settle on inner maxima, and together cross the region.
            share = 2 * remaining / (steps * (steps + 1))
            points = region.move(points, slopes.nan_to_num(0, 0, 0), share, examples)
    return best
