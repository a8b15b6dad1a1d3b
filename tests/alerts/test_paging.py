"""Who is called, and when. The fake clock moves only as the timeline says."""

import pytest
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.alert import Priority
from pulseward.alerts.monitoring import Monitoring
from pulseward.alerts.paging import Mute
from pulseward.engine.commands import Acknowledge, Comment, Judge, SetMute, SetUp


@pytest.fixture
def ward():
    timeline = Timeline()
    timeline.send(20, hr=72, spo2=97, resp=15)
    return timeline


def stay(ward, minutes, **vitals):
    ward.send(minutes * MINUTE, every=2, **{"hr": 72, "spo2": 97, "resp": 15} | vitals)


def paged(ward):
    return [(round(when / MINUTE), change, kind) for when, change, kind in ward.pages]


def mute(ward, minutes, kind=None, up_to=Priority.HIGH):
    ward.command(SetMute(Mute("p", kind, up_to, ward.ts(minutes * MINUTE)), None, "doctor"))


def test_the_alerts_of_one_episode_are_one_call(ward):
    stay(ward, 4, hr=170, spo2=80, resp=35)
    assert {alert.kind for alert in ward.alerts()} == {"tachycardia", "desaturation", "respiration", "news2"}
    assert [len(call.alerts) for call in ward.calls] == [3]
    stay(ward, 2, hr=170, spo2=80, resp=35)
    assert [len(call.alerts) for call in ward.calls] == [3, 4]


def test_a_new_problem_after_the_first_was_acknowledged_is_a_new_page(ward):
    stay(ward, 1, hr=170)
    ward.command(Acknowledge(ward.only("tachycardia").id, "doctor"))
    stay(ward, 1, hr=170, spo2=80)
    assert [kind for _, _, kind in ward.pages] == ["tachycardia", "desaturation"]


def test_an_arrest_is_paged_whatever_was_paged_just_before(ward):
    stay(ward, 1, hr=30)
    ward.send(4, hr=0)
    assert [kind for _, _, kind in ward.pages] == ["bradycardia", "silent"]


def test_an_unacknowledged_high_alert_escalates_across_restarts_and_is_then_reminded_of(ward):
    for _ in range(11):
        stay(ward, 5, hr=30)
        ward.restart()
    escalations = [(minute, "escalated", "bradycardia") for minute in (5, 10, 15, 20)]
    assert [page[1:] for page in paged(ward)] == [
        page[1:] for page in [(0, "raised", "bradycardia"), *escalations, (0, "reminded", "bradycardia")]
    ]
    assert [page[0] for page in paged(ward)] == pytest.approx([0, 5, 10, 15, 20, 50], abs=1)


def test_an_acknowledgement_ends_escalation_but_a_high_alert_that_lasts_is_brought_up_again(ward):
    stay(ward, 1, hr=30)
    ward.command(Acknowledge(ward.only("bradycardia").id, "doctor"))
    stay(ward, 32, hr=30)
    assert paged(ward) == [(0, "raised", "bradycardia"), (31, "reminded", "bradycardia")]
    assert not ward.only("bradycardia").acknowledged


def test_a_high_alert_that_clears_unseen_stays_open_and_escalates(ward):
    stay(ward, 0.5, hr=30)
    stay(ward, 6)
    assert (ward.only("bradycardia").active, ward.only("bradycardia").open) == (False, True)
    assert [change for _, change, _ in ward.pages] == ["raised", "escalated"]


def test_a_restart_repeats_no_first_notice(ward):
    stay(ward, 3, hr=135)
    ward.restart()
    stay(ward, 20, hr=135)
    assert len(ward.pages) == 1


def test_a_snoozed_medium_alert_is_quiet_until_it_becomes_critical(ward):
    stay(ward, 2, hr=135)
    mute(ward, 60, "tachycardia", Priority.MEDIUM)
    stay(ward, 35, hr=135)
    stay(ward, 2)
    stay(ward, 5, hr=135)
    assert len(ward.pages) == 1
    ward.send(10, hr=170)
    assert [change for _, change, _ in ward.pages] == ["raised", "worsened"]


