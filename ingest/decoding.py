"""Turns broker messages into columns of readings and clinical updates, or refusals with a named reason."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

from pulseward.core import clock
from pulseward.core.clinical import read_fields
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.errors import Refusal, Refused, quoted
from pulseward.core.loans import DEVICE_NAME, Contact
from pulseward.core.readings import Readings, check_patient_id
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import ABSENT, COLUMN, NAMES, VITALS, Gap, Vital, crossed_pressures
from pulseward.engine.batch import Update
from pulseward.ingest.formats.device_json import read_json
from pulseward.ingest.formats.ecg import RateCheck, read_segment
from pulseward.ingest.formats.own import by_beat, is_uptime, respell
from pulseward.ingest.formats.recognition import translator_of
from pulseward.ingest.formats.translation import Correction, Translation
from pulseward.ingest.senders import Sender
from pulseward.ingest.source import Message

MAX_PAYLOAD = 2**20
MAX_READINGS = 50_000
MAX_AHEAD = 5 * clock.MINUTE

_TOPIC = re.compile("patients/(.*)/(vitals|clinical|ecg)", re.DOTALL)
_DEVICE_TOPIC = re.compile(f"devices/({DEVICE_NAME})/(vitals|ecg)")
_REFUSED = object()
"""As `ts`, holds the place of an array's reading that has been refused already."""
_KEYS_NAMED = 200
"""An unknown key is put among the refusals the first time that it is seen, for this many keys."""
_FAULTS_NAMED = 20
"""Of one message. Past these, a reason is given once more."""
_VITAL_KEYS = frozenset(NAMES)
_PRESSURES = [COLUMN["sbp"], COLUMN["dbp"]]

_NUMBERS = [vital.name for vital in VITALS if type(vital) is Vital]
_Sent: Any = msgspec.defstruct(
    "Sent",
    [
        ("ts", Any, None),
        ("device", Any, None),
        *((name, float | None if name in _NUMBERS else Any, ABSENT) for name in NAMES),
    ],
    forbid_unknown_fields=True,
    gc=False,
)
"""A reading as it was sent."""
_decode_regular = msgspec.json.Decoder(_Sent | list[_Sent]).decode
"""Most messages have just our keys, with numbers for numbers. These are read in one call, and any other by hand."""


@dataclass
class Decoded:
    readings: Readings = field(default_factory=Readings.none)
    updates: list[Update] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    gaps: Counter[tuple[str, Gap]] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)
    """Keys that are no vital, beside others that are."""
    corrections: list[Correction] = field(default_factory=list)
    """Only the API, which reads the series, can carry these out."""
    contacts: dict[str, Contact] = field(default_factory=dict)
    """By the name of each device that sent on its own topic. If there are any, `lending.to_borrowers` must follow."""


class Decoder:
    def __init__(self) -> None:
        self._stamps: dict[str, int] = {}
        self._named: set[str] = set()
        self._rates = RateCheck()

    def decode(self, messages: Iterable[Message], now: int) -> Decoded:
        decoding = _Decoding(now, self._stamps, self._named, self._rates)
        for message in messages:
            try:
                decoding.add(message)
            except Refused as refused:
                decoding.refuse(message, refused)
        decoded = decoding.finish()
        self._stamps = {patient: ts for patient, ts in self._stamps.items() if ts >= now}
        return decoded


