"""Each patient's rhythm over time, as episodes that follow one another."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from sqlalchemy import Connection, select, update

from pulseward.core.rhythm import BY_GRAVITY, Episode, Rhythm
from pulseward.store.database import upsert
from pulseward.store.tables import patients, rhythms

_STANDING = rhythms.c.retraction.is_(None), rhythms.c.to_ts > rhythms.c.from_ts


def save(connection: Connection, episodes: Sequence[Episode]) -> None:
    """One replaces any with the same start."""
    rows = {(each.patient, each.from_ts): each._asdict() | {"rhythm": each.rhythm.word} for each in episodes}
    upsert(connection, rhythms, rows.values())


def within(connection: Connection, patient: str, start: int, end: int, limit: int) -> list[Episode]:
    """Cut to the period, in order of time. A caller who gets `limit` of them must not go by them."""
    query = select(rhythms).where(rhythms.c.patient == patient, rhythms.c.from_ts < end, rhythms.c.to_ts > start)
    found = [
        Episode(patient, Rhythm[row.rhythm.upper()], max(row.from_ts, start), min(row.to_ts, end))
        for row in connection.execute(query.where(*_STANDING).order_by(rhythms.c.from_ts).limit(limit))
    ]
    return found if len(found) == limit else _one_at_a_time(found)


def latest(connection: Connection, ids: Collection[str]) -> dict[str, Episode]:
    theirs = rhythms.alias()
    last = select(theirs.c.from_ts).where(theirs.c.patient == patients.c.id).order_by(theirs.c.from_ts.desc()).limit(1)
    query = select(rhythms).join_from(
        patients, rhythms, (rhythms.c.patient == patients.c.id) & (rhythms.c.from_ts == last.scalar_subquery())
    )
    return {
        row.patient: Episode(row.patient, Rhythm[row.rhythm.upper()], row.from_ts, row.to_ts)
        for row in connection.execute(query.where(patients.c.id.in_(ids), *_STANDING))
    }


def retract(connection: Connection, patient: str, since: int, until: int, retraction: int) -> None:
    """An episode that reaches out of the period is cut at its ends."""
    query = select(rhythms).where(rhythms.c.patient == patient, rhythms.c.from_ts < until, rhythms.c.to_ts > since)
    parts = []
    for row in connection.execute(query.where(*_STANDING)).all():
        first, last = max(row.from_ts, since), min(row.to_ts, until)
        cuts = (row.from_ts, first, None), (first, last, retraction), (last, row.to_ts, None)
        parts += [row._asdict() | {"from_ts": a, "to_ts": b, "retraction": by} for a, b, by in cuts if a < b]
    upsert(connection, rhythms, parts)


def restore(connection: Connection, patient: str, retraction: int) -> None:
    taken = rhythms.c.patient == patient, rhythms.c.retraction == retraction
    connection.execute(update(rhythms).where(*taken).values(retraction=None))


def _one_at_a_time(episodes: list[Episode]) -> list[Episode]:
    """A short hole that is filled later lies within an episode, and a clock may be set back. The graver one stands."""
    coming, under_way, parts = episodes[::-1], list[Episode](), list[Episode]()
    for start, end in pairwise(sorted({ts for each in episodes for ts in (each.from_ts, each.to_ts)})):
        while coming and coming[-1].from_ts <= start:
            under_way.append(coming.pop())
        if under_way := [each for each in under_way if each.to_ts > start]:
            gravest = min(under_way, key=lambda each: BY_GRAVITY.index(each.rhythm))
            goes_on = parts and gravest.from_ts < start and parts[-1].rhythm is gravest.rhythm
            parts.append(gravest._replace(from_ts=parts.pop().from_ts if goes_on else start, to_ts=end))
    return parts
