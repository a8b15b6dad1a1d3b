import pytest
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.vitals import EVENTS
from pulseward.engine.commands import Acknowledge, SetUp


@pytest.mark.parametrize("event", [*EVENTS, "afib"])
def test_each_event_alerts_at_once(event):
    timeline = Timeline()
    timeline.publish({"event": event})
    assert timeline.only("event").priority == (
        "medium" if event in ("palpitations", "breathless", "af", "afib") else "high"
    )


def test_a_repeated_event_is_one_alert_and_another_event_is_news():
    timeline = Timeline()
    timeline.send(hr=90, event="af")
    timeline.command(Acknowledge(timeline.only("event").id, "doctor"))
    timeline.send(HOUR, every=MINUTE, hr=90, event="af")
    assert timeline.only("event").acknowledged
    timeline.send(event="syncope")
    alert = timeline.only("event")
    assert (alert.priority, alert.acknowledged) == ("high", False)
    assert alert.reason == "Fainting reported; Atrial fibrillation reported"


def test_a_watch_that_reports_known_af_pages_nobody():
    timeline = Timeline()
    timeline.command(SetUp("p", Monitoring(known_af=True), "doctor"))
    timeline.send(event="af")
    assert (timeline.only("event").priority, timeline.calls) == ("low", [])
    timeline.send(event="palpitations")
    assert len(timeline.calls) == 1


def test_two_events_with_one_time_are_both_reported():
    timeline = Timeline()
    timeline.publish([{"ts": timeline.ts(), "event": event} for event in ("breathless", "chest_pain")])
    assert timeline.only("event").priority == "high"


def test_an_event_ends_only_with_a_later_measurement():
    timeline = Timeline()
    timeline.send(event="chest_pain")
    timeline.wait(HOUR)
    assert timeline.only("event").active
    timeline.send(hr=72)
    assert (timeline.only("event").active, timeline.only("event").acknowledged) == (False, False)


def test_old_events_are_reported_once_as_late():
    timeline = Timeline()
    timeline.send(hr=72)
    old = [{"ts": timeline.ts(-hours * HOUR), "event": "syncope"} for hours in (5, 3)]
    for _ in range(2):
        timeline.publish(old)
        timeline.send(3, hr=72)
    assert [(alert.late, alert.active) for alert in timeline.alerts("event")] == [(True, False)] * 2
