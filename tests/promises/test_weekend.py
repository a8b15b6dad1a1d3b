"""Promises 6 to 9 over generated weekends of rota changes, each with a change of the clocks.

`PULSEWARD_TEST_WEEKENDS=50` plays more of them.
"""

import os
from collections import Counter
from contextlib import closing
from random import Random

import pytest
from promises.weekend import ADMIN, CHAIN, FRIDAYS, LENGTH, LOOK, MEMBERS, REPEAT, Weekend

from pulseward.alerts.alert import Priority, Why
from pulseward.alerts.delivery import sending
from pulseward.core import clock
from pulseward.core.roles import Role
from pulseward.store.database import Database
from pulseward.store.records import alerts, outbox, patients
from pulseward.store.records.users import User


@pytest.mark.parametrize("seed", range(int(os.environ.get("PULSEWARD_TEST_WEEKENDS", 2))))
def test_a_weekend_keeps_the_promises(seed, tmp_path, monkeypatch):
    with closing(Database(f"sqlite:///{tmp_path}/records.db")) as database:
        database.migrate()
        weekend, waited, met = Weekend(database, Random(seed), FRIDAYS[seed % 2]), set(), Counter()
        monkeypatch.setattr(clock, "now", lambda: weekend.now)
        monkeypatch.setattr(sending, "send", weekend.send)
        weekend.open()
        for _ in range(LENGTH // LOOK):
            weekend.go_on()
            with database.reading() as connection:
                shown = [each.alert for each in alerts.listed(connection, ADMIN, None, 1000, acknowledged=False)]
                met.update(all_is_told(weekend, shown, waited))
                met.update(only_the_right_people_are_paged(weekend, shown, connection))
                the_screen_is_true(weekend, shown, connection)
    assert {"waits", "under way", "paged", "new to the call"} <= set(met), "the weekend was too quiet to prove much"


def told(weekend, alert):
    """The messages that named it as it stands."""
    named = lambda page: any((each.id, each.news) == (alert.id, alert.news) for each in (page.alert, *page.others))  # noqa: E731
    return [each for each in weekend.sent if named(each.page)]


def all_is_told(weekend, shown, waited):
    """Promises 6 and 8, and the waits that 7 allows."""
    for alert in (each for each in shown if each.unanswered):
        news = alert.id, alert.news
        if alert.why is Why.AFTER_HOURS:
            assert alert.priority is Priority.MEDIUM and weekend.is_closed_for(alert.patient)
            waited.add(news)
            yield "waits"
        elif alert.why in (Why.SHARES, Why.MAY_PASS):
            assert alert.unanswered is Priority.MEDIUM and 0 < alert.due_ts - weekend.now <= 10 * clock.MINUTE
        elif alert.active or alert.unanswered is Priority.HIGH or news in waited:
            assert weekend.now - alert.paged_ts < REPEAT
            reached = {each.user for each in told(weekend, alert) if each.ts >= alert.paged_ts}
            is_escalated = alert.unanswered is Priority.HIGH and alert.escalation
            assert reached >= weekend.first_called() | ({*CHAIN} - weekend.revoked if is_escalated else set())
            waited.discard(news)
            yield "under way"


def only_the_right_people_are_paged(weekend, shown, connection):
    """Promises 7 and 8. Whoever is paged can see the patient."""
    for _, user, page, _ in (each for each in weekend.sent if each.ts == weekend.now):
        lead = page.alert
        escalated_to = {*CHAIN, ADMIN.name} if lead.escalation else set()
        has_failed = any(not each.taken and each.page.alert.page == lead.page for each in weekend.sent)
        standing_in = set(MEMBERS) if has_failed else set()
        assert user in (weekend.first_called() | escalated_to | standing_in) - weekend.revoked
        assert user == ADMIN.name or patients.get(connection, User(user, Role.PHYSICIAN), lead.patient)
        if lead.paged_ts == weekend.now:
            named = [each for each in (lead, *page.others) if each.page == lead.page]
            untold = [each for each in shown if each.patient == lead.patient and each.unanswered and each.active]
            is_newest = any(each.page == lead.page for each in shown)
            assert not is_newest or {each.id for each in untold} <= {each.id for each in named}
            assert lead.unanswered.rank == max(each.unanswered.rank for each in named)
            assert any(each.priority is Priority.HIGH for each in named) or not weekend.is_closed_for(lead.patient)
        yield "new to the call" if page.ts > lead.paged_ts else "paged"


def the_screen_is_true(weekend, shown, connection):
    for alert, reach in zip(shown, outbox.reach(connection, shown), strict=True):
        if reach is outbox.Reach.DELIVERED:
            assert any(each.taken for each in told(weekend, alert))
        if weekend.now % (6 * clock.HOUR) == 0:  # Timelines grow long.
            assert alerts.timeline(connection, alert.id)[-1].event.alert.paging == alert.paging != ""
