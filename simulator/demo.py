"""The ward that the demo shows: a quiet past, and then something to see every minute and a half."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from threading import Event
from typing import NamedTuple

import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE, SECOND
from pulseward.simulator.delivery import Delivery, Message
from pulseward.simulator.heart.rhythms import Sensor
from pulseward.simulator.patient import patient_id
from pulseward.simulator.publishing.pace import Pace, wait_until
from pulseward.simulator.spells import Kind, Spell
from pulseward.simulator.ward import Ward

HISTORY = 4 * HOUR
EPISODE_EVERY = 90 * SECOND
OUTCOME_EVERY = 20 * SECOND
# Tachyarrhythmia is first because it passes its limit within a second.
_EPISODES = (Kind.TACHYARRHYTHMIA, Kind.DESATURATION, Kind.BRADYCARDIA)
_SENSORS = {4: Sensor.PATCH, 5: Sensor.PATCH, 6: Sensor.PATCH, 7: Sensor.STRAP}
_ROUND = 15 * MINUTE
# The patient's number; and when in each round it starts and how long it lasts, in seconds.
_RHYTHMS = (
    (4, Kind.VT, 45, 25),
    (4, Kind.VF, 200, 30),
    (4, Kind.ASYSTOLE, 560, 12),
    (5, Kind.AF, 10, 470),
    (6, Kind.ECTOPY, 15, 90),
    (6, Kind.PAUSE, 130, 5),
    (6, Kind.RUNS, 170, 60),
    (6, Kind.NOISE, 300, 30),
    (6, Kind.LEAD_OFF, 660, 150),
    (7, Kind.AF, 120, 400),
)


class Outcome(NamedTuple):
    known_at: int
    patient: str
    cad: bool


@dataclass(frozen=True)
class DemoWard:
    """History ends and live readings begin at `start`, which should be now."""

    size: int
    start: int
    seed: int = 0

    def history(self) -> Iterator[Message]:
        """The clinical records, then one array a patient with a reading for each minute. All are due at once."""
        ward = self._quiet(self.start - HISTORY, MINUTE)
        yield from ward.admissions()
        readings, arrival = Delivery.joined(list(ward.deliveries(self.start)))
        yield from Delivery(readings, np.full_like(arrival, self.start)).in_order().messages()

    def live(self, stop: Event) -> Iterator[Message]:
        """Each message when it is due, until `stop` is set."""
        return Pace(begun=self.start).advance(self.live_messages(), stop)

    def live_messages(self) -> Iterator[Message]:
        """The endless live stream, without waiting."""
        sensors = {patient_id(number): sensor for number, sensor in _SENSORS.items() if number <= self.size}
        # A script is finite, so each day has its own. The patients carry on, being functions of the clock.
        for begin in count(self.start, DAY):
            script = [self._episode(start) for start in range(begin, begin + DAY, EPISODE_EVERY)]
            script += [
                Spell(patient_id(number), kind, start + after * SECOND, lasts * SECOND)
                for start in range(begin, begin + DAY, _ROUND)
                for number, kind, after, lasts in _RHYTHMS
                if number <= self.size
            ]
            ward = replace(
                self._quiet(begin, SECOND), script=script, faults={Kind.SIGNAL_LOSS, Kind.SPIKE}, sensors=sensors
            )
            yield from ward.sent(begin + DAY, rows=5000)

    def outcomes(self, stop: Event) -> Iterator[Outcome]:
        """Each patient's diagnosis when it becomes known, until there are no more or `stop` is set."""
        for turn, patient in enumerate(self._quiet(self.start, SECOND).patients, start=1):
            known_at = self.start + turn * OUTCOME_EVERY
            if not wait_until(known_at, stop):
                return
            yield Outcome(known_at, patient.id, patient.cad)

    def _quiet(self, start: int, interval: int) -> Ward:
        return Ward(self.size, start, self.seed, interval, episode_rate=0, routine=set(), faults=set())

    def _episode(self, start: int) -> Spell:
        turn = (start - self.start) // EPISODE_EVERY
        return Spell(patient_id(turn % self.size + 1), _EPISODES[turn % len(_EPISODES)], start, 80 * SECOND)
