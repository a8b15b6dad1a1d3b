"""A message on `patients/<id>/ecg`: one segment of one lead, as JSON or in the compact binary form."""

import math
import struct
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from pulseward.core import clock
from pulseward.core.errors import Refused, quoted
from pulseward.core.rhythm import HIGHEST_HZ, LONGEST_SEGMENT, LOWEST_HZ, Segment
from pulseward.ingest.formats.device_json import read_json
from pulseward.ingest.formats.translation import shaped

_MAGIC, _HEADER, _LOST = b"ECG1", struct.Struct("<4sqffH"), -32768
_PER_MV = {"mv": 1.0, "uv": 1000.0, "μv": 1000.0, "v": 0.001}
_WIDEST = 20.0
"""In mV, between the tenth and the ninetieth percentile: several times that of any heart."""
_SHORTEST_SPOT = 5 * clock.SECOND


class _Sent(msgspec.Struct, gc=False):
    hz: float
    samples: list[float | None]
    ts: Any = None
    spot: bool = False
    unit: str = "mV"
    gain: float = 1
    """Counts to one `unit`."""


_decode = msgspec.json.Decoder(_Sent).decode


def read_segment(patient: str, payload: bytes) -> Segment:
    if payload.startswith(_MAGIC):
        if len(payload) < _HEADER.size or len(payload) % 2:
            raise Refused("bad_shape", f"a binary segment is {_HEADER.size} bytes of header, and two for each sample")
        _, ts, hz, gain, flags = _HEADER.unpack_from(payload)
        counts = np.frombuffer(payload, "<i2", offset=_HEADER.size)
        return segment_of(patient, ts, hz, np.where(counts == _LOST, np.nan, counts), gain, spot=bool(flags & 1))
    try:
        sent = _decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        sent = shaped(read_json(payload), _Sent)
    if (per_mv := _PER_MV.get(sent.unit.casefold())) is None:
        raise Refused("unknown_unit", f"an ECG cannot be in {quoted(sent.unit)}; use mV, uV or V")
    return segment_of(patient, sent.ts, sent.hz, np.array(sent.samples, float), sent.gain * per_mv, spot=sent.spot)


def segment_of(patient: str, ts: object, hz: float, counts: NDArray[Any], per_mv: float, *, spot: bool) -> Segment:
    if ts is None:
        raise Refused("missing_time", "a segment needs the ts of its first sample, by which it is joined to the last")
    if not LOWEST_HZ <= hz <= HIGHEST_HZ:
        raise Refused("bad_rate", f"hz is {hz:g}, but must be from {LOWEST_HZ} to {HIGHEST_HZ:,}")
    if not 0 < abs(per_mv) < math.inf:
        raise Refused("bad_value", "gain must be a number other than 0")
    length, shortest = 1000 * len(counts) / hz, _SHORTEST_SPOT * spot
    if not (len(counts) and shortest <= length <= LONGEST_SEGMENT):
        allowed = f"{clock.spoken(shortest) if spot else 'one sample'} to {LONGEST_SEGMENT // clock.SECOND} s"
        raise Refused("bad_length", f"the segment has {len(counts):,} samples, or {length / 1000:g} s; send {allowed}")
    with np.errstate(over="ignore"):
        samples = (counts / per_mv).astype(np.float32)
    samples[np.isinf(samples)] = np.nan
    if float(np.fmax.reduce(samples)) - float(np.fmin.reduce(samples)) > _WIDEST:
        low, high = np.nanpercentile(samples.astype(float), [10, 90])
        if high - low > _WIDEST:
            remedy = 'add "unit": "uV", or the "gain" in counts to the mV'
            raise Refused("bad_value", f"the samples range over {high - low:,.0f} mV, which no heart does; {remedy}")
    return Segment(patient, clock.parse_ts(ts), hz, samples, spot)


class _Last(NamedTuple):
    segment: Segment
    implied: float
    """The rate that the time of its start gave to the segment before it."""
    streak: int


class RateCheck:
    """A wrong `hz` would make a normal pulse a tachycardia. It shows as segments that steadily fail to meet."""

    def __init__(self) -> None:
        self._last: dict[str, _Last] = {}
        self._older: dict[str, _Last] = {}

    def check(self, segment: Segment) -> None:
        last, implied, streak = self._last.get(segment.patient) or self._older.get(segment.patient), segment.hz, 0
        if last and segment.ts == last.segment.ts:
            _, implied, streak = last
        elif last and segment.ts > last.segment.ts:
            implied = 1000 * len(last.segment.samples) / (segment.ts - last.segment.ts)
            if abs(implied / segment.hz - 1) > 0.05 and not _is_meant(last.segment, segment):
                streak = last.streak + 1 if abs(implied / last.implied - 1) < 0.03 else 1
        if len(self._last) >= 20_000:
            self._last, self._older = {}, self._last
        self._last[segment.patient] = _Last(segment, implied, streak)
        if streak >= 4:
            said = f"hz is {segment.hz:g}, but the segments' times give {implied:.0f} samples a second"
            raise Refused("wrong_rate", f"{said}; correct hz or ts")


def _is_meant(first: Segment, second: Segment) -> bool:
    """A device may record now and then, or repeat the end of one segment at the start of the next."""
    if second.ts > first.end:
        return first.end - first.ts >= _SHORTEST_SPOT
    start = round((second.ts - first.ts) * first.hz / 1000)
    shared = min(len(first.samples) - start, len(second.samples))
    return np.array_equal(first.samples[start : start + shared], second.samples[:shared], equal_nan=True)
