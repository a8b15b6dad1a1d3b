"""Reads all that the worklist needs of a user's patients in a few queries, and nothing from the series."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import ColumnElement, Connection, Text, case, cast, func, select, true

from pulseward.alerts.monitoring import Monitoring
from pulseward.alerts.setups import is_followed
from pulseward.core.clock import DAY
from pulseward.core.rhythm import Rhythm
from pulseward.core.vitals import VITALS
from pulseward.engine.worklist.month import Months
from pulseward.engine.worklist.needs import (
    AF_BEFORE,
    AF_LATELY,
    ARRHYTHMIAS,
    REVIEW_LASTS,
    SYMPTOM_DAYS,
    Caseload,
    Fibrillation,
    Marks,
)
from pulseward.store.records.admissions import policy
from pulseward.store.tables import admissions, alerts, journals, patients, retractions, reviews, rhythms, waveforms

_LONGEST_ALERT = 30 * DAY
"""Bounds the search through the index of onsets."""
_MARKS = msgspec.json.Decoder(Marks)
_EVERYTHING = (
    select(patients.c.id, cast(admissions.c.monitoring, Text), patients.c.latest, cast(reviews.c.marks, Text))
    .add_columns(*journals.c["month", "recalled", "followed_ts", "readmitted_ts", "has_gaps"])
    .select_from(patients)
    .outerjoin(admissions, admissions.c.patient == patients.c.id)
    .outerjoin(journals, journals.c.patient == patients.c.id)
    .outerjoin(reviews, (reviews.c.patient == patients.c.id) & (reviews.c.is_last == true()))
)


def read(connection: Connection, among: ColumnElement[bool], now: int) -> Caseload:
    """`among` is a condition on `patients`."""
    site, decode = policy(connection), lru_cache(None)(msgspec.json.Decoder(Monitoring).decode)
    if not is_followed(Monitoring(), site):
        among &= admissions.c.patient.is_not(None)
    found = connection.execute(_EVERYTHING.where(among)).all()
    rows = [row for row in found if is_followed(decode(row[1] or "{}"), site)]
    ids, set_ups, latest, marks, month, recalled, followed, readmitted, has_gaps = (
        zip(*rows, strict=True) if rows else [()] * len(_EVERYTHING.selected_columns)
    )
    added = [row for row, each in enumerate(recalled) if each]
    more = Months.of([recalled[row] for row in added], now // DAY)
    packed = b"".join([each.ljust(16 * len(VITALS), b"\0") for each in latest])
    return Caseload(
        now=now,
        ids=ids,
        monitoring=[decode(each or "{}") for each in set_ups],
        latest=np.frombuffer(packed, "<f8").reshape(len(ids), len(VITALS), 2),
        months=Months.of(month, now // DAY).with_more(np.array(added, np.int64), more),
        is_whole=[each is False for each in has_gaps],
        followed_ts=[each or now for each in followed],
        readmitted_ts=[each or 0 for each in readmitted],
        marks=_standing(connection, dict(zip(ids, marks, strict=True)), now),
        fibrillation=_fibrillation(connection, now),
        arrhythmias=_arrhythmias(connection, now),
    )


def details(connection: Connection, ids: list[str]) -> dict[str, dict[str, Any]]:
    columns = admissions.c["patient", "name", "record_number", "phone", "team"]
    rows = connection.execute(select(*columns).where(admissions.c.patient.in_(ids)))
    return {row.patient: row._asdict() for row in rows}


def _standing(connection: Connection, stored: dict[str, str | None], now: int) -> list[Marks]:
    """To have seen another patient's reading covers nothing of this one's."""
    marks = {patient: _MARKS.decode(each) if each else {} for patient, each in stored.items()}
    recent = select(*retractions.c["patient", "since", "until", "ts"]).where(retractions.c.ts > now - REVIEW_LASTS)
    for patient, since, until, ts in connection.execute(recent):
        for kind, mark in list(marks.get(patient, {}).items()):
            if mark.seen_ts < ts and since // DAY <= mark.ts // DAY <= until // DAY:
                del marks[patient][kind]
    return list(marks.values())


def _arrhythmias(connection: Connection, now: int) -> dict[str, dict[str, list[int]]]:
    """From the alerts, which alone hold pauses, and what handheld recordings and late uploads showed too."""
    start = (now // DAY - SYMPTOM_DAYS + 1) * DAY
    # Pauses that keep coming are one alert, whose onset may be long ago.
    last = alerts.c.alert["conditions"], alerts.c.onset_ts
    lately = func.coalesce(alerts.c.cleared_ts, now) >= start, alerts.c.onset_ts >= start - _LONGEST_ALERT
    query = select(alerts.c.kind, alerts.c.patient, *last).where(alerts.c.kind.in_(ARRHYTHMIAS), *lately)
    found: dict[str, dict[str, list[int]]] = {kind: {} for kind in ARRHYTHMIAS}
    for kind, patient, conditions, onset in connection.execute(
        query.where(alerts.c.withdrawn.is_distinct_from("retracted"))
    ):
        if (ts := max([onset, *(each.get("last", 0) for each in conditions.values())])) >= start:
            found[kind].setdefault(patient, []).append(ts)
    return found


def _fibrillation(connection: Connection, now: int) -> dict[str, Fibrillation]:
    """Of the patients who have had any of late."""
    lately, before, is_af = now - AF_LATELY, now - AF_LATELY - AF_BEFORE, rhythms.c.rhythm == Rhythm.AF.word

    def length(start: int, end: int) -> ColumnElement[Any]:
        first = case((rhythms.c.from_ts > start, rhythms.c.from_ts), else_=start)
        last = case((rhythms.c.to_ts < end, rhythms.c.to_ts), else_=end)
        return func.sum(case((last > first, last - first), else_=0))

    standing, readable = rhythms.c.retraction.is_(None), rhythms.c.rhythm != Rhythm.UNREADABLE.word
    affected = select(rhythms.c.patient).where(is_af, rhythms.c.to_ts > lately, standing)
    sums = (
        select(rhythms.c.patient, rhythms.c.rhythm, length(lately, now), length(before, lately))
        .add_columns(func.max(rhythms.c.to_ts))
        .where(rhythms.c.patient.in_(affected), rhythms.c.to_ts > before, readable, standing)
        .group_by(rhythms.c.patient, rhythms.c.rhythm)
    )
    found: dict[str, Fibrillation] = defaultdict(Fibrillation)
    for patient, rhythm, of_late, earlier, last in connection.execute(sums):
        theirs = found[patient]
        theirs.read, theirs.read_before = theirs.read + int(of_late), theirs.read_before + int(earlier)
        if rhythm == Rhythm.AF.word:
            theirs.lasted, theirs.lasted_before, theirs.ts = int(of_late), int(earlier), last
    handheld = select(waveforms.c.patient, func.max(waveforms.c.ts)).group_by(waveforms.c.patient)
    recent = waveforms.c.spot == true(), waveforms.c.kept.in_([False, True]), waveforms.c.stored_ts > lately
    shows_af = waveforms.c.verdict == Rhythm.AF.word, waveforms.c.retraction.is_(None), waveforms.c.ts > lately
    for patient, ts in connection.execute(handheld.where(*recent, *shows_af)):
        found[patient].recorded_ts = ts
    return dict(found)
