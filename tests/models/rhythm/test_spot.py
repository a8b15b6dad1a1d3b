import tarfile

import numpy as np
import pytest

from pulseward.core.clock import DAY
from pulseward.core.rhythm import Rhythm, Segment
from pulseward.models.rhythm.spot import LONGEST_SECONDS, classify

START = 20_000 * DAY
P, QRS, T = [(-0.16, 0.022, 0.12)], [(-0.025, 0.008, -0.08), (0, 0.011, 1), (0.028, 0.01, -0.2)], [(0.25, 0.045, 0.3)]
"""Each wave's time from the peak, width and height."""


def recording(rr, waves, hz=300, seconds=30):
    times, peaks = np.arange(seconds * hz) / hz, 0.5 + np.cumsum([0, *rr])
    samples = np.interp(times, np.arange(seconds * 60) / 60, np.random.default_rng(0).normal(0, 0.012, seconds * 60))
    for offset, width, height in waves:
        samples += height * np.exp(-0.5 * ((times[:, None] - peaks - offset) / width) ** 2).sum(axis=1)
    return Segment("a", START, float(hz), samples.astype(np.float32), spot=True)


def sinus(rr=0.8, **options):
    return recording(rr * (1 + 0.02 * np.sin(np.arange(70))), P + QRS + T, **options)


def af(**options):
    segment = recording(np.random.default_rng(1).lognormal(-0.45, 0.22, 90), QRS + T, **options)
    times = np.arange(len(segment.samples)) / segment.hz
    atria = 0.04 * np.sin(2 * np.pi * 6.3 * times + 2 * np.sin(3 * times))
    return with_samples(segment, segment.samples + atria)


def with_samples(segment, samples):
    return segment._replace(samples=np.asarray(samples, np.float32))


def test_each_recording_gets_its_own_verdict():
    early_beats = recording(np.resize([0.8] * 6 + [0.5, 1.05], 40), P + QRS + T)
    noise = with_samples(sinus(), np.random.default_rng(0).normal(size=9000))
    verdicts = classify([sinus(), af(), early_beats, sinus(rr=1.5), noise])
    assert [verdict.rhythm.word for verdict in verdicts] == ["sinus", "af", "other", "other", "unreadable"]
    assert all(0.25 <= verdict.confidence <= 1 for verdict in verdicts)
    np.testing.assert_equal(classify([af()])[0], verdicts[1])


def test_the_verdict_has_the_rate_and_every_beat():
    [verdict] = classify([sinus()])
    assert verdict.rate == pytest.approx(75, abs=1)
    assert len(verdict.beats) == 37
    assert verdict.beats[0] == pytest.approx(START + 500, abs=30)
    assert not verdict.ventricular.any()


@pytest.mark.parametrize(("hz", "seconds", "gain"), [(125, 30, 1), (1000, 9, -1), (512, 45, 2000), (250, 30, -0.01)])
def test_rate_length_polarity_and_gain_do_not_matter(hz, seconds, gain):
    segments = [kind(hz=hz, seconds=seconds) for kind in (sinus, af)]
    verdicts = classify([with_samples(segment, gain * (segment.samples + 3)) for segment in segments])
    assert [verdict.rhythm for verdict in verdicts] == [Rhythm.SINUS, Rhythm.AF]


def test_lost_samples_are_no_pause():
    segment = sinus()
    segment.samples[:40] = segment.samples[3000:3600] = np.nan
    assert classify([segment])[0].rhythm == Rhythm.SINUS


@pytest.mark.parametrize("samples", [[], [1], [0] * 3000, [np.nan] * 3000, [np.inf] * 3000, [3e38, -3e38] * 1500])
def test_a_recording_without_beats_is_unreadable(samples):
    [verdict] = classify([with_samples(sinus(seconds=1), samples)])
    assert verdict.rhythm == Rhythm.UNREADABLE
    assert np.isnan(verdict.rate)


def test_only_the_start_of_an_endless_recording_is_read():
    segment = sinus(hz=125)
    [verdict] = classify([with_samples(segment, np.tile(segment.samples, 100))])
    assert verdict.beats[-1] < START + 1000 * LONGEST_SECONDS


def test_ventricular_fibrillation_is_not_taken_for_noise(public_data, tmp_path):
    import wfdb

    with tarfile.open(public_data / "ecg/vfdb.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    path = next(tmp_path.rglob("422.hea")).with_suffix("")
    notes = wfdb.read_annotations(path, annotator="atr")
    start = next(at for at, note in zip(notes.sample, notes.aux_note, strict=True) if note.startswith("(VFIB"))
    samples = wfdb.read_record(path, layout="expanded", resolution=32).signals.values[0][start : start + 7500]
    assert classify([Segment("a", START, 250.0, samples, spot=True)])[0].rhythm in (Rhythm.VT, Rhythm.VF)