@pytest.mark.parametrize("ended_early", [False, True])
def test_a_paused_patient_pages_nobody_until_the_pause_ends(ward, ended_early):
    mute(ward, 60 if ended_early else 10)
    stay(ward, 4, hr=30)
    ward.restart()
    stay(ward, 5.9, hr=30)
    assert (ward.pages, ward.only("bradycardia").active) == ([], True)
    if ended_early:
        mute(ward, 0)
    stay(ward, 1, hr=30)
    assert paged(ward) == [(10, "reminded", "bradycardia")]


def test_what_people_do_is_recorded_and_pages_nobody(ward):
    stay(ward, 1, hr=30)
    alert = ward.only("bradycardia").id
    events = ward.step(commands=[Comment(alert, "on my way", "one"), Judge(alert, False, "two")]).events
    assert [(event.change, event.by, event.note, event.notify) for event in events] == [
        ("commented", "one", "on my way", False),
        ("acknowledged", "two", None, False),
        ("judged", "two", "false alarm", False),
    ]


def test_cad_risk_asks_for_review_and_never_pages():
    timeline = Timeline()
    timeline.publish({"age": 70, "sex": "male", "vessels": 3, "thallium": "reversible"}, "clinical")
    timeline.send(2 * HOUR, every=MINUTE, hr=72)
    assert (timeline.only("cad_risk").priority, timeline.pages) == ("low", [])


@pytest.mark.parametrize(("minutes", "pages"), [(8, 0), (12, 1)])
def test_a_stable_patients_silence_shows_at_once_and_pages_only_if_it_lasts(ward, minutes, pages):
    ward.wait(minutes * MINUTE)
    stay(ward, 10)
    assert (ward.only("silent").priority, len(ward.pages)) == ("medium", pages)


@pytest.mark.parametrize(
    ("first", "second"), [({"event": "chest_pain"}, {"event": "asystole"}), ({"hr": 145}, {"hr": 220})]
)
def test_a_snooze_does_not_cover_a_new_high_alert(ward, first, second):
    stay(ward, 0.2, **first)
    (alert,) = ward.alerts()
    ward.command(Acknowledge(alert.id, "doctor"))
    mute(ward, 240, alert.kind)
    stay(ward, 35)
    stay(ward, 0.2, **second)
    assert len(ward.calls) == 2


def test_getting_worse_does_not_put_off_the_escalation(ward):
    for _ in range(3):
        ward.send(hr=72, event="chest_pain")
        stay(ward, 4)
    assert [minute for minute, change, _ in paged(ward) if change == "escalated"] == [5, 10]


def test_a_medium_alert_does_not_join_the_page_of_one_that_is_over(ward):
    stay(ward, 3, hr=135)
    stay(ward, 20)
    ward.send(sbp=82)
    assert [kind for _, _, kind in ward.pages] == ["tachycardia", "hypotension"]


