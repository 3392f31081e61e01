"""The stochastic program: a model's loss, its majorant, and points at which to compare them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from kdro_pyomo.errors import DataError
from kdro_pyomo.learning.sfg.batches import Batch, draw_rows
from kdro_pyomo.learning.sfg.majorant import Majorant
from kdro_pyomo.learning.sfg.pool import climb
from kdro_pyomo.learning.sfg.regions import Region


class Program:
    """Evaluates the constraint loss <= majorant. Points are columns as in `Pool`."""

    def __init__(
        self,
        model: torch.nn.Module,
        loss: Callable[..., Tensor],
        majorant: Majorant,
        region: Region,
        layout: tuple[tuple[int, ...], ...],
    ) -> None:
        self.model, self.loss, self.majorant = model, loss, majorant
        self.region, self.layout = region, layout

    def losses(self, points: Tensor, *targets: Tensor) -> Tensor:
        """The loss at each flattened input."""
        values = self.loss(self.model(points.reshape(-1, *self.layout[0])), *targets)
        if not isinstance(values, Tensor) or values.numel() != len(points):
            raise DataError(
                f"The loss has shape {tuple(getattr(values, 'shape', ()))} for {len(points)} "
                "examples; return a tensor of one value an example, as with reduction='none'."
            )
        return values.reshape(-1)

    def examples(self, batch: Batch) -> list[Tensor]:
        """The examples themselves as points."""
        if layout_of(batch) != self.layout:
            raise DataError(
                f"An example's input and target have the shapes {layout_of(batch)}, but training "
                f"began with {self.layout}; pass the same shapes, or make a new SFGDRO."
            )
        points, *targets = _flatten(batch)
        return [points, self.majorant.features(points), *targets]

    def propose(self, batch: Batch, count: int, ascent_steps: int) -> list[Tensor]:
        """`count` new points, each with the target of the example that it starts from."""
        examples, *targets = _flatten(draw_rows(batch, count))

        def violation(points: Tensor) -> Tensor:
            return self.losses(points, *targets) - self.majorant(self.majorant.features(points))

        with evaluating(self.model) if ascent_steps else nullcontext():
            points = climb(violation, self.region, examples, ascent_steps)
        return [points, self.majorant.features(points), *targets]


def layout_of(batch: Batch) -> tuple[tuple[int, ...], ...]:
    """The shapes of one input and, if there is one, of one target."""
    return tuple(tuple(part.shape[1:]) for part in batch if part is not None)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Switch off dropout and the updates of batch statistics for a while."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def _flatten(batch: Batch) -> list[Tensor]:
    x, y = batch
    return [x.reshape(len(x), -1)] + ([] if y is None else [y])
