"""What is remembered of each patient's vitals, and the questions that it puts to the network.

The memory is a few running averages of different lengths, and how far off each has been lately. From these the
network can tell a drifting signal from a noisy one, whether it is measured once a second or once an hour.
"""

from typing import NamedTuple

import numpy as np

from pulseward.core.clock import DAY, HOUR, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States
from pulseward.core.vitals import CONTINUOUS
from pulseward.models.network import Matrix

IMPUTED = [vital.name for vital in CONTINUOUS]
VITALS = len(IMPUTED)
TYPICAL = np.array([82.0, 97.0, 18.0, 122.0, 64.0, 37.0])
SPREAD = np.array([12.0, 2.2, 4.0, 17.0, 10.0, 0.55])
"""Of each continuous vital, in round figures. They only set the units in which the network works."""

_RATES = np.array([1.0, 1 / 2, 1 / 4, 1 / 10, 1 / 32, 1 / 128])
"""The weight of a new value in each average. The first average is the last value itself."""
_AVERAGES = len(_RATES)
_ERROR_RATE, _COUPLING_RATE = 1 / 48, 1 / 64
_TEST_LENGTHS = np.array([1, 8, 2, 32, 4, 16])

HINTS = _AVERAGES + 3 + 2 * VITALS
"""An estimate is the last value plus a weighted sum of this many hints, the first inputs of a question."""
INPUTS = HINTS + _AVERAGES + 7

_MEMORY = [
    *[(name, "i8") for name in ("ts", "test_due")],
    ("last", "f8"),
    *[(name, "f4", _AVERAGES) for name in ("averages", "errors")],
    # The other vitals when this one was last measured, and how each has moved together with this one.
    *[(name, "f4", VITALS) for name in ("others", "coupling")],
    *[(name, "f4") for name in ("count", "steady", "squared_error", "stray", "stray_power", "scale")],
    ("tests", "u4"),
]


class Questions(NamedTuple):
    """Per vital, in order of the readings; only the first `counts[vital]` entries are filled."""

    counts: Ints
    rows: Ints
    inputs: Matrix
    last: Floats
    scale: Floats
    is_test: Flags
    """Not a gap, but a forecast of a later measurement, by which the intervals are checked."""
    ends_test: Flags
    """Per reading and vital: this is the measurement that the last test foretold."""


class Memory:
    def __init__(self, states: States) -> None:
        self._table = states.table("imputer", _MEMORY, IMPUTED)

    def advance(self, slots: Ints, ts: Ints, fresh: Floats, spacing: Matrix, wanted: Flags) -> Questions:
        shape = VITALS, len(ts)
        questions = Questions(
            counts=np.zeros(VITALS, np.int64),
            rows=np.empty(shape, np.int64),
            inputs=np.empty((*shape, INPUTS), np.float32),
            last=np.empty(shape),
            scale=np.empty(shape),
            is_test=np.empty(shape, bool),
            ends_test=np.zeros((len(ts), VITALS), bool),
        )
        _advance(self._table.rows, slots, ts, fresh, spacing, wanted, questions)
        return questions


@compiled
def _advance(
    table: Records, slots: Ints, times: Ints, fresh: Floats, spacings: Matrix, wanted: Flags, out: Questions
) -> None:
    counts, rows, inputs, lasts, scales, is_test, ends_test = out
    for row in range(len(times)):
        slot, ts = slots[row], times[row]
        for vital in range(VITALS):
            if not np.isnan(fresh[row, vital]):
                _remember(table[slot, vital], vital, ts, fresh[row, vital])
        for vital in range(VITALS):
            memory, spacing = table[slot, vital], np.float64(spacings[row, vital])
            elapsed, measured = float(ts - memory.ts), not np.isnan(fresh[row, vital])
            if measured:
                for other in range(VITALS):
                    neighbour = table[slot, other]
                    memory.others[other] = neighbour.last
                    if neighbour.ts == ts:
                        together = memory.stray * neighbour.stray
                        memory.coupling[other] += _COUPLING_RATE * (together - memory.coupling[other])
                if ts < memory.test_due or not spacing:
                    continue
                ends_test[row, vital] = 0 < ts - memory.test_due <= 2 * spacing
                elapsed = max(spacing, min(spacing * _TEST_LENGTHS[memory.tests % len(_TEST_LENGTHS)], HOUR))
                memory.test_due, memory.tests = ts + int(elapsed - spacing / 2), memory.tests + 1
            elif not (wanted[row] and 0 < elapsed <= DAY):
                continue
            at = counts[vital]
            counts[vital] += 1
            rows[vital, at], lasts[vital, at], scales[vital, at], is_test[vital, at] = (
                row,
                memory.last,
                memory.scale,
                measured,
            )
            _describe(table, slot, vital, elapsed, spacing, inputs, at)


