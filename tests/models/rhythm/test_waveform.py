"""The analysis of one ECG lead, on a small synthetic heart and on two public recordings."""

import tarfile

import numpy as np
import pytest
from scipy import signal

from pulseward.core.columns import joined
from pulseward.core.rhythm import Rhythm, Segment
from pulseward.core.states import States
from pulseward.models.rhythm.waveform import WaveformAnalysis

START = 1_735_689_600_000
LETHAL = [Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE]
# Each wave's time from the R wave, width and height.
NORMAL = [(-0.17, 0.025, 0.12), (-0.025, 0.008, -0.1), (0, 0.011, 1.1), (0.028, 0.01, -0.25), (0.25, 0.05, 0.28)]
VENTRICULAR = [(0, 0.035, -1.3), (0.06, 0.025, -0.3), (0.22, 0.06, 0.55)]


def sinus(since, until, interval=0.8):
    return np.arange(since + 0.4, until, interval)


def ecg(seconds, normal, ventricular=(), hz=250.0):
    t = np.arange(round(seconds * hz)) / hz
    samples = 0.05 * np.sin(1.3 * t) + np.random.default_rng(0).normal(0, 0.01, len(t))
    for beats, waves in (normal, NORMAL), (ventricular, VENTRICULAR):
        for beat in beats:
            near = slice(max(0, int((beat - 0.5) * hz)), int((beat + 0.6) * hz))
            samples[near] += sum(
                size * np.exp(-0.5 * ((t[near] - beat - at) / width) ** 2) for at, width, size in waves
            )
    return samples.astype(np.float32)


def band_of_noise(seconds, low, high, seed=1):
    shocks = np.random.default_rng(seed).normal(size=250 * seconds)
    made = signal.sosfilt(signal.butter(2, (low, high), "bandpass", fs=250, output="sos"), shocks)
    return made / made.std()


def fibrillation(seconds):
    t = np.arange(250 * seconds) / 250
    phase = 2 * np.pi * np.cumsum(5 + 0.7 * band_of_noise(seconds, 0.3, 2)) / 250
    return (0.4 + 0.12 * np.sin(2.1 * t)) * (np.sin(phase) + 0.2 * np.sin(2 * phase + 1))


def read(samples, hz=250.0):
    states = States()
    return WaveformAnalysis(states).advance(states.slots(["a"]), [Segment("a", START, hz, samples)], np.array([False]))


def times(rows):
    return (rows.ts - START) / 1000


def rhythms(seconds, since, until):
    return set(seconds.rhythm[(times(seconds) > since) & (times(seconds) <= until)].tolist())


def assert_same(one, other):
    for ours, theirs in zip(one, other, strict=True):
        np.testing.assert_equal(ours._asdict(), theirs._asdict())


@pytest.fixture(scope="module")
def eventful():
    """Sinus rhythm, VT, asystole, lost samples and noise."""
    samples = ecg(70, np.r_[sinus(0, 20), sinus(38, 70)], np.arange(20.1, 30, 0.35))
    samples[250 * 45 : 250 * 47] = np.nan
    samples[250 * 55 : 250 * 60] += band_of_noise(5, 1, 40)
    return samples


@pytest.mark.parametrize("hz", [125, 128, 199.7, 250, 360, 512, 1000])
def test_beats_are_found_and_labelled_at_any_rate(hz):
    normal = sinus(0, 40)
    early = normal[[20, 31, 40]] - 0.3
    normal = np.delete(normal, [20, 31, 40])
    beats, seconds = read(ecg(40.5, normal, early, hz), hz)
    assert times(beats) == pytest.approx(np.sort(np.r_[normal, early]), abs=0.04)
    assert times(beats)[beats.ventricular] == pytest.approx(early, abs=0.04)
    assert beats.rr[3:19] == pytest.approx(800, abs=6)
    assert rhythms(seconds, 2, 40) == {Rhythm.SINUS}
    assert seconds.rate[5:15] == pytest.approx(75, abs=1)


