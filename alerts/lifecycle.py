"""Keeps alerts, as findings, people and timers change them, and after each change has the pager decide."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from pulseward.alerts import paging
from pulseward.alerts.alert import Alert, AlertEvent, Call, Change, Finding, Priority, Turn, Why
from pulseward.alerts.answers import acknowledged, last_answer, untold, withdrawn
from pulseward.alerts.episodes import Awaited, Episodes, absorb, ended, new_alert, span
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.alerts.rebuilding import Rebuilding

_NEWS = (Change.RAISED, Change.WORSENED, Change.REMINDED, Change.HANDED_OVER)


class AlertHistory(Protocol):
    """What the lifecycle needs of a store."""

    def unfinished(self) -> Iterable[Alert]:
        """The alerts that are active or have a timer."""

    def pauses(self) -> Iterable[Mute]: ...

    def get(self, alert_id: str) -> Alert | None: ...

    def of_patients(self, patients: Collection[str], since: int = 0) -> Iterable[Alert]:
        """Their alerts, but for those that cleared before `since`."""


class Changes(NamedTuple):
    events: list[AlertEvent]
    pauses: list[Mute]
    calls: list[Call]


class Lifecycle:
    """`now` is always the wall clock. All that changes for a patient at one moment is decided on together."""

    def __init__(self, history: AlertHistory, policy: Policy, *, escalates: bool) -> None:
        self._history, self.policy, self._escalates = history, policy, escalates
        self.active: dict[str, dict[str, Alert]] = defaultdict(dict)
        """By patient, then by kind."""
        self._unfinished: dict[str, dict[str, Alert]] = defaultdict(dict)
        self._cared_for: dict[str, tuple[Monitoring, str]] = {}
        """The patients who have a team, which may have working hours."""
        self._timers: list[tuple[int, str]] = []
        for alert in history.unfinished():
            self._track(alert)
        self._paused = {mute.patient: mute.until for mute in history.pauses()}
        self._changes = Changes([], [], [])
        self._unsaved: dict[str, Alert] = {}

    def apply(self, findings: Sequence[Finding], wall: Callable[[int], int]) -> None:
        """`wall` turns a finding's tick into the time on the wall."""
        awaited = self._awaited_by([each for each in findings if each.turn is not Turn.ENDED])
        for (tick, patient), found in groupby(sorted(findings, key=_MOMENT), _MOMENT):
            now = wall(tick)
            self.run_timers(now - 1)
            events: dict[str, AlertEvent] = {}
            for finding in found:
                is_end = finding.turn is Turn.ENDED
                if event := self._end(finding) if is_end else self._begin(finding, awaited.take(finding), now):
                    alert, earlier = event.alert, events.get(event.alert.id)
                    if earlier and earlier.change in _NEWS:
                        event = AlertEvent(earlier.change, alert)
                    events[alert.id] = event
                    self._unsaved[alert.id] = alert
                    self._track(alert)
                    awaited.put(alert)
            self._settle(patient, now, *events.values())

    def run_timers(self, now: int) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, patient = heapq.heappop(self._timers)
            if due in map(_DUE, self._unfinished.get(patient, {}).values()):
                # Live, the next wait begins now: a service that was down must not rush through a whole chain.
                self._settle(patient, now if self._escalates else due)

    def acknowledge(self, alert_id: str, seen: int | None, by: str, now: int) -> None:
        """`seen` is the revision that the person had before them, if they said."""
        if (alert := self._get(alert_id, seen)) and not alert.acknowledged:
            self._settle(alert.patient, now, AlertEvent(Change.ACKNOWLEDGED, acknowledged(alert, by, now), by=by))

    def comment(self, alert_id: str, text: str, by: str, now: int) -> None:
        if alert := self._get(alert_id):
            self._settle(alert.patient, now, AlertEvent(Change.COMMENTED, alert, by=by, note=text))

    def judge(self, alert_id: str, seen: int | None, true_alarm: bool | None, by: str, now: int) -> None:
        """Whoever can say whether it was true has seen it. None withdraws the verdict."""
        if true_alarm is not None:
            self.acknowledge(alert_id, seen, by, now)
        if alert := self._get(alert_id, seen):
            note = {True: "true alarm", False: "false alarm", None: "verdict withdrawn"}[true_alarm]
            self._settle(
                alert.patient, now, AlertEvent(Change.JUDGED, replace(alert, true_alarm=true_alarm), False, by, note)
            )

    def mute(self, mute: Mute, alert_id: str | None, seen: int | None, note: str | None, by: str, now: int) -> None:
        """Of one alert, of those of a kind, or of the patient. One that has already run out ends the mute before it."""
        change, until = (Change.MUTED, mute.until) if mute.until > now else (Change.UNMUTED, None)
        if mute.kind is None:
            changes = until or self._paused.get(mute.patient, 0) > now
            alerts = list(self._unfinished[mute.patient].values()) if changes else []
            self._pause(mute.patient, mute.until)
        else:
            chosen = filter(None, [self._get(alert_id, seen)]) if alert_id else self._of_patients([mute.patient])
            chosen = (each for each in chosen if each.kind == mute.kind and (each.open or alert_id or not until))
            alerts = [replace(each, muted_until=until) for each in chosen if until or (each.muted_until or 0) > now]
        self._settle(mute.patient, now, *(AlertEvent(change, alert, False, by, note) for alert in alerts))

    def discharge(self, patient: str, by: str, now: int) -> None:
        self._pause(patient, 0)
        # All at one moment, or closing one could set off a call for the next.
        closed = []
        for alert in self._of_patients([patient]):
            if not alert.withdrawn:
                change = Change.CLEARED if alert.active else Change.UPDATED
                closed.append(AlertEvent(change, withdrawn(alert, "discharged", by, now), False, by, "discharged"))
        self._settle(patient, now, *closed)

    def rebuild(self, patient: str, rebuilding: Rebuilding, were: Sequence[Alert] = ()) -> list[Alert]:
        """Returns the alerts that it has changed, as they were."""
        stored = {alert.id: alert for alert in self._of_patients([patient])}
        events = list(rebuilding.events(stored.values(), were))
        self._settle(patient, rebuilding.now, *events)
        return [stored[event.alert.id] for event in events if event.alert.id in stored]

    def hand_over(self, patient: str, by: str, now: int) -> None:
        """Other people are on call for the patient, and have not been called to anything yet."""
        called = (alert for alert in self._unfinished[patient].values() if alert.page and alert.due_ts)
        anew = (replace(alert, page=None, escalation=0, due_ts=now, why=Why.NEW_TEAM) for alert in called)
        self._settle(patient, now, *(AlertEvent(Change.HANDED_OVER, alert, by=by) for alert in anew))

    def assign(self, patient: str, monitoring: Monitoring, team: str | None) -> None:
        if team is None:
            self._cared_for.pop(patient, None)
        else:
            self._cared_for[patient] = monitoring, team

    def set_policy(self, policy: Policy, now: int) -> None:
        self.policy = policy
        for patient in list(self._unfinished):
            self.reconsider(patient, now)

    def reconsider(self, patient: str, now: int) -> None:
        """What waits for the morning may have changed."""
        if any(alert.unanswered is Priority.MEDIUM for alert in self._unfinished.get(patient, {}).values()):
            self._settle(patient, now)

    def forget(self, patient: str) -> None:
        for each in (self.active, self._unfinished, self._paused, self._cared_for):
            each.pop(patient, None)
        events, pauses, calls = self._changes
        self._changes = Changes(
            [each for each in events if each.alert.patient != patient],
            [each for each in pauses if each.patient != patient],
            [each for each in calls if each.patient != patient],
        )

    def take_changes(self) -> Changes:
        """Since the last call. The caller must put them in the history before it applies more."""
        changes, self._changes, self._unsaved = self._changes, Changes([], [], []), {}
        return changes

    def _awaited_by(self, begun: Sequence[Finding]) -> Awaited:
        """What ends belongs to the active alert, so only what begins needs the earlier ones."""
        awaited, since = Awaited(begun), min((span(each)[0] for each in begun), default=0)
        for alert in self._of_patients({each.patient for each in begun}, since):
            awaited.put(alert)
        return awaited

    def _end(self, finding: Finding) -> AlertEvent | None:
        active = self.active[finding.patient].get(finding.condition.kind)
        if active is None or (alert := ended(active, finding)) is active:
            return None
        return AlertEvent(Change.UPDATED if alert.active else Change.CLEARED, alert)

    def _begin(self, finding: Finding, episodes: Episodes, now: int) -> AlertEvent | None:
        active = self.active[finding.patient].get(finding.condition.kind)
        found = active if active and finding.turn is Turn.BEGAN else episodes.of(finding)
        before = self._unsaved.get(found.id, found) if found else new_alert(finding)
        alert, is_worse, is_back = absorb(before, episodes.clear_of_others(finding, before))
        # What comes back while people are being called to it needs no second call.
        is_news = is_worse or (is_back and not (alert.page and now - alert.paged_ts <= self.policy.escalate_after))
        if is_news and (not found or finding.condition.priority is not Priority.LOW):
            alert = untold(alert, finding.condition.priority, last_answer(before))
            alert.heard_late |= finding.late
            return AlertEvent(Change.WORSENED if found else Change.RAISED, alert)
        alert.revision += is_back
        if alert == before:
            return None
        return AlertEvent(Change.CLEARED if before.active and not alert.active else Change.UPDATED, alert)

    def _settle(self, patient: str, now: int, *happened: AlertEvent) -> None:
        """Decide whether to call, and give each alert that has changed its event."""
        unfinished, paused = self._unfinished[patient], self._paused.get(patient, 0)
        alerts, events, has_news = unfinished.copy(), {}, False
        for each in happened:
            alerts[each.alert.id], events[each.alert.id] = each.alert, each
            has_news |= each.change in _NEWS
        for alert in alerts.values() if self._escalates else ():
            if paging.is_overdue(alert, paused, self.policy, now):
                alerts[alert.id] = replace(untold(alert, Priority.HIGH, None), true_alarm=alert.true_alarm)
        morning = self.policy.closed_until(*self._cared_for[patient], now) if patient in self._cared_for else None
        decision = paging.decide(alerts.values(), paused, self.policy, now, repeats=self._escalates, morning=morning)
        named, others = decision.named, decision.others
        for alert in named:
            event, leads = events.get(alert.id), alert is named[0]
            if event and event.change in _NEWS:
                event = AlertEvent(event.change, alert, leads, event.by, event.note)
            else:
                if event:
                    self._record(event._replace(alert=alert))
                # Those that only come along with another alert's news are not themselves brought up again.
                event = AlertEvent(Change.UPDATED if has_news and not leads else decision.change, alert, leads)
            self._record(event)
            if leads:
                about = event.change, now, alert.unanswered or alert.priority, alert.escalation
                active = [each for each in others if each.active]
                self._changes.calls.append(Call(str(alert.page), patient, *about, named, active))
        for alert in others:
            if event := events.get(alert.id):
                self._record(
                    event if alert is event.alert else AlertEvent(event.change, alert, False, event.by, event.note)
                )
            elif alert != unfinished.get(alert.id):
                self._record(AlertEvent(Change.UPDATED, alert))

    def _pause(self, patient: str, until: int) -> None:
        if until or patient in self._paused:
            self._paused[patient] = until
            self._changes.pauses.append(Mute(patient, None, Priority.HIGH, until))

    def _get(self, alert_id: str, seen: int | None = None) -> Alert | None:
        alert = self._unsaved.get(alert_id) or self._history.get(alert_id)
        return alert if alert and seen in (None, alert.revision) else None

    def _of_patients(self, patients: Collection[str], since: int = 0) -> Iterable[Alert]:
        if not patients:
            return []
        stored = self._history.of_patients(patients, since)
        unsaved = {alert.id: alert for alert in self._unsaved.values() if alert.patient in patients}
        return ({alert.id: alert for alert in stored} | unsaved).values() if unsaved else stored

    def _record(self, event: AlertEvent) -> None:
        self._unsaved[event.alert.id] = event.alert
        self._track(event.alert)
        self._changes.events.append(event)

    def _track(self, alert: Alert) -> None:
        active, unfinished = self.active[alert.patient], self._unfinished[alert.patient]
        before = unfinished.pop(alert.id, None)
        if alert.active:
            active[alert.kind] = unfinished[alert.id] = alert
        elif before and active.get(alert.kind) is before:
            del active[alert.kind]
        if alert.due_ts:
            unfinished[alert.id] = alert
            if before is None or before.due_ts != alert.due_ts:
                heapq.heappush(self._timers, (alert.due_ts, alert.patient))


_MOMENT, _DUE = attrgetter("tick", "patient"), attrgetter("due_ts")
