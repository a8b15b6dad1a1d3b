"""Destinations, and the pages that wait for each. A page enters in the commit of the change that calls for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import cache

import msgspec
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from pulseward.alerts.alert import SYSTEM, Alert, Call, Change, Priority
from pulseward.alerts.delivery.destination import Attempt, Destination, Page, Status
from pulseward.alerts.paging import gravity
from pulseward.core.errors import NotFound
from pulseward.store.database import as_struct, in_parts, upsert
from pulseward.store.programme import rotas
from pulseward.store.records import teams
from pulseward.store.tables import admissions, alerts, deliveries, destinations, mentions

_ATTEMPTS_KEPT = 50
_RETRIES = 2
"""A delivery's `turn` is 0 if it is high and 1 if not, and this much more once it has been tried. So a receiver's
recovery brings the present before the past."""
TRIED = range(_RETRIES, 2 * _RETRIES)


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
    for some, recipients in _with_recipients(connection, calls, now):
        # A disabled pager fails its pages at once, or the site's log would pass for it.
        chosen = [[to for to in each if to.enabled or to.is_personal] for each, _ in recipients]
        named = [
            {"page": call.id, "patient": call.patient, "alert_id": alert.id, "revision": alert.news}
            | {"reach": Reach.SENDING if to else Reach.REACHED_NOBODY}
            for call, to in zip(some, chosen, strict=True)
            for alert in call.alerts
        ]
        upsert(connection, mentions, named)
        _post(connection, zip(some, chosen, (bed for _, bed in recipients), strict=True), now)


def readdress(connection: Connection, now: int) -> None:
    """After a change of users, teams, shifts or destinations: each call under way also goes to whoever is new."""
    rotas.hold(connection)  # Every process of a cluster sees a shift change at the same moment.
    named: dict[str, list[Alert]] = defaultdict(list)
    for stored in connection.scalars(select(alerts.c.alert).where(~alerts.c.acknowledged, alerts.c.due_ts > 0)):
        if (alert := msgspec.convert(stored, Alert)).page:
            named[alert.page].append(alert)
    calls = []
    for page, theirs in named.items():
        lead, *_ = theirs = sorted(theirs, key=gravity, reverse=True)
        about = Change.REMINDED, now, lead.unanswered or lead.priority, lead.escalation
        calls.append(Call(page, lead.patient, *about, theirs, []))
    for some, recipients in _with_recipients(connection, calls, now):
        query = select(deliveries.c.page, deliveries.c.destination).where(deliveries.c.page.in_([c.id for c in some]))
        served = set(
            connection.execute(query.where(deliveries.c.status.in_([Status.SENDING, Status.DELIVERED]))).tuples()
        )
        for call, (wanted, bed) in zip(some, recipients, strict=True):
            if new := [to for to in wanted if to.enabled and (call.id, to.id) not in served]:
                _post(connection, [(call, new, bed)], now)
                unreached = (mentions.c.page == call.id) & (mentions.c.reach == Reach.REACHED_NOBODY)
                connection.execute(update(mentions).where(unreached).values(reach=Reach.SENDING))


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
    # Each page sender locks these first, or two might each work from what was so before the other's attempt.
    of_page = mentions.c.page == delivery.page
    connection.execute(select(mentions.c.alert_id).where(of_page).order_by(mentions.c.alert_id).with_for_update())
    reached = _reach_of_page(connection, delivery.page)
    if reached is Reach.REACHED_NOBODY and status is not Status.OBSOLETE and _widen(connection, delivery, attempt.ts):
        reached = Reach.SENDING
    connection.execute(update(mentions).where(of_page).values(reach=reached))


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


def why_obsolete(connection: Connection, delivery: Delivery, destination: Destination, now: int) -> str | None:
    """A page is sent only while some alert still waits on it, and only to those on call or their stand-ins."""
    named = alerts.c.id.in_(select(mentions.c.alert_id).where(mentions.c.page == delivery.page))
    if all(alert["page"] != delivery.page for alert in connection.scalars(select(alerts.c.alert).where(named))):
        return "it has been answered or muted, or a newer page has taken its place"
    team, called = teams.on_call(connection, delivery.patient, delivery.content.alert.escalation, now)
    if destination.wants(Priority.HIGH, team, called):
        return None
    if destination.user not in teams.standing_in(connection, team):
        return "its owner is no longer on call for this patient"
    theirs = [to.id for to in all_destinations(connection) if to.is_personal and to.wants(Priority.HIGH, team, called)]
    taken = deliveries.c.page == delivery.page, deliveries.c.status == Status.DELIVERED
    if connection.scalar(select(func.count()).where(*taken, deliveries.c.destination.in_(theirs))):
        return "its owner is not on call for this patient, and it has reached someone who is"
    return None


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


def _with_recipients(
    connection: Connection, calls: Sequence[Call], now: int
) -> Iterator[tuple[list[Call], list[tuple[list[Destination], str | None]]]]:
    """Some calls at a time, each with the destinations that want it and its patient's bed."""
    everywhere = all_destinations(connection) if calls else []

    @cache
    def recipients(team: str | None, priority: Priority, escalation: int, about_system: bool) -> list[Destination]:
        called = teams.to_call(connection, team, escalation, now, about_system=about_system)
        if not any(to.enabled and to.is_personal and to.wants(priority, team, called) for to in everywhere):
            called |= teams.standing_in(connection, team)
        return [each for each in everywhere if each.wants(priority, team, called)]

    for some in in_parts(calls):
        places = select(admissions.c.patient, admissions.c.team, admissions.c.bed)
        found = connection.execute(places.where(admissions.c.patient.in_({call.patient for call in some}))).all()
        team_of, bed_of = {row.patient: row.team for row in found}, {row.patient: row.bed for row in found}
        wanted = (recipients(team_of.get(c.patient), c.priority, c.escalation, c.patient == SYSTEM) for c in some)
        yield some, [(to, bed_of.get(call.patient)) for call, to in zip(some, wanted, strict=True)]


def _widen(connection: Connection, failed: Delivery, now: int) -> bool:
    """Sends a page that has reached nobody to the rest of the team, since a medium call never escalates.

    Returns whether there was anyone left to try.
    """
    team = connection.scalar(select(admissions.c.team).where(admissions.c.patient == failed.patient))
    members, priority = teams.standing_in(connection, team), failed.content.priority or failed.content.alert.priority
    tried = set(connection.scalars(select(deliveries.c.destination).where(deliveries.c.page == failed.page)))
    rows = [
        _waiting(failed.page, failed.content, to, now)
        for to in all_destinations(connection)
        if to.user and to.enabled and to.id not in tried and to.wants(priority, team, members)
    ]
    if rows:
        connection.execute(insert(deliveries), rows)
    return bool(rows)


def _post(connection: Connection, addressed: Iterable[tuple[Call, list[Destination], str | None]], now: int) -> None:
    rows = [
        _waiting(call.id, content, to, now)
        for call, chosen, bed in addressed
        for content in [Page(call.change, now, call.alerts[0], [*call.alerts[1:], *call.others], bed, call.priority)]
        for to in chosen
    ]
    if rows:
        connection.execute(insert(deliveries), rows)


def _waiting(page: str, content: Page, to: Destination, now: int) -> dict[str, object]:
    turn = int((content.priority or content.alert.priority) is not Priority.HIGH)
    return (
        {"page": page, "patient": content.alert.patient, "turn": turn, "content": content}
        | {"destination": to.id, "destination_name": to.name, "personal": to.is_personal}
        | {"status": Status.SENDING, "attempts": [], "tries": 0, "due_ts": now}
    )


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
