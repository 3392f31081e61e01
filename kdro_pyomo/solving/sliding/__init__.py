"""Move a worst-case distribution's points, at a fixed decision, to where they belong.

Adding violators only brackets each point ever more closely, which takes many rounds. Sliding
merely proposes points: no bound rests on it.
"""

from kdro_pyomo.solving.sliding.slider import Slider

__all__ = ["Slider"]
