"""What every score must do."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from unruly import SIZE, unruly_ward

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.engine.backtest import backtest
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.engine.scores.registry import SCORES
from pulseward.service.senders.points import PointMaker
from pulseward.store.series.sqlite import SqliteSeries

pytestmark = pytest.mark.parametrize("name", [score.name for score in SCORES])


def scored(name, readings, arrival, cuts=()):
    """The engine is restarted at each cut."""
    saved, parts = [], []
    for start, end in pairwise((0, *cuts, len(readings))):
        engine = Engine(MemoryHistory())
        engine.states.restore(saved)
        parts.append(engine.observe(Batch.recorded(readings.take(slice(start, end)), arrival[start:end])).scores[name])
        saved = engine.states.snapshot()
    return np.concatenate(parts)


@pytest.mark.parametrize("seed", range(3))
def test_it_is_finite_and_no_cut_restart_or_other_patient_changes_it(name, seed):
    readings, arrival = unruly_ward(seed)
    whole, own = scored(name, readings, arrival), readings.who == 1
    assert (whole.shape, np.isinf(whole).any(), np.isnan(whole).all()) == ((SIZE,), False, False)
    np.testing.assert_array_equal(scored(name, readings, arrival, (1, 200, 555)), whole)
    np.testing.assert_array_equal(scored(name, readings.take(own), arrival[own]), whole[own])


def test_it_reaches_the_series_and_a_backtest(name, tmp_path):
    readings, _ = unruly_ward(0)
    readings.ts[:] = readings.ts[0] + 60_000 * np.arange(SIZE)
    engine, series, own = Engine(MemoryHistory()), SqliteSeries(tmp_path / "series.db"), readings.who == 0
    result = engine.step(Batch.recorded(readings, readings.ts))
    series.write(PointMaker(engine.states).points(result))
    values = result.observed.scores[name]
    stored = series.read("scores", readings.patients[0], [name], 0, 2**62, None, SIZE)
    assert stored.values[:, 0].tolist() == values[own & ~np.isnan(values)].tolist()
    series.close()
    backtest(readings, Setup(), tmp_path, lambda _: None)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "readings.csv")[name], values)
