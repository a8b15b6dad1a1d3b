"""Deletes what is older than the site keeps. Each function takes a small bite, so that no commit waits long for it."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, false, select, true, tuple_, update

from pulseward.alerts.delivery.destination import Status
from pulseward.store.records import key_values
from pulseward.store.rhythm.strips import is_in_a_strip
from pulseward.store.tables import (
    alert_events,
    alerts,
    audit,
    calls,
    deliveries,
    mentions,
    refusals,
    retractions,
    rhythms,
    strips,
    waveforms,
)

BITE = 2000
_WHOLE_SINCE = "alerts.whole_since"


def trim_history(connection: Connection, before: int) -> int:
    """Finished pages, refusals, and the events that no person caused. Returns how many rows went."""
    return (
        _bite(
            connection,
            deliveries,
            deliveries.c.status.in_(set(Status) - {Status.SENDING}),
            deliveries.c.due_ts < before,
        )
        + _bite(connection, refusals, refusals.c.ts < before)
        + _bite(connection, alert_events, alert_events.c.ts < before, alert_events.c.by.is_(None), ~_of_open_alert())
    )


def trim_alerts(connection: Connection, before: int) -> int:
    """Only those that are closed, each with its whole timeline."""
    old = connection.scalars(select(alerts.c.id).where(~alerts.c.open, alerts.c.cleared_ts < before).limit(BITE)).all()
    for table in (alert_events, calls, mentions, strips):
        connection.execute(delete(table).where(table.c.alert_id.in_(old)))
    if old:
        key_values.put(connection, _WHOLE_SINCE, max(before, alerts_whole_since(connection)))
    return connection.execute(delete(alerts).where(alerts.c.id.in_(old))).rowcount


def alerts_whole_since(connection: Connection) -> int:
    """No alert or call from this time on has been trimmed, whatever the settings have been."""
    return int(key_values.get(connection, _WHOLE_SINCE, 0))


def trim_audit(connection: Connection, before: int) -> int:
    return _bite(connection, audit, audit.c.ts < before)


def trim_retractions(connection: Connection, before: int) -> int:
    """They hold readings, which are kept no longer than the series."""
    return _bite(connection, retractions, retractions.c.until < before)


def trim_waveforms(connection: Connection, before: int) -> int:
    """By when they came. What an alert keeps is marked, so that it is not looked at with the rest each time."""
    continuous = waveforms.c.spot == false()
    old = select(waveforms.c.id).where(continuous, waveforms.c.kept == false(), waveforms.c.stored_ts < before)
    ids = connection.scalars(old.limit(BITE)).all()
    connection.execute(delete(waveforms).where(waveforms.c.id.in_(ids), ~is_in_a_strip()))
    connection.execute(update(waveforms).where(waveforms.c.id.in_(ids)).values(kept=True))
    return len(ids) or _bite(connection, waveforms, continuous, waveforms.c.kept == true(), ~is_in_a_strip())


def trim_rhythms(connection: Connection, before: int) -> int:
    """Episodes and handheld recordings are kept as long as the series."""
    old = select(rhythms.c.patient, rhythms.c.from_ts).where(rhythms.c.to_ts < before).limit(BITE)
    gone = connection.execute(delete(rhythms).where(tuple_(rhythms.c.patient, rhythms.c.from_ts).in_(old))).rowcount
    return gone + _bite(connection, waveforms, waveforms.c.spot == true(), waveforms.c.ts < before, ~is_in_a_strip())


def _of_open_alert() -> ColumnElement[bool]:
    return select(alerts.c.id).where(alerts.c.id == alert_events.c.alert_id, alerts.c.open).exists()


def _bite(connection: Connection, table: Table, *conditions: ColumnElement[Any]) -> int:
    return connection.execute(
        delete(table).where(table.c.id.in_(select(table.c.id).where(*conditions).limit(BITE)))
    ).rowcount
