"""Serves the forecast, and learns from the stream itself, which gives each prediction its label four hours on."""

from typing import NamedTuple

import msgspec
import numpy as np

from pulseward.core.clock import HOUR, MINUTE
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States
from pulseward.core.vitals import HORIZON
from pulseward.models.forecast.features import INPUTS, Course, Features
from pulseward.models.forecast.model import ForecastModel
from pulseward.models.latest import Placed
from pulseward.models.network import Matrix
from pulseward.models.online import Learned, Lesson, OnlineModel, Temperament

TEMPERAMENT = Temperament(
    doubt=20, information=0.05, slowest=0.002, memory=1000, alarm_memory=200, probation=100, drift_delta=1e-4
)
"""Slow, because one patient's labels from hour to hour are far from independent."""
LABELS_PER_UPDATE = 20
_APART = 55 * MINUTE
_WAITING = HORIZON // _APART + 1
"""About one example per patient-hour, so this many at most wait for their label."""

_LATEST = [("risk", "f8"), ("ts", "i8"), ("inputs", "f4", INPUTS), ("kept", "i8"), ("waiting", "i8")]
_PENDING = [("ts", "i8"), ("predicted", "f8", 3), ("event", "?")]


class Forecasts(NamedTuple):
    """Row for row with the readings."""

    risk: Floats
    """The patient's latest forecast; NaN if there is none."""
    course: Course
    versions: list[tuple[int, str]]
    """Each model version that served, with the first row that it did not."""
    model: ForecastModel

    @property
    def made(self) -> Floats:
        """NaN where the forecast is only carried on."""
        return np.where(self.course.due, self.risk, np.nan)

    def inputs_at(self, row: int) -> Matrix:
        """Of a row that is due."""
        return self.course.inputs[np.count_nonzero(self.course.due[:row])]


class Forecaster:
    def __init__(self, states: States, model: ForecastModel, *, learns: bool = True) -> None:
        self.model = model
        self._features = Features(states)
        self._latest = states.table("forecast", _LATEST)
        self._pending = states.table("forecast_pending", _PENDING, [str(place) for place in range(_WAITING)])
        self._online = OnlineModel(TEMPERAMENT, Learned(model.card.version, switched_off=not learns))
        self._labelled, self._count = np.zeros((LABELS_PER_UPDATE + _WAITING, 4)), 0
        states.keep("forecast_learning", self._save, self._restore)

    @property
    def learned(self) -> Learned:
        return self._online.learned

    def forecast(self, slots: Ints, ts: Ints, placed: Placed, exercising: Flags) -> Forecasts:
        course = self._features.advance(slots, ts, placed, exercising)
        log_odds = self.model.log_odds(course.inputs) if len(course.inputs) else np.empty(0)
        forecasts, row, due = Forecasts(np.empty(len(ts)), course, [], self.model), 0, 0
        # New weights are taken up at fixed counts of labels, wherever in a batch that falls.
        while True:
            corrections = np.array([(1, 0), self.learned.online, self.learned.served], float)
            row, due, self._count = _serve(
                *(self._latest.rows, self._pending.rows, slots, placed.now, course, log_odds, corrections),
                *((row, due, self._count), self._labelled, forecasts.risk),
            )
            forecasts.versions.append((row, self.learned.version))
            if self._count < LABELS_PER_UPDATE:
                return forecasts
            labelled, self._count = self._labelled[: self._count].tolist(), 0
            self._online.learn(Lesson(batch, online, served, bool(label)) for batch, online, served, label in labelled)

    def recall(self, slots: Ints, ts: Ints, placed: Placed, exercising: Flags, learned: Learned) -> None:
        """Go over one patient's readings that have been learned from already, and make only their last forecast."""
        course = self._features.advance(slots, ts, placed, exercising)
        if len(course.inputs):
            patient, (log_odds,) = self._latest.rows[slots[0]], self.model.log_odds(course.inputs[-1:])
            patient["risk"], patient["inputs"] = round(learned.served.probability(log_odds), 4), course.inputs[-1]
            patient["ts"] = patient["kept"] = placed.now[course.due][-1]

    def latest(self, slots: Ints) -> Records:
        """`risk`, `ts` (0 if there is none) and `inputs`."""
        return self._latest.rows[slots]

    def _save(self) -> bytes:
        return msgspec.msgpack.encode((self.learned, self._labelled[: self._count].tolist()))

    def _restore(self, saved: bytes) -> None:
        learned, labelled = msgspec.msgpack.decode(saved, type=tuple[Learned, list[list[float]]])
        if learned.model == self.model.card.version:
            learned.switched_off = self.learned.switched_off
            self._online, self._count = OnlineModel(TEMPERAMENT, learned), len(labelled)
            self._labelled[: self._count] = np.reshape(labelled, (-1, 4))
        else:
            # What another batch model predicted says nothing of this one.
            self._pending.rows["ts"] = self._latest.rows["waiting"] = 0


@compiled
def _serve(
    latest: Records,
    pending: Records,
    slots: Ints,
    nows: Ints,
    course: Course,
    log_odds: Floats,
    corrections: Floats,
    progress: tuple[int, int, int],
    labelled: Floats,
    risks: Floats,
) -> tuple[int, int, int]:
    """Goes on from `progress` (row, forecast, labels) until the readings end or there are enough labels to learn."""
    row, at, count = progress
    due, inputs, event, unstable, after_silence = course
    while row < len(slots) and count < LABELS_PER_UPDATE:
        slot, now = slots[row], nows[row]
        patient = latest[slot]
        if patient.waiting and (due[row] or event[row] or after_silence[row]):
            for index in range(pending.shape[1]):
                example = pending[slot, index]
                if not example.ts:
                    continue
                example.event |= event[row] and example.ts < now <= example.ts + HORIZON
                if now >= example.ts + HORIZON and not after_silence[row]:
                    for column in range(3):
                        labelled[count, column] = example.predicted[column]
                    labelled[count, 3] = example.event
                    count += 1
                if now >= example.ts + HORIZON or after_silence[row]:
                    example.ts, patient.waiting = 0, patient.waiting - 1
        if due[row]:
            online = 1 / (1 + np.exp(-corrections[1, 0] * log_odds[at] - corrections[1, 1]))
            served = 1 / (1 + np.exp(-corrections[2, 0] * log_odds[at] - corrections[2, 1]))
            patient.risk, patient.ts = np.rint(served * 1e4) / 1e4, now
            for column in range(inputs.shape[1]):
                patient.inputs[column] = inputs[at, column]
            for index in range(pending.shape[1]):
                example = pending[slot, index]
                if not example.ts and not unstable[row] and now - patient.kept >= _APART:
                    example.ts, example.event, patient.kept, patient.waiting = now, False, now, patient.waiting + 1
                    example.predicted[0], example.predicted[1], example.predicted[2] = log_odds[at], online, served
            at += 1
        risks[row] = patient.risk if now - patient.ts <= HOUR else np.nan
        row += 1
    return row, at, count
