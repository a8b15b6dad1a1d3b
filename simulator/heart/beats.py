"""When a heart beats, and where each beat arises."""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from random import Random
from typing import NamedTuple

from pulseward.core.clock import MINUTE, SECOND
from pulseward.simulator.patient import Patient
from pulseward.simulator.spells import Kind, Spell

_PAUSE_EVERY, _RUN_EVERY = 30 * SECOND, 20 * SECOND


class Origin(Enum):
    SINUS = auto()
    ATRIA = auto()
    """Conducted from fibrillating atria, and so without a P wave."""
    VENTRICLE = auto()
    CHAOS = auto()
    """One swing of ventricular fibrillation."""


class Beat(NamedTuple):
    ts: float
    rr: float
    origin: Origin


class Heart:
    """Each beat depends on those before it, so unlike the vitals a heart must be run from its start."""

    def __init__(self, patient: Patient, start: int) -> None:
        self._chance = Random(patient.key + start)
        self._breath = MINUTE / patient.baseline["resp"]
        # It was beating before it was watched, so a recording may begin anywhere in a beat.
        self._last = start - self._chance.uniform(2, 3) * SECOND
        self._planned: list[tuple[float, Origin]] = []
        self._due = 0.0
        """When the next pause or run may come."""

    def beats(self, until: int, rate: float, spells: Sequence[Spell]) -> Iterator[Beat]:
        """Those not yet given, with the sinus node at `rate`."""
        while True:
            self._planned = self._planned or self._plan(MINUTE / rate, spells)
            ts, origin = self._planned[0]
            if ts >= until:
                return
            del self._planned[0]
            if not any(each.kind is Kind.ASYSTOLE and each.start <= ts < each.end for each in spells):
                yield Beat(ts, ts - self._last, origin)
                self._last = ts
            elif not self._planned:
                self._planned = [(ts + MINUTE / rate, Origin.SINUS)]

    def _plan(self, cycle: float, spells: Sequence[Spell]) -> list[tuple[float, Origin]]:
        """The next beat, or the next few where one decides the others."""
        last, chance = self._last, self._chance
        # A slow heart swings more with the breath than a fast one.
        swing = 0.025 * min(cycle / SECOND, 1) * math.sin(math.tau * last / self._breath)
        sinus = cycle * chance.gauss(1 + swing, 0.006)
        strengths = {each.kind: each.strength for each in spells if each.start <= last < each.end}
        if Kind.VF in strengths:
            return [(last + (200 - 40 * strengths[Kind.VF]) * chance.lognormvariate(0, 0.14), Origin.CHAOS)]
        if Kind.VT in strengths:
            return [(last + MINUTE / (160 + 50 * strengths[Kind.VT]) * chance.gauss(1, 0.012), Origin.VENTRICLE)]
        if Kind.PAUSE in strengths and last >= self._due:
            self._due = last + _PAUSE_EVERY
            return [(last + 3200 + 400 * strengths[Kind.PAUSE], Origin.SINUS)]
        if Kind.AF in strengths:
            # The AV node passes an impulse at some time after it has recovered.
            return [
                (
                    last + cycle * (0.95 - 0.2 * strengths[Kind.AF]) * (0.55 + chance.gammavariate(4, 0.11)),
                    Origin.ATRIA,
                )
            ]
        if Kind.RUNS in strengths and last >= self._due:
            self._due = last + _RUN_EVERY
            run = [last + 0.6 * sinus + 420 * beat for beat in range(chance.randint(3, 4))]
            return [*((ts, Origin.VENTRICLE) for ts in run), (run[-1] + 1.3 * sinus, Origin.SINUS)]
        if Kind.ECTOPY in strengths and chance.random() < 0.08 + 0.2 * strengths[Kind.ECTOPY]:
            # The sinus node keeps its own time, so one of its beats is lost.
            return [(last + sinus * chance.gauss(0.6, 0.015), Origin.VENTRICLE), (last + 2 * sinus, Origin.SINUS)]
        return [(last + sinus, Origin.SINUS)]
