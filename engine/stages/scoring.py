"""Works out each score, and the forecast."""

from dataclasses import dataclass

from pulseward.core.columns import Floats
from pulseward.core.states import States
from pulseward.engine.scores.registry import SCORES
from pulseward.engine.stages.placing import Placement
from pulseward.models.forecast.forecaster import Forecaster, Forecasts
from pulseward.models.forecast.model import ForecastModel
from pulseward.models.online import Learned


@dataclass
class Scored(Placement):
    scores: dict[str, Floats]
    forecasts: Forecasts


class Scoring:
    def __init__(self, states: States, model: ForecastModel, *, learns: bool = True) -> None:
        self._scores = [score(states) for score in SCORES]
        self.forecaster = Forecaster(states, model, learns=learns)

    def __call__(self, placement: Placement) -> Scored:
        ts, exercising = placement.batch.readings.ts, placement.exertion.excused
        forecasts = self.forecaster.forecast(placement.slots, ts, placement.placed, exercising)
        return Scored(**vars(placement), scores=self._score(placement), forecasts=forecasts)

    def recall(self, placement: Placement, learned: Learned) -> dict[str, Floats]:
        """The scores of readings that the forecast has learned from already."""
        ts, exercising = placement.batch.readings.ts, placement.exertion.excused
        self.forecaster.recall(placement.slots, ts, placement.placed, exercising, learned)
        return self._score(placement)

    def _score(self, placement: Placement) -> dict[str, Floats]:
        return {score.name: score(placement) for score in self._scores}
