"""The contract of the record store, on SQLite and on PostgreSQL."""

import random
import uuid
from threading import Thread

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace

from pulseward.alerts.alert import Alert, AlertEvent, Call, Change, Priority
from pulseward.alerts.delivery.destination import Attempt, Destination, Status
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.core.errors import Refusal, UserError
from pulseward.core.roles import Role
from pulseward.engine import commands
from pulseward.engine.records import WorkUp
from pulseward.store import log, retention
from pulseward.store.database import Database
from pulseward.store.records import (
    admissions,
    alerts,
    audit,
    command_queue,
    erasure,
    key_values,
    outbox,
    patients,
    refusals,
    teams,
    tickets,
    users,
)
from pulseward.store.tables import metadata


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        database = Database(f"sqlite:///{tmp_path}/records.db")
    else:
        database = Database(request.getfixturevalue("postgres").create(f"test_{uuid.uuid4().hex}"))
    database.migrate()
    yield database
    database.close()


def test_the_migrations_make_exactly_the_declared_tables(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_version_is_refused(database):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UserError, match="newer Pulseward"):
        database.migrate()


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(UserError, match="exists"), database.writing() as connection:
        log.Log.take_over(connection, 0).append(connection, b"batch", b"points")
        for _ in range(2):
            users.add(connection, "same", Role.VIEWER)
    with database.reading() as connection:
        assert (log.count_unsent(connection), users.everyone(connection)) == (0, [])


def test_a_token_is_stored_only_as_its_hash(database):
    with database.writing() as connection:
        token = users.add(connection, "doctor", Role.PHYSICIAN)
        assert users.with_token(connection, token) == ("doctor", Role.PHYSICIAN)
        stored = connection.exec_driver_sql("SELECT * FROM users").one()
        assert token not in str(stored)
        assert users.with_token(connection, stored.token_hash) is None


def test_an_entry_stays_until_it_is_both_sent_and_covered_by_a_snapshot(database):
    with database.writing() as connection:
        entries, another = (log.Log.take_over(connection, shard) for shard in (0, 1))
        another.append(connection, b"other", b"other")
        first, second, third = (entries.append(connection, b"batch", b"points") for _ in range(3))
        entries.mark_sent(connection, first)
        assert len(list(entries.batches_after(connection, 0))) == 3
        for name in ("abandoned", "whole"):
            entries.add_part(connection, name, name.encode())
        entries.adopt(connection, log.Saved("whole", third, 1))
        assert list(entries.saved(connection)[1]) == [b"whole"]
        assert [entry for entry, _ in entries.unsent(connection, 100)] == [second, third]
        entries.mark_sent(connection, third)
        assert (list(entries.batches_after(connection, 0)), log.count_unsent(connection)) == ([], 1)
        assert entries.append(connection, b"", b"") > third


def test_a_worker_whose_shard_was_taken_over_can_write_no_more(database):
    with database.writing() as connection:
        old, new = (log.Log.take_over(connection, 0) for _ in range(2))
        new.check(connection, hold=True)
        with pytest.raises(log.Superseded):
            old.mark_sent(connection, 5)


def test_only_the_latest_refusals_are_kept(database):
    with database.writing() as connection:
        for first in (0, 700):
            refusals.save(connection, [Refusal(ts, "t", "r", "d", "e") for ts in range(first, first + 700)])
        assert [refusal.ts for _, refusal in refusals.listed(connection, None, 5000)] == list(range(1399, 399, -1))


ADMIN = users.User("admin", Role.ADMIN)


def enrol(connection, *ids, shard=0):
    count = len(ids)
    forecasts = np.zeros(count, [("risk", "f8"), ("ts", "i8"), ("inputs", "f4", 3)])
    latest, trends = np.full((count, 13, 2), 72.0), np.zeros((count, 3, 30), np.uint16)
    patients.save_rows(
        connection, shard, patients.Rows(list(ids), np.arange(count), latest, forecasts, trends, np.arange(count))
    )


def raised(patient, number=0, **more):
    alert = Alert(f"{patient}{number}", patient, "event", Priority.HIGH, "why", 10**12, 10**12, **more)
    return AlertEvent(Change.RAISED, alert, notify=bool(alert.page))


