"""Norm balls of embeddings."""

from kdro_pyomo.ambiguity.affine import Affine
from kdro_pyomo.ambiguity.base import AmbiguitySet
from kdro_pyomo.ambiguity.dual import Function
from kdro_pyomo.ambiguity.limits import Empirical
from kdro_pyomo.ambiguity.setting import Setting
from kdro_pyomo.arrays import as_count, as_number
from kdro_pyomo.errors import DataError
from kdro_pyomo.features import Exact, Features, RandomFourier
from kdro_pyomo.features.space import Space
from kdro_pyomo.kernels import Kernel

DEFAULT_LP_FEATURES = 100


class NormBall(AmbiguitySet):
    """The embeddings of norm at most `radius`: δ*(f) = radius · ‖f‖.

    It is centred at 0, and meant to be added to another set: `SampleHull() + NormBall(0.1)`.
    """

    radius: float

    def __init__(self, radius: float, kernel: Kernel | None = None) -> None:
        self.radius = as_number(radius, f"The radius of {type(self).__name__}")
        if not isinstance(kernel, Kernel | None):
            raise DataError(f"kernel is {kernel!r}; pass a kernel such as kd.Gaussian().")
        self.kernel = kernel

    def support_function(self, f: Function) -> Affine:
        return f.norm(self.radius)


class MMDBall(NormBall):
    """The distributions within `radius` of the sample, by maximum mean discrepancy.

    δ*(f) = mean f(ξ_i) + radius · ‖f‖.

    Parameters
    ----------
    radius : float
        With a Gaussian kernel, 0 is the sample itself and √2 holds every distribution.
    kernel : Kernel, optional
        The block's kernel if left out.
    """

    @property
    def free_of_norm(self) -> bool:
        return self.radius == 0

    def support_function(self, f: Function) -> Affine:
        return f.mean() + f.norm(self.radius)

    def simplified(self, setting: Setting) -> AmbiguitySet:
        if self.radius == 0 and (self.kernel or setting.kernel).universal:
            return Empirical()
        return self


class LpBall(MMDBall):
    """The distributions whose mean features are within `radius` of the sample's in ℓ^order.

    δ*(w) = mean w·φ(ξ_i) + radius · ‖w‖_r, where r = order / (order - 1).

    Parameters
    ----------
    radius : float
    order : int
        Even; 2 is `MMDBall`.
    kernel : Kernel, optional
    features : Features, optional
        The block's if left out. Above order 2 the ball needs finitely many, so where those are
        `Exact` and the kernel is no polynomial, it takes 100 random Fourier features.
    """

    def __init__(
        self,
        radius: float,
        order: int,
        kernel: Kernel | None = None,
        features: Features | None = None,
    ) -> None:
        super().__init__(radius, kernel)
        self.order, self.features = as_count(order, "The order of LpBall", 2, 64), features
        if self.order % 2:
            raise DataError(f"The order of LpBall is {order}; pass an even number.")
        if not isinstance(features, Features | None):
            raise DataError(f"features is {features!r}; pass kd.RandomFourier(count), or none.")

    def space(self, setting: Setting) -> Space:
        features = self.features or setting.features
        infinite = (self.kernel or setting.kernel).dot_product_series() is None
        if self.order > 2 and infinite and isinstance(features, Exact):
            features = RandomFourier(DEFAULT_LP_FEATURES)
        return setting.space(self.kernel, self.order, features)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, order={self.order})"
