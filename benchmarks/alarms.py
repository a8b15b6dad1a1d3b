"""Missed episodes and needless alerts on a simulated ward, with exercise and device faults, beside plain thresholds."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pulseward.alerts.limits import DEFAULT_LIMITS
from pulseward.alerts.memory_history import MemoryHistory
from pulseward.core.clock import DAY, SECOND
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.simulator.publishing.simulation import FILE_START
from pulseward.simulator.truth import truth
from pulseward.simulator.ward import Ward

TECHNICAL = ("silent", "device")
HIGH = {limit.kind: limit for limit in DEFAULT_LIMITS if limit.priority == "high"}
MILDEST = [limit for limit in DEFAULT_LIMITS if limit.signal in COLUMN and limit.priority == "medium"]


def beyond(values: "pd.Series[float]", comparison: str, threshold: float) -> "pd.Series[bool]":
    return {">": values.gt, ">=": values.ge, "<": values.lt, "<=": values.le}[comparison](threshold)


class PlainThresholds:
    """The same limits with no delay, margin or allowance: an alert each time that a value crosses one."""

    def __init__(self) -> None:
        self._before: dict[str, pd.Series[bool]] = {}

    def alerts(self, rows: pd.DataFrame) -> Iterator[str]:
        for limit in MILDEST:
            measured = rows.dropna(subset=limit.signal)
            breach = beyond(measured[limit.signal], limit.comparison, limit.threshold)
            carried = self._before.get(limit.name, pd.Series(dtype=bool))
            before = breach.groupby(measured.patient).shift().fillna(measured.patient.map(carried)).eq(True)
            self._before[limit.name] = breach.groupby(measured.patient).last().combine_first(carried)
            yield from measured.patient[breach & ~before]


def as_table(readings: Readings, arrival: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(readings.values, columns=list(COLUMN))
    return table.assign(patient=np.array(readings.patients, object)[readings.who], ts=readings.ts, arrival=arrival)


def main(patients: int, days: int, seed: int) -> None:
    ward, end = Ward(patients, FILE_START, seed), FILE_START + days * DAY
    facts = truth(ward, end)
    ill = {fact.patient for fact in facts if fact.alert}
    episodes = [fact for fact in facts if fact.crossed and fact.end < end]
    history, thresholds = MemoryHistory(), PlainThresholds()
    engine, seen, events, plain = Engine(history, Setup(escalates=False)), {}, [], list[str]()
    paged: list[str] = []
    for readings, arrival in ward.deliveries(end, rows=100_000):
        batch = Batch.recorded(readings, arrival)
        result = engine.step(batch)
        history.save(result.events)
        events += [
            (finding.tick, finding) for finding in result.observed.findings if finding.condition.priority == "high"
        ]
        paged += [event.alert.patient for event in result.events if event.notify]
        rows = as_table(readings, arrival)
        plain += thresholds.alerts(rows)
        for fact in episodes:
            if fact not in seen and (fact.crossed or 0) <= arrival[-1]:
                limit = HIGH[fact.alert or ""]
                own = rows[rows.ts.between((fact.crossed or 0) + fact.skew, fact.end + fact.skew)].query(
                    f"patient == '{fact.patient}'"
                )
                if len(own := own[beyond(own[limit.signal], limit.comparison, limit.threshold)]):
                    seen[fact] = int(own.arrival.min())

    waits = []
    for fact, delivered in seen.items():
        told = (
            at
            for at, f in events
            if (f.patient, f.condition.kind) == (fact.patient, fact.alert) and at >= fact.start and f.reason
        )
        waits.append((fact.kind, max(0, next(told, np.inf) - delivered) / SECOND))
    print(f"{patients * days} simulated patient-days; {len(episodes)} episodes, {len(seen)} with a delivered reading.")
    print("Seconds from the first delivered reading past the high limit to a high alert (plain thresholds: 0):")
    table = pd.DataFrame(waits, columns=["episode", "wait"]).groupby("episode").wait
    print(table.agg(["count", "median", "max"]).assign(over_15=table.agg(lambda waits: (waits > 15).sum())))

    well_days = (patients - len(ill)) * days
    alerts = [alert for alert in history.alerts.values() if alert.patient not in ill]
    counts = {
        "physiological alerts": sum(alert.kind not in TECHNICAL for alert in alerts),
        "technical alerts": sum(alert.kind in TECHNICAL for alert in alerts),
        "technical alerts, high": sum(alert.kind in TECHNICAL and alert.priority == "high" for alert in alerts),
        "pages": sum(patient not in ill for patient in paged),
        "plain thresholds": sum(patient not in ill for patient in plain),
    }
    print(f"Per day, over {well_days} days of patients with no episode:")
    print((pd.Series(counts) / well_days).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=200)
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
