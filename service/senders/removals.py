"""What retractions, corrections and erasures change in the series."""

from collections.abc import Iterator
from itertools import compress

from pulseward.core.clock import EARLIEST, LATEST
from pulseward.core.vitals import NAMES
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Correct, Erase, Restore, Retract
from pulseward.engine.engine import Result
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED, Points, Removal


def revised(batch: Batch, result: Result) -> Iterator[Points | Removal]:
    """In the order of the commands."""
    for place, command in enumerate(batch.commands):
        match command:
            case Correct(patient):
                wrong = Excerpt.unpack(command.vitals or b"")
                for ts, taken in zip(wrong.ts.tolist(), wrong.fills(wrong.ts), strict=True):
                    yield Removal(patient, ts, ts, keep_copy=True, copied=tuple(compress(NAMES, taken)))
                # The engine says what stands at these times, since more may have come after the series were read.
                if rows := result.observed.obeyed.revisions[place].rewritten:
                    yield Points.of("vitals", NAMES, patient, rows.ts, rows.values)
            case Retract(patient, since, until):
                yield Removal(patient, since, until, keep_copy=True)
            case Restore():
                yield from _returned(command)
            case Erase(patient):
                yield Removal(patient, EARLIEST, LATEST, keep_copy=False)


def _returned(command: Restore) -> Iterator[Points | Removal]:
    yield Removal(command.patient, command.since, command.until, False, only_copies=True)
    for measurement, fields, packed in (
        ("vitals", NAMES, command.vitals),
        ("scores", MEASUREMENTS["scores"], command.scores),
        (RETRACTED, NAMES, command.still_retracted),
    ):
        if len(rows := Excerpt.unpack(packed, len(fields)).measured()):
            yield Points.of(measurement, fields, command.patient, rows.ts, rows.values)
