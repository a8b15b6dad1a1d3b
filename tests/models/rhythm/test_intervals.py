import numpy as np
import pytest

from pulseward.core.clock import DAY, MINUTE, SECOND
from pulseward.core.columns import joined, rows_of
from pulseward.core.rhythm import Beats, Rhythm
from pulseward.core.states import States
from pulseward.models.rhythm.intervals import IntervalAnalysis
from pulseward.models.rhythm.training.watch_noise import WatchNoise, as_a_watch_reads


def sinus(count, rr=850, sway=0.04):
    breathing = np.sin(2 * np.pi * np.arange(count) / 4.7)
    return rr * (1 + sway * breathing + np.random.default_rng(1).normal(0, 0.01, count))


def af(count, rr=650):
    return rr * np.random.default_rng(2).lognormal(0, 0.2, count)


def beats(*stretches, slot=0, ventricular=False):
    rr = np.concatenate(stretches).round()
    ts = DAY + rr.cumsum().astype(np.int64)
    return Beats(np.full(len(rr), slot), ts, rr, np.resize(ventricular, len(rr)), ts)


def analysed(heard):
    return IntervalAnalysis(States()).advance(heard)


def changes(found):
    pairs = zip(found.rhythm.tolist(), found.since.tolist(), strict=True)
    return [(Rhythm(rhythm), since) for rhythm, since in dict.fromkeys(pairs)]


def rhythms(found):
    return [rhythm.word for rhythm, _ in changes(found)]


# The first beats of slow AF look like a watch's jitter.
@pytest.mark.parametrize(("rr", "beats_late"), [(450, 20), (650, 20), (1100, 60)])
def test_an_episode_is_dated_closely_and_confirmed_within_six_minutes(rr, beats_late):
    heard = beats(sinus(200), af(800, rr), sinus(200))
    found = analysed(heard)
    assert rhythms(found) == ["unreadable", "sinus", "af", "sinus"]
    _, start, onset, end = heard.ts.searchsorted([since for _, since in changes(found)])
    assert start == 0
    assert abs(onset - 200) <= beats_late
    assert abs(end - 1000) <= 10
    assert 2 * MINUTE < heard.ts[found.confirmed][0] - heard.ts[200] < 6 * MINUTE
    assert (found.rhythm[found.confirmed] == Rhythm.AF).all()


def test_a_short_episode_is_kept_but_not_confirmed():
    found = analysed(beats(sinus(100), af(100), sinus(100)))
    assert "af" in rhythms(found)
    assert not found.confirmed.any()


def test_af_from_the_first_beat_is_never_called_sinus():
    heard = beats(af(100))
    assert changes(analysed(heard)) == [(Rhythm.UNREADABLE, heard.ts[0]), (Rhythm.AF, heard.ts[0])]


@pytest.mark.parametrize("pattern", [[1], [0.6, 1.4], [1, 0.6, 1.4], [1] * 9 + [2], [1] * 9 + [0.4, 0.6]])
def test_early_missed_and_false_beats_are_not_af(pattern):
    assert rhythms(analysed(beats(sinus(600) * np.resize(pattern, 600)))) == ["unreadable", "sinus"]


def test_deep_breathing_is_not_af():
    assert rhythms(analysed(beats(sinus(600, rr=1000, sway=0.15)))) == ["unreadable", "sinus"]


WATCHES = [WatchNoise(30), WatchNoise(20, missed=0.1, false=0.05), WatchNoise(20, 0.02, 0.02, motion=0.3)]


def worn(noise, *stretches):
    return beats(as_a_watch_reads(np.concatenate(stretches), noise, np.random.default_rng(3))[0])


@pytest.mark.parametrize("rr", [600, 850, 1100])
@pytest.mark.parametrize("noise", WATCHES)
def test_an_hour_of_sinus_rhythm_from_a_noisy_watch_is_not_af(noise, rr):
    found = analysed(worn(noise, sinus(60 * MINUTE // rr, rr)))
    assert not found.confirmed.any()
    assert (found.rhythm == Rhythm.AF).mean() < 0.01


@pytest.mark.parametrize("rr", [500, 650, 900])
@pytest.mark.parametrize("noise", WATCHES)
def test_af_from_a_noisy_watch_is_confirmed_within_six_minutes(noise, rr):
    heard, onset = worn(noise, sinus(600), af(1000, rr)), DAY + sinus(600).sum()
    assert onset < heard.ts[analysed(heard).confirmed][0] < onset + 6 * MINUTE


def test_intervals_around_ventricular_beats_are_no_evidence_of_af():
    assert rhythms(analysed(beats(af(600), ventricular=[False, True]))) == ["unreadable", "sinus"]


def test_a_long_gap_is_unreadable_from_the_last_beat_to_the_next_usable_one():
    heard = beats(af(100), [5 * MINUTE], sinus(100))
    assert changes(analysed(heard))[2:] == [(Rhythm.UNREADABLE, heard.ts[99]), (Rhythm.SINUS, heard.ts[101])]


def test_one_interval_in_many_gives_a_rate_but_no_rhythm():
    found = analysed(rows_of(beats(sinus(600, rr=800)), slice(None, None, 6)))
    assert rhythms(found) == ["unreadable"]
    assert found.rate[-1] == pytest.approx(75, abs=3)


def test_af_is_confirmed_through_noise():
    heard = beats(*[af(150), [40 * SECOND]] * 4)
    heard.rr[::9] = np.nan
    assert analysed(heard).confirmed.any()


@pytest.mark.parametrize("rr", [np.nan, np.inf, 0, -800, 1e12])
def test_impossible_intervals_give_no_rhythm_and_no_rate(rr):
    found = analysed(beats(sinus(100))._replace(rr=np.full(100, float(rr))))
    assert rhythms(found) == ["unreadable"]
    assert np.isnan(found.rate).all()


@pytest.mark.parametrize("pattern", [[800], [500, 1100], [800] * 9 + [1600], [800] * 9 + [300, 500]])
def test_the_rate_ignores_a_missed_or_false_beat(pattern):
    rate = analysed(beats(np.resize(np.array(pattern, float), 50))).rate
    assert np.isnan(rate[:3]).all()
    assert rate[8:] == pytest.approx(75)


def test_cuts_snapshots_and_other_patients_change_nothing():
    patients = [beats(sinus(90), af(400), [MINUTE], sinus(60)), beats(af(300), sinus(300), slot=1)]
    mixed = joined(patients)
    mixed = rows_of(mixed, mixed.ts.argsort(kind="stable"))
    cuts = [0, 0, *np.sort(np.random.default_rng(0).integers(len(mixed.ts), size=30)), None]
    parts, saved = [], []
    for rows in map(slice, cuts, cuts[1:]):
        states = States()
        analysis = IntervalAnalysis(states)
        states.restore(saved)
        states.slots(["a", "b"])
        parts.append(analysis.advance(rows_of(mixed, rows)))
        saved = states.snapshot()
    for slot, alone in enumerate(patients):
        np.testing.assert_equal(rows_of(joined(parts), mixed.slots == slot), analysed(alone))


def test_averages_stored_by_a_version_with_other_measures_begin_anew():
    heard, old, states = beats(sinus(300)), States(), States()
    stored = old.table(
        "rhythm_intervals", [("intervals", "i8"), ("last", "i8"), ("normals", "i8"), ("averages", "f4", 42)]
    )
    stored.rows[old.slot("a")] = 500, DAY, 500, 0.9
    analysis = IntervalAnalysis(states)
    states.restore(old.snapshot())
    assert "af" not in rhythms(analysis.advance(heard))
