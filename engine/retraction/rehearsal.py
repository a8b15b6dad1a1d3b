"""Tries a retraction on an engine of its own, to count what it would do."""

from collections.abc import Iterable

from pulseward.alerts.alert import Alert, AlertEvent, Change
from pulseward.alerts.memory_history import MemoryHistory
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.core.readings import Readings
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Retract
from pulseward.engine.engine import Engine, Setup


def alerts_changed_by(
    command: Retract, alerts: Iterable[Alert], policy: Policy, monitoring: Monitoring, now: int
) -> list[Alert]:
    history = MemoryHistory()
    history.save(AlertEvent(Change.RAISED, alert) for alert in alerts)
    engine = Engine(history, Setup(policy, {command.patient: monitoring}, escalates=False))
    engine.resume()
    ((_, taken),) = engine.step(Batch.at(now, now, Readings.none(), commands=[command])).retractions
    return taken.alerts
