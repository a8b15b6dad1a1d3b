"""What follows when many patients are enrolled before their devices send."""

from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile
from pulseward.engine.commands import SetUp

DAILY = Monitoring(Profile.HOME, expect={"weight": 24 * HOUR})


def test_home_patients_who_have_never_sent_are_shown_and_page_nobody():
    listed = {f"p{number}": DAILY for number in range(500)}
    timeline = Timeline(monitoring=listed)
    timeline.step(commands=[SetUp(patient, DAILY, "day-nurse") for patient in listed])
    timeline.wait(37 * HOUR)
    timeline.restart()
    timeline.wait(HOUR)
    assert [(alert.priority, alert.reason) for alert in timeline.alerts()] == [("low", "No readings yet")] * 500
    assert not timeline.calls

    timeline.send(patient="p0", weight=80)
    assert sum(alert.active for alert in timeline.alerts()) == 499
    timeline.wait(38 * HOUR)
    timeline.wait(HOUR)
    assert {call.patient for call in timeline.calls} == {"p0"}


def test_a_ward_patient_who_has_never_sent_is_paged_for():
    timeline = Timeline()
    timeline.command(SetUp("p", Monitoring(Profile.WARD), "day-nurse"))
    timeline.wait(10 * MINUTE)
    assert not timeline.calls
    timeline.wait(10 * MINUTE)
    assert len(timeline.calls) == 1


def test_so_is_one_who_comes_in_from_home():
    timeline = Timeline()
    timeline.command(SetUp("p", DAILY, "day-nurse"))
    timeline.wait(40 * HOUR)
    timeline.command(SetUp("p", Monitoring(Profile.WARD), "day-nurse"))
    timeline.wait(10 * MINUTE)
    timeline.wait(10 * MINUTE)
    assert len(timeline.calls) == 1
