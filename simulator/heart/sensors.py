"""What patches and chest straps send each second, and when it reaches the broker."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.rhythm import Segment
from pulseward.simulator.devices import RESEND_AFTER
from pulseward.simulator.heart.beats import Beat, Heart
from pulseward.simulator.heart.lead import FORESIGHT, HZ, Lead
from pulseward.simulator.patient import Patient
from pulseward.simulator.physiology import true_vitals
from pulseward.simulator.spells import Kind, Spell

SpellsBetween = Callable[[int, int], Iterable[Spell]]


class Pulse(NamedTuple):
    """One second of one heart."""

    patient: Patient
    ts: int
    beats: list[Beat]
    spells: list[Spell]

    def arrivals(self) -> list[int]:
        """The sensor shares the wearable's link, and so its faults."""
        sent = self.ts + SECOND
        ends = {each.kind: each.end for each in self.spells if each.start <= sent < each.end}
        arrival = ends.get(Kind.BUFFERING, sent)
        return [] if Kind.DROPOUT in ends else [arrival, arrival + RESEND_AFTER][: 1 + (Kind.DUPLICATES in ends)]


def pulses(patients: Sequence[Patient], start: int, between: SpellsBetween, foresight: int = 0) -> Iterator[Pulse]:
    """For ever, in order of time."""
    patients = sorted(patients, key=lambda patient: patient.phase)
    rows = {patient.id: row for row, patient in enumerate(patients)}
    hearts = [Heart(patient, start + patient.phase) for patient in patients]
    phases = np.array([patient.phase for patient in patients])[:, None]
    step = min(max(10_000 // len(patients), 1) * SECOND, 5 * MINUTE)
    for begin in count(start, step):
        ticks = np.arange(begin, begin + step, SECOND)
        # A heart plans from its last beat, which may be a pause ago.
        spells = [(rows[each.patient], each) for each in between(begin - 5 * SECOND, begin + step + 3 * SECOND)]
        rates = true_vitals(patients, ticks, ticks + phases, spells)["hr"].T.tolist()
        own = defaultdict(list)
        for row, spell in spells:
            own[row].append(spell)
        for tick, rate in zip(ticks.tolist(), rates, strict=True):
            for row, patient in enumerate(patients):
                ts = tick + patient.phase
                near = [each for each in own[row] if each.overlaps(ts - 5 * SECOND, ts + 2 * SECOND)]
                yield Pulse(patient, ts, list(hearts[row].beats(ts + SECOND + foresight, rate[row], near)), near)


def patch_segments(
    patients: Sequence[Patient], start: int, until: int | None, between: SpellsBetween
) -> Iterator[tuple[int, Segment]]:
    """Those that arrive before `until`, each with its arrival and in that order. Times are by the true clock."""
    leads = {patient.id: Lead(patient, start) for patient in patients}
    under_way: list[tuple[int, str, int, Segment]] = []
    last = math.inf if until is None else until
    for pulse in pulses(patients, start, between, FORESIGHT):
        patient, now = pulse.patient.id, pulse.ts + SECOND
        segment = Segment(patient, pulse.ts, HZ, leads[patient].second(pulse.ts, pulse.beats, pulse.spells))
        for arrival in pulse.arrivals():
            heapq.heappush(under_way, (arrival, patient, pulse.ts, segment))
        while under_way and under_way[0][0] <= min(now, last - 1):
            arrival, _, _, segment = heapq.heappop(under_way)
            yield arrival, segment
        if now >= last:
            return


class Straps:
    def __init__(self, patients: Sequence[Patient], start: int, between: SpellsBetween) -> None:
        self._start, self._pulses = start, pulses(patients, start, between)
        self._next = next(self._pulses)

    def intervals(self, until: int) -> Iterator[tuple[Patient, int, int, int]]:
        """Of each beat not yet given from a second that began before `until`: whose, its time, `rr` and arrival."""
        while (pulse := self._next).ts < until:
            for arrival in pulse.arrivals():
                for ts, rr, _ in pulse.beats:
                    if ts >= self._start:
                        yield pulse.patient, round(ts), round(ts) - round(ts - rr), arrival
            self._next = next(self._pulses)