def call(page, *named, others=()):
    return Call(page, named[0].patient, Change.RAISED, 100, named[0].priority, 0, list(named), list(others))


def test_patients_are_found_searched_ordered_and_kept_to_their_teams(database):
    with database.writing() as connection:
        enrol(connection, "a", "B", "c_")
        users.add(connection, "doctor", Role.PHYSICIAN)
        teams.save(connection, teams.Team("others", [], []))
        admission = admissions.Admission("B", name="Ünal 5%", team="others", monitoring=Monitoring(limits={"x": 1.5}))
        admissions.save(connection, admission)
        patients.save_work_ups(connection, [WorkUp("B", {"age": 61.0}, ts=10**12)])

        def ids(user=ADMIN, search=""):
            return [patient.id for patient in patients.by_urgency(connection, user, 0, 10, search, False)]

        assert (ids(), ids(search="üNAL %"), ids(search="_")) == (["c_", "B", "a"], ["B"], ["c_"])
        assert ids(users.get(connection, "doctor")) == ["c_", "a"]
        found = patients.get(connection, ADMIN, "B")
        assert (found.admission, found.work_up.known, found.latest[0, 0]) == (admission, {"age": 61}, 72)
        assert admissions.all_monitoring(connection, 0) == {"B": admission.monitoring}


def test_alerts_keep_their_place_their_timeline_and_their_timers(database):
    first, second = raised("a", due_ts=2 * 10**12), raised("b")
    with database.writing() as connection:
        enrol(connection, "a")
        enrol(connection, "b", shard=1)
        cleared = AlertEvent(Change.CLEARED, replace(first.alert, cleared_ts=10**12 + 5), by="doctor")
        alerts.save(connection, [first, second], 1)
        alerts.save(connection, [cleared], 2)
        alerts.save_pauses(connection, [mute := Mute("a", None, Priority.HIGH, 10**12)], 0)
        assert [each.alert for each in alerts.listed(connection, ADMIN, None, 10)] == [second.alert, cleared.alert]
        assert [(step.id, step.event) for step in alerts.timeline(connection, "a0")] == [(1, first), (3, cleared)]
        assert alerts.counts(connection, ADMIN) == {"low": 0, "medium": 0, "high": 1, "unacknowledged": 2}
    history = alerts.StoredHistory(database, 0, lambda read: read())
    assert (history.unfinished(), history.pauses()) == ([cleared.alert], [mute])
    assert [history.of_patients({"a"}, 10**12 + later) for later in (5, 6)] == [[cleared.alert], []]


def test_event_ids_have_no_gap_or_double_among_several_writers(database):
    def write(patient):
        for number in range(10):
            with database.writing() as connection:
                alerts.save(connection, [raised(patient, number)], 1)

    writers = [Thread(target=write, args=[patient]) for patient in "abc"]
    for step in (Thread.start, Thread.join):
        list(map(step, writers))
    with database.reading() as connection:
        assert [each.id for each in alerts.events_between(connection, ADMIN, 0, 99)] == list(range(1, 31))


def test_a_page_is_claimed_by_one_courier_until_its_lease_ends(database):
    alert = raised("a").alert
    with database.writing() as connection:
        pager = outbox.add_destination(connection, Destination(name="pager", kind="webhook", url="http://127.0.0.1")).id
        outbox.enqueue(connection, [call("first", alert)], 100)
        claimed = outbox.claim(connection, pager, 100, 50)
        assert [outbox.due_destinations(connection, [], now) for now in (149, 150)] == [[], [pager]]
        assert (outbox.claim(connection, pager, 149, 50), outbox.claim(connection, pager, 150, 50).id) == (
            None,
            claimed.id,
        )
        outbox.note_attempt(connection, claimed, Attempt(160, "HTTP 200"), Status.DELIVERED, 160)
        assert [each.attempts for each in outbox.of_alert(connection, "a0")] == [[Attempt(160, "HTTP 200")]]
        assert (retention.trim_history(connection, 160), retention.trim_history(connection, 161)) == (0, 1)
        assert outbox.reach(connection, [alert]) == ["delivered"]


