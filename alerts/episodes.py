"""One episode, one alert: which alert a finding belongs to, and what it changes there."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from hashlib import blake2b
from operator import attrgetter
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
    """One patient's alerts of one kind, in order of clearing, so that an upload of many episodes finds each quickly."""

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

    def clear_of_others(self, finding: Finding, alert: Alert) -> Finding:
        """Two alerts are never joined, so what reaches back from one into the one before stops where that cleared."""
        place = bisect_left(self._ends, (alert.onset_ts + 1, ""))
        cleared, other = self._ends[place - 1] if place else (0, alert.id)
        if other == alert.id or finding.since > cleared or self._alerts[other].withdrawn:
            return finding
        return finding._replace(since=alert.onset_ts, ts=max(finding.ts, alert.raised_ts))


class Awaited:
    """The episodes that some findings will ask for, each kept only until the last of them has."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._to_come = Counter(map(attrgetter("patient", "condition.kind"), findings))
        self._episodes: dict[tuple[str, str], Episodes] = defaultdict(Episodes)

    def put(self, alert: Alert) -> None:
        if (key := (alert.patient, alert.kind)) in self._to_come:
            self._episodes[key].put(alert)

    def take(self, finding: Finding) -> Episodes:
        key = finding.patient, finding.condition.kind
        if others := self._to_come.pop(key) - 1:
            self._to_come[key] = others
            return self._episodes[key]
        return self._episodes.pop(key, None) or Episodes()


def span(finding: Finding) -> tuple[int, int]:
    return finding.joins or (finding.since - ONE_EPISODE, max(finding.ts, finding.until) + ONE_EPISODE)


def new_alert(finding: Finding) -> Alert:
    """With no condition yet."""
    name, kind, priority, _ = finding.condition
    # The id follows from the facts, so the same readings give the same alerts on any machine.
    identity = f"{finding.patient} {name} {finding.since} {finding.ts} {finding.turn}"
    alert_id = blake2b(identity.encode(), digest_size=8).hexdigest()
    return Alert(alert_id, finding.patient, kind, priority, "", finding.since, finding.ts, late=finding.late)


def ended(alert: Alert, finding: Finding) -> Alert:
    """The alert itself, if the condition did not hold."""
    held = alert.conditions.get(finding.condition.name)
    if held is None or held.ended is not None:
        return alert
    held = replace(held, last=max(held.last, finding.last), ended=max(finding.ts, finding.last, alert.raised_ts))
    return with_conditions(alert, alert.conditions | {finding.condition.name: held})


def absorb(alert: Alert, finding: Finding) -> Absorbed:
    if finding.turn is Turn.ENDED:
        return Absorbed(ended(alert, finding), is_worse=False, is_back=False)
    name, _, priority, direction = finding.condition
    held = alert.conditions.get(name)
    since, last = finding.since or finding.ts, finding.last or finding.until or finding.ts
    said = Held(priority, finding.reason, direction, finding.grade, finding.grade, since, last, finding.until or None)
    others = alert.conditions.values()
    is_spoken_for = bool(others) and any(outranks(other, said) and (other.ended or LATEST) >= since for other in others)
    said, is_worse, is_back = _merged(held, said, finding.rose_from) if held else (said, True, False)
    alert = with_conditions(alert, alert.conditions | {name: said})
    alert.priority = priority if priority.rank > alert.priority.rank else alert.priority
    alert.onset_ts, alert.raised_ts = min(alert.onset_ts, since), min(alert.raised_ts, finding.ts)
    alert.late &= finding.late
    return Absorbed(alert, is_worse and not is_spoken_for, is_back and priority is Priority.HIGH)


def with_conditions(alert: Alert, conditions: dict[str, Held]) -> Alert:
    if len(conditions) == 1:
        (only,) = conditions.values()
        return replace(alert, conditions=conditions, cleared_ts=only.ended or None, reason=only.reason)
    cleared = max([each.ended or LATEST for each in conditions.values()])
    reason = _reason(conditions.values())
    return replace(alert, conditions=conditions, cleared_ts=None if cleared == LATEST else cleared, reason=reason)


def _merged(held: Held, said: Held, rose_from: float | None) -> tuple[Held, bool, bool]:
    """Also whether it is worse, and whether it is a spell that was not known. The past never ends what holds now."""
    is_later = held.ended is not None and said.last > (held.last if said.ended else held.ended)
    is_back = said.last < held.since or (is_later and (not said.ended or said.since > held.last))
    # A rise that is seen to happen counts from where it began. Anything else may be what was told already.
    lowest = min(held.grade, said.grade if is_back else held.grade if rose_from is None else rose_from)
    is_worse = said.grade >= (held.peak if rose_from is None else lowest) + 1 - 1e-3
    ended = said.ended if is_later or not said.ended else held.ended
    if said.ended and held.ended and said.last == held.last:
        ended = min(said.ended, held.ended)
    reason = said.reason if is_worse or is_back or said.grade > held.peak else held.reason
    grade, peak = said.grade if is_worse else lowest, max(held.peak, said.grade)
    since, last = min(held.since, said.since), max(held.last, said.last) if rose_from is None else held.last
    return Held(held.priority, reason, held.direction, grade, peak, since, last, ended), is_worse, is_back


def outranks(graver: Held, milder: Held) -> bool:
    return (
        bool(graver.direction) and graver.direction == milder.direction and graver.priority.rank > milder.priority.rank
    )


def _reason(conditions: Collection[Held]) -> str:
    """What holds, and then what did. Nothing that a graver condition says as well."""
    newest = max([each.since if each.ended else LATEST for each in conditions])
    worth_saying = []
    for place, one in enumerate(conditions):
        for other in conditions:
            if other is not one and (other.ended is None or one.ended is not None) and outranks(other, one):
                break
        else:
            worth_saying.append(((one.ended or LATEST) < newest, -one.priority.rank, place, one.reason))
    said: dict[str, str] = {}
    for is_past, _, _, reason in sorted(worth_saying):
        said.setdefault(reason, f"earlier: {reason}" if said and is_past else reason)
    return "; ".join(said.values())


def _end(alert: Alert) -> tuple[int, str]:
    return alert.cleared_ts or LATEST, alert.id
