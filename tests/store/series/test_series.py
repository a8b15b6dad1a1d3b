"""The contract that every series store keeps."""

import re
import uuid

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from local_servers import free_port

from pulseward.core import clock
from pulseward.core.errors import Refused, Unavailable
from pulseward.store.series import history as histories
from pulseward.store.series.history import history
from pulseward.store.series.influx import InfluxSeries
from pulseward.store.series.interface import RETRACTED, PartlyWritten, Points, Removal, pack, remove, unpack
from pulseward.store.series.line_protocol import lines
from pulseward.store.series.sqlite import SqliteSeries

T = 1_772_359_200_000


@pytest.fixture(params=["sqlite", "influxdb"])
def series(request, tmp_path):
    if request.param == "sqlite":
        store = SqliteSeries(tmp_path / "series.db")
    else:
        store = InfluxSeries(request.getfixturevalue("influxdb").url, uuid.uuid4().hex)
    yield store
    store.close()


def points(times, patient="p", measurement="vitals", may_repeat=False, start=T, **columns):
    who, values = np.zeros(len(times), np.int64), np.array(list(columns.values()), float).T
    made = Points(measurement, tuple(columns), [patient], who, start + np.array(times), values, may_repeat)
    return unpack(pack([made]))[0]


def read(series, *fields, patient="p", start=T, end=T + 10**7, every=None):
    ts, columns = history(series, patient, fields, start, end, every)
    table = {name: [None if np.isnan(value) else value for value in column] for name, column in columns.items()}
    return {"ts": (ts - T).tolist(), **table}


def test_an_empty_store_has_no_history(series):
    assert read(series, "hr", "news2") == {"ts": [], "hr": [], "news2": []}


def test_values_come_back_exactly_and_in_order(series):
    series.write([points([2000, 1], hr=[72.123456789012, 18], spo2=[None, 45], battery=[1e-7, 0])])
    expected = {"ts": [1, 2000], "hr": [18, 72.123456789012], "spo2": [45, None], "battery": [0, 1e-7]}
    assert read(series, "hr", "spo2", "battery") == expected


def test_a_scan_gives_what_a_read_does(series):
    series.write([points([3, 1, 2, 4], hr=[72.5, 18, None, 60], spo2=[None, 45, 97, 98]), points([0], battery=[9])])
    for patient in ("p", "nobody"):
        asked = "vitals", patient, ["hr", "weight", "spo2"], T, T + 9
        np.testing.assert_equal(vars(series.scan(*asked, 3)), vars(series.read(*asked, None, 3)))


def test_patients_and_periods_are_kept_apart(series):
    series.write([points([0, 1, 2, 3], hr=[60, 61, 62, 63]), points([1], "p2", hr=[99]), points([1], "P", hr=[98])])
    assert read(series, "hr", start=T + 1, end=T + 3) == {"ts": [1, 2], "hr": [61, 62]}


def test_writing_again_changes_nothing_and_fields_with_one_time_merge(series):
    for _ in range(2):
        series.write([points([0], hr=[72]), points([0], spo2=[97]), points([0, 5], "p", "scores", news2=[0, 1])])
    assert read(series, "hr", "spo2", "news2") == {"ts": [0, 5], "hr": [72, None], "spo2": [97, None], "news2": [0, 1]}


def test_a_repeat_never_replaces_the_first_value(series):
    series.write([points([0], hr=[72])])
    repeats = points([0, 1, 2, 2, 10**6], may_repeat=True, hr=[99, 99, 74, 99, 75], spo2=[97, None, None, 96, None])
    series.write([points([1], hr=[73]), repeats])
    assert read(series, "hr", "spo2") == {"ts": [0, 1, 2, 10**6], "hr": [72, 73, 74, 75], "spo2": [97, None, 96, None]}


def test_a_measurement_hides_the_estimate_that_it_overtook(series):
    series.write([points([0, 1], hr_est=[70, 71]), points([0], hr=[72])])
    assert read(series, "hr_est") == {"ts": [1], "hr_est": [71]}