@pytest.mark.parametrize("seed", range(3))
def test_delivered_means_that_a_destination_took_a_page_that_named_the_alert_as_it_stands(database, seed):
    chance, known = random.Random(seed), [raised("a", number).alert for number in range(3)]
    named, taken = {}, set()
    with database.writing() as connection:
        pagers = [
            outbox.add_destination(connection, Destination(name=name, kind="webhook", url="http://127.0.0.1")).id
            for name in "xy"
        ]
        for step in range(60):
            some, deed = chance.sample(known, chance.randint(1, 2)), chance.choice(["news", "call", "try", "try"])
            if deed == "news":
                known[known.index(some[0])] = replace(some[0], news=some[0].news + 1)
            elif deed == "call":
                outbox.enqueue(connection, [call(str(step), *some, others=known)], step)
                named[str(step)] = {(alert.id, alert.news) for alert in some}
            elif claimed := outbox.claim(connection, chance.choice(pagers), step, 1):
                status = chance.choice([Status.DELIVERED, Status.SENDING, Status.FAILED])
                outbox.note_attempt(connection, claimed, Attempt(step, ""), status, step + 1)
                taken |= named[claimed.page] if status is Status.DELIVERED else set()
            for alert, reach in zip(known, outbox.reach(connection, known), strict=True):
                assert (reach == "delivered") == ((alert.id, alert.news) in taken)
                assert (reach != "not_paged") == any((alert.id, alert.news) in each for each in named.values())
    assert taken


def test_a_destination_that_asks_for_a_rest_gets_one_from_all_its_pages(database):
    with database.writing() as connection:
        pager = outbox.add_destination(connection, Destination(name="pager", kind="webhook", url="http://127.0.0.1")).id
        outbox.hold_back(connection, pager, 200)
        outbox.enqueue(connection, [call("later", raised("a").alert)], 100)
        assert [outbox.due_destinations(connection, [], now) for now in (199, 200)] == [[], [pager]]


def test_commands_find_their_patients_shard(database):
    with database.writing() as connection:
        key_values.put(connection, "shards", 2)
        enrol(connection, "a", shard=1)
        alerts.save(connection, [raised("a")], 1)
        sent = [
            commands.Acknowledge("a0", "doctor"),
            commands.SetPolicy(Policy()),
            command_queue.Deliver("new", "t", b"\0\xff"),
        ]
        ids = [command_queue.submit(connection, command) for command in sent]
        assert [list(command_queue.waiting(connection, shard).values()) for shard in (0, 1)] == [sent[1:2], sent[:2]]
        assert (command_queue.homeless(connection), command_queue.waiting(connection)[ids[2][0]]) == ({"new"}, sent[2])
        command_queue.finish(connection, ids[1][:1])
        assert not command_queue.are_done(connection, ids[1])


def test_erasure_takes_one_patient_and_leaves_the_trail_without_what_was_sent(database):
    with database.writing() as connection:
        enrol(connection, "a", "b")
        alerts.save(connection, [raised("a"), raised("b")], 1)
        audit.record(connection, audit.Entry(1, "doctor", "PATCH", "a", 200, "a name"))
        erasure.erase(connection, "a")
        assert (patients.all_ids(connection, 0), len(alerts.listed(connection, ADMIN, None, 9))) == ({"b"}, 1)
        assert [entry.detail for _, entry in audit.listed(connection, None, 9, None, "a")] == [None]


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgresql+psycopg"])
def test_each_usual_spelling_of_a_postgresql_url_reaches_the_driver(scheme, tmp_path):
    database = Database(f"{scheme}:///records?host={tmp_path}")
    with pytest.raises(UserError, match=r"cannot use the database postgresql\+psycopg"):
        database.migrate()


def test_a_ticket_lasts_a_minute(database):
    with database.writing() as connection:
        ticket = tickets.issue(connection, "token", 1000)
        assert tickets.stands_for(connection, ticket, 60_999)
        assert tickets.stands_for(connection, ticket, 61_000) is None


def test_a_patient_stays_in_the_shard_that_enrolled_them_first(database):
    with database.writing() as connection:
        enrol(connection, "a", shard=1)
        enrol(connection, "a", "b", shard=0)
        found = [patients.elsewhere(connection, shard, ["a", "b", "unknown"]) for shard in (0, 1)]
    assert found == [{"a": 1}, {"b": 0}]
