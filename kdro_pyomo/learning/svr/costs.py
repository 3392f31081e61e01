"""Choose between explicit features and the tensor, by estimates of memory and work."""

from bisect import bisect
from decimal import Decimal

import numpy as np

from kdro_pyomo.arrays import Array
from kdro_pyomo.errors import DataError, SizeLimitError
from kdro_pyomo.learning.svr.explicit import Monomials
from kdro_pyomo.learning.svr.kernels import TensorKernel
from kdro_pyomo.learning.svr.multisets import multiset_count
from kdro_pyomo.learning.svr.packed import tensor_entries

_TYPICAL_ITERATIONS = 15
# A few milliseconds of work. It leaves small problems to the features, which round less.
_TENSOR_OVERHEAD = 10**8


def choose_method(
    kernel: TensorKernel,
    monomials: Monomials | None,
    x: Array,
    order: int,
    method: str,
    megabytes: float,
) -> str:
    """The cheapest of the methods that `method` allows and that fit in `megabytes`."""
    if method not in ("auto", "features", "tensor"):
        raise DataError(f"method is {method!r}; pass 'auto', 'features' or 'tensor'.")
    (count, dim), is_complex = x.shape, np.iscomplexobj(x)
    if monomials is None and method == "features":
        raise DataError("The kernel has infinitely many features; pass method='tensor' or 'auto'.")

    def needs(name: str, n: int) -> tuple[int, int]:
        """The bytes and the multiplications that a method takes for n points."""
        if name == "features" and monomials is not None:
            stored = monomials.count * (n + 8 + max(monomials.degrees))
            work = monomials.count * n * (n // 2 + 60) * _TYPICAL_ITERATIONS
        else:
            entries = tensor_entries(n, order, is_complex)
            stored = entries * (3 if is_complex else 1)
            stored += multiset_count(n, order // 2) * (2 * dim + n + 2 * order)
            work = entries * (int(kernel.column_cost * dim) + 20 * order * _TYPICAL_ITERATIONS)
            work += _TENSOR_OVERHEAD
        return x.itemsize * (stored + 7 * n * n), work  # with the Newton system and its parts

    names = [name for name in ("features", "tensor") if method in ("auto", name)]
    names = names if monomials is not None else ["tensor"]
    fitting = [name for name in names if needs(name, count)[0] <= 1e6 * megabytes]
    if fitting:
        return min(fitting, key=lambda name: needs(name, count)[1])
    name = min(names, key=lambda name: needs(name, count)[0])
    most = bisect(range(1, count), 1e6 * megabytes, key=lambda n: needs(name, n)[0])
    raise SizeLimitError(
        f"The {name} of {count:,} points at order {order} would take "
        f"{Decimal(needs(name, count)[0]) / 10**6:.3g} MB, above max_memory={megabytes:g} MB, "
        f"which holds {most:,} points; use fewer points or a lower order, or raise max_memory."
    )
