"""A ward of synthetic patients, and the stream that their devices send."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from pulseward.core.clock import DAY, SECOND
from pulseward.core.errors import UserError, quoted
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.simulator.delivery import Delivery, Message, clinical_message, segment_message
from pulseward.simulator.devices import Devices
from pulseward.simulator.diary import SETTLING, diary
from pulseward.simulator.episodes import COURSES
from pulseward.simulator.heart.rhythms import ARRHYTHMIAS, Sensor, shown_by
from pulseward.simulator.heart.sensors import SpellsBetween, Straps, patch_segments
from pulseward.simulator.patient import Patient, patient_id
from pulseward.simulator.physiology import true_vitals
from pulseward.simulator.spells import FAULTS, ROUTINE, Kind, Spell

_OF_PULSE_SENSOR = np.array([COLUMN["hr"], COLUMN["worn"]])


@dataclass(frozen=True)
class Ward:
    """The same arguments give the same stream, however far it is run and however it is cut.

    >>> ward = Ward(size=3, start=1_735_689_600_000, faults=set())
    >>> sum(len(readings) for readings, arrival in ward.deliveries(until=ward.start + 10_000))
    30
    """

    size: int
    start: int
    seed: int = 0
    interval: int = SECOND
    episode_rate: float = 0.25
    """Episodes drawn for each patient-day, besides those of the script."""
    script: Sequence[Spell] = ()
    routine: Set[Kind] = ROUTINE
    faults: Set[Kind] = FAULTS
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    """Who wears a patch or a chest strap. It takes the place of the pulse sensor, which gives `hr` and `worn`."""

    def __post_init__(self) -> None:
        if self.size < 1 or self.interval < 1 or self.seed < 0:
            raise UserError("a ward needs at least one patient, an interval of 1 ms or more and a seed of 0 or more")
        if not 0 <= self.episode_rate <= 1000:
            raise UserError(f"the episode rate is {self.episode_rate:g}; give 0 to 1000 for each patient-day")
        for patient in (*self.sensors, *(episode.patient for episode in self.script)):
            if patient not in self._rows:
                last = patient_id(self.size)
                raise UserError(f"there is no patient {quoted(patient)}; give {patient_id(1)} to {last}")
        for episode in self.script:
            if episode.kind in ARRHYTHMIAS:
                if episode.kind not in shown_by(self.sensors.get(episode.patient)):
                    raise UserError(f"{episode.kind} shows only on an ECG; give it to a patient who wears a patch")
            elif episode.kind not in COURSES:
                raise UserError(f"{episode.kind} cannot be scripted; give one of {', '.join([*COURSES, *ARRHYTHMIAS])}")
            if episode.start < self.start or episode.duration <= 0:
                raise UserError("a scripted episode must start after the ward does, and last for some time")

    @cached_property
    def patients(self) -> list[Patient]:
        return [Patient.draw(self.seed, number) for number in range(1, self.size + 1)]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {patient.id: row for row, patient in enumerate(self.patients)}

    def skew(self, patient: Patient) -> int:
        return patient.skew if Kind.CLOCK_SKEW in self.faults else 0

    def wearing(self, sensor: Sensor) -> list[Patient]:
        return [patient for patient in self.patients if self.sensors.get(patient.id) == sensor]

    def drawn(self, day: int, patients: Sequence[Patient] = ()) -> list[Spell]:
        """The spells that chance brings on a day, counted from 1970, to some patients or else to all."""
        allowed = self.routine | self.faults
        spells = []
        for patient in patients or self.patients:
            script = [episode for episode in self.script if episode.patient == patient.id]
            spells += diary(patient, day, self.episode_rate, allowed, script, self.sensors.get(patient.id))
        return [spell for spell in spells if spell.start >= self.start]

    def admissions(self) -> list[Message]:
        return [clinical_message(self.start, patient.id, patient.record) for patient in self.patients]

    def messages(self, until: int | None = None) -> Iterator[Message]:
        """The clinical records and then the readings, in the order of sending."""
        yield from self.admissions()
        yield from self.sent(until)

    def sent(self, until: int | None = None, rows: int = 10_000) -> Iterator[Message]:
        """Readings and ECG. The chunks are small, because a live stream stands still while the next one is made."""
        readings = (message for delivery in self.deliveries(until, rows) for message in delivery.messages())
        segments = (segment_message(*each) for each in self.segments(until))
        return iter(heapq.merge(readings, segments, key=lambda message: message.send_at))

    def segments(self, until: int | None = None, patients: Sequence[Patient] = ()) -> Iterator[tuple[int, Segment]]:
        """The ECG of some patients, or else of all who wear a patch: each second with its arrival, in that order."""
        if patients := patients or self.wearing(Sensor.PATCH):
            skews = {patient.id: self.skew(patient) for patient in patients}
            for arrival, segment in patch_segments(patients, self.start, until, self._spells_of(patients)):
                yield arrival, segment._replace(ts=segment.ts + skews[segment.patient])

    def deliveries(self, until: int | None = None, rows: int = 50_000) -> Iterator[Delivery]:
        """The readings that arrive before `until`, or for ever, in the order of arrival and about `rows` at a time."""
        last = math.inf if until is None else until
        step = self.interval * max(1, min(rows // self.size, DAY // self.interval))
        phases = np.array([patient.phase % self.interval for patient in self.patients])[:, None]
        devices = Devices(self.patients, self.start, self.interval, np.array(list(map(self.skew, self.patients))))
        between, strapped = self._spells_of(self.patients), self.wearing(Sensor.STRAP)
        straps = Straps(strapped, self.start, self._spells_of(strapped)) if strapped else None
        is_sensed = np.array([patient.id in self.sensors for patient in self.patients])
        under_way: list[Delivery] = []
        begin = self.start
        while begin < last:
            end = int(min(begin + step, last))
            ticks = np.arange(begin, end, self.interval)
            times = ticks + phases
            spells = [(self._rows[spell.patient], spell) for spell in between(begin, int(times.max()) + 1)]
            taken = devices.deliver(ticks, times, true_vitals(self.patients, ticks, times, spells), spells)
            taken.readings.values[np.ix_(is_sensed[taken.readings.who], _OF_PULSE_SENSOR)] = np.nan
            beats = [self._intervals(straps, end)] if straps else []
            ordered = Delivery.joined([*under_way, taken, *beats]).in_order()
            arrived = int(np.searchsorted(ordered.arrival, end))
            if arrived:
                yield ordered.take(slice(arrived))
            under_way, begin = [ordered.take(slice(arrived, None))], end

    def _intervals(self, straps: Straps, until: int) -> Delivery:
        rows = [(self._rows[who.id], ts + self.skew(who), rr, sent) for who, ts, rr, sent in straps.intervals(until)]
        who, ts, rr, arrival = np.array(rows, np.int64).reshape(-1, 4).T
        values = np.full((len(rows), len(VITALS)), np.nan)
        values[:, COLUMN["rr"]] = rr
        return Delivery(Readings(list(self._rows), who, ts, values, np.zeros(values.shape, bool)), arrival)

    def _spells_of(self, patients: Sequence[Patient]) -> SpellsBetween:
        ids = {patient.id for patient in patients}
        script = [episode for episode in self.script if episode.patient in ids]
        drawn = lru_cache(maxsize=2)(lambda day: self.drawn(day, patients))

        def between(begin: int, end: int) -> list[Spell]:
            days = (drawn(day) for day in range(begin // DAY, end // DAY + 1))
            return [
                spell
                for some in (script, *days)
                for spell in some
                if spell.overlaps(begin - SETTLING if spell.kind is Kind.EXERCISE else begin, end)
            ]

        return between
