"""Destinations, and the pages that wait for each. A page enters in the commit of the change that calls for it."""

from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from pulseward.alerts.alert import SYSTEM, Alert, Call, Priority
from pulseward.alerts.delivery import Attempt, Destination, Page, Status
from pulseward.core.errors import NotFound
from pulseward.store import teams
from pulseward.store.database import as_struct, in_parts, upsert
from pulseward.store.tables import admissions, alerts, deliveries, destinations, mentions

_ATTEMPTS_KEPT = 50
_RETRIES = 2
"""A delivery's `turn` is 0 if it is high and 1 if not, and this much more once it has been tried. So a receiver's
recovery brings the present before the past."""


class Reach(StrEnum):
    """How far the news in an alert has got; each is better than the one before."""

    NOT_PAGED = "not_paged"
    REACHED_NOBODY = "reached_nobody"
    SENDING = "sending"
    DELIVERED = "delivered"


_best = list(Reach).index
_WAITING = deliveries.c.status == Status.SENDING
_NEXT = (
    select(deliveries)
    .where(_WAITING, deliveries.c.destination == bindparam("own"), deliveries.c.turn.in_(range(2 * _RETRIES)))
    .where(deliveries.c.due_ts <= bindparam("now"))
    .order_by(deliveries.c.turn, deliveries.c.due_ts, deliveries.c.id)
    .limit(1)
)
_CLAIM = _NEXT.with_for_update(skip_locked=True)
_CHANGE = update(deliveries).where(deliveries.c.id == bindparam("own"))


class Delivery(msgspec.Struct):
    id: int
    page: str
    destination: int
    destination_name: str
    patient: str
    content: Page
    status: Status
    attempts: list[Attempt]
    tries: int
    due_ts: int
    turn: int


def add_destination(connection: Connection, destination: Destination) -> Destination:
    values = {name: value for name, value in msgspec.structs.asdict(destination).items() if name != "id"}
    new = connection.execute(insert(destinations).values(values).returning(destinations.c.id)).scalar_one()
    return msgspec.structs.replace(destination, id=new)


def all_destinations(connection: Connection) -> list[Destination]:
    return [as_struct(row, Destination) for row in connection.execute(select(destinations).order_by(destinations.c.id))]


def get_destination(connection: Connection, destination_id: int) -> Destination:
    found = next((each for each in all_destinations(connection) if each.id == destination_id), None)
    if found is None:
        raise NotFound(f"there is no destination {destination_id}")
    return found


def remove_destination(connection: Connection, destination_id: int) -> None:
    get_destination(connection, destination_id)
    connection.execute(delete(destinations).where(destinations.c.id == destination_id))


def set_enabled(connection: Connection, destination_id: int, enabled: bool) -> None:
    connection.execute(update(destinations).where(destinations.c.id == destination_id).values(enabled=enabled))


def hold_back(connection: Connection, destination_id: int, until: int) -> None:
    """The destination has asked for a rest, from all its pages."""
    connection.execute(update(destinations).where(destinations.c.id == destination_id).values(not_before=until))


def enqueue(connection: Connection, calls: Sequence[Call], now: int) -> None:
    everywhere = [each for each in all_destinations(connection) if each.enabled] if calls else []

    @cache
    def recipients(team: str | None, priority: Priority, escalation: int, about_system: bool) -> list[Destination]:
        called = teams.to_call(connection, team, escalation, about_system=about_system)
        return [each for each in everywhere if each.wants(priority, team, called)]

    for some in in_parts(calls):
        places = select(admissions.c.patient, admissions.c.team, admissions.c.bed)
        found = connection.execute(places.where(admissions.c.patient.in_({call.patient for call in some})))
        admitted, sent, named = {row.patient: (row.team, row.bed) for row in found}, [], []
        for call in some:
            team, bed = admitted.get(call.patient, (None, None))
            chosen = recipients(team, call.priority, call.escalation, call.patient == SYSTEM)
            page = Page(call.change, now, call.alerts[0], [*call.alerts[1:], *call.others], bed, call.priority)
            about = {"page": call.id, "patient": call.patient}
            state = {
                "status": Status.SENDING,
                "attempts": [],
                "tries": 0,
                "turn": int(call.priority is not Priority.HIGH),
            }
            sent += [about | state | {"content": page, "due_ts": now} | _addressed(to) for to in chosen]
            reach = Reach.SENDING if chosen else Reach.REACHED_NOBODY
            named += [about | {"alert_id": each.id, "revision": each.news, "reach": reach} for each in call.alerts]
        upsert(connection, mentions, named)
        if sent:
            connection.execute(insert(deliveries), sent)


def due_destinations(connection: Connection, busy: Collection[int], now: int) -> list[int]:
    resting = set(connection.scalars(select(destinations.c.id).where(destinations.c.not_before > now)))
    free = (each for each in _awaited(connection) if each not in busy and each not in resting)
    return [each for each in free if connection.execute(_NEXT, {"own": each, "now": now}).first()]


