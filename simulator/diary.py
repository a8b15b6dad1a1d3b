"""Draws what happens to one patient on one day (UTC). No spell that is drawn runs past midnight."""

from collections.abc import Iterator, Sequence, Set

import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE, SECOND
from pulseward.simulator.episodes import COURSES
from pulseward.simulator.heart.rhythms import Sensor, shown_by
from pulseward.simulator.patient import Patient
from pulseward.simulator.spells import Kind, Spell

SETTLING = 15 * MINUTE
"""The time in which the body gets over a spell, and so the least time between two."""

# How many a day, the shortest and the longest.
_FAULTS = {
    Kind.DROPOUT: (6, 5 * SECOND, 2 * MINUTE),
    Kind.SIGNAL_LOSS: (12, 5 * SECOND, MINUTE),
    Kind.SPIKE: (24, SECOND, 3 * SECOND),
    Kind.DUPLICATES: (6, 2 * SECOND, 30 * SECOND),
    Kind.BUFFERING: (2, MINUTE, 15 * MINUTE),
}


def diary(
    patient: Patient, day: int, episode_rate: float, allowed: Set[Kind], script: Sequence[Spell], sensor: Sensor | None
) -> list[Spell]:
    """The spells that chance adds to the patient's script."""
    midnight = day * DAY

    def chance(kind: Kind) -> np.random.Generator:
        # One generator for each kind, so that switching one off leaves the others where they were.
        return np.random.default_rng([patient.key, day, list(Kind).index(kind)])

    def scattered(kind: Kind, rate: float, shortest: int, longest: int, within: range = range(DAY)) -> Iterator[Spell]:
        rng = chance(kind)
        for length, place, strength in rng.random((rng.poisson(rate), 3)).tolist():
            duration = int(shortest + length * (longest - shortest))
            start = midnight + within.start + int(place * (len(within) - duration))
            yield Spell(patient.id, kind, start, duration, strength)

    lengths = {kind: course.lasts for kind, course in COURSES.items()}
    lengths |= {kind: arrhythmia.lasts for kind, arrhythmia in shown_by(sensor).items()}
    wanted = [each for kind, lasts in lengths.items() for each in scattered(kind, episode_rate / len(lengths), *lasts)]
    if Kind.CHARGING in allowed:
        before, after = chance(Kind.CHARGING).integers([30 * MINUTE, 0], [HOUR, 15 * MINUTE]).tolist()
        wanted.append(Spell(patient.id, Kind.CHARGING, midnight + patient.charges_at - before, before + after))
    if Kind.EXERCISE in allowed:
        wanted += scattered(Kind.EXERCISE, 1.2, 10 * MINUTE, 50 * MINUTE, range(7 * HOUR, 20 * HOUR))

    # Episodes have first claim, so that none hides behind exercise or a wearable on its charger.
    spells: list[Spell] = []
    for spell in wanted:
        if not any(other.overlaps(spell.start - SETTLING, spell.end + SETTLING) for other in (*script, *spells)):
            spells.append(spell)

    breaks = [spell for spell in spells if spell.kind is Kind.CHARGING]
    faults = (fault for kind, habit in _FAULTS.items() if kind in allowed for fault in scattered(kind, *habit))
    return spells + [fault for fault in faults if not any(off.overlaps(fault.start, fault.end) for off in breaks)]