@pytest.mark.parametrize("rate", [30, 45, 110, 150, 190])
def test_the_rate_is_followed_and_a_narrow_tachycardia_is_not_vt(rate):
    _, seconds = read(ecg(45, np.r_[sinus(0, 20), sinus(20, 45, 60 / rate)]))
    assert rhythms(seconds, 2, 45) == {Rhythm.SINUS}
    assert seconds.rate[28:] == pytest.approx(rate, rel=0.03)


@pytest.mark.parametrize("hz", [250.0, 333.3])
def test_any_cut_and_any_restart_give_the_same_to_the_bit(eventful, hz):
    random, states, results = np.random.default_rng(2), States(), []
    analysis, cuts = WaveformAnalysis(states), np.r_[0, 1, 2, 2, np.sort(random.integers(3, len(eventful), 200))]
    pieces = [
        Segment("a", 0 if number else START, hz, piece) for number, piece in enumerate(np.split(eventful, cuts[1:]))
    ]
    for first in range(0, len(pieces), 7):
        some = pieces[first : first + 7]
        results.append(analysis.advance(states.slots(["a"] * len(some)), some, np.arange(len(some)) + first > 0))
        saved, states = states.snapshot(), States()
        analysis = WaveformAnalysis(states)
        states.restore(saved)
    assert_same(map(joined, zip(*results, strict=True)), read(eventful, hz))


def test_patients_in_one_call_do_not_touch_each_other(eventful):
    states, halves = States(), np.split(eventful, 2)
    segments = [Segment(*each) for half in halves for each in (("a", START, 250, half), ("b", 0, 500, half[::-1]))]
    beats, seconds = WaveformAnalysis(states).advance(states.slots(list("abab")), segments, np.arange(4) > 1)
    assert_same(
        [type(rows)(*(column[rows.slots == 0] for column in rows)) for rows in (beats, seconds)], read(eventful)
    )


def test_no_later_sample_has_a_say(eventful):
    beats, seconds = read(eventful)
    for known in beats.known[::17]:
        taken = (known - START) // 4 + 1
        early = read(eventful[:taken])
        so_far = beats.known <= known, seconds.ts <= known + 4
        expected = [
            type(rows)(*(column[kept] for column in rows)) for rows, kept in zip((beats, seconds), so_far, strict=True)
        ]
        assert_same(early, expected)
        assert len(read(eventful[: taken - 1])[0].ts) == len(early[0].ts) - 1


@pytest.mark.parametrize(("gain", "offset"), [(-1, 0), (1000, 0), (0.001, 0), (200, 1024), (-3000, -32000)])
def test_polarity_gain_and_offset_are_of_no_account(eventful, gain, offset):
    (beats, seconds), (expected_beats, expected_seconds) = read(eventful * gain + offset), read(eventful)
    assert times(beats) == pytest.approx(times(expected_beats), abs=0.0011)
    assert beats.ventricular.tolist() == expected_beats.ventricular.tolist()
    assert seconds.rhythm.tolist() == expected_seconds.rhythm.tolist()


@pytest.mark.parametrize("rhythm", LETHAL)
def test_a_lethal_rhythm_is_confirmed_in_time_and_for_as_long_as_it_lasts(rhythm):
    samples = ecg(140, np.r_[sinus(0, 30), sinus(120, 140)], np.arange(30.1, 120, 0.36) if rhythm == Rhythm.VT else ())
    if rhythm == Rhythm.VF:
        samples[250 * 30 : 250 * 120] += fibrillation(90)
    _, seconds = read(samples)
    assert rhythms(seconds, 2, 30) == rhythms(seconds, 127, 140) == {Rhythm.SINUS}
    assert rhythms(seconds, 36, 120) == {rhythm}
    assert (seconds.since[60] - START) / 1000 == pytest.approx(30, abs=3)


def test_vf_is_seen_in_a_patient_whose_normal_beat_is_unknown():
    assert rhythms(read(fibrillation(20))[1], 7, 20) == {Rhythm.VF}


