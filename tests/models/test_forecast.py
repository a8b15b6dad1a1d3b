import msgspec
import numpy as np
import pytest
from timeline import HOUR, MINUTE, START, Timeline

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.core.errors import UserError
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.models.forecast.forecaster import LABELS_PER_UPDATE
from pulseward.models.forecast.model import ForecastModel
from pulseward.models.forecast.training import train_forecast

CALM = {"hr": 72, "spo2": 97, "resp": 15, "sbp": 125, "dbp": 70}


def recording(seconds, patients=1, **courses):
    """The same course for each patient; a course is a number or an array over `seconds`."""
    values = np.full((len(seconds), len(VITALS)), np.nan)
    for name, course in (CALM | courses).items():
        values[:, COLUMN[name]] = course
    ids = [f"p{number}" for number in range(patients)] * len(seconds)
    return Readings.of(ids, (START + seconds * 1000).repeat(patients), values.repeat(patients, axis=0))


def run(readings, engine=None):
    engine = engine or Engine(MemoryHistory())
    return engine, engine.step(Batch.recorded(readings, readings.ts)).observed.forecasts


def labels(readings):
    return [lesson.label for lesson in run(readings)[0].forecaster.learned.recent]


def test_the_forecast_follows_the_course_and_not_the_rate_of_readings():
    def forecast(every, fall):
        seconds = np.arange(0, 8 * HOUR + 1, every)
        return run(recording(seconds, sbp=125 - fall * seconds / (8 * HOUR)))[1].risk[-1]

    steady, falling = ([forecast(every, fall) for every in (1, MINUTE, HOUR)] for fall in (0, 30))
    assert max(steady) < 0.05 < 0.15 < min(falling)
    assert max(falling) / min(falling) < 1.25


def test_it_is_refreshed_each_minute_and_an_artefact_does_not_move_it():
    seconds = np.arange(HOUR)
    clean, spiked = (
        run(recording(seconds, hr=np.where(seconds % 120 == 0, spike, 72)[::-1]))[1] for spike in (72, 220)
    )
    assert np.diff(seconds[clean.course.due]).max() == MINUTE
    assert spiked.risk == pytest.approx(clean.risk, abs=1e-3)


@pytest.mark.parametrize(("lasting", "active", "is_event"), [(1, 0, False), (30, 0, True), (30, 1, False)])
def test_a_label_comes_four_hours_on_and_neither_an_artefact_nor_exercise_is_an_event(lasting, active, is_event):
    seconds = np.arange(4 * HOUR + 1)
    fast = (seconds >= HOUR) & (seconds < HOUR + lasting)
    readings = recording(seconds, LABELS_PER_UPDATE, hr=np.where(fast, 170, 72), active=fast * active)
    assert labels(readings.take(readings.ts < START + 4 * HOUR * 1000)) == []
    assert labels(readings) == [is_event] * LABELS_PER_UPDATE


def test_there_is_about_one_label_per_patient_hour_and_none_across_a_silence():
    assert len(labels(recording(np.arange(0, 24 * HOUR, MINUTE), 10))) == pytest.approx(200, abs=25)
    assert labels(recording(np.r_[0 : 3 * HOUR : MINUTE, 4 * HOUR : 7 * HOUR : MINUTE], 40)) == []


def test_what_it_learned_survives_a_restart_and_batches_change_nothing():
    readings = recording(np.arange(0, 60 * HOUR, HOUR), 30, sbp=100)
    whole, forecasts = run(readings)
    first, _ = run(readings.take(slice(1013)))
    second = Engine(MemoryHistory())
    second.states.restore(first.states.snapshot())
    np.testing.assert_array_equal(run(readings.take(slice(1013, None)), second)[1].risk, forecasts.risk[1013:])
    assert second.forecaster.learned == whole.forecaster.learned
    assert whole.forecaster.learned.served.shift < -0.05


def test_a_high_forecast_alerts_with_the_vitals_that_drive_it_and_clears():
    timeline = Timeline()
    for sbp in (88, 86, 92, 85, 87, 88, 91):
        timeline.send(HOUR, every=HOUR, **CALM | {"sbp": sbp})
    assert "next 4 hours, driven by systolic pressure" in timeline.only("forecast").reason
    timeline.send(8 * HOUR, every=HOUR, **CALM)
    assert not timeline.only("forecast").active


def test_a_forecast_fitted_on_ones_own_recording_learns_its_pattern(tmp_path):
    # In this ward a fever, which says little in the shipped model, comes before every desaturation.
    seconds = np.arange(0, 16 * HOUR, HOUR)
    readings = recording(seconds, 200, temp=37)
    ill = readings.who % 2 == 0
    readings.values[ill, COLUMN["temp"]] = 39
    readings.values[ill & ((readings.ts - START) // (HOUR * 1000) % 4 == 3), COLUMN["spo2"]] = 85
    (path := tmp_path / "own.json").write_bytes(
        msgspec.json.encode(train_forecast(readings, "own.csv", lambda _: None))
    )
    setup = Setup(forecast_model=ForecastModel.load(path))
    fever, none = (
        run(recording(seconds[:1], temp=temp), Engine(MemoryHistory(), setup))[1].risk[0] for temp in (39, 37)
    )
    assert none < 0.1 < 0.9 < fever

    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(UserError, match="train-forecast"):
        ForecastModel.load(path)
    with pytest.raises(UserError, match=r"became unstable.*this has 0"):
        train_forecast(readings.take(~ill), "calm.csv", lambda _: None)
