"""The magnitudes to which tolerances are relative."""

import numpy as np

from kdro_pyomo.arrays import Array


def constraint_sizes(terms: Array, floored_terms: Array, constants: Array) -> Array:
    """The sum of each row's terms, with or without a floor under the variables' magnitudes.

    The floor keeps a row such as x ≤ y from vanishing with its variables. A row whose
    linearisation has a constant needs none, and in small units would be loosened by it.
    """
    constants = np.abs(constants)
    own = 10 * np.maximum(terms, constants)
    return np.where(constants > 1e-8 * floored_terms, np.minimum(own, floored_terms), floored_terms)


def blurred(z: Array) -> Array:
    """`z` as a solver might miss it. What that changes in a loss is the least useful scale.

    At an exact fit the loss and its slopes vanish together, and a scale taken from them alone
    would have the solvers chase rounding errors.
    """
    return z + 1e-7 * np.abs(z).clip(1e-6) * np.cos(np.arange(len(z)))
