"""Decide what can slide, and slide it."""

import contextlib
from typing import NamedTuple

import numpy as np

from kdro_pyomo.ambiguity import KernelCVaR
from kdro_pyomo.ambiguity.dual import Function
from kdro_pyomo.arrays import Array
from kdro_pyomo.block.part import Part
from kdro_pyomo.kernels import Kernel
from kdro_pyomo.solving.pruning import IDLE_WEIGHT
from kdro_pyomo.solving.sliding.newton import Quadratic
from kdro_pyomo.solving.sliding.payoff import Payoff
from kdro_pyomo.solving.sliding.swarm import Swarm
from kdro_pyomo.solving.verdict import Verdict

STEPS = 8
MOST_UNKNOWNS = 6000  # A step factorises a dense matrix of this order.
LEAST_RADIUS = 1e-4  # Below it, the payoff is lost in rounding.
LEAST_PRICE = 1e-4
FAINT = 0.03  # Of the mean mass.


class Slid(NamedTuple):
    """The points of each signal that moved, and a mask of the support's that are now redundant."""

    points: dict[int, Array]
    redundant: Array


class Slider:
    """It serves one MMD ball with a smooth, shift-invariant kernel, on a continuous domain."""

    def __init__(self, part: Part) -> None:
        uncertainty = self.uncertainty = part.uncertainty
        ball = uncertainty.is_ball and uncertainty.radius >= LEAST_RADIUS
        pinned = uncertainty.finite_points is not None or isinstance(part.measures[0], KernelCVaR)
        self._lengths = None
        if ball and not pinned and not part.is_coupled:
            self._kernel = uncertainty.spaces[0].kernel
            self._lengths = _lengths(self._kernel, uncertainty.widths)

    def retire(self) -> None:
        self._lengths = None

    def slide(self, verdict: Verdict) -> Slid:
        """Slide the worst case of each signal that has violators, which may take on mass."""
        dual, landscape = verdict.dual, verdict.landscape
        support = dual.discretised.support.points
        slid = Slid({}, np.ones(len(support), dtype=bool))
        if self._lengths is None:
            return slid
        signals = np.array([signal for signal, _ in landscape.conditions])
        for signal, certificate in enumerate(dual.discretised.certificates):
            f = next((m for m in certificate.majorant.walk() if isinstance(m, Function)), None)
            if f is None:
                continue
            each = [certificate.weights(dual.multipliers, [c]) for c in certificate.conditions]
            masses = np.array(each) / max(np.sum(each), 1e-300)
            conditions, held = np.nonzero(masses > IDLE_WEIGHT)
            channels = np.flatnonzero(signals == signal)
            violators = [verdict.violators[channel] for channel in channels]
            violated = np.repeat(channels, list(map(len, violators)))
            start = end = Swarm(
                np.vstack([support[held], *violators]),
                np.r_[masses[conditions, held], np.zeros(len(violated))],
                np.r_[channels[conditions], violated],
                np.arange(len(held) + len(violated)),
            )
            price = float(np.linalg.norm(f.weights(dual.y))) / self.uncertainty.radius
            worthwhile = len(held) and len(violated) and price > LEAST_PRICE
            if worthwhile and start.points.size <= MOST_UNKNOWNS:
                payoff = Payoff(landscape, start, self._kernel, price, self._lengths)
                end = _climb(payoff, verdict.needs[channels].min()) if payoff.is_known else start
            if end is not start:
                slid.points[signal] = end.points
            faint = IDLE_WEIGHT if end is start else FAINT / len(end)
            slid.redundant[masses.sum(axis=0) > faint] = False
        return slid


def _climb(payoff: Payoff, enough: float) -> Swarm:
    here, damping = payoff.standing(payoff.start), 1.0
    # Rounding can make a factorisation or the masses' problem fail; the last swarm stands.
    with contextlib.suppress(ValueError, RuntimeError):
        model = Quadratic(payoff, here)
        for _ in range(STEPS):
            swarm, predicted = model.step(damping)
            there = payoff.standing(swarm)
            if there.value > here.value:
                damping *= 0.25 if there.value - here.value > predicted / 2 else 1
                here = there
                if model.violation < 0.1 * enough:
                    break
                model = Quadratic(payoff, here)
            else:
                damping *= 8
    return here.swarm


def _lengths(kernel: Kernel, widths: Array) -> Array | None:
    """For each column, a distance over which the kernel dies away; None if it has a kink at 0."""
    if not kernel.shift_invariant:
        return None
    origin, step = np.zeros((1, len(widths))), 1e-4
    near, far = (
        1 - kernel(origin, np.diag(k * step * widths))[0] / kernel.diagonal(origin) for k in (1, 2)
    )
    if (far < 3.5 * near - 1e-12).any():
        return None
    return widths * np.minimum(3 * step / np.sqrt(near.clip(1e-300)), 1)
