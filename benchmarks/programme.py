"""A home programme in a real service: how long its screens take, and whether alerts wait meanwhile.

PYTHONPATH=deploy python benchmarks/programme.py [PATIENTS [DAYS [IMPORTED]]]
"""

import http.client
import json
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

import numpy as np
from bench_rig import Rig, packet, publisher, rig, until

from pulseward.core import clock

_USUAL = {"weight": (80, 0.25), "hr": (70, 3), "sbp": (128, 7), "dbp": (76, 4)}
_DRIFTS = {1: ("weight", 3), 2: ("hr", 20), 3: ("sbp", 40)}
"""Of every ten patients, these move by so much in their last ten days. Another has sent nothing for four."""
_PROBES = count()


def history(number: int, days: int, now: int) -> list[dict[str, float]]:
    random, ago = np.random.default_rng(number), np.arange(days - 1, 3 if number % 10 == 4 else -1, -1)
    columns = {name: random.normal(mean, spread, len(ago)) for name, (mean, spread) in _USUAL.items()}
    if drift := _DRIFTS.get(number % 10):
        columns[drift[0]] += drift[1] * np.clip(1 - ago / 10, 0, 1)
    sent = {"ts": now - clock.HOUR - ago * clock.DAY} | {name: each.round(1) for name, each in columns.items()}
    return [dict(zip(sent, row, strict=True)) for row in zip(*(each.tolist() for each in sent.values()), strict=True)]


def load(service: Rig, patients: int, days: int) -> None:
    def enrol(number: int) -> int:
        details = {"name": f"Patient {number}", "profile": "home", "dry_weight": 80 + number % 97 / 100}
        return service.ask("/api/v1/patients", {"id": f"home{number}", "expect": {"weight": "1d"}} | details).status

    began, now, sent = time.monotonic(), clock.now(), 0
    with ThreadPoolExecutor(16) as threads:
        assert set(threads.map(enrol, range(patients))) == {201}
    with publisher(service.broker.port) as publish:
        for first in range(0, patients, 100):
            some = {f"home{number}": history(number, days, now) for number in range(first, min(first + 100, patients))}
            publish([packet(patient, readings) for patient, readings in some.items()])
            sent += sum(map(len, some.values()))
            until(lambda wanted=sent: service.committed() >= wanted, 600)  # type: ignore[misc]
    until(lambda: service.stored("=~ /^home/") >= sent, 1200, pause=2)
    print(
        f"{patients:,} patients, {sent:,} readings: loaded in {time.monotonic() - began:.0f} s, {service.megabytes} MB"
    )
    print(f"{service.get('worklist')['due']:,} are on the worklist")


@contextmanager
def alerts_timed(service: Rig) -> Iterator[list[float]]:
    """Ten patients a second fall ill meanwhile. Gives the milliseconds from each reading to the stream's client."""
    stream, stop, waits = service.ask("/api/v1/alerts/stream"), Event(), list[float]()

    def probe() -> None:
        with publisher(service.broker.port) as publish:
            while not (waits and stop.wait(0.1)):
                patient, began = f"ill{next(_PROBES)}", time.perf_counter()
                publish([packet(patient, {"sbp": 85})])
                while not ((line := stream.readline()).startswith(b"data:") and f'"{patient}"'.encode() in line):
                    assert line, "the stream ended"
                waits.append(1000 * (time.perf_counter() - began))

    with stream, ThreadPoolExecutor(1) as thread:
        probing = thread.submit(probe)
        try:
            yield waits
        finally:
            stop.set()
        probing.result()


def imported(service: Rig, patients: int) -> str:
    rows = (f"new{number},Patient {number},R{number},home,{60 + number % 40}\n" for number in range(patients))
    link, began = http.client.HTTPConnection("127.0.0.1", service.port), time.monotonic()
    headers = {"Authorization": f"Bearer {service.token}", "Content-Type": "text/csv"}
    link.request(
        "POST", "/api/v1/patients/import", "id,name,record_number,profile,dry_weight\n" + "".join(rows), headers
    )
    reply = link.getresponse()
    assert reply.read() and reply.status < 300, f"patients/import answered {reply.status}"
    answered = time.monotonic() - began
    until(lambda: json.load(service.ask(f"/api/v1/patients/new{patients - 1}")).get("id"))
    return f"answered in {answered:.1f} s, the last enrolled after {time.monotonic() - began:.1f} s"


def main(patients: int = 5000, days: int = 365, to_import: int = 10_000) -> None:
    def idle() -> str:
        time.sleep(5)
        return "5 s"

    with rig() as service:
        load(service, patients, days)
        tasks: dict[str, Callable[[], str]] = {
            "nothing": idle,
            "worklist": lambda: service.timed("worklist"),
            "preview": lambda: service.timed("patients/home3/limits/preview", {"sbp.above.medium": 150}, 20),
            "summary": lambda: service.timed("patients/home1/summary", count=20),
            "alarm report": lambda: service.timed("reports/alarms", count=20),
            f"import of {to_import:,}": lambda: imported(service, to_import),
        }
        for name, task in tasks.items():
            try:
                with alerts_timed(service) as waits:
                    result = task()
            except AssertionError as error:
                print(f"{name}: FAILED, {error}")
            else:
                print(f"{name}: {result}; alerts meanwhile: median {np.median(waits):.0f} ms, most {max(waits):.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
