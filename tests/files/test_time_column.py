import numpy as np
import pandas as pd
import pytest

from pulseward.core.clock import iso, parse_ts
from pulseward.core.errors import UserError
from pulseward.files.time_column import read_times


def read(*texts, who=None, timezone="UTC", dates=None):
    cells = pd.Series(texts, index=range(2, len(texts) + 2), dtype="category")
    ts, order = read_times(cells, np.array(who or [0] * len(texts)), timezone, dates)
    return [iso(instant)[:16] for instant in ts.tolist()], order


@pytest.mark.parametrize(
    "text",
    [
        "1769869800000",
        "1769869800",
        "1769869800,0",
        "1,769,869,800,000",
        "1.769869800000E+12",
        "2026-01-31T15:30:00+01:00",
        "2026-01-31 14:30",
        "2026-01-31 14:30:00 UTC",
        "2026/1/31 9:30 GMT-5",
        "31.01.2026 14:30:00",
        "1/31/26 2:30 PM",
        "31-Jan-26 14:30",
        "Saturday, January 31st, 2026 at 2:30 p.m.",
        "Sat, 31 Jan 2026 15:30:00 +0100",
        "Sat Jan 31 14:30:00 2026",
    ],
)
def test_spellings_of_one_instant(text):
    assert read(text)[0] == ["2026-01-31T14:30"]


@pytest.mark.parametrize("text", ["1769869800.1236", "2026-01-31t14:30:00.1236z", "20260131T143000-0330"])
def test_what_a_device_may_send_means_the_same_in_a_file(text):
    ts, _ = read_times(pd.Series([text], dtype="category"), np.array([0]), "Asia/Tokyo", None)
    assert ts.tolist() == [parse_ts(text)]


def test_noon_and_midnight():
    assert read("1/31/2026 12:05 AM", "1/31/2026 12:05 PM")[0] == ["2026-01-31T00:05", "2026-01-31T12:05"]


def test_one_date_settles_the_order_of_all():
    assert read("01/02/2026", "13/02/2026") == (["2026-02-01T00:00", "2026-02-13T00:00"], "dmy")


def test_a_recording_that_runs_past_midnight_settles_the_order():
    assert read("4/1/2026 23:59", "4/2/2026 0:00") == (["2026-04-01T23:59", "2026-04-02T00:00"], "mdy")
    assert read("4/1/2026 23:59", "4/2/2026 0:00", dates="dmy") == (["2026-01-04T23:59", "2026-02-04T00:00"], None)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["01/02/2026 8:00", "01/02/2026 8:01"], {}, "line 2: ts '01/02/2026 8:00' could be .* --dates dmy or"),
        (["1/1/2026 8:00", "1/2/2026 7:00", "1/3/2026 6:00"], {}, "line 3: .* could be"),
        (["26-01-02 8:00"], {}, "--dates dmy or --dates ymd"),
        (["13/01/2026", "01/14/2026"], {}, "line 3: .* same order"),
        (["13/01/2026"], {"dates": "mdy"}, "line 2: .* not a date as month/day/year"),
        (["13/01/2026"], {"dates": "us"}, "give one of dmy, mdy, ymd"),
        (["1.76723E+12"], {}, "line 2: .* rounded by a spreadsheet"),
        (["1,76723E+12"], {}, "rounded by a spreadsheet"),
        (["1767230000000", "1767230000000"], {}, "rounded by a spreadsheet"),
        (["46024.33"], {}, "spreadsheet's day number"),
        (["1769869800", ""], {}, "line 3: ts is empty"),
        (["12"], {}, "not between the years"),
        (["0001-01-01 00:00"], {}, "not between the years"),
        (["14:30"], {}, "not a time"),
        (["2026-02-30 14:30"], {}, "not a time"),
        (["2026-01-31 14:30 CST"], {}, "not a time"),
        (["2026-01-31 14:30"], {"timezone": None}, "line 2: .* no time zone; .* --timezone"),
        (["2026-01-31 14:30"], {"timezone": "Chicago"}, "--timezone 'Chicago' is unknown"),
        (["2026-03-08 02:30"], {"timezone": "America/Chicago"}, "line 2: .* clocks went forward"),
    ],
)
def test_doubtful_times_are_refused(texts, options, message):
    with pytest.raises(UserError, match=message):
        read(*texts, **options)


@pytest.mark.parametrize("timezone", ["America/Chicago", "america/chicago", "UTC-06:00", "-6"])
def test_zones(timezone):
    assert read("2026-01-31 08:30", timezone=timezone)[0] == ["2026-01-31T14:30"]


def autumn(clock, who=None):
    times, _ = read(*(f"2026-11-01 {time}" for time in clock.split()), who=who, timezone="America/Chicago")
    return " ".join(time[11:] for time in times)


def test_the_order_of_each_patients_rows_settles_the_repeated_hour():
    assert autumn("01:40 01:50 01:10 01:20", who=[0, 1, 0, 1]) == "06:40 06:50 07:10 07:20"
    assert autumn("00:00 01:00 01:00 02:00") == "05:00 06:00 07:00 08:00"


@pytest.mark.parametrize(
    "clock", ["00:30 01:30 02:30", "02:10 01:40 01:10 00:40", "01:00 01:00 01:30 01:30", "00:00 00:00 01:00 01:00"]
)
def test_a_repeated_hour_that_the_rows_do_not_settle_is_refused(clock):
    with pytest.raises(UserError, match=r"line \d: .* clocks went back"):
        autumn(clock)
