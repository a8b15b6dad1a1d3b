import pytest
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.monitoring import Policy
from pulseward.core.profiles import Profile


@pytest.fixture
def ward():
    timeline = Timeline()
    timeline.send(30, hr=72, spo2=97)
    return timeline


def test_a_patient_who_stops_gets_one_alert_which_a_measurement_clears(ward):
    ward.wait(55)
    assert ward.alerts() == []
    ward.wait(HOUR)
    assert (ward.only("silent").priority, ward.only("silent").active) == ("medium", True)
    ward.send(battery=80, worn=False)
    assert ward.only("silent").active
    ward.send(hr=72)
    assert ward.changes("silent") == ["raised", "cleared"]


def test_a_patient_who_is_enrolled_and_never_sends():
    timeline = Timeline()
    timeline.publish({"age": 61}, "clinical")
    timeline.wait(10 * MINUTE)
    assert timeline.only("silent").active


def test_silence_follows_the_patients_usual_spacing():
    timeline = Timeline()
    timeline.send(4 * HOUR, every=HOUR, hr=72)
    timeline.wait(HOUR)
    assert not any(alert.active for alert in timeline.alerts())
    timeline.wait(HOUR)
    assert any(alert.active for alert in timeline.alerts("silent"))


def test_a_device_that_uploads_every_five_minutes_is_silent_only_until_that_is_known():
    timeline = Timeline()
    for _ in range(10):
        timeline.upload(300, (300, {"hr": 72}))
        timeline.wait(300)
    assert len(timeline.alerts("silent")) == 1


def test_zeros_are_gaps_and_if_they_last_silence(ward):
    ward.send(30, hr=0, spo2=0)
    assert ward.alerts() == []
    ward.send(MINUTE, hr=0, spo2=0)
    assert [(alert.kind, alert.priority) for alert in ward.alerts()] == [("silent", "medium")]


@pytest.mark.parametrize("others", [{}, {"spo2": 97}])
def test_a_collapse_to_zero_is_high_within_seconds(ward, others):
    for hr in (48, 0, 0):
        ward.send(hr=hr, **others)
    assert ward.only("silent").priority == "high"


def test_a_collapse_in_a_patients_first_four_readings():
    timeline = Timeline()
    for hr in (72, 48, 0, 0):
        timeline.send(hr=hr)
    assert timeline.only("silent").priority == "high"


def test_silence_after_abnormal_values_is_high_within_seconds(ward):
    ward.send(3, hr=72, spo2=82)
    ward.wait(10)
    assert ward.only("silent").priority == "high"


@pytest.mark.parametrize("pulse", [{"hr": 0}, {"hr": None}, {}])
def test_no_pulse_from_a_worn_device_is_high(ward, pulse):
    ward.send(10, worn=True, resp=15, **pulse)
    assert ward.only("silent").priority == "high"
    ward.send(15, hr=72)
    assert not ward.only("silent").active


def test_a_device_that_is_taken_off_is_no_arrest(ward):
    ward.send(5, hr=72, worn=True)
    ward.send(5 * MINUTE, hr=0, worn=False)
    ward.send(2, hr=0, worn=True)
    assert ward.only("silent").priority == "low"
    ward.wait(2 * HOUR)
    assert ward.only("silent").priority == "medium"


def test_a_reading_from_a_fast_clock_does_not_hide_an_arrest(ward):
    ward.send(hr=70, skew=240)
    ward.send(5, hr=70)
    for hr in (48, 0, 0):
        ward.send(hr=hr)
    assert ward.only("silent").priority == "high"


@pytest.mark.parametrize(("lost", "priority", "words"), [("hr", "medium", "heart rate"), ("spo2", "low", "oxygen")])
@pytest.mark.parametrize("as_zero", [True, False])
def test_one_vital_that_stops_while_others_come(ward, lost, priority, words, as_zero):
    others = {name: value for name, value in {"hr": 72, "spo2": 97}.items() if name != lost}
    ward.send(6 * MINUTE, **others, **{lost: 0} if as_zero else {})
    assert (ward.only("silent").priority, words in ward.only("silent").reason) == (priority, True)
    ward.send(hr=72, spo2=97)
    assert not ward.only("silent").active


def test_a_loose_sensor_on_an_unstable_patient_is_one_alert(ward):
    for _ in range(10):
        ward.send(2, hr=200)
        ward.send(12, hr=None)
    assert (ward.only("silent").priority, [kind for _, _, kind in ward.pages].count("silent")) == ("high", 1)


def test_nulls_between_two_measurements_are_no_arrest():
    timeline = Timeline()
    timeline.send(3 * MINUTE, every=MINUTE, hr=70, resp=14, worn=True)
    for _ in range(5):
        timeline.send(hr=70, resp=14, worn=True)
        timeline.send(59, hr=None, resp=14, worn=True)
    assert timeline.alerts() == []


def test_one_artefact_as_the_device_comes_off_is_no_arrest(ward):
    ward.send(hr=170)
    ward.send(2 * MINUTE, hr=0, worn=False)
    assert ward.only("silent").priority == "low"


