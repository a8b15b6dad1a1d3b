"""Times the preview, the summary and the alarm report, and an alert that is raised while each is being made.

    PYTHONPATH=deploy .venv/bin/python benchmarks/reports.py [--influx] [--patients 5000]

Home patients have a year of daily readings and an alert every ten days. One ward patient has a week at 1 Hz.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
from bench_rig import Rig, packet, publisher, rig, until
from sqlalchemy import insert, update

from pulseward.alerts.alert import Alert, Held, Priority
from pulseward.core import clock
from pulseward.store import tables
from pulseward.store.database import Database
from pulseward.store.series.influx import InfluxSeries
from pulseward.store.series.interface import Points, Series
from pulseward.store.series.sqlite import SqliteSeries

_USUAL = {"hr": (74, 6), "spo2": (96, 1), "sbp": (128, 14), "dbp": (77, 5), "weight": (80, 0.5), "resp": (15, 1)}
_KINDS = ("weight_gain", "hypertension", "silent", "tachycardia", "event")
_YEAR = 365
_random, _probes = np.random.default_rng(0), count()


def store_readings(series: Series, patient: str, vitals: tuple[str, ...], ts: np.ndarray) -> None:
    values = np.column_stack([_random.normal(*_USUAL[name], len(ts)) for name in vitals]).round(1)
    series.write([Points("vitals", vitals, [patient], np.zeros(len(ts), np.int64), ts, values)])


def store_alerts(database: Database, patients: list[str], now: int) -> None:
    """As rows, in order of time, each with two calls and an acknowledgement."""
    times = np.sort(_random.integers(now - _YEAR * clock.DAY, now - clock.DAY, len(patients) * _YEAR // 10))
    reason = "Systolic pressure reached 190 mmHg, above 180"
    for numbers in np.array_split(np.arange(len(times)), 50):
        alerts, calls = [], []
        for number, ts in zip(numbers.tolist(), times[numbers].tolist(), strict=True):
            whose = {"patient": patients[_random.integers(len(patients))], "kind": _KINDS[number % len(_KINDS)]}
            name, ended = f"{number:016x}", ts + int(_random.exponential(clock.HOUR))
            alert = Alert(name, whose["patient"], whose["kind"], Priority.MEDIUM, reason, ts, ts, ended)
            alert.conditions = {"sbp.above.medium": Held(Priority.MEDIUM, reason, since=ts, last=ts, ended=ended)}
            alert.acknowledged_ts, alert.true_alarm = ended, (None, True, False)[number % 3]
            stored = {"position": 10**9 + number, "alert": alert, "shown_ts": ts, "answered_ts": ended}
            alerts.append({each.name: getattr(alert, each.name, None) for each in tables.alerts.c} | stored)
            calls += [whose | {"alert_id": name, "event": call, "ts": ts + call} for call in range(2)]
        with database.writing() as connection:
            connection.execute(insert(tables.alerts), alerts)
            connection.execute(insert(tables.calls), calls)
    with database.writing() as connection:
        connection.execute(update(tables.patients).values(since_ts=now - _YEAR * clock.DAY))


def fill(site: Rig, size: int) -> None:
    now, folder, patients = clock.now(), Path(site.settings["DATA_DIR"]), [f"home{n}" for n in range(size)]
    with publisher(site.broker.port) as publish:
        publish([packet(patient, {"weight": 80}) for patient in (*patients, "ward")])
    until(lambda: site.get("ward")["patients"] > size)
    series = InfluxSeries(site.influx.url, "pulseward") if site.influx else SqliteSeries(folder / "series.db")
    with closing(series), closing(Database(f"sqlite:///{folder}/records.db")) as database:
        for patient in patients:
            store_readings(series, patient, tuple(_USUAL)[:5], now - clock.DAY * np.arange(_YEAR, 0, -1))
        for ts in np.array_split(np.arange(now - 8 * clock.DAY, now, clock.SECOND), 50):
            store_readings(series, "ward", ("hr", "spo2", "resp"), ts)
        store_alerts(database, patients, now)


def alert_delay(site: Rig) -> float:
    """In ms, from a message until the API lists its alert."""
    patient = f"probe{next(_probes)}"
    with publisher(site.broker.port) as publish:
        began = time.perf_counter()
        publish([packet(patient, {"event": "chest_pain"})])
        until(lambda: site.get(f"alerts?patient={patient}")["items"], pause=0.005)
    return 1000 * (time.perf_counter() - began)


def measure(site: Rig, name: str, path: str, body: object = None) -> None:
    before = sum(site.process.cpu_times()[:2])
    alone, delays = site.timed(path, body, 3), list[float]()
    alone += f", {(sum(site.process.cpu_times()[:2]) - before) / 3:.2f} s of Pulseward's CPU"
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(site.timed, path, body, 3)
        while not (delays and busy.done()):
            delays.append(alert_delay(site))
            time.sleep(0.05)
        busy.result()
    print(f"{name}: {alone}; alerts meanwhile: median {np.median(delays):.0f} ms, longest {max(delays):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--influx", action="store_true")
    parser.add_argument("--patients", type=int, default=5000)
    options = parser.parse_args()
    with rig(influx=options.influx) as site:
        fill(site, options.patients)
        print(f"alerts at rest: median {np.median([alert_delay(site) for _ in range(20)]):.0f} ms")
        year, limits = f"?from={clock.now() - _YEAR * clock.DAY}", {"hr.above.medium": 85, "sbp.above.medium": 140}
        measure(site, "preview, home", "patients/home0/limits/preview", limits)
        measure(site, "summary of a year, home", f"patients/home0/summary{year}")
        measure(site, "report of 30 days", "reports/alarms")
        measure(site, "report of a year", f"reports/alarms{year}")
        measure(site, "preview, 1 Hz", "patients/ward/limits/preview", limits)
        measure(site, "summary, 1 Hz", "patients/ward/summary")


if __name__ == "__main__":
    main()
