"""Takes a batch to all the rules, and gives what they find."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pulseward.alerts import notices
from pulseward.alerts.alert import Alert, Finding
from pulseward.alerts.evidence import Evidence
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.rules.devices import Devices
from pulseward.alerts.rules.early_warning import EarlyWarning, Outlook
from pulseward.alerts.rules.rule import Rule
from pulseward.alerts.rules.silence import Silence
from pulseward.alerts.setups import Setups
from pulseward.core.clock import DAY, EARLIEST, LATEST
from pulseward.core.columns import Floats, Ints, rows_of
from pulseward.core.states import States
from pulseward.ingest.examiner import Examiner
from pulseward.ingest.hindsight import Moment, Reexamined
from pulseward.ingest.recent import MOST_AT_ONCE, Incoming, Ordered, Recent
from pulseward.ingest.review import Review, Stretch
from pulseward.store.excerpt import Excerpt


class Revised(NamedTuple):
    """A patient's past after a retraction or its undoing, and what the models make of it."""

    past: Excerpt
    times: Floats
    pauses: Floats
    """Of each vital, its last time and its longest usual pause."""
    is_warned: bool
    """Whether the forecast is high."""


class Judge:
    def __init__(self, states: States, policy: Policy) -> None:
        self._states, self.setups = states, Setups(states, policy)
        self._recent, self._live = Recent(states), Examiner(states, self.setups)
        self._silence, self._devices = Silence(states, self.setups), Devices(states, self.setups)
        self._warning = EarlyWarning(states, self.setups)
        self._rules: list[Rule[Any]] = [*self._live.rules, self._silence, self._devices, self._warning]
        self._pointed_out: dict[str, int] = {}
        """The day of a discharged patient's last notice. Each repeat would be looked up among the stored alerts."""

    def judge(
        self, incoming: Incoming, outlook: Outlook, devices: Mapping[int, str], now: int, watch: int
    ) -> list[Finding]:
        """What the readings show, and every timer up to `watch`."""
        findings: list[Finding] = []
        count = len(incoming.slots)
        for start in range(0, max(count, 1), MOST_AT_ONCE):
            end = start + MOST_AT_ONCE
            after = (now, watch) if end >= count else (int(incoming.arrival[end - 1]), int(incoming.watch[end - 1]))
            findings += self._examine(rows_of(incoming, slice(start, end)), *after)
        self._devices.names = devices
        findings += self._silence.judge(outlook.arrivals, watch)
        findings += self._devices.judge(outlook.arrivals, watch)
        findings += self._warning.judge(outlook, watch)
        monitored = [finding for finding in findings if self.setups.discharged_ts(finding.patient) is None]
        return [*monitored, *self._point_out_discharged(incoming)]

    def set_policy(self, policy: Policy, watch: int, now: int) -> None:
        self.setups.set_policy(policy)
        self.expect([patient for patient in self._states.ids if patient], watch, now)

    def set_up(self, patient: str, monitoring: Monitoring, watch: int, now: int, *, readmitted: bool) -> None:
        self.setups.set_up(patient, monitoring)
        if readmitted:
            # The rules went on while nobody was told, so what holds now must be found again.
            self._restart(self._states.slot(patient), EARLIEST, LATEST)
        self._silence.expect(self._states.slots([patient]), watch, now, afresh=readmitted)

    def expect(self, patients: Sequence[str], watch: int, now: int) -> None:
        """Start the wait for these patients' readings, unless it is running."""
        self._silence.expect(self._states.slots(patients), watch, now)

    def recent(self, patient: str) -> Excerpt:
        slot = self._states.slot(patient)
        return _as_excerpt(self._recent.of(slot, self._recent.last_number(slot)))

    def retract(self, patient: str, since: int, until: int, left: Revised, at: Moment) -> set[str]:
        """Returns the conditions that rested on the period's readings."""
        slot = self._states.slot(patient)
        self._recent.forget(slot, since, until)
        for rule in self._live.rules:
            rule.forget(slot, since, until)
        ended = self._restart(slot, since, until, [*self._live.rules, self._warning])
        ended -= self._reexamine(slot, left, ended, at)
        return ended.union(self._silence.expect_as_before(slot, left.times, left.pauses, at.watch))

    def restore(self, patient: str, ended: Mapping[str, int], whole: Revised, at: Moment) -> set[str]:
        """Of the conditions that a retraction ended, each with its last sign, returns those that hold again."""
        slot = self._states.slot(patient)
        conditions = [(rule, index, each) for rule in self._rules for index, each in enumerate(rule.conditions)]
        # Another alert of the kind may have begun since, which would not know of the condition.
        busy = {each.kind for rule, index, each in conditions if rule.holds(slot, index)}
        free = {
            each.name: ended[each.name] for _, _, each in conditions if each.name in ended and each.kind not in busy
        }
        return self._reexamine(slot, whole, free, at).union(self._silence.expect_again(slot, whole.pauses, free))

    def erase(self, patient: str) -> None:
        self._recent.forget(self._states.slot(patient), EARLIEST, LATEST)
        self.setups.monitoring.pop(patient, None)
        self._pointed_out.pop(patient, None)

    def resume(self, active: Iterable[Alert]) -> None:
        """The stored alerts decide which conditions hold, even if the limits or the readings have since changed."""
        holding = [
            (self._states.slot(alert.patient), name)
            for alert in active
            if alert.kind != "system"
            for name in alert.holding
        ]
        for rule in self._rules:
            rule.resume(holding)

    def _restart(self, slot: int, since: int, until: int, rules: Sequence[Rule[Any]] = ()) -> set[str]:
        return {name for rule in rules or self._rules for name in rule.drop(slot, since, until)}

    def _reexamine(self, slot: int, revised: Revised, wanted: Collection[str], at: Moment) -> set[str]:
        """Go on from the revised past, and take up those of the wanted conditions that hold by it. Returns these."""
        # A reading that waits would pass for a repeat when its turn came.
        judged = revised.past.without(_as_excerpt(self._recent.waiting(slot)))
        again = Reexamined(judged, slot, self.setups, at)
        self._states.adopt(slot, again.states, 0, "examined_")
        warning = EarlyWarning(again.states, self.setups)
        warning.resume([(0, each.name) for each in warning.conditions if revised.is_warned])
        holding = set()
        for rule, own in zip([*self._live.rules, self._warning], [*again.rules, warning], strict=True):
            rule.learn_from(slot, own, 0)
            for index, condition in enumerate(rule.conditions):
                if condition.name in wanted and own.holds(0, index):
                    rule.adopt(slot, index, own, 0)
                    holding.add(condition.name)
        return holding

    def _examine(self, incoming: Incoming, now: int, watch: int) -> Iterator[Finding]:
        rest: Evidence | None = None
        for readings, upto in self._recent.admit(incoming, now, watch):
            yield from self._follow(rest, 0) if rest else ()
            evidence, missed = self._live.evidence(readings, readings.slots)
            start = 0
            if missed.any():
                ends, stretches = zip(*self._stretches(evidence, np.flatnonzero(missed), upto), strict=True)
                review = Review(stretches, self.setups, self._live)
                for place, (end, stretch) in enumerate(zip(ends, stretches, strict=True)):
                    if review.has_found(place):
                        yield from self._follow(rows_of(evidence, slice(start, end)), 0)
                        start = end
                    yield from review.merge(place, self._states.ids[stretch.slot])
            rest = rows_of(evidence, slice(start, None)) if start else evidence
        yield from self._follow(rest, watch) if rest else ()

    def _follow(self, evidence: Evidence, until: int) -> Iterator[Finding]:
        for rule in self._live.rules:
            yield from rule.judge(evidence, until)

    def _stretches(self, evidence: Evidence, missed: Ints, upto: Ints) -> Iterator[tuple[int, Stretch]]:
        """Each with the row after the last that was released with it. Those of one release share their `upto`."""
        ends = np.flatnonzero(np.diff(upto, append=-1)) + 1
        for rows in np.split(missed, np.flatnonzero(np.diff(upto[missed])) + 1):
            first, end = int(rows[0]), int(ends[np.searchsorted(ends, rows[0], "right")])
            slot, times = int(evidence.slots[first]), evidence.ts[rows]
            watch, kept = int(evidence.watch[first]), self._recent.of(slot, int(upto[first]))
            yield end, Stretch(slot, watch, times, kept, self._recent.reaches_back_to(slot, times[0]))

    def _point_out_discharged(self, incoming: Incoming) -> Iterator[Finding]:
        rows = np.flatnonzero(self.setups.discharged(incoming.slots))
        for row in rows[np.unique(incoming.slots[rows], return_index=True)[1]].tolist() if len(rows) else ():
            patient, ts = self._states.ids[incoming.slots[row]], int(incoming.ts[row])
            if ts > (self.setups.discharged_ts(patient) or 0) and self._pointed_out.get(patient) != ts // DAY:
                self._pointed_out[patient] = ts // DAY
                yield notices.of_discharged_readings(patient, int(incoming.watch[row]), ts)


def _as_excerpt(readings: Ordered) -> Excerpt:
    return Excerpt.of(readings.ts, np.where(readings.gaps, np.inf, readings.values))
