from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from unruly import SIZE, unruly_ward

from pulseward.alerts.memory_history import MemoryHistory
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
            np.column_stack([result.observed.estimates, result.observed.news2, result.observed.forecasts.risk])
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
