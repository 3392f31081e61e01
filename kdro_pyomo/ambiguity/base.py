"""What every ambiguity set offers."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.dual import Dual, Function
from kdro_pyomo.ambiguity.majorants import Majorant, Total
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import as_number
from kdro_pyomo.errors import DataError
from kdro_pyomo.features.space import Space
from kdro_pyomo.kernels import Kernel


class AmbiguitySet:
    """A convex set of kernel mean embeddings. `a + b` is the sum, and `a & b` the intersection.

    A subclass defines `support_function`.

    Attributes
    ----------
    kernel : Kernel or None
        The set's own kernel; None for the block's.
    radius : float or None
        The set's size, if it has one. `sweep` varies it.
    anchors : array or None
        The points, other than the samples, at which `support_function` evaluates f.
    """

    kernel: Kernel | None = None
    radius: float | None = None
    anchors: Any = None
    operands: Sequence["AmbiguitySet"] = ()

    @property
    def free_of_norm(self) -> bool:
        """Whether δ* is known to use only means of f under distributions."""
        return False

    def support_function(self, f: Function) -> Affine:
        """The largest ⟨f, μ⟩ over the embeddings μ of the set."""
        raise DataError(f"{type(self).__name__} must define support_function(self, f).")

    def space(self, setting: Setting) -> Space | None:
        """The space in which the set is described; None if no single kernel describes it."""
        return setting.space(self.kernel)

    def simplified(self, setting: Setting) -> "AmbiguitySet":
        """The same set, in a form whose dual optimum is attained."""
        return self

    def majorise(self, dual: Dual) -> tuple[Majorant, Affine]:
        """U and b such that g ≤ U implies E g ≤ b for each distribution of the set."""
        f = dual.function(self.space(dual.setting) or dual.setting.space(), self.free_of_norm)
        return f, self._checked_support(f)

    def bound(self, f: Function) -> Affine:
        """The support function at an `f` of any space."""
        if self.space(f.dual.setting) is f.space:
            return self._checked_support(f)
        return self.worst_mean(f)

    def _checked_support(self, f: Function) -> Affine:
        value = self.support_function(f)
        if not isinstance(value, Affine) or len(value) != 1:
            shown = f"{len(value)} values" if isinstance(value, Affine) else repr(value)
            raise DataError(
                f"{type(self).__name__}.support_function returned {shown}; return one expression "
                "made of f.mean(), f.norm(radius) and f.maximum(...)."
            )
        return value

    def worst_mean(self, f: Function) -> Affine:
        """The largest mean of `f` over the set's distributions on the domain."""
        dual = f.dual
        majorant, cost = self.majorise(dual)
        level = dual.program.variables(1)
        dual.side_conditions.append(dual.require(0, [], dual.shifted(Total(majorant, -f), level)))
        return cost + level

    def walk(self) -> Iterator["AmbiguitySet"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def with_radius(self, radius: float) -> Self:
        """A copy in which the one part that has a radius gets this one."""
        changed = copy.deepcopy(self)
        sized = [part for part in changed.walk() if part.radius is not None]
        if len(sized) != 1:
            raise DataError(
                f"{self!r} has {len(sized)} radii, so it is unclear which to vary; "
                "pass a function from the radius to the set."
            )
        sized[0].radius = as_number(radius, "radius")
        return changed

    def __add__(self, other: "AmbiguitySet") -> "AmbiguitySet":
        from kdro_pyomo.ambiguity.combinations import MinkowskiSum

        return MinkowskiSum(self, other)

    def __and__(self, other: "AmbiguitySet") -> "AmbiguitySet":
        from kdro_pyomo.ambiguity.combinations import Intersection

        return Intersection(self, other)

    def __repr__(self) -> str:
        shown = [] if self.radius is None else [f"{self.radius:g}"]
        shown += [] if self.kernel is None else [f"kernel={self.kernel!r}"]
        return f"{type(self).__name__}({', '.join(shown)})"


class DistributionSet(AmbiguitySet):
    """A set that needs no kernel. A subclass defines `majorise`."""

    @property
    def free_of_norm(self) -> bool:
        return True

    def space(self, setting: Setting) -> None:
        return None
