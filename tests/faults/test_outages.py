"""When Pulseward cannot watch, it says so: on real processes. `make faults` runs the slow cases too."""

import json
import os
import resource
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from live import Live, eventually, now
from local_cluster import PostgreSQL
from local_servers import Mosquitto
from paho.mqtt import publish
from receivers import Receiver
from ward_load import Load

from pulseward.core.broker_address import BrokerAddress
from pulseward.ingest.mqtt.broker import Broker

LONG = bool(os.environ.get("PULSEWARD_TEST_LONG"))
slow = pytest.mark.skipif(not LONG, reason="run by `make faults`")


def add_pager(live, *statuses, **keys):
    pager = Receiver(*statuses)
    added = live.post("destinations", {"name": "pager", "kind": "webhook", "url": f"http://{pager.address}"} | keys)
    assert added.is_success
    return closing(pager)


def unready(live):
    return live.http.get("/readyz").json().get("detail", "")


def reasons(pager):
    return [body["data"]["reason"] for body in pager.bodies if body["data"]["kind"] == "system"]


@contextmanager
def frozen(*processes):
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


@contextmanager
def repeatedly(work, pause):
    stop = threading.Event()

    def loop():
        while not stop.wait(pause):
            work()

    (thread := threading.Thread(target=loop)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def heartbeat_monitor(status):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/s3cret", calls
        server.shutdown()


def test_a_full_disk_pages_from_memory_until_it_is_taken_and_is_an_alert_afterwards(tmp_path, mosquitto):
    with heartbeat_monitor(500) as (url, beats), Live(tmp_path, mosquitto, HEARTBEAT_URL=url) as live:
        pid = live.start().process.pid
        health = eventually(lambda: live.http.get("/healthz").json()["problems"])
        assert health == ["the heartbeat was not taken (HTTP 500); check PULSEWARD_HEARTBEAT_URL"]
        live.post("users", {"name": "visitor", "role": "viewer"})
        with add_pager(live, user="visitor") as other, add_pager(live, None), add_pager(live, 500, 204) as pager:
            # No file may grow past one byte, which fails every write as a full disk does.
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            eventually(lambda: len(pager.requests) == 2)
            assert "check its disk" in unready(live)
            assert all("check its disk" in reason for reason in reasons(pager))
            assert len({headers["webhook-id"] for headers, _ in pager.requests}) == 1
            assert (other.requests, beats) == ([], ["/s3cret"])
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            (alert,) = eventually(lambda: live.alerts(kind="system", active=False))
        assert (alert["priority"], "check its disk" in alert["reason"]) == ("high", True)
        assert "s3cret" not in live.log


def test_a_frozen_broker_is_one_page_and_no_patients_silence(tmp_path, mosquitto):
    with Live(tmp_path, mosquitto) as live, add_pager(live.start()) as pager:
        live.publish(("p/vitals", [{"ts": now() - ago * 1000, "hr": 170} for ago in range(60)]))
        eventually(lambda: live.alerts(kind="tachycardia"))
        with frozen(mosquitto.process):
            eventually(lambda: "does not answer" in unready(live), 6)
            eventually(lambda: reasons(pager))
            time.sleep(60 if LONG else 0)
            assert (len(reasons(pager)), live.alerts(kind="silent")) == (1, [])
        eventually(lambda: not unready(live))


@slow
@pytest.mark.parametrize("fault", ["SQLite is locked", "PostgreSQL hangs", "PostgreSQL is away"])
def test_a_database_that_fails_just_after_a_destination_was_added_pages_it(tmp_path, mosquitto, postgres, fault):
    @contextmanager
    def failing():
        if fault == "SQLite is locked":
            with closing(sqlite3.connect(tmp_path / "data/records.db")) as records:
                records.execute("BEGIN IMMEDIATE")
                yield
        elif fault == "PostgreSQL hangs":
            with frozen(own.process, *psutil.Process(own.process.pid).children()):
                yield
        else:
            own.process.send_signal(signal.SIGINT)
            own.process.wait()
            yield
            own.start()

    with PostgreSQL() as own:
        settings = {"DATABASE_URL": own.create("ward")} if "PostgreSQL" in fault else {}
        with Live(tmp_path, mosquitto, **settings) as live, add_pager(live.start()) as pager:
            with failing():
                eventually(lambda: reasons(pager), 40)
                assert "database" in unready(live)
                time.sleep(5)
                assert len(pager.requests) == 1
            eventually(lambda: not unready(live))
            assert len(eventually(lambda: live.alerts(kind="system", active=False))) == 1


@slow
def test_readings_that_are_all_from_the_future_page_until_the_clocks_agree(tmp_path, mosquitto):
    def send(ahead):
        return repeatedly(lambda: live.publish(*[(f"{p}/vitals", {"ts": now() + ahead, "hr": 72}) for p in "abc"]), 1)

    with Live(tmp_path, mosquitto) as live, add_pager(live.start()) as pager:
        with send(0):
            eventually(lambda: live.get("ward")["patients"] == 3)
        with send(600_000):
            assert "most readings are being refused" in eventually(lambda: reasons(pager), 45)[0]
            assert "clock" in unready(live)
        with send(0):
            eventually(lambda: not unready(live) and not live.alerts(kind="system", active=True))


def test_an_array_that_fills_a_batch_holds_up_the_timers_only_if_more_waits_behind_it(mosquitto):
    def is_caught_up_by_first_of(arrays):
        publish.multiple([("patients/loop/vitals", bytes(600_000), 1)] * arrays, port=mosquitto.port)
        while True:
            before = broker.caught_up
            if broker.receive(0.1):
                broker.acknowledge()
                return broker.caught_up > before

    with closing(Broker(BrokerAddress.parse(mosquitto.url), "pulseward")) as broker:
        eventually(lambda: not broker.receive(0.1) and broker.problem is None)
        assert [is_caught_up_by_first_of(arrays) for arrays in (1, 1, 5)] == [True, True, False]


@slow
def test_a_backlog_that_holds_up_the_timers_pages(tmp_path, mosquitto):
    array = json.dumps([{"ts": now() - ago * 1000, "hr": 72} for ago in range(20_000)]).encode()

    def keep_ahead():
        nonlocal sent
        committed = float(live.http.get("/metrics").text.split("\npulseward_messages_total ")[1].split()[0])
        if sent - committed < 60:
            live.publish(*[("loop/vitals", array)] * 30)
            sent += 30

    with Live(tmp_path, mosquitto) as live, add_pager(live.start()) as pager:
        sent = 0
        with repeatedly(keep_ahead, 0.05):
            assert "backlog" in eventually(lambda: reasons(pager), 60)[0]
            assert "backlog" in unready(live)
        eventually(lambda: not unready(live) and not live.alerts(kind="system", active=True), 60)


@slow
def test_the_brokers_drops_page(tmp_path, mosquitto):
    class Stock(Mosquitto):
        configuration = "allow_anonymous true\nsys_interval 1\n"

    with Stock(tmp_path / "stock") as broker, Live(tmp_path, broker) as live, add_pager(live.start()) as pager:
        time.sleep(1.5)
        with frozen(live.process):
            Load(1, 1500).publish(broker).result()
        assert "the broker dropped" in eventually(lambda: reasons(pager))[0]
        eventually(lambda: not live.alerts(kind="system", active=True), 45)
