"""Takes a batch to all the rules, and gives what they find."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pulseward.alerts import notices
from pulseward.alerts.alert import Alert, Finding
from pulseward.alerts.evidence import Evidence, Rhythms
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.rules.arrhythmia import Arrhythmia, PastArrhythmia
from pulseward.alerts.rules.devices import Devices
from pulseward.alerts.rules.early_warning import EarlyWarning
from pulseward.alerts.rules.rule import Rule
from pulseward.alerts.rules.silence import Silence
from pulseward.alerts.rules.stopped_ecg import StoppedEcg
from pulseward.alerts.setups import Setups
from pulseward.core.clock import DAY, EARLIEST, LATEST, SECOND
from pulseward.core.columns import Ints, joined, rows_of
from pulseward.core.states import States
from pulseward.engine.detection.examiner import Examiner
from pulseward.engine.detection.recent import MOST_AT_ONCE, Incoming, Recent
from pulseward.engine.detection.review import Review, Stretch
from pulseward.engine.detection.showing import arrivals_of, incoming_of, outlook_of
from pulseward.engine.stages.hearing import Heard
from pulseward.engine.stages.scoring import Scored

_DRIFT = 10 * SECOND
"""An absence ends by the wall clock, however long the timer clock has stood still."""


class Detector:
    def __init__(self, states: States, policy: Policy) -> None:
        self._states, self.setups = states, Setups(states, policy)
        self.recent, self.live = Recent(states), Examiner(states, self.setups)
        self.silence, self._devices = Silence(states, self.setups), Devices(states, self.setups)
        self.warning = EarlyWarning(states, self.setups)
        self._arrhythmia, self._past_arrhythmia = Arrhythmia(states, self.setups), PastArrhythmia(states, self.setups)
        self._stopped_ecg = StoppedEcg(states, self.setups)
        self._rules: list[Rule[Any]] = [
            *self.live.rules,
            self._arrhythmia,
            self._stopped_ecg,
            self.silence,
            self._devices,
            self.warning,
        ]
        self._pointed_out: dict[str, int] = {}
        """The day of a discharged patient's last notice. Each repeat would be looked up among the stored alerts."""
        self._behind = LATEST
        """How far the timer clock was behind the wall when absences were last set on it."""

    def detect(self, scored: Scored) -> list[Finding]:
        """What the readings show, and every timer up to the batch's end."""
        incoming, (tick, now) = incoming_of(scored), scored.batch.end
        findings: list[Finding] = []
        count = len(incoming.slots)
        for start in range(0, max(count, 1), MOST_AT_ONCE):
            end = start + MOST_AT_ONCE
            after = (now, tick) if end >= count else (int(incoming.arrival[end - 1]), int(incoming.tick[end - 1]))
            findings += self._examine(rows_of(incoming, slice(start, end)), *after)
        arrivals = arrivals_of(scored, incoming.in_step)
        self._devices.names = scored.batch.readings.device_names
        if abs(now - tick - self._behind) > _DRIFT:
            self._behind = now - tick
            self.silence.excuse(np.arange(len(self._states)), tick, now)
        findings += self.silence.detect(arrivals, tick)
        findings += self._devices.detect(arrivals, tick)
        findings += self.warning.detect(outlook_of(scored, arrivals), tick)
        return [*self._of_monitored(findings), *self._point_out_discharged(incoming)]

    def detect_arrhythmias(self, heard: Heard) -> list[Finding]:
        batch, findings = heard.batch, list[Finding]()
        if batch.segments:
            self.expect([each.patient for each in batch.segments], *batch.end)
        for rule, rhythms in ((self._arrhythmia, heard.rhythms), (self._past_arrhythmia, heard.past_rhythms)):
            findings += (finding for each in rhythms for finding in rule.detect(each, batch.last_tick))
        if heard.has_ecg:
            findings += self._stopped_ecg.detect(joined([Rhythms.none(), *heard.rhythms]), batch.last_tick)
        for recording, verdict in heard.spots:
            (known_af,) = self.setups.has_known_af(self._states.slots([recording.patient]))
            findings += notices.of_recording(recording, verdict.rhythm, batch.last_tick, known_af=known_af)
        return self._of_monitored(findings)

    def set_policy(self, policy: Policy, tick: int, now: int) -> None:
        self.setups.set_policy(policy)
        self.expect([patient for patient in self._states.ids if patient], tick, now)

    def set_up(self, patient: str, monitoring: Monitoring, tick: int, now: int, *, readmitted: bool) -> None:
        self.setups.set_up(patient, monitoring)
        if readmitted:
            # The rules went on while nobody was told, so what holds now must be found again.
            for rule in self._rules:
                rule.restart(self._states.slot(patient))
        self.silence.expect(self._states.slots([patient]), tick, now, afresh=readmitted)
        self.silence.excuse(self._states.slots([patient]), tick, now)

    def expect(self, patients: Sequence[str], tick: int, now: int) -> None:
        """Start the wait for these patients' readings, unless it is running."""
        self.silence.expect(self._states.slots(patients), tick, now)

    def erase(self, patient: str) -> None:
        """Their rows of every stage's tables go too."""
        self.recent.forget(self._states.slot(patient), EARLIEST, LATEST)
        self.setups.monitoring.pop(patient, None)
        self._pointed_out.pop(patient, None)
        self._states.remove(patient)

    def resume(self, active: Iterable[Alert], slot: int | None = None) -> None:
        """The stored alerts decide which conditions hold, even if the limits or the readings have since changed."""
        holding = [
            (self._states.slot(alert.patient), name)
            for alert in active
            if alert.kind != "system"
            for name in alert.holding
        ]
        for rule in self._rules:
            rule.resume(holding, slot)

    def _of_monitored(self, findings: list[Finding]) -> list[Finding]:
        return [finding for finding in findings if self.setups.discharged_ts(finding.patient) is None]

    def _examine(self, incoming: Incoming, now: int, tick: int) -> Iterator[Finding]:
        rest: Evidence | None = None
        for readings, upto in self.recent.admit(incoming, now, tick):
            yield from self._advance(rest, 0) if rest else ()
            evidence, missed = self.live.evidence(readings, readings.slots)
            start = 0
            if missed.any():
                ends, stretches = zip(*self._stretches(evidence, np.flatnonzero(missed), upto), strict=True)
                review = Review(stretches, self.setups, self.live)
                for place, (end, stretch) in enumerate(zip(ends, stretches, strict=True)):
                    if review.has_found(place):
                        yield from self._advance(rows_of(evidence, slice(start, end)), 0)
                        start = end
                    yield from review.merge(place, self._states.ids[stretch.slot])
            rest = rows_of(evidence, slice(start, None)) if start else evidence
        yield from self._advance(rest, tick) if rest else ()

    def _advance(self, evidence: Evidence, until: int) -> Iterator[Finding]:
        for rule in self.live.rules:
            yield from rule.detect(evidence, until)

    def _stretches(self, evidence: Evidence, missed: Ints, upto: Ints) -> Iterator[tuple[int, Stretch]]:
        """Each with the row after the last that was released with it. Those of one release share their `upto`."""
        ends = np.flatnonzero(np.diff(upto, append=-1)) + 1
        for rows in np.split(missed, np.flatnonzero(np.diff(upto[missed])) + 1):
            first, end = int(rows[0]), int(ends[np.searchsorted(ends, rows[0], "right")])
            slot, times = int(evidence.slots[first]), evidence.ts[rows]
            tick, kept = int(evidence.tick[first]), self.recent.of(slot, int(upto[first]))
            yield end, Stretch(slot, tick, times, kept, self.recent.reaches_back_to(slot, times[0]))

    def _point_out_discharged(self, incoming: Incoming) -> Iterator[Finding]:
        rows = np.flatnonzero(self.setups.discharged(incoming.slots))
        for row in rows[np.unique(incoming.slots[rows], return_index=True)[1]].tolist() if len(rows) else ():
            patient, ts = self._states.ids[incoming.slots[row]], int(incoming.ts[row])
            left = self.setups.discharged_ts(patient) or 0
            if ts > left and self._pointed_out.get(patient) != ts // DAY:
                self._pointed_out[patient] = ts // DAY
                yield notices.of_discharged_readings(patient, left, int(incoming.tick[row]), ts)
