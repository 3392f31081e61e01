"""Examples in batches, with every random draw tied to its place in the run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from kdro_pyomo.errors import DataError

Batch = tuple[Tensor, Tensor | None]
CPU = torch.device("cpu")
START, STEP, ROWS, LOADER, CHECK = range(5)


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Seed PyTorch's own generator, which dropout and loaders use too, and restore it after.

    As the seed depends on `key` alone, a checkpoint needs no generator state.
    """
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type=device.type):
        (torch.default_generator if on_cpu else torch).manual_seed(hash(key) % 2**63)
        yield


def as_batch(x: Any, y: Any, like: Tensor) -> Batch:
    """Checked inputs and targets, on the device and in the precision of `like`."""
    x = _as_tensor(x, "x", like).to(like.dtype)
    if y is None:
        return x, None
    y = _as_tensor(y, "y", like)
    if len(y) != len(x):
        raise DataError(f"x has {len(x)} examples and y has {len(y)}; pass one target for each.")
    return x, y


def _as_tensor(values: Any, name: str, like: Tensor) -> Tensor:
    try:
        if not isinstance(values, Tensor):
            values = torch.tensor(values.to_numpy() if hasattr(values, "to_numpy") else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"{name} must be a tensor or an array of numbers: {error}") from None
    if values.ndim == 0 or values.numel() == 0:
        raise DataError(f"{name} has shape {tuple(values.shape)}; pass one row an example.")
    values = values.detach().to(like.device, like.dtype if values.is_floating_point() else None)
    # A sum is the cheapest test that passes on good data.
    if not values.sum().isfinite() and not values.isfinite().all():
        row = int((~values.isfinite()).nonzero()[0, 0])
        raise DataError(f"{name} is not finite in example {row}; fill that value or drop the row.")
    return values


def is_loader(data: Any) -> bool:
    """Whether `data` yields batches, as opposed to holding the examples."""
    return isinstance(data, Iterable) and not (
        hasattr(data, "shape") or isinstance(data, list | tuple)
    )


def draw_rows(batch: Batch, count: int) -> Batch:
    """`count` examples, drawn with replacement."""
    x, y = batch
    rows = torch.randint(len(x), (count,), device=x.device)
    return x.index_select(0, rows), None if y is None else y.index_select(0, rows)


def cycle(loader: Iterable[Any], seed: int, cursor: list[int]) -> Iterator[tuple[Any, Any]]:
    """Inputs and targets without end, from `cursor` = [epoch, position], which it advances."""
    while True:
        batches = _epoch(loader, seed, cursor[0])
        for item in islice(batches, cursor[1], None):
            cursor[1] += 1
            parts = tuple(item) if isinstance(item, list | tuple) else (item,)
            if len(parts) not in (1, 2):
                raise DataError(f"The loader yields {len(parts)} items; yield x, or x and y.")
            yield parts[0], parts[1] if len(parts) == 2 else None
        if cursor[1] == 0:
            raise DataError("The loader yields no batch; pass one that can be iterated again.")
        cursor[:] = cursor[0] + 1, 0


def _epoch(loader: Iterable[Any], seed: int, epoch: int) -> Iterator[Any]:
    with seeded(CPU, seed, LOADER, epoch):
        batches = iter(loader)
    position = 0
    while True:
        with seeded(CPU, seed, LOADER, epoch, position):
            item = next(batches, None)
        if item is None:
            return
        yield item
        position += 1
