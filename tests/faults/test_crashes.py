"""Real processes, broken on purpose. `make faults` runs the long forms."""

import os
import random
import resource
import signal
import socket
import time

import psutil
import pytest
from live import Live, eventually, now
from local_servers import InfluxDB, Mosquitto
from receivers import Receiver
from ward_load import Load

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.clock import parse_ts
from pulseward.simulator.publishing.publisher import Publisher

LONG = bool(os.environ.get("PULSEWARD_TEST_LONG"))
pytestmark = pytest.mark.timeout(900 if LONG else 180)


def test_kill_9_at_random_moments_under_load_loses_and_doubles_nothing(tmp_path, mosquitto, influxdb):
    kills, load = (20, Load(100, 1800)) if LONG else (2, Load(20, 400))
    chance, pager = random.Random(0), Receiver()
    with Live(tmp_path, mosquitto, influxdb) as live:
        live.start().post("destinations", {"name": "pager", "kind": "webhook", "url": f"http://{pager.address}"})
        # Each kill follows a random message, not a time, so that it falls under load on a machine of any speed.
        with Publisher(BrokerAddress.parse(mosquitto.url)) as publisher:
            for kill in range(kills):
                # One run is long enough for a snapshot, so that recovery from one is covered too.
                seconds = 32 if kill == 5 else chance.uniform(0.1, 1)
                load.send(publisher, until=(kill + chance.uniform(0.2, 0.8)) / kills, over=seconds)
                live.stop(signal.SIGKILL)
                load.send(publisher, until=(kill + 1) / kills)
                live.start()
        load.check(live, influxdb)
        eventually(lambda: {alert["delivery"] for alert in live.alerts(priority="high")} == {"delivered"}, 60)
    pager.close()


@pytest.mark.parametrize("fault", ["influxdb hangs", "broker restarts", "disk is full"])
def test_a_fault_under_load_shows_in_health_and_loses_nothing(tmp_path, mosquitto, influxdb, fault):
    load = Load(100, 1000) if LONG else Load(10, 400)
    with InfluxDB(tmp_path / "influx") as influx, Live(tmp_path, mosquitto, influx) as live:
        pid = live.start().process.pid
        publishing = load.publish(mosquitto, over=30 if LONG else 2)
        eventually(lambda: load.published > len(load.messages) // 4)
        if fault == "influxdb hangs":
            influx.process.send_signal(signal.SIGSTOP)
            try:
                live.publish(("other/vitals", {"event": "syncope"}))
                eventually(lambda: live.alerts(patient="other"))
                if LONG:
                    eventually(lambda: live.http.get("/healthz").json()["status"] == "degraded", 60)
                    time.sleep(40)
            finally:
                influx.process.send_signal(signal.SIGCONT)
        elif fault == "broker restarts":
            mosquitto.stop()
            eventually(lambda: live.http.get("/readyz").status_code == 503)
            mosquitto.start()
        else:
            # No file may grow past one byte, which fails every write as a full disk does.
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            live.publish(("other/vitals", {"event": "syncope"}))
            eventually(lambda: "check its disk" in live.http.get("/readyz").json().get("detail", ""))
            assert live.get("patients")["items"]
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            eventually(lambda: live.alerts(patient="other"))
        publishing.result()
        load.check(live, influx)
        assert live.http.get("/readyz").is_success


def test_a_burst_and_a_stream_client_that_never_reads_cost_no_memory_and_no_reading(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live, socket.socket() as deaf:
        service = psutil.Process(live.start().process.pid)
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.connect(("127.0.0.1", live.port))
        deaf.sendall(
            f"GET /api/v1/alerts/stream HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {live.token}\r\n\r\n".encode()
        )
        live.publish(("first/vitals", {"hr": 72}))
        eventually(lambda: live.get("patients/first/series")["hr"])
        before, start, seconds, peak = service.memory_info().rss, now() - 10**8, 40_000 if LONG else 4000, 0
        # A tachycardia that is back every 100 s, in arrays that arrive faster than they can be handled.
        course = [{"ts": start + second * 1000, "hr": 170 if second % 100 < 20 else 72} for second in range(seconds)]
        live.publish(
            *[(f"p{n}/vitals", course[first : first + 2000]) for first in range(0, seconds, 2000) for n in range(50)]
        )
        while len(live.get("patients/p49/series", fields="hr", **{"from": start}).get("hr", ())) < seconds:
            peak = max(peak, service.memory_info().rss)
        (episode,) = eventually(lambda: live.alerts(patient="p0", kind="tachycardia"))
        assert parse_ts(episode["onset_ts"]) == start
        assert peak - before < 400 * 2**20


def test_messages_that_the_broker_drops_while_the_service_is_away_show_in_health_and_metrics(tmp_path, mosquitto):
    class Stock(Mosquitto):
        configuration = "allow_anonymous true\nsys_interval 1\n"

    with Stock(tmp_path / "stock") as broker, Live(tmp_path, broker) as live:
        live.start()
        time.sleep(1.5)
        live.stop()
        Load(1, 1500).publish(broker).result()
        live.start()
        eventually(lambda: "the broker dropped 500 messages" in live.http.get("/healthz").text)
        assert "pulseward_broker_dropped_messages_total 500.0" in live.http.get("/metrics").text
        assert "last_drop_timestamp_seconds 0.0" not in live.http.get("/metrics").text
