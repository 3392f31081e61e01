"""The function f0 + f that must stay above the loss."""

from typing import Any

import torch
from torch import Tensor

from kdro_pyomo.features.maps import RandomFourier
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.learning.sfg.regions import Region, to_numpy

_BANDWIDTH_ROWS = 2000


class Majorant:
    """level + w·(φ(ξ) - mean), where mean is that of φ over all the examples seen.

    This is f0 + f with level = f0 + mean f(examples), so the objective is level + radius ||w||.
    Without the centring, objective and constraint steps would pull w back and forth along the
    mean.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.frequencies, self.phases = state["frequencies"], state["phases"]
        self.amplitude, self.centre = state["amplitude"], state["centre"]
        self.level, self.w = state["level"], state["w"]
        self.mean, self.seen = state["mean"], state["seen"]

    @classmethod
    def start(
        cls, kernel: Kernel, features: RandomFourier, examples: Tensor, region: Region
    ) -> "Majorant":
        """The zero function, with the kernel fitted to flattened examples."""
        examples = examples[:: -(-len(examples) // _BANDWIDTH_ROWS)]
        spread = to_numpy(region.draw(examples[torch.arange(100) % len(examples)]))
        rows = to_numpy(examples)
        fourier = features.build(kernel.fit(rows, None, spread.max(0) - spread.min(0)), rows)
        arrays = {name: getattr(fourier, name) for name in ("frequencies", "phases", "centre")}
        return cls(
            {name: examples.new_tensor(array) for name, array in arrays.items()}
            | {"amplitude": fourier.amplitude, "level": examples.new_zeros(()), "seen": 0}
            | {name: examples.new_zeros(fourier.count) for name in ("w", "mean")}
        )

    def features(self, points: Tensor) -> Tensor:
        """The features of `FourierMap`, differentiable and on the model's device."""
        angles = torch.addmm(self.phases, points - self.centre, self.frequencies.T)
        waves = torch.cat([angles.cos(), angles[:, : len(self.w) // 2].sin()], dim=1)
        return waves.mul_(self.amplitude)

    def __call__(self, features: Tensor) -> Tensor:
        """The values at points with these features."""
        return features @ self.w + (self.level - self.mean @ self.w)

    def objective(self, radius: float) -> Tensor:
        """The largest expectation of this function over the ball."""
        return self.level + radius * self.w.norm()

    def observe(self, features: Tensor) -> None:
        """Count examples into the mean."""
        self.seen += len(features)
        self.mean.lerp_(features.mean(dim=0), len(features) / self.seen)

    def lower(self, radius: float, level_step: float, weight_step: float) -> None:
        """A step on the objective. The norm's is proximal, so that w can rest at zero."""
        self.level -= level_step
        self.w *= (1 - weight_step * radius / (self.w.norm() + 1e-30)).clamp(min=0)

    def lift(self, features: Tensor, level_step: float, weight_step: float) -> None:
        """A step on the constraint, given the violators' mean features."""
        self.level += level_step
        self.w.add_(features - self.mean, alpha=weight_step)
