"""Readings that came behind newer ones take the same rules: sorted in among the rest, on a state of their own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from pulseward.alerts.alert import Finding, Turn
from pulseward.alerts.episodes import span
from pulseward.alerts.setups import Setups
from pulseward.core.columns import Floats, joined, rows_of
from pulseward.core.states import States
from pulseward.core.vitals import VITALS
from pulseward.ingest.examiner import Examiner
from pulseward.ingest.recent import Ordered

_LEAD_IN = 7200
"""Readings before the first late one: at one a second, more than the longest exercise."""


class Stretch(NamedTuple):
    slot: int
    watch: int
    since: int
    until: int
    """The times of the first and last late reading."""
    readings: Ordered
    """All that is kept of the patient, in order of time."""
    latest: Floats
    """Their latest values and times, which may be kept no longer."""


class Review:
    def __init__(self, stretches: Sequence[Stretch], setups: Setups) -> None:
        states, self._stretches = States(), stretches
        states.slots([str(place) for place in range(len(stretches))])
        self._examiner = Examiner(states, setups)
        readings = joined([_whole(stretch, place) for place, stretch in enumerate(stretches)])
        evidence, _ = self._examiner.evidence(readings, np.array([each.slot for each in stretches])[readings.slots])
        self._found: dict[tuple[int, int], list[Finding]] = defaultdict(list)
        for position, rule in enumerate(self._examiner.rules):
            # The watch time stands still here, so no timer runs: what follows a reading is known.
            for finding in rule.judge(evidence, 0):
                self._found[int(finding.patient), position].append(finding)

    def has_found(self, place: int) -> bool:
        return any(self._found[place, position] for position in range(len(self._examiner.rules)))

    def merge(self, place: int, patient: str, live: Examiner) -> Iterator[Finding]:
        """What one stretch shows. The live rules take over a condition that still holds, or that holds no more."""
        slot, watch, since, until, *_ = self._stretches[place]
        for position, (rule, own) in enumerate(zip(live.rules, self._examiner.rules, strict=True)):
            rule.learn_from(slot, own, place)
            for episode in _episodes(self._found[place, position]):
                index, (first, last) = rule.conditions.index(episode.condition), span(episode)
                episode, is_over = episode._replace(watch=watch, patient=patient), episode.turn is Turn.PASSED
                if first > until or last < since:
                    continue
                if not is_over:
                    rule.adopt(slot, index, own, place)
                elif (
                    rule.holds(slot, index)
                    and not own.holds(place, index)
                    and rule.last_sign(slot, index) < episode.until
                ):
                    rule.adopt(slot, index, own, place)
                    yield episode._replace(turn=Turn.ENDED, ts=episode.until)
                yield episode


def _whole(stretch: Stretch, place: int) -> Ordered:
    kept, (values, times) = stretch.readings, stretch.latest.T
    kept = rows_of(kept, slice(max(int(np.searchsorted(kept.ts, stretch.since)) - _LEAD_IN, 0), None))
    lost = np.flatnonzero((times > 0) & ~np.isin(times, kept.ts))
    others = Ordered(*(np.zeros((len(lost), *column.shape[1:]), column.dtype) for column in cast(Any, kept)))
    others.ts[:], others.values[:] = times[lost], np.where(np.arange(len(VITALS)) == lost[:, None], values, np.nan)
    whole = joined([kept, others])
    whole.slots[:], whole.in_step[:] = place, False
    return rows_of(whole, np.argsort(whole.ts, kind="stable"))


def _episodes(findings: Sequence[Finding]) -> Iterator[Finding]:
    """One finding for each condition of each episode: `PASSED` or, if it still holds, `BEGAN`."""
    episodes: dict[str, list[dict[str, Finding]]] = defaultdict(list)
    for finding in findings:
        name, of_kind = finding.condition.name, episodes[finding.condition.kind]
        if finding.turn is Turn.ENDED:
            of_kind[-1][name] = of_kind[-1][name]._replace(turn=Turn.PASSED, until=finding.ts, last=finding.last)
            continue
        if not of_kind or all(
            each.turn is Turn.PASSED and each.until < span(finding)[0] for each in of_kind[-1].values()
        ):
            of_kind.append({})
        first = of_kind[-1].get(name, finding)
        worst = max(finding, first, key=lambda each: each.grade)
        of_kind[-1][name] = first._replace(
            turn=Turn.BEGAN, until=0, reason=worst.reason, grade=worst.grade, last=finding.last
        )
    for episode in (episode for of_kind in episodes.values() for episode in of_kind):
        first_of_all = min(span(each)[0] for each in episode.values())
        last_of_all = max(span(each._replace(joins=None, until=each.until or 2**62))[1] for each in episode.values())
        # What holds goes first, so that the rest finds its alert.
        for each in sorted(episode.values(), key=lambda each: (each.turn, -each.condition.priority.rank)):
            yield each._replace(joins=(first_of_all, last_of_all))
