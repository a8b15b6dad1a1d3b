"""A record number belongs to one patient, and a bed to one patient at a time.

Two teams may each have a bed 7. A patient with no team is on every team's ward page, so their bed is taken in all.
Only what a change newly claims is checked, so duplicates that are stored already stand in nobody's way.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace
from sqlalchemy import Connection, or_, select

from pulseward.core.errors import Conflict, quoted
from pulseward.store.database import as_struct, insert_new
from pulseward.store.records import key_values, search, visibility
from pulseward.store.records.admissions import Admission
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, counters

_COUNTER = "claims"

_Claim: TypeAlias = tuple[Literal["record_number", "bed"], str]


class Clash(NamedTuple):
    field: Literal["record_number", "bed"]
    other: Admission

    def told(self, wanted: Admission, *, may_see: bool) -> str:
        other = self.other
        who = f"{other.name} ({other.patient})" if other.name else other.patient
        who = who if may_see else "a patient who is not among yours"
        if self.field == "record_number":
            remedy = "check the number, or use that patient" if may_see else "check the number, or ask an admin"
            return f"the record number {quoted(wanted.record_number)} belongs to {who}; {remedy}"
        return (
            f"the bed {quoted(wanted.bed)} is taken by {who}; move them or empty their bed first or, if this is another"
            " ward's bed, add the ward's name to it"
        )


def checked(connection: Connection, user: User, before: Admission, wanted: Admission) -> Admission:
    """What to save. Monitoring never waits for a bed: whoever is admitted again and finds theirs taken has none."""
    if not (claims := _new_claims(before, wanted)):
        return wanted
    take_turn(connection)
    alike = (
        search.in_bed(key) if field == "bed" else admissions.c.search.contains(key, autoescape=True)
        for field, key in claims
    )
    rows = connection.execute(select(admissions).where(or_(*alike)))
    stored = {row.patient: as_struct(row, Admission) for row in rows} | {before.patient: before}
    if (clash := clashes(stored, {wanted.patient: wanted}).get(wanted.patient)) is None:
        return wanted
    if clash.field == "bed" and before.monitoring.discharged_ts is not None:
        return replace(wanted, bed=None)
    other = select(admissions.c.patient).where(admissions.c.patient == clash.other.patient)
    seen = connection.scalar(other.where(visibility.visible_to(user, admissions.c.patient)))
    raise Conflict(clash.told(wanted, may_see=seen is not None))


def clashes(stored: Mapping[str, Admission], wanted: Mapping[str, Admission]) -> dict[str, Clash]:
    """The changes that cannot be made, if all the others are made at once. So two patients may swap beds."""
    holders = defaultdict[_Claim, dict[str, Admission]](dict)
    for admission in {**stored, **wanted}.values():
        for claim in _claims(admission):
            holders[claim][admission.patient] = admission
    claimants = defaultdict[_Claim, list[Admission]](list)
    for patient, admission in wanted.items():
        for claim in _new_claims(stored.get(patient), admission):
            claimants[claim].append(admission)

    found, doubtful = dict[str, Clash](), list(claimants)
    while doubtful:
        claim = doubtful.pop()
        refused = {
            each.patient: Clash(claim[0], rival)
            for each in claimants[claim]
            if each.patient not in found and (rival := _rival(claim, each, holders[claim]))
        }
        found |= refused
        # They keep what they had, which another may have counted on getting.
        for patient in refused:
            for lost in _claims(wanted[patient]):
                del holders[lost][patient]
            for kept in _claims(stored[patient]) if patient in stored else ():
                holders[kept][patient] = stored[patient]
                doubtful.append(kept)
    return found


def turns_taken(connection: Connection) -> int:
    return key_values.count(connection, _COUNTER)


def take_turn(connection: Connection) -> int:
    """Whoever else would give out a bed or a record number waits until this transaction ends."""
    insert_new(connection, counters, [{"name": _COUNTER, "count": 0}])
    return key_values.count_on(connection, _COUNTER, 1)


def _claims(admission: Admission) -> Iterator[_Claim]:
    if key := search.record_key(admission.record_number or ""):
        yield "record_number", key
    if admission.monitoring.discharged_ts is None and (key := search.bed_key(admission.bed or "")):
        yield "bed", key


def _new_claims(before: Admission | None, wanted: Admission) -> list[_Claim]:
    # A bed among no team's is held in every team's, so joining a team claims nothing new.
    moved = before is not None and before.team not in (None, wanted.team)
    held = [claim for claim in _claims(before) if not (moved and claim[0] == "bed")] if before else []
    return [claim for claim in _claims(wanted) if claim not in held]


def _rival(claim: _Claim, own: Admission, holders: Mapping[str, Admission]) -> Admission | None:
    for other in holders.values():
        is_near = claim[0] == "record_number" or own.team is None or other.team in (None, own.team)
        if is_near and other.patient != own.patient:
            return other
    return None
