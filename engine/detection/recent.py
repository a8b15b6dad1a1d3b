"""The shard's most recent readings. Late ones wait here until their upload pauses, and are then put in order."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pulseward.alerts.evidence import LATE
from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled, inlined
from pulseward.core.states import States
from pulseward.core.vitals import VITALS
from pulseward.engine.retraction.excerpt import Excerpt

_KEPT = 2**18
MOST_AT_ONCE = _KEPT // 4
"""With readings released once half the ring has filled behind them, none is overwritten while it waits."""
_PART = 2048
_PAUSE, _LONGEST_WAIT = 2 * SECOND, MINUTE
_PROMPTLY = 5 * SECOND
"""While an upload goes on, the longest wait for a reading that is on time, or for readings that are in order."""
_REPEATS_WITHIN = 1000
"""How many of the patient's readings are searched for the original. One that is not found is only examined again."""

_READING = np.dtype(
    [
        # Readings are numbered from 1, and each has the number of its patient's previous one.
        *[(name, "i8") for name in ("ts", "previous", "lag")],
        ("device", "u4"),
        ("awaited", "f4"),
        ("values", "f4", len(VITALS)),  # A gap is infinity.
        *[(name, "?") for name in ("in_step", "waits")],
    ],
    align=True,
)
_PATIENT = [
    (name, "i8") for name in ("last", "first_waiting", "waiting_since", "due", "prompt_due", "tick", "disordered")
]
Ready = list[tuple[int, int, int, int]]
"""A reading's number, slot and tick, and the number of the patient's last."""


class Incoming(NamedTuple):
    """Row for row with the readings."""

    slots: Ints
    ts: Ints
    values: Floats
    gaps: Flags
    device: Ints
    arrival: Ints
    tick: Ints
    lag: Ints
    in_step: Flags
    """`Recent.admit` clears it for a repeat: what is resent twice can look like a second device with a slow clock."""
    is_newest: Flags
    """Whether no earlier reading of the patient has a later time."""
    awaited: Floats


class Ordered(NamedTuple):
    """Each patient's readings, in the order in which to examine them."""

    slots: Ints
    tick: Ints
    ts: Ints
    values: Floats
    gaps: Flags
    device: Ints
    lag: Ints
    in_step: Flags
    awaited: Floats