def test_the_alerts_of_one_episode_escalate_as_one(ward):
    stay(ward, 1.5, hr=170)
    stay(ward, 1.5, hr=170, spo2=80)
    stay(ward, 20, hr=170, spo2=80, sbp=70)
    assert [(when // MINUTE, change) for when, change, _ in ward.pages if when > 4 * MINUTE] == [
        (minute, "escalated") for minute in (5, 10, 15, 20)
    ]


def test_apnoea_pages_though_another_page_awaits_its_answer(ward):
    stay(ward, 1, hr=170)
    stay(ward, 0.2, hr=170, resp=3)
    assert [kind for _, _, kind in ward.pages] == ["tachycardia", "respiration"]


def test_a_night_of_short_desaturations_is_one_alert_that_calls_again_only_once_it_is_answered(ward):
    for _ in range(18):
        stay(ward, 0.4, spo2=82)
        stay(ward, 1.1)
    assert [change for _, change, _ in ward.pages] == ["raised", *["escalated"] * 4, "worsened"]
    ward.command(Acknowledge(ward.only("desaturation").id, "doctor"))
    stay(ward, 0.4, spo2=82)
    assert (len(ward.pages), ward.only("desaturation").acknowledged) == (7, False)


@pytest.mark.parametrize("answer", [Acknowledge, lambda alert, by, seen: Judge(alert, False, by, seen)])
def test_an_answer_to_what_has_since_worsened_is_not_taken(ward, answer):
    stay(ward, 0.5, hr=150)
    seen = ward.only("tachycardia")
    stay(ward, 0.5, hr=210)
    ward.command(answer(seen.id, "doctor", seen.revision))
    assert (ward.only("tachycardia").acknowledged, ward.only("tachycardia").true_alarm) == (False, None)


def test_an_answer_to_a_cleared_alert_does_not_cover_its_return(ward):
    stay(ward, 0.5, hr=150)
    stay(ward, 1)
    seen = ward.only("tachycardia")
    stay(ward, 0.5, hr=150)
    ward.command(Acknowledge(seen.id, "doctor", seen.revision))
    assert (seen.active, ward.only("tachycardia").acknowledged, len(ward.calls)) == (False, False, 1)


def test_a_verdict_can_be_withdrawn(ward):
    stay(ward, 0.5, hr=150)
    for verdict in (False, None):
        ward.command(Judge(ward.only("tachycardia").id, verdict, "doctor"))
        assert (ward.only("tachycardia").acknowledged, ward.only("tachycardia").true_alarm) == (True, verdict)


def test_discharge_ends_escalation_and_pauses(ward):
    stay(ward, 0.5, hr=30)
    stay(ward, 1)
    mute(ward, 480)
    ward.command(SetUp("p", Monitoring(discharged_ts=ward.ts()), "doctor"))
    ward.wait(HOUR)
    ward.command(SetUp("p", Monitoring(), "doctor", readmitted=True))
    stay(ward, 0.5, hr=25)
    assert [change for _, change, _ in ward.pages] == ["raised", "raised"]


def test_a_new_team_is_paged_for_what_is_unacknowledged(ward):
    stay(ward, 3, hr=135)
    ward.command(SetUp("p", Monitoring(), "doctor", handed_over=True))
    assert [change for _, change, _ in ward.pages] == ["raised", "handed_over"]


def test_a_short_pause_does_not_bring_a_reminder_forward(ward):
    stay(ward, 0.5, hr=30)
    ward.command(Acknowledge(ward.only("bradycardia").id, "doctor"))
    mute(ward, 1)
    stay(ward, 10, hr=30)
    assert (len(ward.pages), ward.only("bradycardia").acknowledged) == (1, True)


def test_a_pause_that_is_ended_early_no_longer_puts_off_the_reminder(ward):
    stay(ward, 0.5, hr=30)
    ward.command(Acknowledge(ward.only("bradycardia").id, "doctor"))
    mute(ward, 480)
    mute(ward, 0)
    stay(ward, 31, hr=30)
    assert [change for _, change, _ in ward.pages] == ["raised", "reminded"]


@pytest.mark.parametrize(("vitals", "kind"), [({"hr": 200}, "tachycardia"), ({"spo2": 86}, "desaturation")])
def test_an_episode_of_long_ago_does_not_stand_in_for_one_that_is_happening(ward, vitals, kind):
    ward.send(sbp=120)
    ward.publish({"ts": ward.ts(-200 * 24 * HOUR), "sbp": 225})
    stay(ward, 0.2)
    stay(ward, 5, **vitals)
    assert [{alert.kind for alert in call.alerts} - {"news2"} for call in ward.calls][:2] == [
        {"hypertension"},
        {"hypertension", kind},
    ]


@pytest.mark.parametrize("event", ["af", "syncope"])
def test_an_upload_of_many_past_episodes_is_one_page_however_often_it_is_sent(ward, event):
    old = [{"ts": ward.ts(-days * 24 * HOUR), "event": event} for days in range(3, 9003, 3)]
    for _ in range(2):
        ward.publish(old)
        ward.pause_after_upload()
    assert (len(ward.alerts("event")), len(ward.pages)) == (3000, 1)


def test_a_medium_alert_gets_its_own_page_when_the_one_that_it_joined_clears_unanswered(ward):
    stay(ward, 2, hr=135)
    stay(ward, 2, hr=135, spo2=86)
    stay(ward, 12, spo2=86)
    assert [kind for _, _, kind in ward.pages] == ["tachycardia", "desaturation"]


def test_a_past_episode_in_a_later_upload_has_a_page_of_its_own(ward):
    ward.publish({"ts": ward.ts(-2 * HOUR), "event": "af"})
    stay(ward, 10)
    ward.publish({"ts": ward.ts(-2 * HOUR), "sbp": 85})
    stay(ward, 0.2)
    assert [kind for _, _, kind in ward.pages] == ["event", "hypotension"]


@pytest.mark.parametrize(("past", "seconds", "ago"), [({"hr": 0, "worn": True}, 12, 29), ({"event": "syncope"}, 1, 45)])
@pytest.mark.parametrize(("now", "kind"), [({"hr": 200}, "tachycardia"), ({"event": "asystole"}, "event")])
def test_what_an_upload_raised_does_not_stand_in_for_what_happens_next(past, seconds, ago, now, kind):
    timeline, calm = Timeline(), {"hr": 72, "spo2": 97}
    timeline.upload(ago * MINUTE, (30, calm), (seconds, calm | past), (ago * MINUTE - 30 - seconds, calm))
    stay(timeline, 0.1)
    stay(timeline, 0.25, **now)
    assert [kind for _, _, kind in timeline.pages][1:] == [kind]


def test_a_past_bradycardia_and_the_lost_pulse_after_it_are_one_page():
    timeline = Timeline()
    timeline.upload(600, (60, {"hr": 72}), (30, {"hr": 30}), (20, {"hr": 0}), (490, {"hr": 72}))
    timeline.wait(3)
    assert (len(timeline.alerts()), len(timeline.pages)) == (2, 1)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_restart_does_not_forget_a_page_that_was_answered(ward, restarted):
    stay(ward, 0.3, hr=170)
    stay(ward, 1)
    for hr in (135,) * 4 + (0,) * 4:
        ward.send(hr=hr)
    stay(ward, 0.5)
    ward.command(Acknowledge(ward.only("silent").id, "doctor"))
    if restarted:
        ward.restart()
    stay(ward, 0.3, spo2=75)
    assert [kind for _, _, kind in ward.pages] == ["tachycardia", "silent", "desaturation"]


@pytest.mark.parametrize(("last", "kind"), [({"hr": 0, "worn": True}, "silent"), ({"event": "asystole"}, "event")])
def test_an_arrest_at_the_end_of_an_upload_leads_its_call(last, kind):
    timeline = Timeline()
    timeline.upload(600, (60, {"hr": 72}), (30, {"hr": 170}), (410, {"hr": 72}), (100, last))
    timeline.pause_after_upload()
    assert [[alert.kind for alert in call.alerts] for call in timeline.calls] == [[kind, "tachycardia"]]


@pytest.mark.parametrize("ago", [60, 400])
def test_of_one_upload_what_goes_on_leads_each_escalation(ago):
    timeline, calm = Timeline(), {"hr": 72}
    timeline.upload(900, (60, calm), (30, {"hr": 170}), (809 - ago, calm), (1, {"event": "asystole"}), (ago, calm))
    stay(timeline, 16)
    assert [kind for _, change, kind in timeline.pages if change == "escalated"] == ["event"] * 3
