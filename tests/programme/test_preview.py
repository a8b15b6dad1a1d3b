"""The preview of limits, against the live engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live import eventually, now
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.limits import ABOUT
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.core import clock
from pulseward.core.errors import UserError
from pulseward.core.profiles import Profile
from pulseward.core.vitals import NAMES
from pulseward.engine.preview import Preview
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.store.series import past
from pulseward.store.series.interface import Points
from pulseward.store.series.sqlite import SqliteSeries

VALUES = {
    "hr": [70, 35, 105, 135, 160],
    "spo2": [97, 86, 80],
    "sbp": [120, 85, 165, 190],
    "resp": [15, 32],
    "weight": [80, 81.5, 83],
    "active": [False, True],
}
SPELLS = st.tuples(
    st.sampled_from([1, 5, MINUTE, HOUR, 24 * HOUR]),
    st.integers(1, 14),
    st.fixed_dictionaries({}, optional={name: st.sampled_from(each) for name, each in VALUES.items()}).filter(bool),
)
LIMITS = [{}, {"hr.above.medium": 100, "sbp.above.medium": 150, "weight_gain_3d.above.medium": 1}]


def told(alerts):
    facts = ("kind", "priority", "reason", "onset_ts", "raised_ts", "cleared_ts")
    return sorted([getattr(alert, name) or 0 for name in facts] for alert in alerts if alert.kind in ABOUT)


@settings(max_examples=40)
@given(st.lists(SPELLS, min_size=1, max_size=6), st.sampled_from(Profile), st.sampled_from(LIMITS), st.integers(1, 20))
def test_it_finds_the_limit_alerts_that_the_live_engine_raised(spells, profile, limits, at_once):
    monitoring = Monitoring(profile, limits)
    timeline, times, rows = Timeline(monitoring={"p": monitoring}), [], []
    for every, count, vitals in spells:
        times += [timeline.ts(step * every) for step in range(count)]
        rows += [[vitals.get(name, np.nan) for name in NAMES]] * count
        timeline.send(every * count, every, **vitals)
    timeline.wait(0)
    preview = Preview("p", Policy(), monitoring, timeline.ts())
    for first in range(0, len(times), at_once):
        preview.examine(Excerpt(np.array(times[first:][:at_once]), np.array(rows[first:][:at_once], float)))
    assert told(preview.alerts(0)) == told(timeline.alerts())


def test_a_weighing_from_long_before_is_remembered_behind_any_number_of_pulses(tmp_path, monkeypatch):
    series, start = SqliteSeries(tmp_path / "series.db"), now() - 7 * clock.DAY
    weighed, beating = start + clock.DAY * np.array([-40, 1]), start - clock.DAY + 1000 * np.arange(2000)
    series.write([Points.of("vitals", ("weight",), "p", weighed, np.array([[80.0], [83.0]]))])
    series.write([Points.of("vitals", ("hr",), "p", beating + 2 * clock.DAY, np.full((2000, 1), 70.0))])
    series.write([Points.of("vitals", ("hr",), "p", beating, np.full((2000, 1), 70.0))])
    preview = Preview("p", Policy(), Monitoring(), now())
    for part in past.read_for_replay(series, "p", start, now()):
        preview.examine(part)
    assert [alert.kind for alert in preview.alerts(start)] == ["weight_gain"]
    monkeypatch.setattr(past, "_MOST_REPLAYED", 1000)
    with pytest.raises(UserError, match="over 1,000 readings"):
        list(past.read_for_replay(series, "p", start, now()))
    series.close()


def test_the_route_compares_with_the_present_limits_and_changes_nothing(own_service):
    live, pressures = own_service, {9: 190, 5: 160, 1: 185}
    live.post("patients", {"id": "tried", "profile": "home"})
    days = [{"ts": now() - age * clock.DAY - 1000, "sbp": pressures.get(age, 120)} for age in range(12, -1, -1)]
    live.publish(("tried/vitals", days))
    eventually(lambda: len(live.alerts(patient="tried", kind="hypertension", active=False)) == 2)
    before = live.get("patients/tried/limits"), live.alerts(patient="tried")

    found = live.post("patients/tried/limits/preview", {"sbp.above.medium": 150}).json()
    assert [alert["reason"][:29] for alert in found["alerts"]] == [f"Systolic pressure reached {n}" for n in (160, 185)]
    (present,) = found["present_alerts"]
    assert present.items() <= live.alerts(patient="tried", kind="hypertension")[0].items()
    assert found["readings"] == 7
    assert live.post("patients/tried/limits/preview", {}).json()["alerts"] == [present]
    assert (live.get("patients/tried/limits"), live.alerts(patient="tried")) == before

    for wrong in ({"sbp.above.medium": 15}, {"sbp.above.medium": 250}, {"pressure": 1}, {"sbp.above.medium": "150"}):
        refused = live.post("patients/tried/limits/preview", wrong)
        assert refused.status_code == 422
        assert refused.json() == live.http.patch("/api/v1/patients/tried/limits", json=wrong).json()
