"""Sets each reading beside its patient's earlier ones: what is new, what is still known, and whether they rest."""

from dataclasses import dataclass

from pulseward.core.states import States
from pulseward.engine.stages.receiving import Received
from pulseward.models.exercise import Exercise, Exertion
from pulseward.models.latest import Latest, Placed


@dataclass
class Placement(Received):
    placed: Placed
    exertion: Exertion


class Placing:
    def __init__(self, states: States) -> None:
        self.latest, self._exercise = Latest(states), Exercise(states)

    def __call__(self, received: Received) -> Placement:
        slots, readings = received.slots, received.batch.readings
        arrival = received.batch.tick, received.timed.on_time
        placed = self.latest.place(slots, readings.ts, readings.values, arrival, waiting_is_pause=True)
        exertion = self._exercise.advance(slots, readings.ts, placed.fresh, received.at_home)
        return Placement(**vars(received), placed=placed, exertion=exertion)