class Recent:
    def __init__(self, states: States) -> None:
        self._states, self._patients = states, states.table("recent", _PATIENT, formerly={"tick": "watch"})
        self._ring, self._count = np.zeros(_KEPT, _READING), 0
        states.keep("recent", self._save, self._restore)

    def admit(self, incoming: Incoming, now: int, tick: int) -> Iterator[tuple[Ordered, Ints]]:
        """Those that are ready to be examined; and for each, the number of the patient's last reading at that moment.

        They come in at least one part. A part holds whole uploads, but few enough to stay in the processor's cache.
        """
        patients = self._patients.rows[: len(self._states)]
        self._count, (numbers, slots, ticks, upto) = _admit(self._ring, patients, self._count, incoming, now, tick)
        start, ends = 0, np.flatnonzero(np.diff(upto, append=0)) + 1 if len(upto) > _PART else upto
        while len(upto) - start > _PART:
            end = int(ends[np.searchsorted(ends, start + _PART)])
            yield self._read(numbers[start:end], slots[start:end], ticks[start:end]), upto[start:end]
            start = end
        yield self._read(numbers[start:], slots[start:], ticks[start:]), upto[start:]

    def of(self, slot: int, upto: int) -> Ordered:
        """All that is kept of a patient, in order of time."""
        numbers = _numbers(self._ring, upto, max(self._count - _KEPT, 0) + 1)
        return self._read(numbers, np.full(len(numbers), slot), np.zeros(len(numbers), np.int64))

    def reaches_back_to(self, slot: int, ts: int) -> bool:
        """Whether all that the patient has sent from this time on is still kept."""
        numbers = _numbers(self._ring, self.last_number(slot), max(self._count - _KEPT, 0) + 1)
        first = self._ring[numbers.min() % _KEPT]
        return not first["previous"] or bool(first["ts"] < ts and not first["lag"] > LATE)

    def waiting(self, slot: int) -> Ordered:
        """The patient's readings that have yet to be examined."""
        first = int(self._patients.rows["first_waiting"][slot])
        numbers = _numbers(self._ring, self.last_number(slot), first or self._count + 1)
        numbers = numbers[self._ring["waits"][numbers % _KEPT]]
        return self._read(numbers, np.full(len(numbers), slot), np.zeros(len(numbers), np.int64))

    def last_number(self, slot: int) -> int:
        return int(self._patients.rows["last"][slot])

    def forget(self, slot: int, since: int, until: int) -> None:
        places = _numbers(self._ring, self.last_number(slot), max(self._count - _KEPT, 0) + 1) % _KEPT
        places = places[(since <= self._ring["ts"][places]) & (self._ring["ts"][places] <= until)]
        self._ring["ts"][places] = self._ring["values"][places] = self._ring["device"][places] = 0

    def correct(self, slot: int, wrong: Excerpt, right: Excerpt) -> None:
        places = _numbers(self._ring, self.last_number(slot), max(self._count - _KEPT, 0) + 1) % _KEPT
        places = places[np.isin(self._ring["ts"][places], wrong.ts)]
        ts, values = self._ring["ts"][places], self._ring["values"][places]
        values = np.where(wrong.fills(ts) & ~np.isnan(values), right.values_at(ts), values)
        self._ring["values"][places], self._ring["ts"][places] = values, np.where(np.isnan(values).all(axis=1), 0, ts)

    def _read(self, numbers: Ints, slots: Ints, tick: Ints) -> Ordered:
        count, (ts, device, lag) = len(numbers), np.empty((3, len(numbers)), np.int64)
        values, gaps = np.empty((count, len(VITALS))), np.empty((count, len(VITALS)), bool)
        ordered = Ordered(slots, tick, ts, values, gaps, device, lag, np.empty(count, bool), np.empty(count))
        _read(self._ring, numbers, ordered)
        return ordered

    def _save(self) -> bytes:
        """Those that wait, and enough of the others for what a broker sends again after a restart."""
        waiting = self._patients.rows["first_waiting"]
        first = waiting[waiting > 0].min(initial=max(self._count - MOST_AT_ONCE, 0) + 1)
        saved = io.BytesIO()
        np.save(saved, self._count)
        np.save(saved, self._ring.take(np.arange(first, self._count + 1), mode="wrap"))
        return saved.getvalue()

    def _restore(self, saved: bytes) -> None:
        file = io.BytesIO(saved)
        self._count, kept = int(np.load(file)), np.load(file)
        places, vitals = np.arange(self._count + 1 - len(kept), self._count + 1) % _KEPT, kept["values"].shape[1]
        self._ring["values"][places, :vitals], self._ring["values"][places, vitals:] = kept["values"], np.nan
        for field in set(kept.dtype.names) - {"values"}:
            self._ring[field][places] = kept[field]