def test_buckets_give_mean_minimum_and_maximum_and_null_where_nothing_came(series):
    series.write([points([0, 1000, 59_999, 180_000], hr=[60, 70, 110, 50]), points([60_000], spo2=[97])])
    hr = {"hr": [80, None, None, 50], "hr_min": [60, None, None, 50], "hr_max": [110, None, None, 50]}
    expected = {"ts": [0, 60_000, 120_000, 180_000], **hr}
    assert read(series, "hr", every=60_000) == expected


@pytest.mark.parametrize("keep_copy", [True, False])
def test_a_removal_takes_one_patients_period_and_can_keep_a_copy(series, keep_copy):
    series.write(
        [points(range(4), hr=[60, 61, 62, 63]), points([1], "q", hr=[99]), points([1], "p", "scores", news2=[3])]
    )
    for _ in range(2):
        series.check_deletion()
        remove(series, Removal("p", T + 1, T + 2, keep_copy))
    assert read(series, "hr", "news2") == {"ts": [0, 3], "hr": [60, 63], "news2": [None, None]}
    assert read(series, "hr", patient="q")["hr"] == [99]
    assert series.read(RETRACTED, "p", ["hr"], T, T + 9, None, 9).values.tolist() == [[61], [62]] * keep_copy


def test_the_last_points_of_a_field_are_found(series):
    series.write([points(range(4), hr=[60, 61, 62, 63]), points([9], spo2=[97])])
    assert series.read_last("vitals", "p", ["hr"], T, T + 99, 2).values.tolist() == [[62], [63]]


def test_a_reading_from_a_fast_clock_is_found(series):
    ahead = clock.now() + 200_000
    series.write([points([0], start=ahead, hr=[72])])
    assert read(series, "hr", start=ahead - 10**6, end=ahead + 1, every=1000)["hr"] == [72]


def test_a_large_write_is_whole_and_too_large_a_read_is_refused(series, monkeypatch):
    series.write([points(range(45_000), hr=[72] * 45_000)])
    assert len(read(series, "hr")["ts"]) == 45_000
    monkeypatch.setattr(histories, "MAX_POINTS", 1000)
    with pytest.raises(Refused, match="widen `every`"):
        read(series, "hr")


def test_influxdb_takes_the_rest_when_one_point_is_older_than_it_retains(influxdb):
    httpx.post(f"{influxdb.url}/query", data={"q": "CREATE DATABASE brief WITH DURATION 1d"}, trust_env=False)
    series, now = InfluxSeries(influxdb.url, "brief"), clock.now()
    series.write([points([-30 * clock.DAY, 0], start=now, hr=[60, 72])])
    assert read(series, "hr", start=now - 40 * clock.DAY, end=now + 1)["hr"] == [72]


def test_a_write_that_influxdb_rejects_is_not_taken_for_done(influxdb):
    series = InfluxSeries(influxdb.url, "integers")
    series.check_writing()
    httpx.post(f"{influxdb.url}/write?db=integers&precision=ms", content=f"vitals hr=1i {T}", trust_env=False)
    with pytest.raises(PartlyWritten, match="type conflict") as refused:
        series.write([points([1, 2], hr=[72, None], spo2=[None, 97])])
    assert [rest.ts.tolist() for rest in refused.value.find_rest()] == [[T + 1]]


def test_an_absent_influxdb_is_named():
    with pytest.raises(Unavailable, match=r"cannot reach InfluxDB.*PULSEWARD_INFLUX_URL"):
        InfluxSeries(f"http://127.0.0.1:{free_port()}", "none").check_writing()


@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**7), 10**7).map(lambda n: n / 1000),
        min_size=1,
    )
)
def test_line_protocol_spells_every_number_exactly(numbers):
    (body,) = lines([points(range(len(numbers)), hr=numbers, spo2=[None] * len(numbers), resp=numbers)], 10**6)
    parsed = re.findall(r"^vitals,patient=p hr=(\S+),resp=\1 (\d+)$", body.decode(), re.MULTILINE)
    assert [(float(value), int(ts) - T) for value, ts in parsed] == [
        (number, row) for row, number in enumerate(numbers)
    ]
