"""Smooth functions and their derivatives, evaluated at many points in one call."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from threading import get_ident
from typing import Any

import casadi as ca
import numpy as np
from scipy.sparse import csr_array

from kdro_pyomo.arrays import Array
from kdro_pyomo.scenarios.tape import Tape, replay

MAPPED_ENTRIES = 8192


@dataclass(frozen=True, eq=False)
class Batched:
    """A CasADi function whose last input is common to all points.

    If its first output is a sparse matrix, `rows` and `columns` place that output's entries.
    """

    function: Any
    rows: Array
    columns: Array
    shape: tuple[int, int]

    @classmethod
    def of(cls, inputs: list[Any], matrix: Any, *others: Any) -> "Batched":
        rows, columns = (np.array(part, dtype=int) for part in matrix.sparsity().get_triplet())
        outputs = [ca.vec(matrix.nz[:]), *map(ca.densify, others)]
        return cls(ca.Function("f", inputs, outputs), rows, columns, matrix.shape)

    def mapped(self, count: int) -> Any:
        common = [False] * (self.function.n_in() - 1) + [True]
        return self.function.map(count, common, [False] * self.function.n_out())

    @cached_property
    def _buffer(self) -> Any:
        return cache(lambda count, thread: self.mapped(count).buffer())

    @cached_property
    def _widths(self) -> list[int]:
        return [self.function.nnz_out(k) for k in range(self.function.n_out())]

    def __call__(self, *inputs: Array) -> list[Array]:
        """The outputs, with one row for each row of the inputs."""
        *varying, common = (np.ascontiguousarray(array, dtype=float) for array in inputs)
        count, start = len(varying[0]), 0
        outputs = [np.empty((count, width)) for width in self._widths]
        # Mapping a function is slow, so a few sizes are kept and every count is made of those.
        longest = 2 ** max(int(MAPPED_ENTRIES // max(*self._widths, 1)).bit_length() - 1, 0)
        while start < count:
            size = min(1 << (count - start).bit_length() - 1, longest, 256)
            buffer, run = self._buffer(size, get_ident())
            for k, array in enumerate([*(x[start : start + size] for x in varying), common]):
                if array.size:
                    buffer.set_arg(k, array.data)
            for k, array in enumerate(outputs):
                if array.size:
                    buffer.set_res(k, array[start : start + size].data)
            run()
            start += size
        return outputs

    def stacked(self, entries: Array) -> csr_array:
        """The block-diagonal matrix with one block for each row of `entries`."""
        (height, width), shifts = self.shape, np.arange(len(entries))[:, None]
        place = (self.rows + height * shifts).ravel(), (self.columns + width * shifts).ravel()
        return csr_array(
            (entries.ravel(), place), shape=(height * len(shifts), width * len(shifts))
        )


class Smooth:
    """Rows that depend on variables, on data that vary by point, and on common parameters."""

    def __init__(
        self, variables: Any, data: Any, parameters: Any, rows: Any, jumps: Any = None
    ) -> None:
        self.jumps = ca.SX(0, 1) if jumps is None else jumps
        self.variables, self.data, self.parameters, self.rows = variables, data, parameters, rows
        self.inputs = [variables, data, parameters]
        self.height, self.width = rows.numel(), variables.numel()

    @cached_property
    def is_linear(self) -> bool:
        # Derivatives do not show a jump such as `floor`.
        curved = any(ca.which_depends(self.rows, self.variables, 2, True))
        return not curved and not ca.depends_on(self.jumps, self.variables)

    @cached_property
    def _jacobian(self) -> Any:
        return ca.jacobian(self.rows, self.variables)

    @cached_property
    def values(self) -> Batched:
        return Batched.of(self.inputs, ca.densify(self.rows))

    @cached_property
    def jacobian(self) -> Batched:
        """The Jacobian in the variables, and the rows."""
        return Batched.of(self.inputs, self._jacobian, self.rows)

    @cached_property
    def hessian(self) -> Batched:
        """The Hessian of seeds · rows in the variables; the seeds are the first input."""
        seeds = ca.SX.sym("seeds", self.height)
        matrix, _ = ca.hessian(ca.dot(seeds, self.rows), self.variables)
        return Batched.of([seeds, *self.inputs], matrix)

    @cached_property
    def pullback(self) -> Batched:
        """The gradients of seeds · rows in the data and in the variables."""
        seeds = ca.SX.sym("seeds", self.height)
        both = ca.gradient(ca.dot(seeds, self.rows), ca.vertcat(self.data, self.variables))
        in_data, in_variables = ca.vertsplit(both, [0, self.data.numel(), both.numel()])
        return Batched.of([seeds, *self.inputs], ca.densify(in_data), in_variables)


class Compiled(Smooth):
    """A tape whose symbols are shared variables, own variables, data and parameters."""

    def __init__(self, tape: Tape) -> None:
        (self.shared, self.own, data, parameters), rows, jumps, self._divisors = replay(tape)
        super().__init__(ca.vertcat(self.shared, self.own), data, parameters, rows, jumps)
        self.tape = tape
        self.derived: dict[Any, Any] = {}

    @cached_property
    def _jacobian(self) -> Any:
        # Apart, the dense columns of shared variables do not spoil the colouring of the rest.
        return ca.horzcat(ca.jacobian(self.rows, self.shared), ca.jacobian(self.rows, self.own))

    @cached_property
    def denominators(self) -> Batched:
        """Those that vary with the data, and that no own variable enters."""
        varying, owned = (
            np.array(ca.which_depends(self._divisors, symbols, 1, True), dtype=bool)
            if symbols.numel() and self._divisors.numel()
            else np.zeros(self._divisors.numel(), dtype=bool)
            for symbols in (self.data, self.own)
        )
        kept = self._divisors[np.flatnonzero(varying & ~owned).tolist(), 0]
        return Batched.of(self.inputs, ca.densify(kept))

    def __reduce__(self) -> tuple[Any, ...]:
        return compile_tape, (self.tape,)


@lru_cache(8)
def compile_tape(tape: Tape) -> Compiled:
    """Solving again with other parameter values or samples compiles nothing."""
    return Compiled(tape)
