"""What retractions, corrections and erasures change in the series."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from pulseward.core.clock import EARLIEST, LATEST
from pulseward.core.vitals import NAMES
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Correct, Erase, Restore, Retract
from pulseward.engine.engine import Result
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.engine.retraction.reviser import Revision, Rewritten
from pulseward.engine.scores.news2 import News2
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED, Points, Removal

_SCORES = MEASUREMENTS["scores"]


def revised(batch: Batch, result: Result) -> Iterator[Points | Removal]:
    """In the order of the commands."""
    revisions = result.observed.obeyed.revisions
    for place, command in enumerate(batch.commands):
        match command:
            case Correct():
                yield from _corrected(command, revisions[place])
            case Retract(patient, since, until):
                yield Removal(patient, since, until, keep_copy=True)
            case Restore():
                yield from _returned(command, revisions[place].rewritten)
            case Erase(patient):
                yield Removal(patient, EARLIEST, LATEST, keep_copy=False)


def _corrected(command: Correct, revision: Revision) -> Iterator[Points | Removal]:
    patient, wrong = command.patient, revision.vitals
    for ts, taken in zip(wrong.ts.tolist(), wrong.fills(wrong.ts), strict=True):
        yield Removal(patient, ts, ts, keep_copy=True, copied=tuple(compress(NAMES, taken)))
    # The engine says what stands at these times, since more may have come after the series were read.
    if revision.rewritten:
        yield from _points("vitals", NAMES, patient, revision.rewritten.vitals)
    yield from _scores(command, revision.rewritten)


def _returned(command: Restore, rewritten: Rewritten | None) -> Iterator[Points | Removal]:
    yield Removal(command.patient, command.since, command.until, False, only_copies=True)
    yield from _points("vitals", NAMES, command.patient, Excerpt.unpack(command.vitals))
    yield from _scores(command, rewritten)
    yield from _points(RETRACTED, NAMES, command.patient, Excerpt.unpack(command.still_retracted))


def _scores(command: Correct | Restore, rewritten: Rewritten | None) -> Iterator[Points]:
    """A removal takes every field of its time, so all are written back but a NEWS2 that was worked out anew."""
    kept = Excerpt.unpack(command.scores, len(_SCORES))
    if rewritten:
        kept = kept.where(np.array(_SCORES) != News2.name)
        for points in _points("scores", (News2.name,), command.patient, rewritten.news2):
            yield replace(points, may_repeat=False, model=News2.version)
    yield from _points("scores", _SCORES, command.patient, kept)


def _points(measurement: str, fields: tuple[str, ...], patient: str, some: Excerpt) -> Iterator[Points]:
    if len(rows := some.measured()):
        yield Points.of(measurement, fields, patient, rows.ts, rows.values)
