"""Versions of InfluxDB that cannot be installed here, as stand-ins that answer with the statuses and texts of each."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from pulseward.core import clock
from pulseward.store.series.influx import InfluxSeries
from pulseward.store.series.interface import PartlyWritten, Points

T = 1_772_359_200_000
CONFLICT = (
    'partial write: field type conflict: input field "weight" on measurement "vitals" is type float, already exists'
    " as type integer dropped=1"
)
TOO_OLD = (
    "partial write: dropped 1 points outside retention policy of duration 24h0m0s - oldest point vitals,patient=bed9"
    " at 2026-03-01T10:00:00Z dropped because it violates a Retention Policy Lower Bound dropped=1"
)
WHERE = " for database: pulseward for retention policy: autogen"


class StandIn(BaseHTTPRequestHandler):
    """`weight` is an integer in it, and `temp` is always too old."""

    def do_POST(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        status, reply = self.query(parse_qs(body)["q"][0]) if url.path == "/query" else self.write(url.path, body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode() if reply else b"")

    def write(self, path, body):
        version, lines = self.server.version, body.splitlines()
        bad = [line for line in lines if "weight" in line]
        if version == "3" and path == "/write" and (bad or not lines):
            return 400, {"error": "line protocol parsing error" if lines else "incoming write was empty"}
        self.server.lines += [line for line in lines if not re.search("weight|temp|alive", line)]
        if version == "3" and bad:
            return 400, {"error": "partial write of line protocol occurred", "data": [{"original_line": bad[0]}]}
        if said := CONFLICT if bad else TOO_OLD if "temp" in body else None:
            return (400, {"error": said + WHERE}) if version == "1.12" else (422, {"message": said + WHERE})
        return 204, None

    def query(self, statement):
        start, end = (int(each) // 10**6 for each in re.findall(r"time [<>=]+ (\d+)", statement))
        times = [ts for ts in self.server.times if start <= ts < end]
        if times and times[-1] - times[0] > 3 * clock.DAY:
            return 500, {"error": "Query would scan 433 Parquet files, exceeding the file limit."}
        rows = [[ts, 70] for ts in times[:: -1 if "DESC" in statement else 1]]
        if every := re.search(r"time\((\d+)ms", statement):
            rows = [[ts, 70, 70, 70] for ts in sorted({ts - ts % int(every[1]) for ts in times})]
        return 200, {"results": [{"series": [{"values": rows[: int(statement.split()[-1])]}]}]}

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in(request):
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.version, server.lines, server.times = request.param, [], range(T, T + 20 * clock.DAY, clock.HOUR)
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server, InfluxSeries(f"http://127.0.0.1:{server.server_port}", "pulseward")
        server.shutdown()


def reading(patient, field):
    return Points("vitals", (field,), [patient], np.zeros(1, np.int64), np.array([T]), np.array([[70.0]]))


@pytest.mark.parametrize("stand_in", ["1.12", "2", "3"], indirect=True)
def test_a_type_conflict_is_kept_names_no_patient_and_lets_the_rest_through(stand_in):
    server, series = stand_in
    series.check_writing()
    series.write([])
    with pytest.raises(PartlyWritten) as refused:
        series.write([reading("bed9", "weight"), reading("other", "hr")])
    assert "bed9" not in str(refused.value)
    assert server.lines == [f"vitals,patient=other hr=70 {T}"]


@pytest.mark.parametrize("stand_in", ["1.12", "2"], indirect=True)
def test_a_point_past_retention_is_given_up_and_the_log_names_no_patient(stand_in, caplog):
    stand_in[1].write([reading("bed9", "temp")])
    assert "older than it retains" in caplog.text
    assert "bed9" not in caplog.text


@pytest.mark.parametrize("stand_in", ["3"], indirect=True)
@pytest.mark.parametrize("limit", [1, 100, 1000])
def test_a_period_past_the_file_limit_is_read_in_parts(stand_in, limit):
    server, series = stand_in
    ever, times = ("vitals", "p", ["hr"], clock.EARLIEST, clock.LATEST), list(server.times)
    assert series.read(*ever, None, limit).ts.tolist() == times[:limit]
    assert series.read_last(*ever, limit).ts.tolist() == times[-limit:]
    assert series.read(*ever, clock.DAY, limit).ts.tolist() == sorted({ts - ts % clock.DAY for ts in times})[:limit]
