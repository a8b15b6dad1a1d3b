"""Alerts that are kept in memory only, as in a backtest."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from pulseward.alerts.alert import Alert, AlertEvent
from pulseward.alerts.paging import Mute


class MemoryHistory:
    def __init__(self) -> None:
        self.alerts: dict[str, Alert] = {}
        self._by_patient: dict[str, dict[str, Alert]] = defaultdict(dict)
        self._pauses: list[Mute] = []

    def save(self, events: Iterable[AlertEvent], pauses: Iterable[Mute] = ()) -> None:
        self._pauses += pauses
        for event in events:
            alert = event.alert
            self.alerts[alert.id] = self._by_patient[alert.patient][alert.id] = alert

    def unfinished(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if alert.active or alert.due_ts]

    def pauses(self) -> list[Mute]:
        return self._pauses

    def get(self, alert_id: str) -> Alert | None:
        return self.alerts.get(alert_id)

    def of_patients(self, patients: Collection[str], since: int = 0) -> list[Alert]:
        alerts = (alert for patient in patients for alert in self._by_patient.get(patient, {}).values())
        return [alert for alert in alerts if (alert.cleared_ts or since) >= since]
