from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from timeline import START

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.ingest.batch import Batch
from pulseward.ingest.engine import Engine, Setup

SIZE = 900
LEVELS = {"hr": (72, 72, 135, 170, 30), "spo2": (97, 97, 87, 80), "resp": (15, 15, 32), "sbp": (120, 120, 75, 190)}


def unruly_ward(seed):
    """Three patients in and out of every kind of trouble, with pauses, gaps, late readings and repeats."""
    random = np.random.default_rng(seed)

    def spells(choices, length):
        return random.choice(choices, SIZE // length + 1).repeat(length)[:SIZE]

    arrival = START + random.choice([0, 300, 1000, 90_000], SIZE, p=[0.3, 0.4, 0.29, 0.01]).cumsum()
    ts = (arrival - spells([0, 0, 0, 0, 45_000, 600_000, 7_200_000], 70)) // 500 * 500
    values = np.full((SIZE, len(VITALS)), np.nan)
    for name, levels in LEVELS.items():
        values[:, COLUMN[name]] = np.where(
            random.random(SIZE) < 0.8, spells(levels, 110) + random.normal(size=SIZE), np.nan
        )
    values[:, COLUMN["active"]], values[:, COLUMN["worn"]] = spells([0, 0, 0, 1], 200), spells([0, 1], 90)
    values[random.random(SIZE) < 0.01, COLUMN["event"]] = random.integers(6)
    values[spells([False] * 6 + [True], 30), COLUMN["hr"]] = np.nan
    ids = random.choice(["a", "b", "c"], SIZE).tolist()
    return Readings.of(ids, ts, values, np.isnan(values) & (random.random(values.shape) < 0.5)), arrival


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
