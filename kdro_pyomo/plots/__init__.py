"""Pictures of results. Each function takes Matplotlib axes, or makes some, and returns them."""

from kdro_pyomo.plots.curves import convergence, cost_against_radius, loss_under_shift
from kdro_pyomo.plots.duality import majorant
from kdro_pyomo.plots.fans import trajectories

__all__ = ["convergence", "cost_against_radius", "loss_under_shift", "majorant", "trajectories"]
