import os
import pickle
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from unruly import SIZE, unruly_ward

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup


def run(readings, arrival, cuts, restart=False):
    history, outputs = MemoryHistory(), []
    engine = Engine(history, Setup(escalates=False))
    # What arrives at one moment is one batch, and is decided on together.
    for start, end in pairwise(sorted({0, *np.searchsorted(arrival, arrival[list(cuts)]).tolist(), len(readings)})):
        result = engine.step(Batch.recorded(readings.take(slice(start, end)), arrival[start:end]))
        history.save(result.events)
        outputs.append(
            np.column_stack(
                [result.observed.estimates, result.observed.scores["news2"], result.observed.forecasts.risk]
            )
        )
        if restart:
            packed, engine = engine.states.snapshot(), Engine(history, Setup(escalates=False))
            engine.states.restore(packed)
            engine.resume()
    return np.vstack(outputs), history.alerts


@given(st.integers(0, 10**6), st.lists(st.integers(1, SIZE - 1), min_size=1, max_size=12), st.booleans())
@settings(max_examples=40)
def test_neither_batch_boundaries_nor_restarts_change_a_result(seed, cuts, restart):
    ward = unruly_ward(seed)
    (whole, alerts), (cut, cut_alerts) = run(*ward, []), run(*ward, cuts, restart)
    np.testing.assert_array_equal(whole, cut)
    assert alerts
    assert alerts == cut_alerts


@given(st.integers(0, 10**6))
@settings(max_examples=6)
def test_one_reading_at_a_time_gives_the_same_as_all_at_once(seed):
    ward = unruly_ward(seed)
    (whole, alerts), (cut, cut_alerts) = run(*ward, []), run(*ward, range(SIZE))
    np.testing.assert_array_equal(whole, cut)
    assert alerts == cut_alerts


@given(st.integers(0, 10**6), st.integers(1, SIZE - 1))
@settings(max_examples=20)
def test_a_later_reading_never_changes_an_earlier_result(seed, turn):
    readings, arrival = unruly_ward(seed)
    before, _ = run(readings, arrival, [])
    readings.values[turn:] = unruly_ward(seed + 1)[0].values[turn:]
    np.testing.assert_array_equal(before[:turn], run(readings, arrival, [])[0][:turn])


def test_uncompiled_it_gives_the_same_alerts_and_all_but_the_same_numbers():
    script = "from test_engine import *; pickle.dump(run(*short_ward(), [99], True), sys.stdout.buffer)"
    paths = os.pathsep.join(map(str, Path(__file__).parents[:2]))
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, check=True)
    (numbers, alerts), (compiled_numbers, compiled_alerts) = pickle.loads(done.stdout), run(*short_ward(), [])
    assert msgspec.json.encode(alerts) == msgspec.json.encode(compiled_alerts) != b"{}"
    # Some steps are in single precision only when compiled, and estimates are rounded to hundredths.
    np.testing.assert_allclose(numbers, compiled_numbers, atol=0.011)


def short_ward():
    readings, arrival = unruly_ward(3)
    return readings.take(slice(400)), arrival[:400]


def test_a_waveform_segment_is_logged_with_its_batch():
    segment = Segment("a", 1_772_359_200_000, 250.0, np.array([0.1, np.nan, -1.25], np.float32))
    (again,) = Batch.unpack(Batch.at(1, 1, Readings.none(), segments=[segment]).pack()).segments
    assert again[:3] == segment[:3]
    np.testing.assert_array_equal(again.samples, segment.samples)
