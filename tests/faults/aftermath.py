"""What a run has left behind, as named sets of facts, and how two runs differ."""

from collections import Counter

import msgspec
import numpy as np
from sqlalchemy import select

from pulseward.alerts.alert import Why
from pulseward.alerts.delivery.destination import Status
from pulseward.core.clock import DAY
from pulseward.core.vitals import NAMES
from pulseward.store import tables
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED

_RECORDS = (
    *(tables.alerts, tables.alert_events, tables.calls, tables.mutes, tables.retractions, tables.reviews),
    *(tables.waveforms, tables.rhythms, tables.strips, tables.loans, tables.admissions, tables.commands),
)
_OF_ARRIVAL = "system", "silent", "unreadable", "device"
"""These alerts are about when readings come, which an outage rightly changes."""


def exactly(database, series, load, ask, pages):
    """All of it, with its times: for runs on a fake clock."""
    with database.reading() as connection:
        facts = {table.name: rows(connection, table) for table in _RECORDS}
        facts["deliveries"] = rows(connection, tables.deliveries, "id", "page", "destination", "content")
        facts["patients"] = rows(connection, tables.patients, "id", "urgency", "forecast", "trend", "since_ts")
        check_pager(connection, [(message_id, msgspec.json.encode(page)) for message_id, page in pages])
    worklist = ask("GET", "worklist?show=all&limit=1000")["items"]
    facts["worklist"] = [fact for row in worklist for fact in _fields(row["patient"], row)]
    return facts | points(series, load)


def apart_from_the_wall_clock(database, series, load, ask, requests):
    """For real runs. A restart takes time, which moves the calls."""
    facts, pages = points(series, load), [(headers["webhook-id"], body) for headers, body in requests]
    with database.reading() as connection:
        check_pager(connection, pages)
        facts["waveforms"] = rows(connection, tables.waveforms, "patient", "ts", "end_ts", "samples", "beats")
        facts["rhythms"], facts["loans"] = rows(connection, tables.rhythms), rows(connection, tables.loans)
        facts["retractions"] = rows(connection, tables.retractions, "patient", "since", "until", "readings")
    alerts = [each for each in ask("GET", "alerts?limit=1000")["items"] if each["kind"] not in _OF_ARRIVAL]
    facts["alerts"] = [
        (each["patient"], each["kind"], name, each[name])
        for each in alerts
        for name in ("priority", "onset_ts", "cleared_ts", "acknowledged", "retracted")
        # A retraction closes an alert by the wall clock.
        if not (name == "cleared_ts" and each["retracted"])
    ]
    # A medium alert may wait 10 minutes to share a call, so it depends on the pace whether one has named it yet.
    facts["calls"] = [
        (each["patient"], each["kind"], "delivered" if each["paging"] == Why.SHARES.words else each["delivery"])
        for each in alerts
    ]
    facts["worklist"] = [
        fact
        for row in ask("GET", "worklist?show=all&limit=1000")["items"]
        for name in ("reasons", "trend", "days_with_readings", "last_reading_ts")
        for fact in _fields(f"{row['patient']} {name}", row[name])
    ]
    return facts


def check_pager(connection, taken):
    """Every page arrived, unless it was answered or replaced while it waited. A repeat has the same id and words."""
    sent = {f"msg_{row.page}_{row.id}": row.status for row in connection.execute(select(tables.deliveries))}
    arrived = Counter(message_id for message_id, _ in set(taken))
    assert set(arrived.values()) == {1}, "a page was repeated with other words"
    assert set(sent.values()) <= {Status.DELIVERED, Status.OBSOLETE}, "a page is still waiting"
    assert {each for each, status in sent.items() if status == Status.DELIVERED} <= arrived.keys() <= sent.keys()


def rows(connection, table, *columns):
    def name(row):
        return " ".join(str(getattr(row, key)) for key in ("patient", "kind", "id") if key in row._fields)

    query = select(*(table.c[name] for name in columns)) if columns else select(table)
    return [fact for row in connection.execute(query) for fact in _fields(name(row), row._asdict())]


def points(series, load):
    facts, period = {}, (load.start - 30 * DAY, load.start + DAY)
    for measurement, fields in (MEASUREMENTS | {RETRACTED: NAMES}).items():
        facts[measurement] = []
        for patient in load.patients:
            found = series.read(measurement, patient, fields, *period, None, 100_000)
            facts[measurement] += (
                (patient, int(found.ts[row]), fields[column], float(found.values[row, column]))
                for row, column in np.argwhere(~np.isnan(found.values))
            )
    return facts


def differences(undisturbed, disturbed):
    """In words, with the first few of each kind."""
    said = []
    for name in undisturbed:
        expected, found = Counter(undisturbed[name]), Counter(disturbed[name])
        for word, some in (("lost", expected - found), ("gained", found - expected)):
            if some:
                said.append(f"{name}: {some.total()} of {expected.total()} {word}")
                said += (f"    {str(each)[:200]}" for each in list(some)[:4])
    return "\n".join(said)


def _fields(name, value):
    """One fact for each, so that a difference names its field."""
    if isinstance(value, dict):
        return [fact for key, each in value.items() for fact in _fields(f"{name} {key}", each)]
    return [(name, repr(value))]
