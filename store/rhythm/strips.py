"""The moments around which a patient's waveform is kept for as long as an alert."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, select

from pulseward.alerts.alert import AlertEvent, Change
from pulseward.core.clock import SECOND
from pulseward.store.database import insert_new
from pulseward.store.tables import strips, waveforms

REACH = 30 * SECOND
"""To either side."""
_LETHAL = frozenset({"vt", "vf", "asystole"})
KINDS = _LETHAL | {"af", "pause", "unreadable", "bradycardia", "tachycardia", "event"}


def note(connection: Connection, events: Sequence[AlertEvent]) -> None:
    """An alert's onset, and each later moment at which it was news or a lethal rhythm came back."""
    rows = []
    for change, alert, *_ in events:
        if alert.kind in KINDS and change in (Change.RAISED, Change.WORSENED, Change.UPDATED):
            moments = {held.since for held in alert.conditions.values()}
            last = max(held.last for held in alert.conditions.values())
            # A return while people are being called is no news, but it is another episode.
            if change is Change.WORSENED or (alert.kind in _LETHAL and last > alert.onset_ts + REACH):
                moments.add(last)
            rows += [{"alert_id": alert.id, "ts": ts, "patient": alert.patient} for ts in moments]
    insert_new(connection, strips, rows)


def moments(connection: Connection, alert_id: str) -> list[int]:
    return list(connection.scalars(select(strips.c.ts).where(strips.c.alert_id == alert_id).order_by(strips.c.ts)))


def is_in_a_strip() -> ColumnElement[bool]:
    """Of a row of `waveforms`."""
    near = strips.c.ts.between(waveforms.c.ts - REACH, waveforms.c.end_ts + REACH)
    return select(strips.c.ts).where(strips.c.patient == waveforms.c.patient, near).exists()