@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_short_run_is_only_labelled(length):
    run = 20.1 + 0.38 * np.arange(length)
    beats, seconds = read(ecg(35, np.r_[sinus(0, 20), sinus(run[-1] + 0.6, 35)], run))
    assert beats.ventricular.sum() == length
    assert rhythms(seconds, 2, 35) == {Rhythm.SINUS}


def test_a_pause_has_its_interval():
    beats, seconds = read(ecg(35, np.r_[sinus(0, 20), sinus(22.6, 35)]))
    assert np.nanmax(beats.rr) == pytest.approx(3400, abs=10)
    assert not rhythms(seconds, 0, 35) & set(LETHAL)


TROUBLES = {
    "lost": np.full(5000, np.nan),
    "flat": np.zeros(5000),
    "at the rail": np.full(5000, 5.0),
    "mains": np.sin(2 * np.pi * 50 * np.arange(5000) / 250),
    "muscle": band_of_noise(20, 10, 100),
    "movement": 2 * band_of_noise(20, 0.5, 20),
    "clipping": np.clip(20 * band_of_noise(20, 0.3, 3), -4, 4),
    "infinite": np.tile([np.inf, -np.inf, 3e38, -3e38], 1250),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_trouble_is_unreadable_and_no_interval_spans_it(trouble):
    samples = ecg(70, sinus(0, 70))
    samples[250 * 30 : 250 * 50] = TROUBLES[trouble]
    beats, seconds = read(samples)
    assert not rhythms(seconds, 0, 70) & set(LETHAL)
    assert rhythms(seconds, 34, 50) == {Rhythm.UNREADABLE}
    assert np.isnan(seconds.rate[34:50]).all()
    assert np.isnan(beats.rr[(times(beats) > 34) & (times(beats) < 50.5)]).all()
    assert np.nanmax(beats.rr) < 3000
    assert rhythms(seconds, 56, 70) == {Rhythm.SINUS}


@pytest.mark.parametrize("gain", [0.001, 0.05, 0.2, 5, 1000])
def test_a_change_of_gain_is_no_rhythm(gain):
    samples = ecg(60, sinus(0, 60))
    samples[250 * 30 :] *= gain
    beats, seconds = read(samples)
    assert not rhythms(seconds, 0, 60) & set(LETHAL)
    assert rhythms(seconds, 42, 60) == {Rhythm.SINUS}
    assert not beats.ventricular[times(beats) > 42].any()


@pytest.mark.parametrize("ripple", [(0.3, 3), (1, 8), (5, 40), "p waves"])
def test_what_stirs_in_an_asystole_is_no_beat(ripple):
    samples = ecg(90, sinus(0, 30))
    if ripple == "p waves":
        samples += sum(0.12 * np.exp(-0.5 * ((np.arange(22500) / 250 - at) / 0.025) ** 2) for at in sinus(29.8, 90))
    else:
        samples += 0.02 * band_of_noise(90, *ripple)
    _, seconds = read(samples)
    assert rhythms(seconds, 35, 40) == {Rhythm.ASYSTOLE}
    assert Rhythm.SINUS not in rhythms(seconds, 35, 90)


def test_no_values_leave_a_patient_unreadable_for_good():
    random = np.random.default_rng(3)
    hostile = [random.normal(size=500) * 10.0**power for power in (-40, 9, -20, 30, -12, 5)]
    hostile += [random.choice([np.nan, np.inf, 9e9, -9e9, 0, 1e-38], 1000), np.arange(1000) % 15 == 0]
    beats, seconds = read(np.concatenate([*hostile, ecg(90, sinus(0, 90))], dtype=np.float32))
    assert rhythms(seconds, 80, 110) == {Rhythm.SINUS}
    assert beats.rr[times(beats) > 80] == pytest.approx(800, abs=6)
    assert not beats.ventricular[times(beats) > 80].any()


@pytest.mark.parametrize("size", [1, 3, 10, 1000])
def test_the_noise_of_putting_the_electrodes_on_is_not_learned(size):
    samples = ecg(45, sinus(0, 45))
    samples[: 250 * 20] += size * band_of_noise(20, 0.5, 20)
    _, seconds = read(samples)
    assert not rhythms(seconds, 0, 45) & set(LETHAL)
    assert rhythms(seconds, 30, 45) == {Rhythm.SINUS}


def test_a_huge_spike_is_soon_forgotten():
    samples = ecg(60, sinus(0, 60))
    samples[[100, 250 * 30]] = 1e6
    _, seconds = read(samples)
    assert not rhythms(seconds, 0, 60) & set(LETHAL)
    assert rhythms(seconds, 20, 30) == rhythms(seconds, 45, 60) == {Rhythm.SINUS}


def test_after_a_gap_the_normal_beat_is_remembered():
    states, later = States(), ecg(10, np.r_[0.5, sinus(1.7, 10)], [1.0], hz=500)
    segments = [Segment("a", START, 250, ecg(30, sinus(0, 30))), Segment("a", START + 3_600_500, 500, later + 3)]
    beats, seconds = WaveformAnalysis(states).advance(states.slots(["a", "a"]), segments, np.array([False, False]))
    after = times(beats) > 3600
    assert beats.ventricular[after][:4].tolist() == [False, True, False, False]
    assert np.isnan(beats.rr[after][0])
    assert times(seconds)[30] == 3601.5
    assert rhythms(seconds, 3603, 3611) == {Rhythm.SINUS}


def test_nothing_gives_nothing():
    beats, seconds = WaveformAnalysis(States()).advance(np.empty(0, np.int64), [], np.empty(0, bool))
    assert len(beats.ts) == len(seconds.ts) == len(read(np.empty(0, np.float32))[1].ts) == 0


@pytest.mark.parametrize(("source", "name"), [("mitdb", "119"), ("vfdb", "422")])
def test_public_recordings(public_data, tmp_path, source, name):
    """The shipped model was fitted to these, so this guards against breakage and measures nothing."""
    from pulseward.models.rhythm.training.annotated import read_marked
    from pulseward.models.rhythm.training.waveform_scores import figures, tally
    from pulseward.models.rhythm.training.waveform_training import study

    with tarfile.open(public_data / "ecg" / f"{source}.tar.xz") as archive:
        archive.extractall(tmp_path, [each for each in archive if f"{name}." in each.name], filter="data")
    recording = read_marked(next(tmp_path.rglob("*.hea")), source, 0)
    scores = figures([tally(recording, *study(recording, None)[:2])])
    assert scores["beat_errors"] < 5
    assert scores["false_high_alerts"] == 0
    assert scores["lethal_within_10_s"] == scores["lethal_episodes"]
    assert min(scores["ventricular_sensitivity"], scores["ventricular_precision"]) > 0.98 or source == "vfdb"


@pytest.mark.parametrize("strength", [0.2, 0.5, 1, 3])
def test_a_drifting_electrode_is_no_vt_or_vf_and_if_strong_no_asystole(strength):
    for seed in range(5):
        samples = ecg(50, sinus(0, 30))
        samples[250 * 30 :] += strength * np.random.default_rng(seed).normal(size=5000).cumsum() / 250**0.5
        assert not rhythms(read(samples)[1], 0, 50) & set(LETHAL if strength >= 1 else LETHAL[:2])


@pytest.mark.parametrize("rhythm", LETHAL)
def test_drift_hides_no_lethal_rhythm(rhythm):
    samples = ecg(45, sinus(0, 30), np.arange(30.1, 45, 0.36) if rhythm == Rhythm.VT else ())
    samples += 0.15 * np.random.default_rng(0).normal(size=len(samples)).cumsum() / 250**0.5
    if rhythm == Rhythm.VF:
        samples[250 * 30 :] += fibrillation(15)
    assert rhythm in rhythms(read(samples)[1], 30, 40)