class _Decoding:
    """Checks each reading's shape and time as it comes, and the values a whole column at a time."""

    def __init__(self, now: int, stamps: dict[str, int], named: set[str], rates: RateCheck) -> None:
        self._rates = rates
        self._now, self._latest, self._stamps, self._named = now, now + MAX_AHEAD, stamps, named
        self._decoded = Decoded()
        self._refused: set[tuple[int, str]] = set()
        self._sent: list[Any] = []
        self._sources: list[tuple[Message, str, int]] = []
        """Each message with its patient, and how many of `_sent` are its own: 0 for one that is not in an array."""
        self._is_plain = True
        self._uptime_rows: list[int] = []

    def add(self, message: Message) -> None:
        patient, subject, device = _read_topic(message.topic)
        if device:
            contact = self._decoded.contacts.setdefault(device, Contact())
            # The broker repeats a retained message by itself.
            contact.ts = contact.ts if message.retain else self._now
        if len(message.payload) > MAX_PAYLOAD:
            raise Refused(
                "too_large", f"the message has {len(message.payload):,} bytes; the limit is 1 MiB, so split it"
            )
        if subject == "clinical":
            self._add_update(patient, read_json(message.payload), message)
            return
        if subject == "ecg":
            self._add_segment(read_segment(patient, message.payload))
            return
        try:
            sent = _decode_regular(message.payload)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            document, self._is_plain = read_json(message.payload), False
            if translate := translator_of(document):
                translation = Translation(patient, self._now, retained=message.retain, may_correct=message.may_correct)
                translate(document, translation)
                self._add_translation(translation, message)
                return
            document = by_beat(document, lambda: self._stamp(patient, message, alone=True), MAX_READINGS)
            sent = self._read_irregular(document, message)
        if type(sent) is not list:
            self._sent.append(sent)
            self._sources.append((message, patient, 0))
        elif 0 < len(sent) <= MAX_READINGS:
            self._sent += sent
            self._sources.append((message, patient, len(sent)))
        else:
            raise _wrong_length(sent)

    def refuse(self, message: Message, refused: Refused, about: str = "") -> None:
        """A fault that runs through a whole array is reported once."""
        if (fault := (id(message), refused.reason + about)) not in self._refused:
            self._refused.add(fault)
            self._decoded.refusals.append(Refusal.of(self._now, message.topic, message.payload, refused))

    def finish(self) -> Decoded:
        if not self._sent:
            return self._decoded
        self._source = source = np.arange(len(self._sources)).repeat([count or 1 for _, _, count in self._sources])
        self._cells = list(chain.from_iterable(map(msgspec.structs.astuple, self._sent)))
        ts = self._times()
        values, gaps = self._values(ts > 0)
        empty = (ts > 0) & ~(gaps | (values == values)).any(axis=1)
        for row in np.flatnonzero(empty).tolist():
            self._refuse_row(row, Refused("no_vitals", f"the reading has no vital; the vitals are {', '.join(NAMES)}"))
        messages = Readings.of([patient for _, patient, _ in self._sources], [], values[:0])
        readings = Readings(
            messages.patients, messages.who[source], ts, values, gaps, *self._devices(), self._clockless()
        )
        kept = (ts > 0) & ~empty
        if not kept.all() or ((ts[1:] < ts[:-1]) & (source[1:] == source[:-1])).any():
            in_order = np.lexsort([ts, source])
            readings = readings.take(in_order[kept[in_order]])
        self._decoded.readings = readings
        return self._decoded

    def _add_translation(self, translation: Translation, message: Message) -> None:
        faults = translation.faults
        if not (
            translation.readings or translation.segments or translation.record or translation.corrections or faults
        ):
            found = "".join(f"{quoted(name)} is unknown; " for name in translation.ignored[:1])
            raise Refused("no_vitals", f"the message has no vital; {found}the vitals are {', '.join(NAMES)}")
        self._ignore(translation.ignored, message)
        self._decoded.corrections += translation.corrections
        for reading in translation.in_order():
            try:
                self._sent.append(self._reading(reading, message))
                self._sources.append((message, translation.whose(reading), 0))
            except Refused as refused:
                faults.append(refused)
        for segment in translation.segments:
            try:
                self._add_segment(segment)
            except Refused as refused:
                faults.append(refused)
        if translation.record and translation.sender:
            translation.record = {}
            faults.append(Refused("unsupported", "a lent device sends readings, and cannot change a clinical record"))
        for position, fault in enumerate(faults):
            self.refuse(message, fault, f"entry {min(position, _FAULTS_NAMED)}")
        if translation.record:
            self._add_update(translation.patient, translation.record, message)

    def _read_irregular(self, document: Any, message: Message) -> Any:
        if type(document) is not list:
            return self._reading(document, message)
        if not 0 < len(document) <= MAX_READINGS:
            raise _wrong_length(document)
        return [self._in_array(position, each, message) for position, each in enumerate(document)]

    def _in_array(self, position: int, document: Any, message: Message) -> Any:
        try:
            return self._reading(document, message)
        except Refused as refused:
            self.refuse(message, Refused(refused.reason, f"reading {position + 1} of the array: {refused}"))
            return _Sent(_REFUSED)

    def _reading(self, document: Any, message: Message) -> Any:
        if type(document) is not dict:
            raise Refused("bad_shape", f'a reading must be an object such as {{"hr": 72}}, not {quoted(document)}')
        fields, unknown, faults = respell(document)
        if unknown and _VITAL_KEYS.isdisjoint(fields):
            found = ", ".join(map(quoted, unknown[:5]))
            raise Refused("no_vitals", f"the reading has {found} unknown; the vitals are {', '.join(NAMES)}")
        self._ignore(unknown, message)
        for vital, fault in faults.items():
            self.refuse(message, fault, vital)
        return _Sent(**fields)

    def _ignore(self, keys: list[str], message: Message) -> None:
        for key in keys:
            self._decoded.ignored[key] += 1
            if key[:100] not in self._named and len(self._named) < _KEYS_NAMED:
                self._named.add(key[:100])
                detail = f"{quoted(key)} is not a vital, and is ignored in this and later readings"
                self.refuse(message, Refused("unknown_field", detail), key)

    def _column(self, key: str) -> list[Any]:
        """A slice of all the cells costs far less than asking each reading."""
        keys = _Sent.__struct_fields__
        return self._cells[keys.index(key) :: len(keys)]

    def _times(self) -> Ints:
        """0 where the reading is refused."""
        sent, latest = self._column("ts"), self._latest
        ts = np.array([each if type(each) is int and 0 < each <= latest else 0 for each in sent], np.int64)
        for row in np.flatnonzero(ts < clock.EARLIEST).tolist():
            ts[row], (message, patient, count) = 0, self._sources[self._source[row]]
            try:
                if sent[row] is None:
                    ts[row] = self._stamp(patient, message, alone=not count)
                elif not (count or message.retain) and is_uptime(sent[row]):
                    ts[row] = self._stamp(patient, message, alone=True)
                    self._uptime_rows.append(row)
                elif sent[row] is not _REFUSED:
                    ts[row] = self._read_time(sent[row])
            except Refused as refused:
                self._refuse_row(row, refused)
        return ts

    def _values(self, timely: Flags) -> tuple[Floats, Flags]:
        values, gaps = np.full((len(timely), len(VITALS)), np.nan), np.zeros((len(timely), len(VITALS)), bool)
        for column, vital in enumerate(VITALS):
            sent = self._column(vital.name)
            if sent[0] is ABSENT and sent.count(ABSENT) == len(sent):
                continue
            values[:, column], causes = vital.read(sent, plain=self._is_plain and vital.name in _NUMBERS)
            if causes.any():
                gaps[:, column] = causes = causes * timely
                for cause, count in enumerate(np.bincount(causes).tolist()[1:], 1):
                    self._decoded.gaps[vital.name, Gap(cause)] += count
                for row in np.flatnonzero(causes > Gap.NO_SIGNAL).tolist():
                    detail = f"{vital.name} is {quoted(sent[row])} but should be {vital.expected}; taken as a gap"
                    self._refuse_row(row, Refused("bad_value", detail), vital.name)
        for row in np.flatnonzero(crossed_pressures(values) & timely).tolist():
            sbp, dbp = values[row, _PRESSURES]
            self._refuse_row(row, Refused("bad_value", f"dbp is {dbp:g}, above sbp at {sbp:g}; both taken as gaps"))
            values[row, _PRESSURES], gaps[row, _PRESSURES] = np.nan, True
            self._decoded.gaps.update([("sbp", Gap.IMPOSSIBLE), ("dbp", Gap.IMPOSSIBLE)])
        return values, gaps

    def _clockless(self) -> Flags | None:
        return np.isin(np.arange(len(self._sent)), self._uptime_rows) if self._uptime_rows else None

    def _devices(self) -> tuple[Ints | None, dict[int, str]]:
        sent = self._column("device")
        if sent.count(None) == len(sent):
            return None, {}
        named = [str(name)[:64] if isinstance(name, str | int) else "" for name in sent]
        numbers = {name: device_number(name) if name else 0 for name in set(named)}
        return np.array([numbers[name] for name in named]), {number: name for name, number in numbers.items()}

    def _refuse_row(self, row: int, refused: Refused, about: str = "") -> None:
        message, _, count = self._sources[self._source[row]]
        if count and (id(message), refused.reason + about) not in self._refused:
            position = row - int(np.searchsorted(self._source, self._source[row]))
            refused = Refused(refused.reason, f"reading {position + 1} of the array: {refused}")
        self.refuse(message, refused, about)

    def _read_time(self, sent: object) -> int:
        ts = clock.parse_ts(sent)
        if ts > self._latest:
            ahead = clock.spoken(ts - self._now)
            raise Refused("future_time", f"ts is {clock.iso(ts)}, {ahead} ahead; the limit is 5 min, so set the clock")
        return ts

    def _stamp(self, patient: str, message: Message, *, alone: bool) -> int:
        if not alone:
            raise Refused("missing_time", "every reading in an array needs its own ts")
        if message.retain:
            raise Refused("missing_time", "a retained reading may be of any age, so it needs a ts")
        # Two readings that arrive in one millisecond must not look like duplicates.
        self._stamps[patient] = ts = max(self._now, self._stamps.get(patient, 0) + 1)
        return ts

    def _add_segment(self, segment: Segment) -> None:
        self._read_time(segment.ts)
        if not segment.spot:
            self._rates.check(segment)
        self._decoded.segments.append(segment)

    def _add_update(self, patient: str, sent: Any, message: Message) -> None:
        if type(sent) is not dict:
            raise Refused("bad_shape", f'a clinical record must be an object such as {{"age": 61}}, not {quoted(sent)}')
        fields, faults = read_fields(sent)
        for position, fault in enumerate(faults[:_FAULTS_NAMED]):
            self.refuse(message, fault, str(position))
        if fields or not faults:
            self._decoded.updates.append(Update(patient, fields, message.retain))


def device_number(name: str) -> int:
    return crc32(ascii(name).encode())


def _wrong_length(array: list[Any]) -> Refused:
    return Refused("bad_shape", f"an array must hold 1 to {MAX_READINGS:,} readings, not {len(array):,}")


@lru_cache(maxsize=2**18)
def _read_topic(topic: str) -> tuple[str, str, str | None]:
    """The patient or the sender, the subject, and the device if it is a device's topic."""
    if match := _TOPIC.fullmatch(topic):
        return check_patient_id(match[1]), match[2], None
    if match := _DEVICE_TOPIC.fullmatch(topic):
        return Sender(match[1]).key, match[2], match[1]
    form = "devices/<name>/vitals or" if topic.startswith("devices/") else "patients/<id>/vitals, /clinical or"
    raise Refused("bad_topic", f"topic {quoted(topic)} should be {form} /ecg")
