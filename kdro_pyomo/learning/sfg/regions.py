"""Where proposals may lie: a domain of the package, or a neighbourhood of each example."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from kdro_pyomo.arrays import Array, as_number
from kdro_pyomo.domains import AroundSamples, Box, Domain
from kdro_pyomo.errors import DataError, DomainError


class Region(ABC):
    """A set of flattened inputs. It may depend on the example that a point starts from."""

    #: The rows that the region was built from, if other rows would give another region.
    samples: Tensor | None = None

    @abstractmethod
    def draw(self, examples: Tensor) -> Tensor:
        """A uniform point for each example."""

    @abstractmethod
    def move(self, points: Tensor, slopes: Tensor, share: float, examples: Tensor) -> Tensor:
        """Go uphill by that share of the region's width, and stay inside."""


class Perturbation(Region):
    """The inputs within `size` of an example in every coordinate, with that example's target.

    Parameters
    ----------
    size : float
        The radius of the ℓ^∞ ball.
    lower, upper : float, optional
        The range of valid inputs, such as 0 and 1 for pixels. Points are clipped to it.
    """

    def __init__(self, size: float, lower: float | None = None, upper: float | None = None) -> None:
        self.size = as_number(size, "size")
        self.lower = -np.inf if lower is None else as_number(lower, "lower", -np.inf)
        self.upper = np.inf if upper is None else as_number(upper, "upper", self.lower)

    def draw(self, examples: Tensor) -> Tensor:
        noise = torch.empty_like(examples).uniform_(-self.size, self.size)
        return noise.add_(examples).clamp_(self.lower, self.upper)

    def move(self, points: Tensor, slopes: Tensor, share: float, examples: Tensor) -> Tensor:
        change = (points - examples).add_(slopes.sign(), alpha=2 * self.size * share)
        return change.clamp_(-self.size, self.size).add_(examples).clamp_(self.lower, self.upper)

    def __repr__(self) -> str:
        return f"Perturbation({self.size:g}, {self.lower:g}, {self.upper:g})"


class _Balls(Region):
    """`AroundSamples`, ball by ball, so that a point keeps the target of its centre."""

    def __init__(self, radius: Tensor) -> None:
        self.radius = radius

    def draw(self, examples: Tensor) -> Tensor:
        free = self.radius > 0
        length = torch.rand_like(examples[:, :1]) ** (1 / free.sum().clamp(min=1))
        return examples + self.radius * length * _unit(torch.randn_like(examples) * free)

    def move(self, points: Tensor, slopes: Tensor, share: float, examples: Tensor) -> Tensor:
        offset = torch.where(self.radius > 0, (points - examples) / self.radius, 0)
        # Twice the width, as steps along the sphere are mostly lost to the projection.
        offset += 4 * share * _unit(slopes * self.radius)
        return examples + self.radius * offset.renorm(2, 0, 1)


class _Box(Region):
    """`Box`, on the model's device."""

    def __init__(self, lower: Tensor, upper: Tensor) -> None:
        self.lower, self.upper = lower, upper

    def draw(self, examples: Tensor) -> Tensor:
        return torch.lerp(self.lower, self.upper, torch.rand_like(examples))

    def move(self, points: Tensor, slopes: Tensor, share: float, examples: Tensor) -> Tensor:
        moved = points + share * (self.upper - self.lower) * slopes.sign()
        return moved.clamp(self.lower, self.upper)


class _AnyDomain(Region):
    """Any other domain, through NumPy."""

    def __init__(self, domain: Domain, samples: Tensor) -> None:
        self.domain, self.samples = domain, samples
        lower, upper = domain.bounds()
        self.width = samples.new_tensor(upper - lower)

    def draw(self, examples: Tensor) -> Tensor:
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        return examples.new_tensor(self.domain.sample(len(examples), rng))

    def move(self, points: Tensor, slopes: Tensor, share: float, examples: Tensor) -> Tensor:
        moved = points + share * self.width * _unit(slopes * self.width)
        return points.new_tensor(self.domain.project(to_numpy(moved)))


def make_region(domain: Domain | Perturbation, examples: Tensor) -> Region:
    """The region of a domain, checked against flattened examples."""
    if isinstance(domain, Perturbation):
        if examples.min() < domain.lower or examples.max() > domain.upper:
            raise DomainError(
                f"The inputs run from {examples.min():g} to {examples.max():g}, outside "
                f"{domain!r}; rescale them, or widen lower and upper."
            )
        return domain
    if not isinstance(domain, Domain):
        raise DataError(f"domain is {domain!r}; pass a domain such as Box, or a Perturbation.")
    if isinstance(domain, AroundSamples):
        return _Balls(examples.new_tensor(domain.bind(to_numpy(examples[:1])).radius))
    # In single precision an example on the boundary may be rounded to just outside it.
    rows = to_numpy(examples)
    inside = rows.mean(axis=0)
    if isinstance(domain, Box) and domain.dim in (None, len(inside)):
        inside = (domain.lower + domain.upper) / 2
    rounding = 4 * torch.finfo(examples.dtype).eps * np.abs(rows)
    bound = domain.bind(rows + np.clip(inside - rows, -rounding, rounding))
    if isinstance(bound, Box):
        return _Box(*map(examples.new_tensor, bound.bounds()))
    return _AnyDomain(bound, examples.clone())


def to_numpy(values: Tensor) -> Array:
    """A copy in double precision."""
    return values.detach().cpu().to(torch.float64, copy=True).numpy()


def _unit(rows: Tensor) -> Tensor:
    return torch.nn.functional.normalize(rows, dim=1, eps=torch.finfo(rows.dtype).tiny)
