"""What really happened on a ward, so that detection can be scored."""

import csv
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np

from pulseward.core.clock import DAY
from pulseward.simulator.episodes import COURSES
from pulseward.simulator.heart.rhythms import ARRHYTHMIAS
from pulseward.simulator.patient import Patient
from pulseward.simulator.physiology import true_vitals
from pulseward.simulator.spells import Kind, Spell
from pulseward.simulator.ward import Ward

_RESOLUTION = 100


class Fact(NamedTuple):
    """Times are by the true clock; add `skew` for the device's."""

    patient: str
    kind: str
    start: int
    end: int
    skew: int
    alert: str | None = None
    """The kind of alert that an episode calls for."""
    crossed: int | None = None
    """When the true value first passed that alert's limit, or a rhythm called for it; None if the run ended before."""
    cad: bool | None = None


def truth(ward: Ward, until: int) -> list[Fact]:
    """All that began before `until`, in order. An outcome is listed even if it becomes known later."""
    return sorted(_facts(ward, until), key=lambda fact: (fact.start, fact.patient, fact.kind))


def write_truth(ward: Ward, until: int, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(Fact._fields)
    writer.writerows([*fact[:-1], None if fact.cad is None else str(fact.cad).lower()] for fact in truth(ward, until))


def _facts(ward: Ward, until: int) -> Iterator[Fact]:
    patients = {patient.id: patient for patient in ward.patients}
    for patient in ward.patients:
        known, skew = ward.start + patient.diagnosed_after, ward.skew(patient)
        yield Fact(patient.id, "outcome", known, known, skew, cad=patient.cad)
        if skew:
            yield Fact(patient.id, Kind.CLOCK_SKEW, ward.start, until, skew)
    drawn = (spell for day in range(ward.start // DAY, until // DAY + 1) for spell in ward.drawn(day))
    for spell in (*ward.script, *drawn):
        if spell.start >= until:
            continue
        patient = patients[spell.patient]
        fact = Fact(patient.id, spell.kind, spell.start, spell.end, ward.skew(patient))
        if spell.kind in COURSES:
            fact = fact._replace(alert=COURSES[spell.kind].limit.alert, crossed=_crossing(patient, spell, until))
        elif (rhythm := ARRHYTHMIAS.get(spell.kind)) and rhythm.alert and spell.duration >= rhythm.counts_after:
            crossed = spell.start + rhythm.counts_after
            fact = fact._replace(alert=rhythm.alert, crossed=crossed if crossed < until else None)
        yield fact


def _crossing(patient: Patient, episode: Spell, until: int) -> int | None:
    course = COURSES[episode.kind]
    onset = episode.start + int(course.prodrome * episode.duration)
    times = np.arange(onset, min(onset + course.onset + _RESOLUTION, until), _RESOLUTION)
    values = true_vitals([patient], times, times[None], [(0, episode)])[course.limit.vital][0]
    beyond = times[course.limit.broken_by(values)]
    return int(beyond[0]) if len(beyond) else None
