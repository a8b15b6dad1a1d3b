"""Times the service through each interface. Name parts to run only those; `soak` and `worker` run only if named."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import Event, Process
from multiprocessing.synchronize import Event as EventType
from pathlib import Path
from statistics import harmonic_mean
from threading import Thread

import numpy as np
from bench_rig import PULSEWARD, Rig, ordinary, packet, publisher, rig, until
from local_cluster import PostgreSQL, RabbitMQ

from pulseward.alerts.alert import Alert, AlertEvent, Change, Priority
from pulseward.core import clock
from pulseward.store.database import Database
from pulseward.store.records import alerts


def throughput(
    service: Rig, prefix: str, patients: int, seconds: int, per_message: int, packets: list[bytes] | None = None
) -> float:
    """Readings a second, from the first publish until InfluxDB has the last patient's last; then all are counted."""
    packets, last = packets or ordinary(prefix, patients, seconds, per_message), f"= '{prefix}{patients - 1}'"
    before, committed = service.stored(last), service.committed()
    with publisher(service.broker.port) as publish:
        began = time.monotonic()
        publish(packets)
        until(
            lambda: service.stored(last) == before + seconds and service.committed() == committed + patients * seconds,
            pause=0.05,
        )
        took = time.monotonic() - began
    if patients <= 1000:
        until(lambda: service.stored(f"=~ /^{prefix}[0-9]/") == patients * (before + seconds), 20)
    return patients * seconds / took


