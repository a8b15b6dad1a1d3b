"""What waits for the morning. The fake clock starts on a Sunday at 10:00, and the team works from noon."""

import pytest
from msgspec.structs import replace
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.alert import Why
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.week import DAYS, Hours, WorkingHours
from pulseward.core.profiles import Profile
from pulseward.engine.commands import Acknowledge, SetPolicy, SetUp

AFTERNOONS = Policy(Profile.HOME, working_hours={"clinic": WorkingHours((Hours(DAYS, "12:00", "13:00"),))})


@pytest.fixture
def home():
    weekly = Monitoring(expect={"sbp": 7 * 24 * HOUR})
    timeline = Timeline(policy=AFTERNOONS, teams={"p": "clinic"}, monitoring={"p": weekly})
    timeline.send(20 * MINUTE, every=10 * MINUTE, sbp=190)
    assert (timeline.only("hypertension").why, timeline.calls) == (Why.AFTER_HOURS, [])
    return timeline


def wait_until(home, hour):
    home.wait((hour - 10) * HOUR - home.now)


def test_it_is_told_once_in_the_morning_though_it_cleared_and_the_service_restarted(home):
    home.send(20 * MINUTE, every=10 * MINUTE, sbp=125)
    home.restart()
    wait_until(home, 11.99)
    assert not (home.calls or home.only("hypertension").active)
    for hour in (12, 12.9, 36):
        wait_until(home, hour)
    assert home.pages == [(2 * HOUR, "reminded", "hypertension")]


def test_its_repeats_stop_for_the_night(home):
    for minute in range(12 * 60, 36 * 60 + 1, 30):
        wait_until(home, minute / 60)
    assert [10 + when / HOUR for when, *_ in home.pages] == [12, 12.5, 36]


def test_one_that_is_acknowledged_meanwhile_calls_nobody(home):
    home.command(Acknowledge(home.only("hypertension").id, "doctor"))
    wait_until(home, 12)
    assert not home.calls


def test_a_high_alert_goes_out_at_once_and_names_what_waits(home):
    home.publish({"event": "vt"})
    assert [[alert.priority for alert in call.alerts] for call in home.calls] == [["high", "medium"]]


def test_it_waits_no_longer_once_it_is_high(home):
    home.send(20 * MINUTE, every=10 * MINUTE, sbp=230)
    assert (home.calls[0].priority, home.calls[0].alerts[0].kind) == ("high", "hypertension")


@pytest.mark.parametrize(
    "change",
    [
        SetPolicy(Policy(Profile.HOME)),
        SetPolicy(replace(AFTERNOONS, timezone="Europe/Helsinki")),
        SetPolicy(replace(AFTERNOONS, default_profile=Profile.WARD)),
        SetUp("p", Monitoring(Profile.WARD), "doctor", team="clinic"),
        SetUp("p", Monitoring(), "doctor", handed_over=True, team="always open"),
    ],
)
def test_a_change_of_hours_team_or_profile_ends_the_wait(home, change):
    home.command(change)
    assert [call.ts for call in home.calls] == [home.ts()]
