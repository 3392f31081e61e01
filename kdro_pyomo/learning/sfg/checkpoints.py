"""Save a run as plain tensors and numbers, and rebuild it."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from kdro_pyomo.domains import Domain
from kdro_pyomo.errors import DataError
from kdro_pyomo.learning.sfg.cooperative import Cooperative, Settings
from kdro_pyomo.learning.sfg.majorant import Majorant
from kdro_pyomo.learning.sfg.program import Program
from kdro_pyomo.learning.sfg.regions import Perturbation, make_region


def save(run: Cooperative, cursor: list[int]) -> dict[str, Any]:
    """A copy of everything that later steps depend on."""
    program = run.program
    samples = program.region.samples
    state = {
        "settings": asdict(run.settings),
        "majorant": vars(program.majorant),
        "layout": program.layout,
        # Any point of a box or of a ball rebuilds it.
        "samples": program.majorant.centre[None] if samples is None else samples,
        "iterates": run.iterates.state(),
        "pool": run.pool.columns,
        "counters": (run.steps, run.scale, run.streak, run.stale, cursor),
    }
    owned = {"model": program.model.state_dict(), "optimizer": run.optimizer.state_dict()}
    return _copy(state) | deepcopy(owned)


def load(
    state: dict[str, Any],
    model: torch.nn.Module,
    loss: Callable[..., Tensor],
    domain: Domain | Perturbation,
    optimizer: torch.optim.Optimizer,
    settings: Settings,
) -> tuple[Cooperative, list[int]]:
    """The run and the loader's cursor, on the model's device."""
    if not isinstance(state, dict) or not {"settings", "majorant"} <= state.keys():
        raise DataError("The state is not that of an SFGDRO; pass what its state_dict returned.")
    if state["settings"] != asdict(settings):
        raise DataError(
            f"The state was saved with {state['settings']}, but this SFGDRO has "
            f"{asdict(settings)}; make it with the same arguments."
        )
    try:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(deepcopy(state["optimizer"]))
    except (RuntimeError, ValueError) as error:
        raise DataError(f"The state is of another model; build the same one. {error}") from None
    state = _copy(state, next(model.parameters()).device)
    region = make_region(domain, state["samples"])
    program = Program(model, loss, Majorant(state["majorant"]), region, state["layout"])
    run = Cooperative(program, optimizer, settings)
    vars(run.iterates).update(state["iterates"])
    run.pool.columns = state["pool"]
    run.steps, run.scale, run.streak, run.stale, cursor = state["counters"]
    return run, cursor


def _copy(value: Any, device: torch.device | None = None) -> Any:
    if isinstance(value, Tensor):
        return value.detach().to(device or value.device, copy=True)
    if isinstance(value, dict):
        return {key: _copy(item, device) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_copy(item, device) for item in value)
    return value
