"""One episode, one alert: which alert a finding belongs to, and what it changes there."""

from bisect import bisect_left, insort
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from pulseward.alerts.alert import ONE_EPISODE, Alert, Finding, Held, Priority, Turn
from pulseward.core.clock import LATEST


class Absorbed(NamedTuple):
    alert: Alert
    is_worse: bool
    """Whether the condition is new to the alert, or has gone a step further."""
    is_back: bool
    """Whether a high condition has returned."""


class Episodes:
    """One patient's alerts of one kind, in order of onset, so that an upload of many episodes finds each quickly."""

    def __init__(self) -> None:
        self._alerts: dict[str, Alert] = {}
        self._ends: list[tuple[int, str]] = []

    def put(self, alert: Alert) -> None:
        before, self._alerts[alert.id] = self._alerts.get(alert.id), alert
        if before is None or before.cleared_ts != alert.cleared_ts:
            if before:
                del self._ends[bisect_left(self._ends, _end(before))]
            insort(self._ends, _end(alert))

    def of(self, finding: Finding) -> Alert | None:
        """The earliest that the finding continues or repeats."""
        since, until = span(finding)
        for place in range(bisect_left(self._ends, (since, "")), len(self._ends)):
            alert = self._alerts[self._ends[place][1]]
            if not alert.withdrawn or (alert.withdrawn == "discharged" and finding.turn is Turn.PASSED):
                return alert if alert.onset_ts <= until else None
        return None


def span(finding: Finding) -> tuple[int, int]:
    return finding.joins or (finding.since - ONE_EPISODE, max(finding.ts, finding.until) + ONE_EPISODE)


def new_alert(finding: Finding) -> Alert:
    """With no condition yet."""
    name, kind, priority, _ = finding.condition
    # The id follows from the facts, so the same readings give the same alerts on any machine.
    identity = f"{finding.patient} {name} {finding.since} {finding.ts} {finding.turn}"
    alert_id = blake2b(identity.encode(), digest_size=8).hexdigest()
    return Alert(alert_id, finding.patient, kind, priority, "", finding.since, finding.ts, late=finding.late)


def absorb(alert: Alert, finding: Finding) -> Absorbed:
    name, _, priority, direction = finding.condition
    held = alert.conditions.get(name)
    if finding.turn is Turn.ENDED:
        if held and held.ended is None:
            ended = max(finding.ts, finding.last, alert.raised_ts)
            alert = _with(alert, name, replace(held, last=max(held.last, finding.last), ended=ended))
        return Absorbed(alert, is_worse=False, is_back=False)
    last, until = finding.last or finding.until or finding.ts, finding.until or None
    said = Held(priority, finding.reason, direction, finding.grade, finding.grade, last, until)
    is_back = bool(held and held.ended and priority is Priority.HIGH and finding.ts > held.ended)
    is_worse = held is None or finding.grade >= (held.peak if until else held.grade) + 1 - 1e-3
    others = alert.conditions.values()
    is_spoken_for = any(_outranks(other, said) and (other.ended or LATEST) >= finding.since for other in others)
    alert = _with(alert, name, _merged(held, said, is_news=is_worse or is_back) if held else said)
    alert.priority = priority if priority.rank > alert.priority.rank else alert.priority
    alert.onset_ts, alert.raised_ts = min(alert.onset_ts, finding.since or finding.ts), min(alert.raised_ts, finding.ts)
    alert.late &= finding.late
    return Absorbed(alert, is_worse and not is_spoken_for, is_back)


def _with(alert: Alert, name: str, held: Held) -> Alert:
    conditions = alert.conditions | {name: held}
    cleared = max([each.ended or LATEST for each in conditions.values()])
    reason = _reason(list(conditions.values()))
    return replace(alert, conditions=conditions, cleared_ts=None if cleared == LATEST else cleared, reason=reason)


def _merged(held: Held, said: Held, *, is_news: bool) -> Held:
    """What is said of the past never ends what holds now."""
    is_current = said.ended is None or (held.ended is not None and said.last >= held.last)
    if is_current and said.ended is not None and said.last == held.last:
        said = replace(said, ended=min(said.ended, held.ended or said.ended))
    return replace(
        held,
        reason=said.reason if is_news or said.ended is None or said.peak > held.peak else held.reason,
        grade=said.grade if is_news else held.grade,
        peak=max(held.peak, said.peak),
        last=max(held.last, said.last),
        ended=said.ended if is_current else held.ended,
    )


def _outranks(graver: Held, milder: Held) -> bool:
    return (
        bool(graver.direction) and graver.direction == milder.direction and graver.priority.rank > milder.priority.rank
    )


def _reason(conditions: list[Held]) -> str:
    """What holds, and then what did. Nothing that a graver condition says as well."""
    if len(conditions) == 1:
        return conditions[0].reason
    said: dict[str, bool] = {}
    for one in sorted(conditions, key=lambda each: (each.ended is not None, -each.priority.rank)):
        for other in conditions:
            if _outranks(other, one) and (other.ended is None or one.ended is not None):
                break
        else:
            said.setdefault(one.reason, one.ended is None)
    is_active = any(said.values())
    return "; ".join(["earlier: " * (is_active and not holds) + reason for reason, holds in said.items()])


def _end(alert: Alert) -> tuple[int, str]:
    return alert.cleared_ts or LATEST, alert.id
