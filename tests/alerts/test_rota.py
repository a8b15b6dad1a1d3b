"""Weekly hours and rotas, across changes of the clocks."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulseward.alerts.rota import Rota, Shift, Weekly
from pulseward.alerts.week import DAYS, Hours, WorkingHours
from pulseward.core.clock import DAY, HOUR, MINUTE, parse_ts

CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("America/Santiago", "2027-09-05T04:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
]
TIMES = st.sampled_from([f"{hour:02}:{minute}" for hour in (0, 1, 2, 3, 8, 20, 23) for minute in ("00", "15", "45")])


@pytest.mark.parametrize(("change", "hours"), [(CHANGES[0][1], 11), (CHANGES[1][1], 13)])
def test_a_night_shift_keeps_to_the_wall_clock(change, hours):
    ((begins, ends),) = Hours(("sat",), "20:00", "08:00").periods(
        "Europe/Berlin", parse_ts(change), parse_ts(change) + 1
    )
    assert ends - begins == hours * HOUR
    assert f"{datetime.fromtimestamp(ends / 1000, ZoneInfo('Europe/Berlin')):%a %H:%M}" == "Sun 08:00"


@given(st.sampled_from(CHANGES), st.sets(TIMES, min_size=1, max_size=6))
def test_shifts_that_meet_on_paper_leave_no_hole_and_never_overlap(change, times):
    (zone, at), ring = change, [*sorted(times), min(times)]
    weekly = [Weekly(start, Hours(DAYS, start, end)) for start, end in pairwise(ring)]
    since, until = parse_ts(at) - 2 * DAY, parse_ts(at) + 2 * DAY
    duties = Rota(weekly=weekly).duties(zone, times, since, until)
    assert {len(duty.on_call) for duty in duties} == {1}
    assert [since, *(duty.until for duty in duties)] == [*(duty.since for duty in duties), until]


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "gone", None]), st.integers(-9, 50), st.integers(1, 20))))
def test_cover_goes_before_the_pattern_at_every_moment(drawn):
    start = parse_ts("2027-01-04T00:00Z")
    shifts = [Shift(user, start + first * HOUR, start + (first + length) * HOUR) for user, first, length in drawn]
    rota, able = Rota(shifts, [Weekly("usual", Hours(DAYS, "08:00", "17:00"))]), {"a", "b", "usual"}
    for duty in rota.duties("UTC", able, start, start + 2 * DAY):
        for moment in range(duty.since, duty.until, HOUR):
            covering = {each.user for each in shifts if each.since <= moment < each.until}
            named = covering or ({"usual"} if 8 <= moment % DAY // HOUR < 17 else set())
            assert duty.on_call == named & able == rota.duties("UTC", able, moment, moment + 1)[0].on_call


def test_the_morning_after_a_weekend_is_by_the_new_clock():
    office = WorkingHours((Hours(DAYS[:5], "08:00", "17:00"),))
    closes, opens = parse_ts("2027-03-26T17:00+01:00"), parse_ts("2027-03-29T08:00+02:00")
    moments = closes - MINUTE, closes, opens - 1, opens
    assert [office.closed_until("Europe/Berlin", now) for now in moments] == [None, opens, opens, None]