@compiled
def _remember(memory: Record, vital: int, ts: int, value: float) -> None:
    if ts - memory.ts > DAY:
        memory.count, memory.steady = 0, value
    memory.count = count = min(memory.count + 1, 1000)
    share, floor = 1 / count, 0.04 * SPREAD[vital]
    error_rate = max(_ERROR_RATE, share)
    if count == 1:
        memory.scale = 0.5 * SPREAD[vital]
        memory.squared_error = memory.scale**2
    else:
        memory.squared_error += error_rate * ((value - memory.averages[3]) ** 2 - memory.squared_error)
        memory.stray = min(max((value - memory.averages[3]) / memory.scale, -4), 4)
        memory.stray_power += _COUPLING_RATE * (memory.stray**2 - memory.stray_power)
    for index in range(_AVERAGES):
        error = value - memory.averages[index]
        memory.errors[index] += error_rate * ((abs(error) if count > 1 else memory.scale) - memory.errors[index])
        memory.averages[index] += max(_RATES[index], share) * error
    # An average that an artefact can pull only so far.
    memory.steady += max(1 / 6, share) * min(max(value - memory.steady, -1.5 * memory.scale), 1.5 * memory.scale)
    memory.scale, memory.last, memory.ts = memory.errors[4] + floor, value, ts


@compiled
def _describe(table: Records, slot: int, vital: int, elapsed: float, spacing: float, inputs: Matrix, at: int) -> None:
    memory = table[slot, vital]
    unit, coupled = 1 / memory.scale, 0.0
    for index in range(1, _AVERAGES):
        inputs[vital, at, index - 1] = (memory.averages[index] - memory.last) * unit
    inputs[vital, at, _AVERAGES - 1] = (memory.steady - memory.last) * unit
    inputs[vital, at, _AVERAGES] = (TYPICAL[vital] - memory.averages[3]) / SPREAD[vital]
    inputs[vital, at, _AVERAGES + 1] = 1
    for other in range(VITALS):
        neighbour, moved, strayed = table[slot, other], 0.0, 0.0
        if neighbour.ts > memory.ts:
            before = memory.others[other] or neighbour.averages[3]
            moved = min(max((neighbour.last - before) / neighbour.scale, -6), 6)
            strayed = min(max((neighbour.last - neighbour.averages[4]) / neighbour.scale, -6), 6)
            coupled += moved * memory.coupling[other] / (neighbour.stray_power + 0.3)
        inputs[vital, at, _AVERAGES + 3 + other], inputs[vital, at, _AVERAGES + 3 + VITALS + other] = moved, strayed
    inputs[vital, at, _AVERAGES + 2] = coupled
    for index in range(_AVERAGES):
        inputs[vital, at, HINTS + index] = memory.errors[index] * unit
    rest = HINTS + _AVERAGES
    inputs[vital, at, rest] = np.log(np.float32(max(elapsed / SECOND, 0.5)))
    inputs[vital, at, rest + 1] = np.log(np.float32(min(max(elapsed / spacing, 0.5), 256))) if spacing else 0
    inputs[vital, at, rest + 2] = np.log(np.float32(memory.scale / SPREAD[vital]))
    inputs[vital, at, rest + 3] = memory.count**-0.5
    inputs[vital, at, rest + 4] = np.sqrt(memory.squared_error) * unit
    inputs[vital, at, rest + 5] = (memory.last - TYPICAL[vital]) / SPREAD[vital]
    inputs[vital, at, rest + 6] = abs(memory.steady - memory.last) * unit
