"""Learning methods. Each is imported on first use, since each needs an extra of its own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kdro_pyomo.errors import SolverUnavailableError

if TYPE_CHECKING:
    from kdro_pyomo.learning.sfg.regions import Perturbation
    from kdro_pyomo.learning.sfg.report import Report
    from kdro_pyomo.learning.sfg.trainer import SFGDRO
    from kdro_pyomo.learning.svr.estimator import TensorSVR
    from kdro_pyomo.learning.svr.fitting import fit_tensor_svr
    from kdro_pyomo.learning.svr.model import TensorModel

__all__ = ["SFGDRO", "Perturbation", "Report", "TensorModel", "TensorSVR", "fit_tensor_svr"]

_MODULES = {
    "SFGDRO": "sfg.trainer",
    "Perturbation": "sfg.regions",
    "Report": "sfg.report",
    "TensorModel": "svr.model",
    "TensorSVR": "svr.estimator",
    "fit_tensor_svr": "svr.fitting",
}
_EXTRAS = {"torch": "PyTorch", "sklearn": "scikit-learn"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        extra = (error.name or "").partition(".")[0]
        if extra not in _EXTRAS:
            raise
        raise SolverUnavailableError(
            f"{name} needs {_EXTRAS[extra]}; run: pip install 'kdro-pyomo[{extra}]'"
        ) from error
