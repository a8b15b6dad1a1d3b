"""Readings that come late, twice, or from a device with a wrong clock."""

import pytest
from timeline import HOUR, MINUTE, Timeline, seconds

EPISODE = (600, {"hr": 72}), (300, {"hr": 170}), (2700, {"hr": 72})


@pytest.mark.parametrize("live_first", [False, True])
def test_an_episode_in_a_buffered_upload_appears_once_marked_late_with_its_own_times(live_first):
    timeline = Timeline()
    timeline.now = HOUR
    if live_first:
        timeline.send(5, hr=72)
    for _ in range(2):
        timeline.upload(timeline.now, *EPISODE)
        timeline.send(5, hr=72)
    alert = timeline.only("tachycardia")
    assert (alert.late, alert.active, alert.priority) == (True, False, "high")
    assert [seconds(ts) for ts in (alert.onset_ts, alert.raised_ts, alert.cleared_ts)] == [600, 607, 945]
    assert timeline.changes("tachycardia") == ["raised"]


def test_an_episode_that_only_news2_shows_is_found_in_an_upload_behind_live_readings():
    timeline = Timeline()
    timeline.send(5, hr=72, resp=15, spo2=97)
    timeline.upload(1200, (300, {"hr": 120, "resp": 27, "spo2": 92}), (300, {"hr": 72, "resp": 15, "spo2": 97}))
    timeline.pause_after_upload()
    assert (timeline.only("news2").priority, timeline.only("news2").late) == ("high", True)


def test_an_upload_that_ends_in_an_episode_is_over_if_newer_values_are_normal():
    timeline = Timeline()
    timeline.send(5, hr=72)
    timeline.upload(600, (60, {"hr": 170}))
    timeline.send(45, hr=72)
    assert (timeline.only("tachycardia").late, timeline.only("tachycardia").active) == (True, False)


@pytest.mark.parametrize("ago", [300, 1200])
def test_an_episode_with_no_known_end_is_active_however_late_we_hear(ago):
    timeline = Timeline()
    timeline.upload(ago, (60, {"hr": 72}), (240, {"hr": 170}))
    timeline.wait(2)
    assert timeline.only("tachycardia").active


@pytest.mark.parametrize(("watch_skew", "patch_skew"), [(240, 0), (0, -240), (0, 0)])
def test_a_normal_watch_does_not_hide_a_patch_whatever_their_clocks(watch_skew, patch_skew):
    timeline = Timeline()
    for _ in range(10 * MINUTE):
        timeline.publish({"ts": timeline.ts(watch_skew), "hr": 72})
        timeline.send(hr=170, skew=patch_skew)
    assert timeline.only("tachycardia").active
    assert next(when for when, _, alert in timeline.events if alert.kind == "tachycardia") <= 10
    timeline.send(MINUTE, hr=72, skew=watch_skew)
    assert not timeline.only("tachycardia").active


def test_older_values_do_not_clear_an_alert():
    timeline = Timeline()
    timeline.send(10, hr=170)
    timeline.upload(600, (300, {"hr": 72}))
    timeline.wait(3)
    assert timeline.only("tachycardia").active


def test_a_retained_reading_from_hours_ago_opens_no_active_alert_and_is_no_sign_of_life():
    timeline = Timeline()
    old = {"ts": timeline.ts(-3 * HOUR), "hr": 180}
    for _ in range(3):
        timeline.publish(old, retain=True)
        timeline.wait(MINUTE)
    assert (timeline.only("tachycardia").active, timeline.only("tachycardia").late) == (False, True)
    assert timeline.changes("silent") == ["raised"]


def test_readings_that_the_broker_delivers_again_change_no_alert():
    timeline = Timeline()
    spells = (30, {"hr": 72}), (30, {"hr": 170}), (60, {"hr": 72}), (30, {"hr": 170}), (60, {"hr": 72})
    for length, vitals in spells:
        timeline.send(length, **vitals)
    before = list(timeline.events)
    timeline.upload(timeline.now, *spells)
    timeline.wait(5)
    assert len(timeline.alerts("tachycardia")) == 1
    assert timeline.events == before