def test_a_device_that_works_in_bursts_is_learned():
    timeline = Timeline()
    for _ in range(10):
        timeline.send(10, hr=72)
        timeline.wait(290)
    assert timeline.changes("silent") == ["raised", "cleared", "cleared"]


@pytest.mark.parametrize(("profile", "lead_off"), [(Profile.WARD, 1), (Profile.HOME, 4 * MINUTE)])
def test_a_collapsing_pulse_that_is_then_left_out_is_high(profile, lead_off):
    timeline = Timeline(policy=Policy(profile))
    timeline.send(3 * MINUTE, hr=72, resp=15)
    timeline.send(lead_off, resp=15)
    for seconds, pulse in ((30, {"hr": 72}), (2, {"hr": 48}), (2, {"hr": 30}), (11, {})):
        timeline.send(seconds, resp=15, **pulse)
    assert (timeline.only("silent").priority, timeline.pages[-1][2]) == ("high", "silent")
    timeline.send(10, hr=72, resp=15)
    assert timeline.only("silent").active
    timeline.send(10, hr=72, resp=15)
    assert not timeline.only("silent").active


def test_a_fast_pulse_that_is_uploaded_behind_another_devices_readings_is_not_lost():
    timeline = Timeline()
    for hr in (72, 72, 150, 150, 150):
        timeline.send(45, resp=15)
        timeline.upload(45, (45, {"hr": hr}))
    assert timeline.alerts("silent") == []


def test_silence_after_abnormal_values_is_high_from_a_device_that_never_has_a_pulse():
    timeline = Timeline()
    timeline.send(30, hr=None, spo2=97)
    timeline.send(3, hr=None, spo2=82)
    assert timeline.alerts("silent") == []
    timeline.wait(10)
    assert timeline.only("silent").priority == "high"


@pytest.mark.parametrize("uploaded", [False, True])
def test_a_pulse_that_comes_in_bursts_beside_a_steady_vital_is_learned_and_still_missed(uploaded):
    timeline = Timeline()
    for _ in range(6):
        if uploaded:
            timeline.upload(300, (300, {"hr": 72}))
        else:
            timeline.send(10, hr=72, spo2=97)
        timeline.send(300, every=2, spo2=97)
    assert not timeline.only("silent").active
    timeline.send(640, every=2, spo2=97)
    assert timeline.alerts("silent")[-1].active


def test_a_slow_pulse_is_not_lost_when_the_watch_says_that_it_was_taken_off():
    home = Timeline(policy=Policy(Profile.HOME))
    home.send(30, hr=40, resp=14)
    home.send(worn=False)
    home.send(MINUTE, resp=14)
    assert home.alerts("silent") == []


@pytest.mark.parametrize(("without", "pages"), [({}, 0), ({"hr": 0}, 1)])
def test_an_old_upload_with_many_lost_pulses_is_no_storm(without, pages):
    timeline = Timeline()
    timeline.upload(
        HOUR // 2, *[(60, {"hr": 72, "resp": 15}), (10, {"hr": 135, "resp": 15}), (20, {"resp": 15} | without)] * 6
    )
    timeline.pause_after_upload()
    assert len(timeline.pages) == pages


@pytest.mark.parametrize(
    ("stray", "after", "priority"),
    [
        (74, {}, "medium"),
        (74, {"hr": None}, "medium"),
        (45, {}, "medium"),
        (74, {"worn": True}, "high"),
    ],
)
def test_one_stray_pulse_does_not_switch_off_the_alert_for_its_absence(ward, stray, after, priority):
    ward.send(90, spo2=97)
    ward.send(hr=stray, spo2=97)
    ward.send(70, spo2=97, **after)
    assert [alert.priority for alert in ward.alerts("silent") if alert.active] == [priority]


@pytest.mark.parametrize("left_out", [100, 400, 4000])
def test_a_collapse_in_a_backlog_is_high_if_the_pulse_is_still_missing(left_out):
    timeline = Timeline()
    timeline.upload(left_out + 32, (30, {"hr": 72, "resp": 15}), (2, {"hr": 45, "resp": 15}), (left_out, {"resp": 15}))
    timeline.send(13, resp=15)
    assert (timeline.only("silent").priority, timeline.pages[-1][2]) == ("high", "silent")


def test_a_daily_cuff_that_is_not_used_again_is_no_lost_pulse():
    home = Timeline(policy=Policy(Profile.HOME))
    for pulse in (*[{"hr": 72}] * 3, {"hr": 40}, *[{"battery": 50}] * 5):
        home.send(**pulse)
        home.send(weight=80)
        home.wait(24 * HOUR - 2)
    assert "high" not in {alert.priority for alert in home.alerts("silent")}


def test_a_pulse_that_fades_after_the_watch_was_taken_off_is_no_arrest(ward):
    ward.send(hr=72, spo2=97, worn=False)
    for seconds, pulse in ((20, {"hr": 72}), (2, {"hr": 45}), (30, {})):
        ward.send(seconds, spo2=97, **pulse)
    assert ward.alerts("silent") == []
