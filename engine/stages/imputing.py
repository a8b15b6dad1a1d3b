"""Estimates what a reading lacks. No later stage is given the estimates, so none can take one for a measurement."""

from pulseward.core.columns import Floats
from pulseward.core.states import States
from pulseward.engine.stages.placing import Placement
from pulseward.models.imputation.imputer import Imputer


class Imputing:
    def __init__(self, states: States) -> None:
        self._imputer = Imputer(states)

    def __call__(self, placement: Placement) -> Floats:
        """The columns of `ESTIMATES`."""
        placed, ts = placement.placed, placement.batch.readings.ts
        return self._imputer.impute(placement.slots, ts, placed.fresh, placed.spacing, placed.current)
