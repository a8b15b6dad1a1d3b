"""Stored values that a FHIR Observation amends or withdraws. Each is a retraction of just those values."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pulseward.api.context import Context
from pulseward.api.routes.retractions import CORRECTED, around, carry_out, crossing, measured_in, settled
from pulseward.core import clock
from pulseward.core.columns import Flags, Ints
from pulseward.core.errors import Refused, UserError
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, NAMES, VITALS, Gap
from pulseward.engine import commands
from pulseward.engine.records import Retraction
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.engine.retraction.hindsight import REACH
from pulseward.engine.retraction.resent import Resent
from pulseward.ingest.formats.translation import Correction
from pulseward.store.records import retractions
from pulseward.store.series.past import read_past

_FAULTS_NAMED = 20


class Contradiction(UserError):
    """Nothing of the message may be delivered, since it would be stored wherever a time has no such value."""

    def __init__(self, detail: str) -> None:
        super().__init__(f"bad_value: {detail}; nothing of this message was taken")


class Corrected(NamedTuple):
    values: int = 0
    """How many were replaced, taken out, or amended into an empty place."""
    refused: Sequence[Refused] = ()


async def correct(
    context: Context, patient: str, corrections: Sequence[Correction], readings: Readings, by: str
) -> Corrected:
    """Also takes the message's other late values, since delivering those would leave a corrected score as it is."""
    series, run = context.series, context.long_history.run
    listed = await context.read(lambda connection: retractions.listed(connection, patient))
    corrected = [each for each in listed if each.reason == CORRECTED]
    if not (corrections or _within(readings.ts, corrected, REACH).any()):
        return Corrected()
    earlier, named = await settled(context, patient), np.array([each.ts for each in corrections], np.int64)
    past = await run(read_past, series, patient)
    # What is newer than all this is delivered as any reading, and scored then.
    newest = max([int(past.ts.max(initial=0)), *(each.until for each in earlier)])
    late = readings.take(readings.ts <= newest)
    if not len(times := np.union1d(named, late.ts)):
        return Corrected()
    stored = await measured_in(context, patient, int(times[0]), int(times[-1]))
    let_in = await context.read(lambda c: Resent(earlier, lambda each: retractions.taken_by(c, each)).sift(late))

    amended, withdrawn = await run(_as_excerpts, corrections, readings, stored)
    wrong = stored.where(amended.fills(stored.ts) | withdrawn.fills(stored.ts)).without(amended)
    standing = stored.without(wrong).joined(amended, Excerpt.of(let_in.ts, let_in.values)).measured()
    new = standing.without(stored)
    at_issue = times[np.isin(times, named) | _within(times, corrected)]
    if crossed := crossing(standing, new.at(at_issue)):
        raise Contradiction(f"{crossed}, so correct both in one message")
    refused = _not_stored(Excerpt.of(late.ts, late.values).at(at_issue).without(standing), standing)

    added = new.where(~stored.fills(new.ts)).within(0, newest)
    if not len(changed := wrong.joined(added)):
        return Corrected(0, refused)
    ends = int(changed.ts[0]), int(changed.ts[-1])
    command = commands.Correct(
        *(patient, *ends, CORRECTED, by),
        past=past.pack(),
        vitals=wrong.pack(),
        scores=(await measured_in(context, patient, *ends, "scores")).at(changed.ts).pack(),
        right=standing.at(changed.ts).pack(),
        added=added.pack(),
        around=await around(context, patient, *ends),
    )
    await carry_out(context, command, earlier)
    return Corrected(int(np.isfinite(wrong.joined(added.where(amended.fills(added.ts))).values).sum()), refused)


def _within(ts: Ints, some: Sequence[Retraction], before: int = 0) -> Flags:
    found = np.zeros(len(ts), bool)
    for each in some:
        found |= (each.since - before <= ts) & (ts <= each.until)
    return found


def _as_excerpts(corrections: Sequence[Correction], readings: Readings, stored: Excerpt) -> tuple[Excerpt, Excerpt]:
    """What is amended, and what is withdrawn of the stored. A value that the decoder has refused corrects nothing."""
    sent: dict[tuple[int, int], set[float]] = defaultdict(set)
    for row, column in np.argwhere(np.isfinite(readings.values)).tolist():
        sent[int(readings.ts[row]), column].add(float(readings.values[row, column]))
    amended, withdrawn = np.full((2, len(corrections), len(NAMES)), np.nan)
    for row, each in enumerate(corrections):
        column = COLUMN[each.vital]
        (value,), (gap,) = VITALS[column].read([each.value])
        given = sent[each.ts, column]
        if each.withdrawn:
            withdrawn[row, column], is_contradicted = value, value in given
        elif gap == Gap.NO_SIGNAL or value in given:
            amended[row, column], is_contradicted = np.inf if gap else value, bool(given - {value})
        else:
            continue
        if is_contradicted:
            raise Contradiction(f"two entries disagree on {each.vital} at {clock.iso(each.ts)}, so send only the last")
    ts = np.array([each.ts for each in corrections], np.int64)
    # A withdrawal goes by its value too. Sent twice, it must not take the right one that has come since.
    return Excerpt.of(ts, amended), Excerpt.of(ts, np.where(stored.has(ts, withdrawn), withdrawn, np.nan))


def _not_stored(passed_over: Excerpt, standing: Excerpt) -> list[Refused]:
    refused, is_filled = [], standing.fills(passed_over.ts)
    for row, column in np.argwhere(np.isfinite(passed_over.values))[:_FAULTS_NAMED].tolist():
        what = f"{NAMES[column]} {passed_over.values[row, column]:g} at {clock.iso(int(passed_over.ts[row]))}"
        why = "another value stands there" if is_filled[row, column] else "it was retracted"
        refused.append(Refused("not_replaced", f"{what} is not stored, since {why}; send it as `amended`"))
    return refused
