"""One episode, one alert: which alert a finding belongs to, and what it changes there."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from hashlib import blake2b

from msgspec.structs import replace

from pulseward.alerts.alert import ONE_EPISODE, Alert, Finding, Held, Priority, Turn
from pulseward.core.clock import LATEST


class Episodes:
    """One patient's alerts of one kind, in order of onset, so that an upload of many episodes finds each quickly."""

    def __init__(self, alerts: Iterable[Alert] = ()) -> None:
        self._alerts: dict[str, Alert] = {}
        self._ends: list[tuple[int, str]] = []
        for alert in alerts:
            self.put(alert)

    def put(self, alert: Alert) -> None:
        if before := self._alerts.get(alert.id):
            del self._ends[bisect_left(self._ends, _end(before))]
        self._alerts[alert.id] = alert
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


def absorb(alert: Alert, finding: Finding) -> tuple[Alert, bool, bool]:
    """The alert with the finding in it; whether that is news; and whether it is only a high condition that is back."""
    name, _, priority, direction = finding.condition
    held, news, is_back = alert.conditions.get(name), False, False
    if finding.turn is Turn.ENDED:
        if held is None or held.ended is not None:
            return alert, False, False
        held = replace(held, last=max(held.last, finding.last), ended=max(finding.ts, finding.last, alert.raised_ts))
    else:
        last, ended = (
            finding.last or finding.until or finding.ts,
            finding.until if finding.turn is Turn.PASSED else None,
        )
        said = Held(priority, finding.reason, direction, finding.grade, finding.grade, last, ended)
        if held is None:
            held, news = said, True
        else:
            is_back = priority is Priority.HIGH and held.ended is not None and finding.ts > held.ended
            news = finding.grade >= (held.grade if ended is None else held.peak) + 1 - 1e-3
            held = _merged(held, said, is_news=news or is_back)
        if any(
            _outranks(other, said) and (other.ended or LATEST) >= finding.since for other in alert.conditions.values()
        ):
            news = False
        alert = replace(
            alert,
            priority=max(alert.priority, priority, key=_rank),
            onset_ts=min(alert.onset_ts, finding.since or finding.ts),
            raised_ts=min(alert.raised_ts, finding.ts),
            late=alert.late and finding.late,
        )
    conditions = alert.conditions | {name: held}
    ends = [each.ended for each in conditions.values() if each.ended is not None]
    cleared = max(ends) if len(ends) == len(conditions) else None
    alert = replace(alert, conditions=conditions, cleared_ts=cleared, reason=_reason(list(conditions.values())))
    return alert, news or is_back, is_back and not news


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
    said = [
        one
        for one in conditions
        if not any(_outranks(other, one) and (other.ended is None or one.ended is not None) for other in conditions)
    ]
    is_active = any(each.ended is None for each in said)
    said.sort(key=lambda each: (each.ended is not None, -each.priority.rank))
    words = {each.reason: "earlier: " * (is_active and each.ended is not None) for each in reversed(said)}
    return "; ".join(words[reason] + reason for reason in dict.fromkeys(each.reason for each in said))


def _end(alert: Alert) -> tuple[int, str]:
    return alert.cleared_ts or LATEST, alert.id


def _rank(priority: Priority) -> int:
    return priority.rank
