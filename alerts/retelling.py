"""What the rules find when they go over a patient's past again, as episodes to hold against the stored alerts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pulseward.alerts.alert import ONE_EPISODE, Alert, Finding, Held, Turn
from pulseward.alerts.episodes import absorb, new_alert, span
from pulseward.core.clock import LATEST


class Episode(NamedTuple):
    alert: Alert
    findings: list[Finding]

    def meets(self, alert: Alert) -> bool:
        """Whether it has a sign within that alert's time. A silence that holds is its own sign."""
        own = self.alert
        last = LATEST if own.active and own.kind == "silent" else max(held.last for held in own.conditions.values())
        return start_of(own) <= (alert.cleared_ts or LATEST) and start_of(alert) <= max(last, own.raised_ts)


class Account(NamedTuple):
    """What was found in the time of one alert."""

    conditions: dict[str, Held]
    news: dict[str, int]
    """When each condition was last news."""
    raised_ts: int | None


class Retelling:
    def __init__(self, findings: Iterable[Finding], holding: Mapping[str, int]) -> None:
        """`holding` has the last sign of each condition that still holds, which no finding gives."""
        self.holding = holding
        self.episodes: dict[str, list[Episode]] = defaultdict(list)
        for finding in findings:
            episodes = self.episodes[finding.condition.kind]
            if not episodes or (
                finding.turn is Turn.BEGAN and (episodes[-1].alert.cleared_ts or LATEST) < span(finding)[0]
            ):
                episodes.append(Episode(new_alert(finding), []))
            episodes[-1].findings.append(finding)
            episodes[-1] = episodes[-1]._replace(alert=absorb(episodes[-1].alert, finding).alert)
        for *_, (alert, _) in self.episodes.values():
            alert.conditions = self._up_to_date(alert)

    def of(self, alert: Alert, since: int, until: int) -> Account:
        """Alerts are never joined or split, so it takes all episodes that it meets, as far as its neighbours."""
        findings = [each for episode in self.episodes[alert.kind] if episode.meets(alert) for each in episode.findings]
        if not findings:
            return Account({}, {}, None)
        folded, news = new_alert(findings[0]), dict[str, int]()
        for finding in findings:
            if finding.turn is Turn.ENDED or finding.ts < until:
                folded, is_worse, is_back = absorb(folded, finding)
                news |= {finding.condition.name: finding.ts} if is_worse or is_back else {}
        conditions = {
            name: held if held.since > since else replace(held, since=alert.onset_ts)
            for name, held in self._up_to_date(folded).items()
            if held.last > since or not held.ended
        }
        return Account(conditions, news, folded.raised_ts if folded.raised_ts > since else alert.raised_ts)

    def _up_to_date(self, alert: Alert) -> dict[str, Held]:
        return {
            name: held if held.ended else replace(held, last=self.holding.get(name, held.last))
            for name, held in alert.conditions.items()
        }

    def apart_from(self, kind: str, alerts: Sequence[Alert]) -> list[Episode]:
        return [episode for episode in self.episodes[kind] if not any(map(episode.meets, alerts))]


def start_of(alert: Alert) -> int:
    """Not simply its onset, which for a gain in weight may lie within the alert before."""
    return max(alert.onset_ts, alert.raised_ts - ONE_EPISODE)
