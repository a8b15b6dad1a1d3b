"""Readings that came behind newer ones take the same rules: sorted in among the rest, on a state of their own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from pulseward.alerts.alert import ONE_EPISODE, Condition, Finding, Turn
from pulseward.alerts.episodes import span
from pulseward.alerts.setups import Setups
from pulseward.core.clock import LATEST
from pulseward.core.columns import Ints, joined, rows_of
from pulseward.core.states import States
from pulseward.core.vitals import VITALS
from pulseward.engine.detection.examiner import Examiner
from pulseward.engine.detection.recent import Ordered

_LEAD_IN = 7200
"""Readings before the first late one: at one a second, more than the longest exercise."""


class Stretch(NamedTuple):
    slot: int
    tick: int
    late: Ints
    """The times of the late readings, in order."""
    readings: Ordered
    """All that is kept of the patient, in order of time."""
    is_whole: bool
    """Whether the readings around the late ones are still among those."""


class Review:
    def __init__(self, stretches: Sequence[Stretch], setups: Setups, live: Examiner) -> None:
        states, self._stretches, self._live = States(), stretches, live
        states.slots([str(place) for place in range(len(stretches))])
        self._examiner = Examiner(states, setups)
        readings = joined([self._readings(place) for place in range(len(stretches))])
        patients = np.array([each.slot for each in stretches])[readings.slots]
        evidence, _ = self._examiner.evidence(readings, patients)
        # The climb that began the last workout may be kept no longer.
        began, until = live.exercise.last_inferred(patients)
        is_cut = ~np.array([each.is_whole for each in stretches])[readings.slots]
        evidence.exercising[is_cut & (began <= readings.ts) & (readings.ts <= until)] = True
        self._found: dict[tuple[int, int], list[Finding]] = defaultdict(list)
        for position, rule in enumerate(self._examiner.rules):
            # The tick stands still here, so no timer runs: what follows a reading is known.
            for finding in rule.detect(evidence, 0):
                self._found[int(finding.patient), position].append(finding)

    def has_found(self, place: int) -> bool:
        return any(self._found[place, position] for position in range(len(self._examiner.rules)))

    def merge(self, place: int, patient: str) -> Iterator[Finding]:
        """The spells that hold a late reading. The live rules take over one that goes on, or that has ended."""
        slot, tick, late, *_ = self._stretches[place]
        for position, (rule, own) in enumerate(zip(self._live.rules, self._examiner.rules, strict=True)):
            rule.learn_from(slot, own, place)
            for spell in _spells(self._found[place, position]):
                if np.searchsorted(late, spell.since) == np.searchsorted(late, spell.until or LATEST, "right"):
                    continue
                spell, index = spell._replace(tick=tick, patient=patient), rule.conditions.index(spell.condition)
                is_ended = rule.holds(slot, index) and not own.holds(place, index)
                if spell.turn is Turn.BEGAN:
                    rule.adopt(slot, index, own, place)
                    spell = spell._replace(last=own.last_sign(place, index))
                elif is_ended and rule.last_sign(slot, index) < spell.until:
                    rule.adopt(slot, index, own, place)
                    yield spell._replace(turn=Turn.ENDED, ts=spell.until)
                yield spell

    def _readings(self, place: int) -> Ordered:
        """With each vital's latest value, which may be kept no longer."""
        slot, tick, late, kept, is_whole = self._stretches[place]
        if not is_whole:
            # Or an artefact that is sent again would pass for a rare measurement.
            self._examiner.latest.assume_spacing(place, self._live.latest, slot)
        kept = rows_of(kept, slice(max(int(np.searchsorted(kept.ts, late[0])) - _LEAD_IN, 0), None))
        values, times = self._live.latest.as_of(slot, tick).T
        lost = np.flatnonzero((times > 0) & ~np.isin(times, kept.ts))
        others = Ordered(*(np.zeros((len(lost), *column.shape[1:]), column.dtype) for column in cast(Any, kept)))
        others.ts[:], others.values[:] = times[lost], np.where(np.arange(len(VITALS)) == lost[:, None], values, np.nan)
        whole = joined([kept, others])
        whole.slots[:], whole.in_step[:] = place, False
        return rows_of(whole, np.argsort(whole.ts, kind="stable"))


def _spells(findings: Sequence[Finding]) -> Iterator[Finding]:
    """One finding for each time that a condition held: `PASSED` or, if it still does, `BEGAN`."""
    spells: list[Finding] = []
    holding: dict[Condition, int] = {}
    for finding in findings:
        if finding.condition not in holding:
            holding[finding.condition] = len(spells)
            spells.append(finding)
        elif finding.turn is Turn.ENDED:
            place = holding.pop(finding.condition)
            spells[place] = spells[place]._replace(turn=Turn.PASSED, until=finding.ts, last=finding.last)
        elif finding.grade > spells[place := holding[finding.condition]].grade:
            spells[place] = spells[place]._replace(reason=finding.reason, grade=finding.grade)
    # Each is given the span of its whole episode, by which it finds the alert of any other part.
    episodes: list[tuple[int, int, list[Finding]]] = []
    for spell in sorted(spells, key=lambda each: (each.condition.kind, span(each)[0])):
        first, last, members = span(spell)[0], spell.until or LATEST, [spell]
        if episodes and episodes[-1][2][0].condition.kind == spell.condition.kind and first <= episodes[-1][1]:
            first, before, members = episodes.pop()
            last = max(last, before)
            members.append(spell)
        episodes.append((first, last, members))
    for first, last, members in episodes:
        for spell in sorted(members, key=lambda each: (each.turn, -each.condition.priority.rank)):
            yield spell._replace(joins=(first, last + ONE_EPISODE))
