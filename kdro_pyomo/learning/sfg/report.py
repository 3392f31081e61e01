"""What a training step, or a check of the trained model, found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    """The objective of the majorant f0 + f, and how far the loss still rises above it.

    Attributes
    ----------
    step : int
        The number of steps taken.
    objective : float
        f0 + mean f(examples) + radius · ||f||, the worst-case risk if nothing is violated.
    violation : float
        The mean of [loss - f0 - f]₊ over the points tried.
    worst_violation : float
        The largest such value.
    """

    step: int
    objective: float
    violation: float
    worst_violation: float

    @property
    def bound(self) -> float:
        """An upper bound on the worst-case risk over the points tried."""
        return self.objective + self.worst_violation

    def __str__(self) -> str:
        return (
            f"step {self.step}: objective {self.objective:.4g}, "
            f"violation {self.violation:.2g} (worst {self.worst_violation:.2g})"
        )