def _stream_load(port: int, rate: int, stop: EventType) -> None:
    marker = str(10**12).encode()
    templates = ordinary("load", rate, 7, start=10**12)
    with publisher(port) as publish:
        began = time.monotonic()
        for tick in range(10**9):
            if stop.wait(max(0, began + tick / 100 - time.monotonic())):
                return
            second, part = divmod(tick, 100)
            some = templates[second % 7 * rate :][part * rate // 100 : (part + 1) * rate // 100]
            stamp, old = str(clock.now()).encode(), str(int(marker) + second % 7 * 1000).encode()
            publish([each.replace(old, stamp) for each in some])


@contextmanager
def under_load(service: Rig, rate: int = 5000) -> Iterator[None]:
    """That many patients, each sending a message a second in real time."""
    stop, before = Event(), service.committed()
    load = Process(target=_stream_load, args=(service.broker.port, rate, stop))
    load.start()
    try:
        until(lambda: service.committed() > before + 3 * rate)
        yield
    finally:
        stop.set()
        load.join()


def ingest() -> None:
    with rig() as service:
        for per_message, seconds in ((1, 100), (10, 300)):
            laps = [throughput(service, f"n{per_message}lap{lap}p", 1000, seconds, per_message) for lap in range(3)]
            print(f"1,000 patients, {per_message} a message: {np.median(laps):,.0f} readings/s")


def latency() -> None:
    with (
        rig() as service,
        under_load(service),
        publisher(service.broker.port) as publish,
        ThreadPoolExecutor(1) as thread,
    ):
        stream, sent, count = service.ask("/api/v1/alerts/stream"), dict[str, float](), 1200

        def listen() -> list[float]:
            waits: list[float] = []
            while len(waits) < count:
                line = stream.readline()
                if line.startswith(b"data:") and (alert := json.loads(line[5:]))["kind"] == "hypotension":
                    waits.append(1000 * (time.perf_counter() - sent[alert["patient"]]))
            return waits

        listening = thread.submit(listen)
        # Over half a minute, so that it takes in a snapshot.
        for number in range(count):
            sent[f"ill{number}"] = time.perf_counter()
            publish([packet(f"ill{number}", {"sbp": 85})])
            time.sleep(0.03)
        middle, p99 = np.percentile(listening.result(30), [50, 99])
        print(f"deciding reading to stream client, at 5,000 messages/s: median {middle:.0f} ms, p99 {p99:.0f} ms")


def paging() -> None:
    taken: list[str] = []

    class Pager(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(204)
            self.end_headers()
            taken.append(self.headers["webhook-id"])

    with rig() as service, publisher(service.broker.port) as publish, HTTPServer(("127.0.0.1", 0), Pager) as pager:
        Thread(target=pager.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{pager.server_port}"
        service.ask("/api/v1/destinations", {"name": "pager", "kind": "webhook", "url": url}).read()
        for count in (500, 5000):
            began, wanted = time.monotonic(), len(taken) + count
            publish([packet(f"of{count}-{number}", {"event": "syncope"}) for number in range(count)])
            until(lambda: len(taken) >= wanted)  # noqa: B023
            print(f"{count:,} pages at once to one webhook: {time.monotonic() - began:.1f} s")
        pager.shutdown()


def history() -> None:
    for influx in (True, False):
        with rig(influx=influx) as service, publisher(service.broker.port) as publish:
            publish(ordinary("day", 1, 86_400, 1440))
            path = "patients/day0/series?fields=hr&every=86400ms"
            until(lambda: sum(value is not None for value in service.get(path).get("hr", ())) >= 999)  # noqa: B023
            with under_load(service):
                print(
                    f"24 h as 1,000 buckets, {'InfluxDB' if influx else 'SQLite'}, during ingest: {service.timed(path)}"
                )


def lists() -> None:
    with rig() as service:
        throughput(service, "p", 10_000, 5, 1)
        print(f"first page of the ward, 10,000 patients: {service.timed('patients?sort=urgency&discharged=false')}")
        with closing(Database(f"sqlite:///{service.settings['DATA_DIR']}/records.db")) as database:
            for first in range(0, 10**6, 10_000):
                past = (
                    Alert(
                        f"{n:016x}", f"p{n % 10_000}", "tachycardia", Priority.HIGH, "why", n, n, n, acknowledged_ts=n
                    )
                    for n in range(first, first + 10_000)
                )
                with database.writing() as connection:
                    alerts.save(connection, [AlertEvent(Change.RAISED, alert) for alert in past], clock.now())
        for query in ("", "?open=true", "?patient=p7", "?active=true", "?kind=event"):
            print(f"first page of alerts{query}, 1,000,000 stored: {service.timed(f'alerts{query}', count=30)}")
        print(f"the ward again: {service.timed('patients?sort=urgency&discharged=false')}")
        print(f"the ward's counts: {service.timed('ward')}")
        record = {"age": 61, "sex": "male", "chest_pain": "atypical", "st_depression": 1.8}
        print(f"POST /risk: {service.timed('risk', record, 200)}")


def crowd() -> None:
    speeds = {}
    for patients in (1000, 100_000):
        with rig() as service:
            # Back to back, and long enough that InfluxDB must flush its cache, and Pulseward take snapshots.
            seconds, start = 300_000 // patients, clock.now() - clock.HOUR
            first, *rest = (ordinary("p", patients, seconds, 1, start + lap * seconds * 1000) for lap in range(12))
            enrolling, before = throughput(service, "p", patients, seconds, 1, first), service.cpu_seconds()
            speeds[patients] = harmonic_mean([throughput(service, "p", patients, seconds, 1, lap) for lap in rest])
            costs = (service.cpu_seconds() - before) / (len(rest) * patients * seconds) * 1e6
            peak = service.peak_megabytes
            until(lambda: service.get("ward")["medium"] == patients, 180, pause=1)  # noqa: B023
            silent = service.peak_megabytes
            service.stop()
            print(f"{patients:,} patients: {speeds[patients]:,.0f} readings/s, and {enrolling:,.0f} while enrolling")
            print(f"  CPU for a reading: Pulseward {costs[0]:.0f} µs, InfluxDB {costs[1]:.0f} µs")
            print(
                f"  peak memory {peak} MB, or {silent} MB once all are silent; ready again in {service.start():.1f} s"
            )
    print(f"ratio {speeds[100_000] / speeds[1000]:.2f}")


def startup() -> None:
    times = []
    for _ in range(5):
        began = time.monotonic()
        subprocess.run([PULSEWARD, "--help"], capture_output=True, check=True)
        times.append(time.monotonic() - began)
    with rig() as service:
        throughput(service, "p", 1000, 10, 1)
        began = time.monotonic()
        service.stop()
        stopping = time.monotonic() - began
        print(f"--help: {np.median(times):.2f} s; stop: {stopping:.1f} s; serve until ready: {service.start():.1f} s")


def soak() -> None:
    with rig() as service, under_load(service):
        for minute in range(16):
            print(f"minute {minute}: {service.megabytes} MB", flush=True)
            time.sleep(60 * (minute < 15))


def worker() -> None:
    """One worker of a cluster, with all its shards. The servers share the machine, so its own CPU time counts."""
    with tempfile.TemporaryDirectory() as folder, RabbitMQ(Path(folder)) as broker, PostgreSQL() as postgres:
        cluster = {"AMQP_URL": broker.amqp_url, "DATABASE_URL": postgres.create("bench"), "SHARDS": "2"}
        with rig(influx=True, broker=broker, **cluster) as service:
            for per_message, seconds in ((1, 60), (10, 300), (60, 600)):
                throughput(service, f"warm{per_message}p", 1000, per_message, per_message)
                before = service.cpu_seconds()[0]
                speed = throughput(service, f"n{per_message}p", 1000, seconds, per_message)
                cost = (service.cpu_seconds()[0] - before) / (1000 * seconds) * 1e6
                print(f"{per_message} a message: {speed:,.0f} readings/s; {cost:.1f} µs of the worker's CPU for each")


if __name__ == "__main__":
    usual: list[Callable[[], None]] = [ingest, latency, paging, history, lists, crowd, startup]
    parts = {part.__name__: part for part in (*usual, soak, worker)}
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
    for part in [parts[name] for name in sys.argv[1:]] or usual:
        part()
