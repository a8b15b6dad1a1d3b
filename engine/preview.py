"""The alerts that a patient's past would have raised under given limits: the same rules, on a state of their own."""

from pulseward.alerts.alert import Alert, Finding
from pulseward.alerts.evidence import Evidence
from pulseward.alerts.lifecycle import Lifecycle
from pulseward.alerts.limits import ABOUT
from pulseward.alerts.memory_history import MemoryHistory
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.setups import Setups
from pulseward.core.columns import rows_of
from pulseward.core.states import States
from pulseward.engine.batch import Moment
from pulseward.engine.detection.examiner import Examiner
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.engine.retraction.hindsight import as_if_live


class Preview:
    """
    >>> import numpy as np
    >>> from pulseward.core.vitals import NAMES
    >>> now = 1_800_000_000_000
    >>> preview = Preview("p", Policy(), Monitoring(limits={"sbp.above.medium": 150}), now)
    >>> preview.examine(Excerpt(np.array([now - 60_000]), np.where(np.array([NAMES]) == "sbp", 160, np.nan)))
    >>> [alert.reason for alert in preview.alerts(since=0)]
    ['Systolic pressure reached 160 mmHg, above 150']
    """

    def __init__(self, patient: str, policy: Policy, monitoring: Monitoring, now: int) -> None:
        states, self._policy, self._now = States(), policy, now
        setups = Setups(states, policy)
        setups.set_up(patient, monitoring)
        self._examiner = Examiner(states, setups)
        self._rules = [rule for rule in self._examiner.rules if any(each.kind in ABOUT for each in rule.conditions)]
        self._findings: list[Finding] = []
        self._last: Evidence | None = None

    def examine(self, past: Excerpt) -> None:
        """Each part must follow the one before it."""
        for readings in as_if_live(past, Moment(tick=self._now, now=self._now)):
            self._last, _ = self._examiner.evidence(readings, readings.slots)
            self._detect(self._last, 0)

    def alerts(self, since: int) -> list[Alert]:
        """Those that had not cleared before `since`, oldest first."""
        if self._last:
            self._detect(rows_of(self._last, slice(0)), self._now)
        history = MemoryHistory()
        lifecycle = Lifecycle(history, self._policy, escalates=False)
        lifecycle.apply(self._findings, lambda tick: tick)
        history.save(lifecycle.take_changes().events)
        found = (alert for alert in history.alerts.values() if (alert.cleared_ts or since) >= since)
        return sorted(found, key=lambda alert: (alert.raised_ts, alert.kind))

    def _detect(self, evidence: Evidence, until: int) -> None:
        for rule in self._rules:
            self._findings += rule.detect(evidence, until)