def claim(connection: Connection, destination: int, now: int, lease: int) -> Delivery | None:
    """The destination's next page that is due. Nobody else takes it until the lease ends."""
    if row := connection.execute(_CLAIM, {"own": destination, "now": now}).first():
        connection.execute(_CHANGE, {"own": row.id, "due_ts": now + lease})
    return as_struct(row, Delivery) if row else None


def note_attempt(connection: Connection, delivery: Delivery, attempt: Attempt, status: Status, due: int) -> None:
    attempts, turn = [*delivery.attempts, attempt][-_ATTEMPTS_KEPT:], delivery.turn % _RETRIES + _RETRIES
    values = {"attempts": attempts, "tries": delivery.tries + 1, "status": status, "due_ts": due, "turn": turn}
    connection.execute(_CHANGE, {"own": delivery.id, **values})
    # Each courier locks these first, or two might each work from what was so before the other's attempt.
    of_page = mentions.c.page == delivery.page
    connection.execute(select(mentions.c.alert_id).where(of_page).order_by(mentions.c.alert_id).with_for_update())
    connection.execute(update(mentions).where(of_page).values(reach=_reach_of_page(connection, delivery.page)))


def of_alert(connection: Connection, alert_id: str) -> list[Delivery]:
    """Of each page that named it."""
    query = select(deliveries).where(
        deliveries.c.page.in_(select(mentions.c.page).where(mentions.c.alert_id == alert_id))
    )
    return [as_struct(row, Delivery) for row in connection.execute(query.order_by(deliveries.c.id.desc()).limit(1000))]


def reach(connection: Connection, shown: Collection[Alert]) -> list[Reach]:
    """For each, the best that any page has done which named it as it stands."""
    query = select(mentions.c.alert_id, mentions.c.revision, mentions.c.reach).distinct()
    rows = connection.execute(query.where(mentions.c.alert_id.in_({alert.id for alert in shown})))
    best = {(row.alert_id, row.revision): Reach(row.reach) for row in sorted(rows, key=lambda row: _best(row.reach))}
    return [best.get((alert.id, alert.news), Reach.NOT_PAGED) for alert in shown]


def why_obsolete(connection: Connection, delivery: Delivery, destination: Destination) -> str | None:
    """A page is sent only while some alert still waits on it, and only to those who are on call."""
    named = alerts.c.id.in_(select(mentions.c.alert_id).where(mentions.c.page == delivery.page))
    if all(alert["page"] != delivery.page for alert in connection.scalars(select(alerts.c.alert).where(named))):
        return "it has been answered or muted, or a newer page has taken its place"
    team, called = teams.on_call(connection, delivery.patient, delivery.content.alert.escalation)
    return None if destination.wants(Priority.HIGH, team, called) else "its owner is no longer on call for this patient"


def count_failing(connection: Connection) -> int:
    """Destinations that are disabled, or have a page that they did not take."""
    refusing = select(deliveries.c.id).where(
        _WAITING, deliveries.c.destination == destinations.c.id, deliveries.c.turn >= _RETRIES
    )
    return (
        connection.scalar(select(func.count(destinations.c.id)).where(~destinations.c.enabled | refusing.exists())) or 0
    )


def retry_now(connection: Connection, destination_id: int, now: int) -> None:
    waiting = deliveries.c.destination == destination_id, _WAITING, deliveries.c.tries > 0
    connection.execute(update(deliveries).where(*waiting).values(due_ts=now))
    hold_back(connection, destination_id, 0)


def count_waiting(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(_WAITING)) or 0


def _addressed(to: Destination) -> dict[str, Any]:
    return {"destination": to.id, "destination_name": to.name, "personal": bool(to.user or to.team)}


def _awaited(connection: Connection) -> Iterator[int]:
    """Each destination that has a page waiting, even a removed one, at the cost of one step through the index."""
    following, destination = select(func.min(deliveries.c.destination)).where(_WAITING), -1
    while (destination := connection.scalar(following.where(deliveries.c.destination > destination))) is not None:
        yield destination


def _reach_of_page(connection: Connection, page: str) -> Reach:
    """Where a user or a team has a destination, only those count: a site's log must not hide a dead pager."""
    query = select(deliveries.c.personal, deliveries.c.status, deliveries.c.tries).where(deliveries.c.page == page)
    sent = [
        (personal, Reach.DELIVERED if status == Status.DELIVERED else Reach.REACHED_NOBODY if tries else Reach.SENDING)
        for personal, status, tries in connection.execute(query)
    ]
    return max(sent, key=lambda each: (each[0], _best(each[1])), default=(False, Reach.REACHED_NOBODY))[1]
