import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter
from timeline import HOUR, START, Timeline

from pulseward.core.readings import Readings
from pulseward.core.states import States
from pulseward.core.vitals import ESTIMATES, VITALS
from pulseward.models.imputation.imputer import Imputer
from pulseward.models.imputation.signals import random_signals
from pulseward.models.imputation.training import train_imputer
from pulseward.models.latest import Latest
from pulseward.models.network import Network


def estimates(timeline):
    row = timeline.result.observed.estimates[-1]
    return {name: value for name, value in zip(ESTIMATES, row, strict=True) if not np.isnan(value)}


def impute_pulse(truth, every, gap, networks=None):
    """Hides a fifth of a pulse in runs; gives the error against carrying forward, and the coverage."""
    hidden = np.arange(len(truth)) // gap % 5 == 4
    values = np.full((len(truth), len(VITALS)), np.nan)
    values[:, 0], values[:, 1] = np.where(hidden, np.nan, truth), 97
    readings, states = Readings.of(["p"] * len(truth), START + np.arange(len(truth)) * every * 1000, values), States()
    latest, imputer = Latest(states), Imputer(states, networks)
    placed = latest.place(readings.who, readings.ts, values)
    answers = imputer.impute(readings.who, readings.ts, placed.fresh, placed.spacing, placed.current)
    (estimate, low, high), real = answers[hidden, :3].T, truth[hidden]
    error = np.sqrt(np.mean((estimate - real) ** 2) / np.mean((placed.carried.values[hidden, 0] - real) ** 2))
    return error, np.mean((low <= real) & (real <= high))


def noise(memory, size=6000):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(0).normal(size=size))


@pytest.mark.parametrize(("every", "gap"), [(1, 30), (60, 5), (HOUR, 1)])
def test_at_any_rate_it_averages_noise_follows_drift_and_keeps_its_intervals_honest(every, gap):
    noisy, drifting = (impute_pulse(80 + 8 * noise(memory), every, gap) for memory in (0, 0.998))
    assert noisy[0] < 0.8
    assert drifting[0] < 1.15
    assert (noisy[1], drifting[1]) == pytest.approx((0.9, 0.9), abs=0.06)


def test_a_vital_follows_another_that_was_measured():
    def diastolic(sbp):
        timeline = Timeline()
        for change in (0, 8, -6, 4, -9, 0):
            timeline.send(HOUR, every=HOUR, sbp=120 + change, dbp=70 + change / 2)
        timeline.send(sbp=sbp)
        return estimates(timeline)["dbp_est"]

    assert diastolic(150) > diastolic(95) + 10


def test_only_a_missing_vital_that_was_measured_in_the_last_day_is_estimated():
    timeline = Timeline()
    timeline.send(30, hr=70, spo2=100)
    assert estimates(timeline) == {}
    timeline.send(hr=70)
    given = estimates(timeline)
    assert set(given) == {"spo2_est", "spo2_lo", "spo2_hi"}
    assert 95 < given["spo2_lo"] < given["spo2_est"] <= given["spo2_hi"] == 100
    timeline.wait(24 * HOUR)
    timeline.send(hr=70)
    assert estimates(timeline) == {}


def test_the_interval_widens_with_time():
    timeline, widths = Timeline(), []
    for pulse in 80 + 5 * noise(0.99, 200):
        timeline.send(hr=round(pulse, 1))
    for pause in (0, 60, HOUR):
        timeline.wait(pause)
        timeline.send(spo2=97)
        widths.append(estimates(timeline)["hr_hi"] - estimates(timeline)["hr_lo"])
    assert widths[0] < widths[1] < widths[2]


def test_the_wildest_values_leave_every_estimate_and_score_finite():
    timeline = Timeline()
    for step in range(200):
        timeline.send(hr=(5, 350, float("nan"))[step % 3], sbp=(350, 20)[step % 2], spo2=None if step % 7 else 20)
        assert np.isfinite(timeline.result.observed.forecasts.risk).all()
    timeline.send(resp=15)
    assert len(estimates(timeline)) == 9


def test_a_reading_that_two_devices_upload_updates_the_imputer_once():
    once, twice = Timeline(), Timeline()
    for hr in (70, 90, 80):
        for timeline in (once, twice, twice):
            timeline.publish({"ts": timeline.ts(), "hr": hr})
        once.now = twice.now = once.now + 60
    for timeline in (once, twice):
        timeline.send(spo2=97)
    assert estimates(once) == estimates(twice) != {}


def test_training_makes_an_imputer_that_beats_carrying_forward():
    packed = train_imputer(random_signals(40, np.random.default_rng(1)), lambda _: None, signals=100, steps=400)
    networks = [Network.from_parameters(saved) for saved in msgspec.json.decode(packed).values()]
    assert impute_pulse(80 + 8 * noise(0), 60, 5, networks)[0] < 0.85
