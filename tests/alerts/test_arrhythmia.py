"""Simulated ECGs and intervals, through the decoder and the engine."""

import random

import numpy as np
import pytest
from patches import ecg, payload, whole
from timeline import HOUR, MINUTE, START, Timeline, seconds

from pulseward.alerts.alert import Turn
from pulseward.alerts.evidence import Rhythms
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.rules.arrhythmia import Arrhythmia
from pulseward.alerts.setups import Setups
from pulseward.core.rhythm import Rhythm
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN
from pulseward.engine.commands import Retract, SetUp
from pulseward.engine.rhythm.recording import standing
from pulseward.ingest.source import Message
from pulseward.models.rhythm.training.watch_noise import WatchNoise, as_a_watch_reads


class Patch(Timeline):
    def __init__(self, **setup):
        super().__init__(escalates=False, **setup)
        self.beats, self.episodes = [], []

    def step(self, messages=(), commands=()):
        heard = super().step(messages, commands).observed.heard
        self.beats += [
            pair for each in heard.traced for pair in zip(each.beats.ts, each.beats.ventricular, strict=True)
        ]
        self.episodes += heard.episodes
        return self.result

    def play(self, segments):
        """Each as it ends or, if it is late, now."""
        for segment in segments:
            self.now = max(self.now, seconds(round(segment.end)))
            self.step([Message("patients/p/ecg", payload(segment))])
        return self

    def beat(self, intervals, **vitals):
        for first in range(0, len(intervals), 5):
            self.now += sum(some := intervals[first : first + 5]) / 1000
            self.publish({"ts": self.ts(), "rr": some, **vitals})
        return self

    def rhythms(self):
        return [each.rhythm.word for each in standing([*self.episodes, *self.engine.hear.under_way()])]


def regular(count):
    return [round(850 + 25 * np.sin(beat)) for beat in range(count)]


def irregular(count):
    dice = random.Random(0)
    return [dice.randint(480, 1100) for _ in range(count)]


def test_sinus_rhythm_with_ectopy_and_short_runs_raises_nothing_and_gives_the_pulse():
    patch = Patch().play(ecg(START, 150, ("ectopy", 30, 50), ("runs", 80, 60)))
    assert (patch.alerts(), patch.rhythms()) == ([], ["unreadable", "sinus"])
    assert 3 <= sum(ventricular for _, ventricular in patch.beats) < len(patch.beats) / 3
    assert 50 < patch.engine.latest.of(np.array([0]))[0, COLUMN["hr"], 0] < 110


@pytest.mark.parametrize("kind", ["vt", "vf", "asystole"])
def test_a_lethal_rhythm_is_one_high_alert_within_ten_seconds_and_clears_after_it(kind):
    patch = Patch().play(ecg(START, 100, (kind, 30, 25)))
    alert = patch.only(kind)
    assert alert.priority == "high" and 30 < seconds(alert.raised_ts) <= 40 and 26 <= seconds(alert.onset_ts) <= 36
    assert 63 <= seconds(alert.cleared_ts) <= 80
    assert kind in patch.rhythms()


def test_a_lead_that_comes_off_is_no_recovery_and_no_asystole_and_is_named_if_it_lasts():
    patch = Patch().play(ecg(START, 230, ("vf", 30, 20), ("lead_off", 50, 150))[:195])
    assert (patch.only("vf").active, patch.only("unreadable").priority, patch.alerts("asystole")) == (True, "low", [])
    patch.play(ecg(START, 230)[195:])
    assert (patch.only("vf").active, patch.only("unreadable").active) == (False, False)


def test_lost_segments_are_no_pause_and_a_lethal_rhythm_among_them_is_told_when_they_come():
    segments = ecg(START, 150, ("vf", 60, 20))
    patch = Patch().play(segments[:35] + segments[110:])
    assert {alert.kind for alert in patch.alerts()} <= {"silent"}
    patch.play(segments[35:110] + segments)
    alert = patch.only("vf")
    assert (alert.late, alert.active, [kind for *_, kind in patch.pages].count("vf")) == (True, False, 1)
    assert 55 <= seconds(alert.onset_ts) < 80 <= seconds(alert.cleared_ts)


@pytest.mark.parametrize("seed", range(3))
def test_no_cut_repeat_or_restart_changes_a_beat_an_episode_or_an_alert(seed):
    segments, dice, cut = ecg(START, 70, ("ectopy", 5, 20), ("vt", 30, 15), seed=seed), random.Random(seed), Patch()
    steady, rest = Patch().play(segments), whole(segments)
    while len(rest.samples):
        first, rest = rest.split(rest.ts + dice.choice([4, 100, 1000, 3700]))
        cut.play([first] * dice.randint(1, 2))
        if dice.random() < 0.2:
            cut.restart()
    assert (cut.beats, standing(cut.episodes)) == (steady.beats, standing(steady.episodes))
    assert [each.only("vt").id for each in (cut, steady)] == [steady.only("vt").id] * 2


