"""The errors that the package raises. Each message names a cause and a remedy."""


class KDROError(Exception):
    """The base of every error of this package."""


class DataError(KDROError, ValueError):
    """Samples, weights, labels or a setting have a wrong shape or value."""


class DomainError(DataError):
    """A domain is unbounded or empty, or leaves out a sample."""


class EmptySetError(DataError):
    """The ambiguity set holds no distribution on the domain."""


class SizeLimitError(DataError):
    """The input is past a stated size limit."""


class ModelError(KDROError, ValueError):
    """The Pyomo model cannot be made robust as it stands."""


class UndefinedError(ModelError):
    """The loss or a constraint has no value at some point of the domain."""


class SolverError(KDROError, RuntimeError):
    """A solver failed, or cannot take this model."""


class SolverUnavailableError(SolverError):
    """A solver or an optional package is not installed."""


class LicenceError(SolverError):
    """The model is larger than the solver's licence allows."""


class InfeasibleError(SolverError):
    """No decision meets the constraints."""


class UnboundedError(SolverError):
    """The objective has no finite optimum."""
