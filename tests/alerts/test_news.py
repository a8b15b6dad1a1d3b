"""What is news to someone who has answered an alert, and what only seems so."""

import numpy as np
import pytest
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.core.profiles import Profile
from pulseward.core.readings import Readings
from pulseward.core.vitals import VITALS
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Acknowledge, SetUp

DAY = 24 * HOUR


def answer(timeline):
    """Returns how many calls there have been."""
    timeline.step(commands=[Acknowledge(alert.id, "doctor") for alert in timeline.alerts()])
    return len(timeline.calls)


@pytest.mark.parametrize(
    ("vital", "every", "first", "seen", "worse"),
    [("spo2", 2, 60, 84, 62), ("hr", 2, 210, 145, 200), ("sbp", 60, 185, 185, 219), ("weight", DAY, 93, 82, 85)],
)
def test_worse_counts_from_the_best_since_the_last_news(vital, every, first, seen, worse):
    timeline = Timeline()
    timeline.send(weight=80)
    for value in (first, seen, seen):
        timeline.send(30, every, **{vital: value})
    before = answer(timeline)
    timeline.send(30, every, **{vital: worse})
    assert f"{worse}" in timeline.calls[before].alerts[0].reason


def test_a_weight_that_has_settled_clears_and_hides_no_later_gain():
    home = Timeline()
    for kg in (80, 85, *[81.5] * 20):
        home.send(DAY, DAY, weight=kg)
        before = answer(home)
    assert not home.only("weight_gain").active
    home.send(weight=85)
    assert len(home.calls) == before + 1


@pytest.mark.parametrize(("event", "calls"), [("icd_shock", 1), ("vt", 0)])
def test_each_shock_is_news_and_a_report_that_a_device_keeps_repeating_is_not(event, calls):
    ward = Timeline()
    ward.send(event=event)
    before = answer(ward)
    ward.send(4 * MINUTE, 45, event=event)
    assert len(ward.calls) == before + calls


@pytest.mark.parametrize(
    ("answered", "uploaded"), [({"resp": 32}, {"resp": 6}), ({"hr": 145}, {"hr": 160}), ({"event": "syncope"},) * 2]
)
def test_a_late_spell_beside_an_answered_one_is_told_once(answered, uploaded):
    ward, calm = Timeline(), {"hr": 72, "resp": 15}
    ward.now = 20 * MINUTE
    ward.send(3 * MINUTE, 2, **calm | answered)
    ward.send(MINUTE, 2, **calm)
    before = answer(ward)
    for _ in range(2):
        ward.upload(ward.now, (3 * MINUTE, calm | uploaded), (2 * MINUTE, calm))
        ward.send(4, **calm)
        assert answer(ward) == before + 1


@pytest.mark.parametrize(
    "pulses", [[(60, 128), (120, 168)], [(1, 120), (120, 165)], [(30, 100), (30, 115), (120, 160)]]
)
def test_a_leap_is_no_exercise_wherever_it_lands(pulses):
    home = Timeline(policy=Policy(Profile.HOME))
    for seconds, hr in [(120, 70), *pulses]:
        home.send(seconds, hr=hr)
    assert home.only("tachycardia").priority == "high"


def test_a_named_device_that_measures_seldom_is_not_outvoted_between_its_readings():
    ward = Timeline()
    for _ in range(4):
        ward.send(hr=160, device="patch")
        ward.send(15 * MINUTE, 5, hr=72, device="watch")
    assert ward.changes("tachycardia") == ["raised"]


def test_a_lifted_limit_clears_the_values_that_it_allows():
    ward = Timeline()
    ward.send(20, hr=150)
    ward.command(SetUp("p", Monitoring(limits={"hr.above.high": 153, "hr.above.medium": 153}), "doctor"))
    ward.send(MINUTE, hr=150)
    assert not ward.only("tachycardia").active


def test_an_overtaken_reading_does_not_have_the_past_judged_by_a_new_limit():
    ward = Timeline()
    ward.send(5 * MINUTE, 2, hr=125)
    ward.send(5 * MINUTE, 2, hr=80)
    ward.command(SetUp("p", Monitoring(limits={"hr.above.high": 120}), "doctor"))
    ward.send(hr=80, skew=-4.5)
    ward.send(5, hr=80)
    assert ward.alerts() == []


@pytest.mark.bulky
def test_an_artefact_that_is_sent_again_when_its_neighbours_are_long_forgotten_is_no_alert():
    ward = Timeline()
    ward.send(5, hr=72)
    artefact = {"ts": ward.ts(), "hr": 30}
    for hr in (30, *[72] * 5):
        ward.send(hr=hr)
    ward.now += 15 * MINUTE
    others = np.arange(270_000)
    values = np.where(np.arange(len(VITALS)) == 0, 72.0, np.full((len(others), 1), np.nan))
    crowd = Readings(
        [str(n) for n in range(27_000)], others // 10, ward.ts(-10) + others % 10 * 1000, values, values < 0
    )
    ward.history.save(ward.engine.step(Batch.at(ward.ts(), ward.ts(), crowd)).events)
    ward.send(5, hr=72)
    ward.publish(artefact)
    ward.send(5, hr=72)
    assert ward.alerts("bradycardia") == []


def test_an_upload_that_takes_half_a_minute_newest_first_is_judged_as_a_whole():
    home = Timeline(policy=Policy(Profile.HOME))
    home.send(hr=70)
    workout = [*[70] * 12, *range(70, 160, 3), *[160] * 60, *range(160, 70, -5)]
    start = home.ts(-HOUR)
    for place in reversed(range(len(workout))):
        home.publish({"ts": start + 5000 * place, "hr": workout[place]})
        home.now += 0.25
    home.pause_after_upload()
    assert home.alerts("tachycardia") == []
