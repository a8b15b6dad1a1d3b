"""Takes a batch to all the rules, and gives what they find."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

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
from pulseward.ingest.recent import MOST_AT_ONCE, Incoming, Recent
from pulseward.ingest.review import Review, Stretch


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

    def retract(self, patient: str, since: int, until: int, latest: Floats) -> set[str]:
        """`latest` is what is left of their values. Returns the conditions whose last sign was among the retracted."""
        slot = self._states.slot(patient)
        self._recent.forget(slot, since, until)
        self._live.latest.put(np.array([slot]), latest[None])
        for rule in self._live.rules:
            rule.forget(slot, since, until)
        return self._restart(slot, since, until, [*self._live.rules, self._warning])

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

    def _examine(self, incoming: Incoming, now: int, watch: int) -> Iterator[Finding]:
        readings, upto = self._recent.admit(incoming, now, watch)
        evidence, missed = self._live.evidence(readings, readings.slots)
        start = 0
        if missed.any():
            ends, stretches = zip(*self._stretches(evidence, np.flatnonzero(missed), upto), strict=True)
            review = Review(stretches, self.setups)
            for place, (end, stretch) in enumerate(zip(ends, stretches, strict=True)):
                if review.has_found(place):
                    yield from self._follow(rows_of(evidence, slice(start, end)), 0)
                    start = end
                yield from review.merge(place, self._states.ids[stretch.slot], self._live)
        yield from self._follow(rows_of(evidence, slice(start, None)), watch)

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
            latest = self._live.latest.as_of(slot, watch)
            yield end, Stretch(slot, watch, int(times.min()), int(times.max()), kept, latest)

    def _point_out_discharged(self, incoming: Incoming) -> Iterator[Finding]:
        rows = np.flatnonzero(self.setups.discharged(incoming.slots))
        for row in rows[np.unique(incoming.slots[rows], return_index=True)[1]].tolist() if len(rows) else ():
            patient, ts = self._states.ids[incoming.slots[row]], int(incoming.ts[row])
            if ts > (self.setups.discharged_ts(patient) or 0) and self._pointed_out.get(patient) != ts // DAY:
                self._pointed_out[patient] = ts // DAY
                yield notices.of_discharged_readings(patient, int(incoming.watch[row]), ts)
