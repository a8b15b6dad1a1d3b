"""Finds every need of a caseload, and puts the patients in order."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from pulseward.alerts.rules.silence import overdue_after
from pulseward.core.clock import DAY, MINUTE, SECOND, spoken
from pulseward.core.columns import Floats, Ints
from pulseward.core.vitals import COLUMN, EVENTS, MEASURED, VITALS
from pulseward.engine.worklist import trends
from pulseward.engine.worklist.month import DAYS
from pulseward.engine.worklist.needs import AF_LATELY, SYMPTOM_DAYS, Caseload, Fibrillation, Need

SHOWN_DAYS = 30
_SYMPTOMS = {
    "icd_shock": (100, "Defibrillator shock"),
    "vf": (100, "Ventricular fibrillation"),
    "asystole": (100, "Asystole"),
    "vt": (95, "Ventricular tachycardia"),
    "syncope": (90, "Fainting"),
    "chest_pain": (90, "Chest pain"),
    "pause": (80, "A pause between beats"),
    "breathless": (55, "Breathlessness"),
    "palpitations": (35, "Palpitations"),
}
_AF_COUNTS_FROM, _AF_STEP, _AF_COMPARABLE = 30 * SECOND, 0.1, 10 * MINUTE
_UNDECLARED, _OVERDUE_STEP = 3 * DAY, 7 * DAY
_MEASURED = [COLUMN[name] for name in MEASURED]


class Ranked(NamedTuple):
    row: int
    due: list[Need]
    """This and the next are in order of urgency."""
    reviewed: list[Need]


def rank(cases: Caseload, weights: Floats) -> list[Ranked]:
    """Those with a need that nobody has reviewed; then those with other needs; then the rest."""
    of_vitals = trends.of_weight(cases, weights), trends.of_pulse(cases), trends.of_pressure(cases)
    found: dict[int, Ranked] = {}
    needs = chain(*of_vitals, _of_symptoms(cases), _of_fibrillation(cases), _overdue(cases))
    for need in sorted(needs, key=lambda each: -each.urgency):
        theirs = found.get(need.row) or found.setdefault(need.row, Ranked(need.row, [], []))
        (theirs.reviewed if need.is_covered(cases.marks[need.row], cases.now) else theirs.due).append(need)

    def place(patient: Ranked) -> tuple[bool, float, str]:
        # The gravest need decides. Others add a little, and never lift a weight above a faint.
        gravest, *others = patient.due or patient.reviewed
        return not patient.due, -gravest.urgency - min(3 * len(others), 9), cases.ids[patient.row]

    rest = sorted(set(range(len(cases.ids))) - found.keys(), key=cases.ids.__getitem__)
    return sorted(found.values(), key=place) + [Ranked(row, [], []) for row in rest]


def days_with_readings(hours: Ints, now: int, offset: int) -> Ints:
    """Of the last 30 in a zone that is `offset` ahead of UTC. An hour belongs to the day in which most of it lies."""
    middles = (now // DAY + 1 - DAYS) * DAY + np.arange(24 * DAYS) * (DAY // 24) + DAY // 48
    ago = (now + offset) // DAY - (middles + offset) // DAY
    heard = (hours[:, :, None] >> np.arange(24) & 1).reshape(len(hours), 24 * DAYS)
    return np.asarray(np.sum([heard[:, ago == day].any(axis=1) for day in range(SHOWN_DAYS)], axis=0))


def last_reading(cases: Caseload) -> Ints:
    return np.asarray(cases.latest[:, _MEASURED, 1].max(axis=1), np.int64)


def _of_symptoms(cases: Caseload) -> Iterator[Need]:
    """Each report or episode is news, and so is one for an earlier day that comes late."""
    first, rows = cases.now // DAY - SYMPTOM_DAYS + 1, {patient: row for row, patient in enumerate(cases.ids)}
    for name, (urgency, label) in _SYMPTOMS.items():
        reported, read = _reported(cases, name, first), cases.arrhythmias.get(name, {})
        for row in reported.keys() | {rows[patient] for patient in read if patient in rows}:
            (days, last), times = reported.get(row, ([], 0)), read.get(cases.ids[row], ())
            days, ts = sorted({*days, *(each // DAY for each in times)}), max([last, *times])
            how = "reported or detected" if last and times else "reported" if last else "detected"
            often = f" on {len(days)} days, last" * (len(days) > 1)
            words = partial(_said, f"{label} {how}{often} {_ago(ts, cases.now)}")
            yield Need(row, name, urgency, ts / SECOND, ts, words, days=tuple(days))


def _reported(cases: Caseload, name: str, first: int) -> dict[int, tuple[list[int], int]]:
    """By row: the days from `first` on which a patient or a device reported it, and the time of the last report."""
    if name not in EVENTS:
        return {}
    code = EVENTS.index(name)
    reported = cases.months.events[:, -SYMPTOM_DAYS:] >> code & 1
    return {
        row: ((first + np.flatnonzero(reported[row])).tolist(), int(cases.months.reported[row, code]))
        for row in np.flatnonzero(reported.any(axis=1)).tolist()
    }


def _of_fibrillation(cases: Caseload) -> Iterator[Need]:
    reported = cases.months.reported[:, EVENTS.index("af")]
    rows = {row for row, patient in enumerate(cases.ids) if patient in cases.fibrillation}
    for row in rows.union(np.flatnonzero(reported > cases.now - AF_LATELY).tolist()):
        af, is_known = cases.fibrillation.get(cases.ids[row], Fibrillation()), cases.monitoring[row].known_af
        if af.lasted >= _AF_COUNTS_FROM:
            share = af.lasted / af.read
            before = af.lasted_before / af.read_before if af.read_before >= _AF_COMPARABLE else None
            is_growing = before is not None and share - before >= _AF_STEP
            if is_growing or not is_known:
                is_new = not (is_known or af.lasted_before)
                said = f"{'New atrial' if is_new else 'Atrial'} fibrillation for {spoken(af.lasted)} in the last 7 days"
                said += f", {_percent(share)} of the time read"
                said += f", up from {_percent(before)}" if before is not None and is_growing and not is_new else ""
                # Weeks of rhythm without any have ended what was reviewed.
                well = cases.now - AF_LATELY if af.read_before and not af.lasted_before else 0
                urgency = (45 if is_known else 60) + 15 * share
                yield Need(row, "af_burden", urgency, share / _AF_STEP, af.ts, partial(_said, said), well)
        elif not is_known and (ts := max(af.recorded_ts, int(reported[row]))) > cases.now - AF_LATELY:
            how = "on a handheld recording" if ts == af.recorded_ts else "reported"
            yield Need(row, "af", 58, 0, ts, partial(_said, f"Atrial fibrillation {how} {_ago(ts, cases.now)}"))


def _overdue(cases: Caseload) -> Iterator[Need]:
    """The wait starts afresh after an absence, and when a patient is admitted again."""
    away = np.array([each.away_until or 0 for each in cases.monitoring], np.int64)
    afresh = np.maximum(away, np.array(cases.readmitted_ts, np.int64))
    expecting: dict[tuple[tuple[str, float], ...], list[int]] = defaultdict(list)
    for row, monitoring in enumerate(cases.monitoring):
        expecting[tuple(monitoring.expect.items())].append(row)
    followed, any_reading = np.array(cases.followed_ts, np.int64), last_reading(cases)
    for expect, rows in ((expect, np.array(rows)) for expect, rows in expecting.items()):
        for vital, every in [(name, seconds * SECOND) for name, seconds in expect if seconds] if expect else [("", 0)]:
            last = cases.latest[rows, COLUMN[vital], 1].astype(np.int64) if vital else any_reading[rows]
            since = np.maximum(np.where(last > 0, last, followed[rows]), afresh[rows])
            late = cases.now - since > (overdue_after(every) if vital else _UNDECLARED)
            for row, ts, start in zip(rows[late].tolist(), last[late].tolist(), since[late].tolist(), strict=True):
                waited, words = cases.now - start, partial(_missing, vital, every, ts and cases.now - ts)
                kind, urgency = f"overdue_{vital or 'readings'}", 10 + min(waited / DAY, 14)
                yield Need(row, kind, urgency, waited / _OVERDUE_STEP, start, words, well_ts=start)


def _missing(vital: str, every: float, lasted: int, _: int) -> str:
    period = f"for {spoken(lasted)}" if lasted else "yet"
    if not vital:
        return f"No readings {period}"
    due = "daily" if every == DAY else f"every {spoken(every)}"
    return f"{VITALS[COLUMN[vital]].label} is overdue: none {period}, due {due}"


def _said(words: str, _: int) -> str:
    return words


def _ago(ts: int, now: int) -> str:
    return f"{spoken(now - ts)} ago" if now - ts >= 2 * MINUTE else "just now"


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"