@pytest.mark.parametrize("offset", [0.1, 0.5, 0.7, 0.9])
@pytest.mark.parametrize(
    ("named", "every", "within"), [(True, 1, 10), (True, 5, 11), (True, 60, 61), (False, 1, 10), (False, 5, 21)]
)
def test_a_normal_watch_does_not_hide_a_patch_on_the_same_clock(offset, named, every, within):
    timeline, watch, patch = Timeline(), *({"device": name} if named else {} for name in ("watch", "patch"))
    timeline.send(10, hr=72, **watch)
    for second in range(5 * MINUTE):
        timeline.send(offset, every=offset, hr=72, **watch)
        if second % every == 0:
            timeline.publish({"ts": timeline.ts(), "hr": 170, **patch})
        timeline.wait(1 - offset)
    assert timeline.changes("tachycardia") == ["raised"]
    assert seconds(timeline.only("tachycardia").raised_ts) <= 10 + within


def test_a_device_that_sends_local_time_as_utc_is_still_live():
    timeline = Timeline()
    timeline.send(2 * MINUTE, hr=70, skew=-2 * HOUR)
    timeline.send(event="asystole", skew=-2 * HOUR)
    assert [(alert.kind, alert.active) for alert in timeline.alerts()] == [("device", True), ("event", True)]
    assert "has a clock 2 h behind" in timeline.only("device").reason


def test_a_device_that_sends_its_uptime_is_judged_and_named_until_its_clock_is_set():
    timeline = Timeline()
    for second in range(60):
        timeline.send(ts=48211 + 1000 * second, hr=172, device="patch")
    assert timeline.only("tachycardia").active
    assert timeline.only("device").reason.startswith("Device 'patch' has no clock set")
    timeline.send(MINUTE, hr=172, device="patch")
    assert not timeline.only("device").active


def test_worsening_is_news_though_another_device_has_a_fast_clock():
    timeline = Timeline()
    for length, hr in ((20, 72), (30, 145), (10, 210)):
        for _ in range(length):
            timeline.publish({"ts": timeline.ts(240), "hr": 72, "device": "watch"})
            timeline.send(hr=hr, device="patch")
    assert timeline.changes("tachycardia") == ["raised", "worsened"]
    assert "210" in timeline.only("tachycardia").reason


def test_a_lone_breach_counts_when_the_next_reading_comes_with_it_in_one_message():
    timeline = Timeline()
    timeline.publish([{"ts": timeline.ts(-20), "hr": 170}, {"ts": timeline.ts(), "hr": 72}])
    assert (timeline.only("tachycardia").priority, timeline.only("tachycardia").onset_ts) == ("high", timeline.ts(-20))


def test_a_gain_that_is_uploaded_late_is_one_alert_and_later_weighings_are_held_against_it():
    home, day = Timeline(), 24 * HOUR
    home.send(day, day, weight=81.5)
    home.send(day, day, weight=81.5)
    home.send(weight=82.5)
    home.publish({"ts": home.ts(-day - HOUR), "weight": 80})
    home.publish({"ts": home.ts(-60), "weight": 82.4})
    home.pause_after_upload()
    assert "from 80.0 to 82.4" in home.only("weight_gain").reason
    home.send(HOUR, HOUR, weight=82.6)
    assert home.changes("weight_gain") == ["raised"]
    home.send(day, day, weight=82.6)
    home.send(weight=80.5)
    assert not home.only("weight_gain").active


def test_a_weighing_from_long_ago_does_not_displace_the_recent_ones():
    home, review, day = Timeline(), Timeline(), 24 * HOUR
    review.send(weight=75)
    home.now = 30 * day
    home.send(8 * day, 6 * HOUR, weight=80)
    live, late = (
        next(rule for rule in each.engine.detector.live.rules if rule.name == "weight_gain") for each in (home, review)
    )
    live.learn_from(0, late, 0)
    assert live.weighings(0)[1].tolist() == [80] * 32
