"""`kd.solve` as a Pyomo solver."""

from typing import TYPE_CHECKING, Any

from pyomo.opt import SolverFactory

if TYPE_CHECKING:
    from kdro_pyomo.solving.result import Result


@SolverFactory.register("kdro", doc="Kernel DRO on the whole domain, by exchange")
class KDROSolver:
    """`SolverFactory("kdro")`. Its options are the keywords of `kd.solve`."""

    name = "kdro"

    def __init__(self, options: dict[str, Any] | None = None, **more: Any) -> None:
        self.options = (options or {}) | more

    def available(self, exception_flag: bool = True) -> bool:
        return True

    def license_is_valid(self) -> bool:
        return True

    def solve(
        self, model: Any, tee: bool = False, options: dict[str, Any] | None = None, **more: Any
    ) -> "Result":
        from kdro_pyomo.solver import solve

        shown: dict[str, Any] = {"progress": True} if tee else {}
        return solve(model, **shown | self.options | (options or {}) | more)

    def __enter__(self) -> "KDROSolver":
        return self

    def __exit__(self, *details: object) -> None:
        pass
