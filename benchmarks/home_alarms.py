"""Needless alerts for simulated healthy patients at home, and for a vital that hovers at its limit."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.alerts.monitoring import Policy
from pulseward.core.clock import DAY, HOUR, MINUTE, SECOND
from pulseward.core.profiles import Profile
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.simulator.publishing.simulation import FILE_START
from pulseward.simulator.ward import Ward

TICK = 5 * SECOND
HR, ACTIVE, SPOT = COLUMN["hr"], COLUMN["active"], np.isin(list(COLUMN), ["sbp", "dbp", "weight"])


def at_home(patients: int, days: int, seed: int) -> Iterator[Readings]:
    """A watch that looks about every 5 minutes at rest and every 5 s in a workout, which it does not declare.

    It is off for 8 hours a night. The cuff and the scale are used on four mornings in five.
    """
    random = np.random.default_rng(seed)
    skipped = random.random((patients, days + 1)) < 0.2
    for readings, _ in Ward(patients, FILE_START, seed, TICK, episode_rate=0, faults=set()).deliveries(
        FILE_START + days * DAY
    ):
        day, hour = divmod(readings.ts - FILE_START, DAY)
        exercising = readings.values[:, ACTIVE] == 1
        looks = (hour >= 6 * HOUR) & (hour < 22 * HOUR) & (exercising | (random.random(len(day)) < TICK / (5 * MINUTE)))
        weighs = ~np.isnan(readings.values[:, COLUMN["weight"]]) & ~skipped[readings.who, day]
        values = np.full(readings.values.shape, np.nan)
        values[looks, HR], values[np.ix_(weighs, SPOT)] = (
            readings.values[looks, HR],
            readings.values[np.ix_(weighs, SPOT)],
        )
        sent = Readings(readings.patients, readings.who, readings.ts, values, np.zeros(values.shape, bool))
        if len(sent := sent.take(~np.isnan(values).all(axis=1))):
            yield sent


def hovering(patients: int, spacing: int, swing: float, seed: int) -> Iterator[Readings]:
    """Two days of a respiration that wanders about 30, by `swing` over some 20 minutes, and by 1 from noise."""
    random, times = np.random.default_rng(seed), np.arange(FILE_START, FILE_START + 2 * DAY, spacing)
    kept, level, values = (
        np.exp(-spacing / (20 * MINUTE)),
        np.zeros(patients),
        np.full((len(times), patients, len(VITALS)), np.nan),
    )
    for row in values:
        level = kept * level + random.normal(0, swing * np.sqrt(1 - kept**2), patients)
        row[:, COLUMN["resp"]] = np.rint(30 + level + random.normal(0, 1, patients))
    yield Readings.of(
        [str(each) for each in range(patients)] * len(times), times.repeat(patients), values.reshape(-1, len(VITALS))
    )


def run(recording: Iterable[Readings], profile: Profile) -> tuple[Counter[str], int]:
    """Alerts by kind, and pages."""
    history, pages = MemoryHistory(), 0
    engine = Engine(history, Setup(Policy(profile), escalates=False))
    for readings in recording:
        result = engine.step(Batch.recorded(readings, readings.ts))
        history.save(result.events)
        pages += len(result.calls)
    return Counter(alert.kind for alert in history.alerts.values()), pages


def main(patients: int, days: int, seed: int) -> None:
    alerts, pages = run(at_home(patients, days, seed), Profile.HOME)
    print(f"At home, {patients * days} healthy patient-days: {pages} pages; alerts: {dict(alerts) or 'none'}.")
    for swing, spacing in product((1, 3), (5 * SECOND, MINUTE, 15 * MINUTE, HOUR)):
        alerts, pages = run(hovering(10, spacing, swing, seed), Profile.WARD)
        print(f"Two days within about {swing} of the limit, a reading every {spacing // SECOND} s:", end=" ")
        print(f"{alerts['respiration'] / 10} respiration alerts, {alerts.total() / 10} in all, {pages / 10} pages.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=50)
    parser.add_argument("--days", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
