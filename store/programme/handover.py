"""What one shift leaves to the next: notes, what has changed, and who has taken over."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, case, delete, func, select

from pulseward.alerts.alert import SYSTEM, Change
from pulseward.store.database import in_parts, upsert
from pulseward.store.records import visibility
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, alert_events, audit, handover_notes, handovers, mutes, patients

NO_TEAM = ""
_ROUTINE = (Change.UPDATED, Change.REMINDED, Change.ESCALATED)
_PAPERWORK = {
    "POST ": "enrolled",
    "PATCH ": "details_changed",
    "POST /import": "details_changed",
    "PATCH /limits": "limits_changed",
    "POST /discharge": "discharged",
    "POST /admit": "admitted",
    "POST /mute": "paused",
    "DELETE /mute": "pause_ended",
}
"""By the audit trail's method, and what follows the patient in its path."""


class Note(NamedTuple):
    text: str
    by: str
    ts: int


class Happening(NamedTuple):
    patient: str
    ts: int
    change: str
    by: str | None
    alert: str | None = None
    kind: str | None = None
    note: str | None = None


class Acceptance(NamedTuple):
    team: str
    by: str
    ts: int
    as_of: int


class Identity(NamedTuple):
    name: str | None = None
    bed: str | None = None
    team: str | None = None


class Scope(NamedTuple):
    """A user's patients, or those of them in one team."""

    user: User
    team: str | None

    def holds(self, patient: ColumnElement[Any]) -> ColumnElement[bool]:
        visible = visibility.visible_to(self.user, patient)
        in_team = select(admissions.c.patient).where(admissions.c.team == self.team)
        return visible & patient.in_(in_team) if self.team else visible


def write_note(connection: Connection, patient: str, note: Note) -> None:
    upsert(connection, handover_notes, [note._asdict() | {"patient": patient}])


def remove_note(connection: Connection, patient: str) -> None:
    connection.execute(delete(handover_notes).where(handover_notes.c.patient == patient))


def notes(connection: Connection, scope: Scope, since: int) -> dict[str, Note]:
    """A note stands until it is removed, or its patient is discharged and it is older than the shift."""
    patient, discharged = handover_notes.c.patient, select(admissions.c.patient).where(admissions.c.discharged)
    stands = (handover_notes.c.ts >= since) | patient.not_in(discharged)
    rows = connection.execute(select(handover_notes).where(scope.holds(patient), stands))
    return {row.patient: Note(row.text, row.by, row.ts) for row in rows}


def pauses(connection: Connection, scope: Scope, now: int) -> dict[str, int]:
    query = select(mutes.c.patient, mutes.c.until).where(mutes.c.until > now, scope.holds(mutes.c.patient))
    return {row.patient: row.until for row in connection.execute(query)}


def changes(connection: Connection, scope: Scope, since: int, most: int) -> list[Happening]:
    """To alerts and to patients' paperwork, newest first."""
    events = alert_events.c
    kind = events.alert["kind"].as_string()
    query = select(events.patient, events.ts, events.change, events.by, events.alert_id, kind, events.note)
    query = query.where(_recent(alert_events, since), events.change.not_in(_ROUTINE), events.patient != SYSTEM)
    rows = connection.execute(query.where(scope.holds(events.patient)).order_by(events.id.desc()).limit(most))
    found = [Happening(*row) for row in rows]

    route = func.replace(audit.c.action, "/api/v1/patients/" + audit.c.patient, "")
    route = func.replace(route, "/api/v1/patients", "")
    # A row of a list either enrols or edits.
    route_or_new = case(((route == "POST /import") & (audit.c.status == 201), "POST "), else_=route)
    done = select(audit.c.patient, audit.c.ts, route_or_new, audit.c.user)
    done = done.join(patients, patients.c.id == audit.c.patient)
    done = done.where(_recent(audit, since), audit.c.status < 300, route.in_(_PAPERWORK), scope.holds(audit.c.patient))
    paperwork = connection.execute(done.order_by(audit.c.id.desc()).limit(most))
    found += [Happening(patient, ts, _PAPERWORK[action], by) for patient, ts, action, by in paperwork]
    return sorted(found, key=lambda each: -each.ts)[:most]


def identities(connection: Connection, wanted: Collection[str]) -> dict[str, Identity]:
    query = select(admissions.c.patient, admissions.c.name, admissions.c.bed, admissions.c.team)
    rows = (row for some in in_parts(wanted) for row in connection.execute(query.where(admissions.c.patient.in_(some))))
    return {patient: Identity(*rest) for patient, *rest in rows}


def accept(connection: Connection, acceptances: Collection[Acceptance]) -> None:
    """Only each user's latest for a team is kept here. The audit trail has them all."""
    upsert(connection, handovers, [each._asdict() for each in acceptances])


def acceptances(connection: Connection, of_teams: Collection[str], since: int) -> list[Acceptance]:
    query = select(handovers).where(handovers.c.team.in_(of_teams), handovers.c.ts >= since)
    return [Acceptance(*row) for row in connection.execute(query.order_by(handovers.c.ts.desc(), handovers.c.team))]


def _recent(table: Table, since: int) -> ColumnElement[bool]:
    """Rows are numbered in order of time, so the older ones need not be read."""
    older = table.alias()
    last_before = select(older.c.id).where(older.c.ts < since).order_by(older.c.id.desc()).limit(1).scalar_subquery()
    return table.c.id > func.coalesce(last_before, 0)
