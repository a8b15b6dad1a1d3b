"""NEWS2, from the values that are still valid."""

from pulseward.core.columns import Floats
from pulseward.core.states import States
from pulseward.engine.stages.placing import Placement
from pulseward.models.news2 import VERSION, news2_signals


class News2:
    name = "news2"
    version = VERSION

    def __init__(self, states: States) -> None:
        """It keeps nothing."""

    def __call__(self, placement: Placement) -> Floats:
        return news2_signals(placement.placed.fresh, placement.placed.carried, placement.on_scale_2)[:, 0]
