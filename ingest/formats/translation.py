"""What every format is turned into: readings with our own keys, ECG, clinical fields, and the rest's faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from pulseward.core import clock
from pulseward.core.errors import Refused, quoted
from pulseward.core.rhythm import Segment
from pulseward.ingest.senders import Sender

MAX_ENTRIES = 10_000
"""Entries are read one by one while every patient waits, so there may be fewer than in an array of our own."""

Shape = TypeVar("Shape")


class Correction(NamedTuple):
    """Says that `value` is the right one for its time or, if it is withdrawn, that it was wrong."""

    vital: str
    ts: int
    value: float | None
    withdrawn: bool


class Translation:
    def __init__(self, patient: str, now: int, *, retained: bool, may_correct: bool) -> None:
        self.patient, self.now, self.retained, self.may_correct = patient, now, retained, may_correct
        self.corrections: list[Correction] = []
        self.readings: list[dict[str, Any]] = []
        self.segments: list[Segment] = []
        self.record: dict[str, float | bool] = {}
        self.faults: list[Refused] = []
        self.ignored: list[str] = []
        self.sender = Sender.of(patient)
        self.subject = patient
        """Whose the entry that is being read is."""
        self._open: dict[tuple[int | None, str | None, str], dict[str, Any]] = {}
        self._subjects: dict[int, str] = {}

    def is_about(self, named: str | None) -> bool:
        """Whether the next entry may name this patient. A lent device's is checked once its time is known."""
        if self.sender:
            self.subject = self.sender._replace(subject=named or "").key
            return named != ""
        return named in (None, self.patient)

    def whose(self, reading: dict[str, Any]) -> str:
        return self._subjects.get(id(reading), self.patient)

    @contextmanager
    def entry(self, place: str) -> Iterator[None]:
        """A refusal within costs only this entry."""
        try:
            yield
        except Refused as refused:
            self.faults.append(Refused(refused.reason, f"{place}: {refused}"))

    def measure(self, vital: str, value: object, ts: int | None, device: str | None) -> None:
        """Values of one time and device make one reading. None is a gap as `value`, and arrival as `ts`."""
        reading = self._open.get((ts, device, self.subject))
        if reading is not None and vital in reading and ts is None:
            raise Refused("missing_time", f"{vital} comes more than once, so each value needs its own time")
        if reading is None or vital in reading:
            self._open[ts, device, self.subject] = reading = {"ts": ts, "device": device}
            if self.sender:
                self._subjects[id(reading)] = self.subject
            self.readings.append(reading)
        reading[vital] = value

    def in_order(self) -> list[dict[str, Any]]:
        return sorted(self.readings, key=lambda reading: reading.get("ts") or clock.LATEST)

    def wrong_subject(self, subject: object) -> Refused:
        whom = f"the device '{self.sender.device}'" if self.sender else f"the patient '{self.patient}'"
        return Refused("wrong_subject", f"it is about {quoted(subject)}, but was sent for {whom}")


class Format(Protocol):
    """A module that reads one format of JSON. It is listed in `recognition.FORMATS`."""

    EXAMPLE: str
    """A heart rate of 72 at 2026-01-01T00:00:00Z, of the patient `bed-7`."""

    def recognises(self, entry: dict[str, Any]) -> bool:
        """Given the document or, of an array, each of its first entries."""

    def translate(self, document: Any, into: Translation) -> None:
        """Whatever the document holds, it raises nothing but `Refused`."""


def check_count(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise Refused("too_many", f"the message has {entries:,} entries; the limit is {MAX_ENTRIES:,}, so split it")


def shaped(sent: object, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(sent, shape)
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        raise Refused("bad_shape", str(error)) from None
