"""Points as InfluxDB's line protocol. Patient ids and field names hold nothing to escape."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from pulseward.core.columns import Floats, Ints
from pulseward.core.compiling import compiled, inlined
from pulseward.store.series.interface import Points

Bytes = NDArray[np.uint8]

_SCALE = 10_000
"""Nearly every value has four decimals at most, and is written as a whole number of these. Python spells the rest."""
_LONGEST_NUMBER = 25
_LINES_AT_ONCE = 2000


def lines(batches: Sequence[Points], size: int) -> Iterator[bytes]:
    """Request bodies of about `size` bytes."""
    parts: list[bytes] = []
    for points in _by_series(batches):
        if sum(map(len, parts)) >= size:
            yield b"".join(parts)
            parts = []
        parts.append(_format(points))
    if parts:
        yield b"".join(parts)


def _by_series(batches: Sequence[Points]) -> Iterator[Points]:
    """Some lines at a time, each patient's together and in the order that they came, which InfluxDB takes faster."""
    alike: dict[tuple[object, ...], list[Points]] = defaultdict(list)
    for points in batches:
        alike[points.measurement, points.fields, points.model].append(points)
    for some in alike.values():
        places = {name: place for place, name in enumerate(dict.fromkeys(chain(*(each.patients for each in some))))}
        who = np.concatenate([np.fromiter(map(places.get, each.patients), np.int64)[each.who] for each in some])
        ts, values = np.concatenate([each.ts for each in some]), np.concatenate([each.values for each in some])
        order, names = np.argsort(who, kind="stable"), list(places)
        for start in range(0, len(order), _LINES_AT_ONCE):
            rows = order[start : start + _LINES_AT_ONCE]
            first, last = who[rows[0]], who[rows[-1]]
            yield replace(
                some[0], patients=names[first : last + 1], who=who[rows] - first, ts=ts[rows], values=values[rows]
            )


def _format(points: Points) -> bytes:
    values, patients, who, ts = points.values, points.patients, points.who, points.ts
    present, odd = _survey(values)
    tail = f",{points.fields[0]}_model={json.dumps(points.model)} " if points.model else " "
    head = f"{points.measurement},patient="
    words = [head, tail, *(f"{field}=" for field in points.fields), *patients, *map(repr, odd)]
    # No word holds a line break, so that can mark where each ends.
    text = np.frombuffer(bytearray("\n" + "\n".join(words) + "\n", "ascii"), np.uint8)
    per_line, per_value = (
        len(head) + 64 + len(tail) + _LONGEST_NUMBER,
        max(map(len, points.fields)) + 2 + _LONGEST_NUMBER,
    )
    out = np.empty(len(values) * per_line + present * per_value, np.uint8)
    return out[: _write(text, np.flatnonzero(text == 10), len(patients), who, ts, values, out)].tobytes()


@compiled
def _is_odd(value: float) -> bool:
    return bool(np.rint(value * _SCALE) / _SCALE != value or abs(value) > 1e9)


@compiled
def _survey(values: Floats) -> tuple[int, list[float]]:
    """How many values there are, and those that Python must spell."""
    present, odd = 0, [0.0 for _ in range(0)]
    for value in values.ravel():
        if not np.isnan(value):
            present += 1
            if _is_odd(value):
                odd.append(value)
    return present, odd


@compiled
def _write(text: Bytes, breaks: Ints, patients: int, who: Ints, ts: Ints, values: Floats, out: Bytes) -> int:
    """The words are: the head, the tail, each field, each patient, and each value that Python has spelled."""
    first_patient = 2 + values.shape[1]
    at, spelled = 0, first_patient + patients
    for row in range(len(ts)):
        at = _copy(text, breaks, 0, out, at)
        at = _copy(text, breaks, first_patient + who[row], out, at)
        separator = ord(" ")
        for column in range(values.shape[1]):
            value = values[row, column]
            if np.isnan(value):
                continue
            out[at], separator = separator, ord(",")
            at, scaled = _copy(text, breaks, 2 + column, out, at + 1), np.rint(value * _SCALE)
            if _is_odd(value):
                at, spelled = _copy(text, breaks, spelled, out, at), spelled + 1
                continue
            if value < 0:
                out[at], at = ord("-"), at + 1
            whole, fraction = divmod(int(abs(scaled)), _SCALE)
            at = _digits(whole, out, at)
            if fraction:
                # Adding the scale keeps the fraction's leading zeros, and its own 1 is overwritten by the point.
                point, at = at, _digits(_SCALE + fraction, out, at)
                out[point] = ord(".")
                while out[at - 1] == ord("0"):
                    at -= 1
        at = _digits(ts[row], out, _copy(text, breaks, 1, out, at))
        out[at], at = ord("\n"), at + 1
    return at


@inlined
def _copy(text: Bytes, breaks: Ints, word: int, out: Bytes, at: int) -> int:
    for index in range(breaks[word] + 1, breaks[word + 1]):
        out[at], at = text[index], at + 1
    return at


@inlined
def _digits(number: int, out: Bytes, at: int) -> int:
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for index in range(end - 1, at - 1, -1):
        out[index], number = ord("0") + number % 10, number // 10
    return end