@compiled
def _admit(
    ring: Records, patients: Records, count: int, incoming: Incoming, now: int, last_tick: int
) -> tuple[int, tuple[Ints, Ints, Ints, Ints]]:
    ready = [(0, 0, 0, 0)][:0]
    slots, times, values, gaps, devices, arrivals, ticks, lags, in_step, is_newest, awaited = incoming
    for row in range(len(slots)):
        slot, arrival, tick = slots[row], arrivals[row], ticks[row]
        patient = patients[slot]
        if patient.first_waiting:
            _release_due(ready, ring, patient, slot, arrival, tick, count)
        reading = ring[(count + 1) % _KEPT]
        reading.ts, reading.previous, reading.lag, reading.device = times[row], patient.last, lags[row], devices[row]
        reading.awaited, reading.in_step = awaited[row], in_step[row]
        for vital in range(values.shape[1]):
            reading.values[vital] = np.inf if gaps[row, vital] else values[row, vital]
        if _is_repeat(ring, reading, count + 1 - _KEPT):
            in_step[row] = False
            continue
        count += 1
        patient.last, patient.tick = count, tick
        is_late, is_behind = lags[row] > LATE, not (is_newest[row] or in_step[row])
        reading.waits = is_late or is_behind or patient.first_waiting > 0
        if not reading.waits:
            ready.append((count, slot, tick, count))
            continue
        if not patient.first_waiting:
            patient.first_waiting, patient.waiting_since, patient.disordered = count, arrival, False
        if is_late or is_behind:
            patient.due = min(arrival + _PAUSE, patient.waiting_since + _LONGEST_WAIT)
        if not (patient.prompt_due or (is_late and is_behind)):
            patient.prompt_due = arrival + _PROMPTLY
        patient.disordered |= is_behind
    for slot in range(len(patients)):
        if patients[slot].first_waiting:
            _release_due(ready, ring, patients[slot], slot, now, last_tick, count)
    columns = np.empty((4, len(ready)), np.int64)
    for place in range(len(ready)):
        columns[0, place], columns[1, place], columns[2, place], columns[3, place] = ready[place]
    return count, (columns[0], columns[1], columns[2], columns[3])


@inlined
def _release_due(ready: Ready, ring: Records, patient: Record, slot: int, now: int, tick: int, count: int) -> None:
    """Each as of its deadline. That is by the wall clock, since the timer clock stands still through a backlog."""
    if 0 < patient.prompt_due <= min(now, patient.due - 1):
        _release(ready, ring, patient, slot, tick - (now - patient.prompt_due), not patient.disordered)
    if now >= patient.due or now < patient.waiting_since or count - patient.first_waiting >= _KEPT // 2:
        _release(ready, ring, patient, slot, tick - max(now - patient.due, 0), True)


@compiled
def _release(ready: Ready, ring: Records, patient: Record, slot: int, tick: int, all_of_them: bool) -> None:
    for number in _numbers(ring, patient.last, patient.first_waiting or patient.last + 1):
        reading = ring[number % _KEPT]
        if reading.waits and (all_of_them or reading.lag <= LATE):
            reading.waits = False
            ready.append((number, slot, max(tick, patient.tick), patient.last))
    patient.first_waiting, patient.prompt_due = patient.first_waiting * (not all_of_them), 0


@compiled
def _is_repeat(ring: Records, reading: Record, overwritten: int) -> bool:
    number = reading.previous
    for _ in range(_REPEATS_WITHIN):
        earlier = ring[number % _KEPT]
        if number <= max(overwritten, 0) or 0 < earlier.ts < reading.ts:  # A retracted one has no time.
            break
        same = earlier.ts == reading.ts
        for vital in range(len(reading.values) * same):
            same &= np.isnan(reading.values[vital]) or reading.values[vital] == earlier.values[vital]
        if same:
            return True
        number = earlier.previous
    return False


@compiled
def _numbers(ring: Records, last: int, first: int) -> Ints:
    """Of one patient's readings from `first` to `last`, by time and then by arrival."""
    found, number = [(0, 0)][:0], last
    while number >= first:
        if ring[number % _KEPT].ts:
            found.append((ring[number % _KEPT].ts, number))
        number = ring[number % _KEPT].previous
    found.reverse()
    for place in range(1, len(found)):
        if found[place] < found[place - 1]:
            found.sort()
            break
    return np.array([number for _, number in found], np.int64)


@compiled
def _read(ring: Records, numbers: Ints, out: Ordered) -> None:
    _, _, times, values, gaps, devices, lags, in_step, awaited = out
    for row in range(len(numbers)):
        reading = ring[numbers[row] % _KEPT]
        times[row], devices[row], lags[row] = reading.ts, reading.device, reading.lag
        in_step[row], awaited[row] = reading.in_step, reading.awaited
        for vital in range(values.shape[1]):
            value = np.float64(reading.values[vital])
            gaps[row, vital] = value == np.inf
            values[row, vital] = np.nan if value == np.inf else np.rint(value * 1e4) / 1e4
