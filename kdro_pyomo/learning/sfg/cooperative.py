"""Lan and Zhou's cooperative stochastic approximation."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import torch
from torch import Tensor

from kdro_pyomo.errors import ModelError, UndefinedError
from kdro_pyomo.learning.sfg.batches import Batch
from kdro_pyomo.learning.sfg.iterates import Iterates
from kdro_pyomo.learning.sfg.pool import Pool
from kdro_pyomo.learning.sfg.program import Program
from kdro_pyomo.learning.sfg.report import Report

# Steps and threshold fall as 1 / sqrt(1 + k / _DECAY_STEPS).
_DECAY_STEPS = 200
# One proposal in this many is renewed in each step.
_LIFETIME = 16


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `SFGDRO` that a step reads."""

    radius: float
    proposals: int
    ascent_steps: int
    threshold: float
    majorant_rate: float


class Cooperative:
    """Steps on the objective while the mean violation is under a threshold, else on the violation.

    The iterates under the threshold are averaged. The majorant's steps and the threshold are
    measured in a running scale of the loss, so that they do not depend on its units.
    """

    def __init__(self, program: Program, optimizer: Any, settings: Settings) -> None:
        self.program, self.optimizer, self.settings = program, optimizer, settings
        self.parameters = [p for group in optimizer.param_groups for p in group["params"]]
        majorant, buffers = program.majorant, list(program.model.buffers())
        self.iterates = Iterates([*self.parameters, majorant.level, majorant.w], buffers)
        self.pool = Pool(settings.proposals, [])
        self.steps, self.scale = 0, 0.0
        #: The objective steps in a row, or minus the constraint steps in a row.
        self.streak = 0
        #: The proposals that the next step replaces.
        self.stale = torch.zeros(0, dtype=torch.long)

    def step(self, batch: Batch) -> Report:
        """One step on a batch of examples."""
        settings, majorant = self.settings, self.program.majorant
        self.iterates.load_iterate()
        points, features, *targets = self._points(batch)
        with torch.enable_grad():
            losses = self.program.losses(points, *targets)
        values = losses.detach()
        if not values.isfinite().all():
            bad = int((~values.isfinite()).nonzero()[0])
            kind = "a proposal" if bad < settings.proposals else "an example"
            raise self._failure(f"The loss is {values[bad]} at {kind}")
        if self.steps == 0:
            majorant.level.copy_(values.mean())
        self.iterates.keep()
        gaps = values - majorant(features)
        excess = gaps.clamp(min=0)
        objective, violation, worst, scale = torch.stack(
            [majorant.objective(settings.radius), excess.mean(), excess.max(), _scale(values, gaps)]
        ).tolist()
        self.scale += (scale - self.scale) * max(0.05, 1 / (self.steps + 1))
        decay = (1 + self.steps / _DECAY_STEPS) ** -0.5
        rate = settings.majorant_rate * self.scale * decay
        feasible = violation <= settings.threshold * self.scale * decay
        # A long run of one kind of step shows that the level is far off, so its step grows.
        self.streak = max(self.streak, 0) + 1 if feasible else min(self.streak, 0) - 1
        level_rate = rate / 2 * 2 ** min(max(abs(self.streak) - 2, 0), 6)
        if feasible:
            self.iterates.accumulate()
            majorant.lower(settings.radius, level_rate, rate)
        else:
            # The mean over the violators alone keeps the step's length when they become rare.
            shares = (gaps > 0).to(features.dtype)
            shares /= shares.sum()
            self._descend(losses, shares, decay)
            majorant.lift(shares @ features, level_rate, rate)
        self.steps += 1
        self.stale = self._choose_stale(gaps[: settings.proposals])
        return Report(self.steps, objective, violation, worst)

    def _points(self, batch: Batch) -> list[Tensor]:
        program, settings = self.program, self.settings
        examples = program.examples(batch)
        program.majorant.observe(examples[1])
        if self.steps == 0:
            self.pool.columns = program.propose(batch, settings.proposals, settings.ascent_steps)
        else:
            fresh = program.propose(batch, len(self.stale), settings.ascent_steps)
            self.pool.renew(self.stale, fresh)
        return self.pool.with_examples(examples)

    def _choose_stale(self, gaps: Tensor) -> Tensor:
        """Adaptive proposals leave when they are slack; uniform ones in turn, to stay uniform."""
        count = -(-len(gaps) // _LIFETIME)
        if self.settings.ascent_steps:
            return gaps.topk(count, largest=False).indices
        return (torch.arange(count, device=gaps.device) + self.steps * count) % len(gaps)

    def _descend(self, losses: Tensor, shares: Tensor, decay: float) -> None:
        if not losses.requires_grad:
            raise ModelError("The loss has no gradient; compute it from the model's output.")
        self.optimizer.zero_grad()
        losses.backward(shares.to(losses.dtype))
        if not isfinite(sum(p.grad.sum() for p in self.parameters if p.grad is not None)):
            raise self._failure("The gradient of the loss is not finite")
        groups = self.optimizer.param_groups
        rates = [group["lr"] for group in groups]
        try:
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate * decay
            self.optimizer.step()
        finally:  # leave the rates to the user, who may have a scheduler
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate

    def _failure(self, what: str) -> UndefinedError:
        self.iterates.revert()
        return UndefinedError(
            f"{what} in step {self.steps + 1}. The model holds its last good weights; lower the "
            "learning rate, or shrink the domain to where the loss is defined."
        )


def _scale(losses: Tensor, gaps: Tensor) -> Tensor:
    """The spread of the loss, plus the majorant's distance, so that it can follow from afar."""
    return losses.std() + gaps.abs().mean()
