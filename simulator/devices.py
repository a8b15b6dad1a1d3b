"""What a patient's devices make of the true vitals, and when it reaches the broker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.simulator.delivery import Delivery
from pulseward.simulator.noise import jitter
from pulseward.simulator.patient import Patient
from pulseward.simulator.physiology import Traces
from pulseward.simulator.spells import Kind, Spell

_LARGEST_ERROR = {"hr": 1.5, "spo2": 0.6, "resp": 0.8, "sbp": 5, "dbp": 4, "temp": 0.06, "weight": 0.1}
_READ_EVERY = {
    ("sbp", "dbp"): 30 * MINUTE,
    ("temp",): 10 * MINUTE,
    ("battery",): 5 * MINUTE,
    ("oxygen", "acvpu"): 4 * HOUR,
    ("weight",): DAY,
}
_CUFF = np.array([COLUMN["sbp"], COLUMN["dbp"]])
_PROBE = np.array([COLUMN["spo2"], COLUMN["resp"]])
RESEND_AFTER = 1500


@dataclass(frozen=True)
class Devices:
    patients: Sequence[Patient]
    switched_on: int
    interval: int
    skews: Ints

    def deliver(self, ticks: Ints, times: Ints, traces: Traces, spells: Iterable[tuple[int, Spell]]) -> Delivery:
        """The readings taken at `times`, in no order."""
        values = self._measure(ticks, traces)
        gaps = np.zeros(values.shape, bool)
        arrival = times.copy()
        sent, resent = np.ones(times.shape, bool), np.zeros(times.shape, bool)
        for row, spell in spells:
            during, reading = np.flatnonzero(spell.covers(times[row])), values[row]
            match spell.kind:
                case Kind.EXERCISE:
                    reading[during, COLUMN["active"]] = 1
                    reading[np.ix_(during, _CUFF)] = np.nan
                case Kind.CHARGING:
                    reading[during] = np.nan
                    reading[during, COLUMN["worn"]] = 0
                    reading[during, COLUMN["battery"]] = self._battery(ticks[during], [self.patients[row]])[0]
                    sent[row, during] = times[row, during] - self.interval < spell.start
                case Kind.DROPOUT:
                    sent[row, during] = False
                case Kind.SIGNAL_LOSS:
                    gaps[row][np.ix_(during, _PROBE)] = True
                case Kind.SPIKE:
                    name, value = _artefact(spell.strength)
                    reading[during, COLUMN[name]] = value
                case Kind.DUPLICATES:
                    resent[row, during] = True
                case Kind.BUFFERING:
                    arrival[row, during] = np.maximum(arrival[row, during], spell.end)
        values[gaps] = np.nan

        once, twice = np.nonzero(sent), np.nonzero(sent & resent)
        who, tick = np.concatenate([once, twice], axis=1)
        ids = [patient.id for patient in self.patients]
        readings = Readings(ids, who, times[who, tick] + self.skews[who], values[who, tick], gaps[who, tick])
        return Delivery(readings, np.concatenate([arrival[once], arrival[twice] + RESEND_AFTER]))

    def _measure(self, ticks: Ints, traces: Traces) -> Floats:
        keys = np.array([patient.key for patient in self.patients])
        shown: dict[str, Floats | float] = {"oxygen": 0, "acvpu": 0, "active": 0, "worn": 1}
        shown["battery"] = self._battery(ticks, self.patients)
        for stream, (name, error) in enumerate(_LARGEST_ERROR.items(), start=100):
            vital = VITALS[COLUMN[name]]
            measured = np.round(traces[name] + error * jitter(keys, stream, ticks), vital.decimals)
            shown[name] = np.minimum(measured, vital.highest)
        for names, period in _READ_EVERY.items():
            due = self._due(keys, ticks, period)
            shown |= {name: np.where(due, shown[name], np.nan) for name in names}
        values = np.empty((len(keys), len(ticks), len(VITALS)))
        for name, column in COLUMN.items():
            values[:, :, column] = shown.get(name, np.nan)
        return values

    def _due(self, keys: Ints, ticks: Ints, period: int) -> Flags:
        """Everything is read on admission, and then at the patient's own times, which put the weighing before 07:00."""
        own_time = 6 * HOUR + keys[:, None] % HOUR // SECOND * SECOND
        due: Flags = ((ticks - own_time) % period < self.interval) | (ticks == self.switched_on)
        return due

    @staticmethod
    def _battery(ticks: Ints, patients: Sequence[Patient]) -> Floats:
        charged = np.array([patient.charges_at for patient in patients])[:, None]
        level: Floats = np.round(100 - 75 * ((ticks - charged) % DAY) / DAY)
        return level


def _artefact(strength: float) -> tuple[str, int]:
    """A value beyond a high limit, as movement or a loose sensor gives."""
    if strength < 0.25:
        return "hr", round(22 + 60 * strength)
    if strength < 0.5:
        return "spo2", round(50 + 60 * strength)
    return "hr", round(90 + 140 * strength)