def test_a_devices_own_pulse_goes_before_the_derived_one():
    patch = Patch()
    for segment in ecg(START, 30):
        patch.publish({"ts": patch.ts(), "hr": 123})
        assert not len(patch.play([segment]).result.observed.batch.readings)


def test_a_run_of_af_episodes_in_intervals_is_one_alert_and_one_page():
    strap = Patch().beat(regular(100) + irregular(450) + regular(300) + irregular(450) + regular(200))
    alert = strap.only("af")
    assert (alert.priority, alert.active, len(strap.calls)) == ("medium", False, 1)
    assert abs(seconds(alert.onset_ts) - 85) < 20 and alert.raised_ts - alert.onset_ts < 6 * MINUTE * 1000
    assert strap.rhythms()[-5:] == ["sinus", "af", "sinus", "af", "sinus"]


def test_known_af_pages_nobody_but_its_rate_does():
    strap = Patch()
    strap.command(SetUp("p", Monitoring(known_af=True), "doctor"))
    strap.beat(irregular(450))
    assert (strap.only("af").priority, strap.calls) == ("low", [])
    strap.beat([each // 2 - 30 for each in irregular(100)])
    assert [kind for *_, kind in strap.pages] == ["tachycardia"]


def test_a_pause_is_medium_and_a_much_longer_one_is_news():
    strap = Patch().beat(
        [*regular(40), 2900, *regular(19), 3100, *regular(19), 3050, *regular(19), 5200, *regular(100)]
    )
    alert = strap.only("pause")
    assert (alert.priority, alert.reason) == ("medium", "A pause of 5.2 s between beats")
    assert strap.changes("pause") == ["raised", "worsened", "cleared"]


def on_a_moving_wrist(count, seed):
    read, _ = as_a_watch_reads(np.full(count, 850.0), WatchNoise(20, 0.03, 0.03, 0.1), np.random.default_rng(seed))
    return read.clip(150).round().tolist()


def test_a_noisy_watch_seldom_passes_its_lost_beats_for_a_pause():
    hours = [on_a_moving_wrist(4235, seed) for seed in range(8)]
    assert sum(max(hour) >= 3000 for hour in hours) >= 6
    assert sum(bool(Patch().beat(hour).alerts("pause")) for hour in hours) <= 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("before", "pause"),
    [
        (regular(12), 3000),
        ([], 5000),
        (regular(220) + [850, 850, 1700] * 10, 3400),
        (regular(220) + [*[420] * 8, 1600, *regular(5)] * 3, 3000),
        (irregular(200), 3000),
    ],
    ids=["clean again", "long", "block", "quick runs", "fibrillation"],
)
def test_a_watchs_noise_hides_no_pause_that_it_cannot_explain(before, pause, seed):
    watch = Patch().beat([min(rr, 2900) for rr in on_a_moving_wrist(200, seed)] + before)
    assert watch.beat([pause]).only("pause").active


@pytest.mark.parametrize(("spells", "pages"), [([], 0), ([("af", 0, 40)], 1)])
def test_a_handheld_recording_of_af_is_paged_once(spells, pages):
    recording = whole(ecg(START, 35, *spells)[5:], spot=True)
    patch = Patch().play([recording, recording])
    ((_, verdict),) = patch.result.observed.heard.spots
    assert (verdict.rhythm is Rhythm.AF, len(patch.alerts("af")), len(patch.calls)) == (bool(pages), pages, pages)


def test_retracting_the_period_closes_its_rhythm_alerts_and_the_segments_stay_out():
    patch = Patch().play(segments := ecg(START, 50, ("vf", 30, 20)))
    patch.command(Retract("p", START, patch.ts(), "wrong bed", "doctor", vitals=b""))
    assert patch.only("vf").withdrawn == "retracted"
    assert not patch.play(segments).result.observed.heard.traced


@pytest.mark.parametrize(("first", "then", "kinds"), [("VF", "VT", ["vf"]), ("VT", "VF", ["vt", "vf"])])
def test_one_lethal_rhythm_that_turns_into_another_stays_active_and_is_news_only_if_graver(first, then, kinds):
    states, ts = States(), START + 1000 * np.arange(40)
    zeros, rhythm = np.zeros(40, int) + states.slot("p"), np.repeat([Rhythm[first], Rhythm[then]], 20)
    evidence = Rhythms(
        zeros, ts, zeros, ts, rhythm, ts[[0, 20]].repeat(20), zeros > 0, zeros * 1.0, zeros > 0, zeros == 0
    )
    findings = Arrhythmia(states, Setups(states, Policy())).detect(evidence, 0)
    assert [(each.condition.kind, each.turn) for each in findings] == [(kind, Turn.BEGAN) for kind in kinds]


@pytest.mark.parametrize("kind", ["vt", "asystole"])
def test_each_high_alert_of_a_lethal_rhythm_is_called_at_once(kind):
    patch = Patch().play(ecg(START, 80, (kind, 30, 30)))
    raised = {alert.id: now for now, change, alert in patch.events if change == "raised" and alert.priority == "high"}
    told = {alert.id: seconds(call.ts) for call in reversed(patch.calls) for alert in call.alerts}
    assert (patch.only(kind).id in raised, len(patch.alerts()) > 1) == (True, True)
    assert {each: told[each] for each in raised} == raised
    assert (patch.calls[0].alerts[0].kind, {call.priority for call in patch.calls}) == (kind, {"high"})


def test_noise_on_a_patch_that_says_it_is_worn_is_no_arrest():
    patch = Patch()
    for segment in ecg(START, 70, ("noise", 30, 40)):
        patch.play([segment]).publish({"ts": patch.ts(), "worn": True})
    assert (patch.rhythms()[-1], patch.calls) == ("unreadable", [])


def test_a_patch_that_sends_its_measured_rate_with_each_segment_is_still_read():
    segments = ecg(START, 45, ("vf", 30, 15))
    assert Patch().play(each._replace(hz=250 + place % 3 / 50) for place, each in enumerate(segments)).only("vf").active


def test_a_lead_that_is_off_is_named_although_segments_are_lost():
    segments = ecg(START, 150, ("lead_off", 10, 140))
    assert Patch().play(each for place, each in enumerate(segments) if place % 40 != 39).only("unreadable").active


@pytest.mark.parametrize("seed", range(3))
def test_the_rhythm_in_which_an_ecg_stopped_is_not_told_again_on_readmission(seed):
    patch = Patch().play(ecg(START, 45, ("vf", 30, 15)))
    patch.command(SetUp("p", Monitoring(discharged_ts=patch.ts()), "doctor"))
    patch.now += 3600
    patch.command(SetUp("p", Monitoring(), "doctor", readmitted=True))
    patch.play(ecg(patch.ts(), 15, seed=seed))
    assert [kind for *_, kind in patch.pages] == ["vf"]


def test_an_asystole_that_fills_a_hole_is_judged_by_the_beat_that_was_learned_live():
    segments = ecg(START, 70, ("asystole", 30, 25))
    assert Patch().play(segments[:30] + segments[58:] + segments[30:58]).only("asystole").late


@pytest.mark.parametrize(("ends", "are_read"), [(-5, True), (55, False)])
def test_intervals_of_the_past_end_no_lethal_rhythm_and_are_read_only_where_there_is_no_ecg(ends, are_read):
    segments = ecg(START, 90, ("vf", 70, 20))
    patch = Patch().play(segments[:60] + segments[61:])
    heard = patch.publish({"ts": START + 1000 * ends, "rr": regular(60)}).observed.heard
    assert (patch.only("vf").active, bool(heard.episodes)) == (True, are_read)


def test_retracting_an_old_period_hides_no_asystole_that_is_beginning():
    segments = ecg(START, 45, ("asystole", 30, 15))
    patch = Patch().play(segments[:31])
    patch.command(Retract("p", START - 7_200_000, START - 3_600_000, "wrong bed", "doctor", vitals=b""))
    assert patch.play(segments[31:]).only("asystole").active


def test_an_ecg_that_stops_is_named_although_the_pulse_goes_on_and_is_given_up_after_a_day():
    patch = Patch().play(ecg(START, 10))
    patch.send(4 * MINUTE, 10, hr=72)
    assert [(alert.kind, alert.priority, alert.active) for alert in patch.alerts()] == [("unreadable", "low", True)]
    assert not patch.play(ecg(patch.ts(), 3)).only("unreadable").active
    patch.wait(24 * HOUR)
    assert patch.only("unreadable").active
    patch.wait(HOUR)
    assert not patch.only("unreadable").active


@pytest.mark.parametrize("step", [-100, 240], ids=["set back", "one segment ahead"])
def test_a_clock_that_steps_hides_no_lethal_rhythm(step):
    patch = Patch()
    for second, segment in enumerate(ecg(START, 160, ("vt", 135, 25))):
        patch.now, is_off = second + 1, second >= 120 if step < 0 else second == 120
        patch.step([Message("patients/p/ecg", payload(segment._replace(ts=segment.ts + 1000 * step * is_off)))])
    assert (patch.only("vt").active, seconds(patch.calls[0].ts) <= 145) == (True, True)


def test_intervals_clear_no_lethal_rhythm():
    patch = Patch().play(ecg(START, 45, ("vt", 30, 20)))
    assert patch.beat([330] * 200).only("vt").active


def test_a_handheld_recording_of_a_lethal_rhythm_is_a_high_page():
    patch = Patch().play([whole(ecg(START, 30, ("vt", 10, 20)), spot=True)])
    assert [(call.priority, call.alerts[0].kind) for call in patch.calls] == [("high", "vt")]
