"""Whatever the series store answers, every point that it would take arrives, and the rest are kept."""

import random
from collections import Counter

import httpx
import numpy as np
import pytest

from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.service.senders.resender import Resender
from pulseward.service.senders.series_sender import SeriesSender
from pulseward.store import log, parcels
from pulseward.store.database import Database
from pulseward.store.log import Log
from pulseward.store.series.influx import InfluxSeries
from pulseward.store.series.interface import Columns, PartlyWritten, Points, Removal, divided, pack, unpack

T = 1_772_359_200_000
PATIENTS = ["a", "b", "c", "d", "e"]


class MoodyStore:
    """A hang is an `Unavailable` after the timeout, and the write may or may not have landed."""

    def __init__(self, rng):
        self.rng, self.points, self.is_away, self.failed_with = rng, {}, False, Counter()
        self.largest = rng.choice([3, 20, 10**6])
        self.faulty = {(rng.choice(PATIENTS[:2]), rng.randrange(40)) for _ in range(rng.choice([0, 2, 30]))}
        self.undeletable = set(rng.sample(PATIENTS[:2], rng.randrange(2)))
        self.manner = rng.choice(["refuses all", "takes the rest", "hangs"])

    def mend(self):
        self.faulty, self.undeletable = set(), set()

    def check_writing(self):
        if self.is_away:
            raise Unavailable("away")

    def write(self, batches):
        self.check_writing()
        rows = [
            ((each.patients[who], int(ts) - T), values[0])
            for each in batches
            for who, ts, values in zip(each.who, each.ts, each.values, strict=True)
        ]
        if len(rows) > self.largest:
            raise Unavailable("too large")
        is_faulty = any(key in self.faulty for key, _ in rows)
        if not is_faulty or self.manner == "takes the rest" or (self.manner == "hangs" and self.rng.random() < 0.5):
            self.points |= {key: value for key, value in rows if key not in self.faulty}
        if is_faulty:
            self.failed_with.update({patient for (patient, _), _ in rows})
            if self.manner == "takes the rest":
                raise PartlyWritten(self.manner, lambda: divided(batches, self.lacks)[0])
            raise Unavailable(self.manner)

    def lacks(self, each):
        self.check_writing()
        keys = ((each.patients[who], int(ts) - T) for who, ts in zip(each.who, each.ts, strict=True))
        return np.array([key not in self.points for key in keys])

    def read(self, *_):
        return Columns.of([], 1)

    def delete(self, measurement, patient, start, end):
        self.check_writing()
        if patient in self.undeletable:
            raise Unavailable("will not delete")
        if measurement == "vitals":
            self.points = {k: v for k, v in self.points.items() if k[0] != patient or not start <= T + k[1] < end}


class Site:
    def __init__(self, database, store):
        self.database, self.store, self.now = database, store, T
        with database.writing() as connection:
            self.shard = connection.exec_driver_sql("SELECT count(*) FROM shards").scalar_one()
        self.restart()

    def restart(self):
        with self.database.writing() as connection:
            self.log = Log.take_over(connection, self.shard)
        self.sender = SeriesSender(self.database, self.log, self.store)
        self.resender = self.sender.resender = Resender(self.database, self.log, self.store, lambda: self.now)

    def append(self, *items):
        with self.database.writing() as connection:
            self.log.append(connection, b"", pack(items))

    def settle(self):
        while self.sender.step() or self.resender.step() is not None:
            pass

    def unsent(self, patient=None):
        with self.database.reading() as connection:
            return log.count_unsent(connection, None, patient)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    made = Database(f"sqlite:///{tmp_path_factory.mktemp('sender')}/records.db")
    made.migrate()
    yield made
    made.close()


def points(keys, value=70.0, may_repeat=False):
    names = sorted({patient for patient, _ in keys})
    who, ts = np.array([names.index(patient) for patient, _ in keys]), T + np.array([ts for _, ts in keys])
    return Points("vitals", ("hr",), names, who, ts, np.full((len(keys), 1), value), may_repeat)


@pytest.mark.parametrize("seed", range(40))
def test_every_acceptable_point_arrives_and_the_rest_when_the_store_is_mended(database, seed):
    rng, expected, removals = random.Random(seed), {}, []
    site = Site(database, store := MoodyStore(rng))
    for entry in range(14):
        if rng.random() < 0.25:
            patient, since = rng.choice(PATIENTS), rng.randrange(40)
            removals.append((patient, range(since, since + 16)))
            expected = {k: v for k, v in expected.items() if k[0] != patient or k[1] not in removals[-1][1]}
            site.append(Removal(patient, T + since, T + since + 15, keep_copy=False))
        elif keys := sorted({(rng.choice(PATIENTS), rng.randrange(40)) for _ in range(8)} - expected.keys()):
            expected |= dict.fromkeys(keys, entry)
            site.append(points(keys, entry))
        for _ in range(rng.randrange(4)):
            store.is_away = rng.random() < 0.2
            rng.choice([site.sender.step, site.sender.step, site.resender.step, site.resender.step, site.restart])()
            site.now += rng.choice([0, 5000])
    store.is_away, site.now = False, site.now + clock.HOUR
    site.settle()

    def free_of_removals_that_fail(found):
        stuck = [(patient, period) for patient, period in removals if patient in store.undeletable]
        return {k: v for k, v in found.items() if not any(k[0] == p and k[1] in period for p, period in stuck)}

    acceptable = {key: value for key, value in expected.items() if key not in store.faulty}
    assert free_of_removals_that_fail(store.points) == free_of_removals_that_fail(acceptable)
    assert site.resender.refusal or store.points == expected
    was_refused = bool(site.resender.refusal)
    site.restart()
    assert bool(site.resender.refusal) == was_refused
    if not store.undeletable:
        with database.reading() as connection:
            held = connection.exec_driver_sql("SELECT points FROM held_back WHERE shard = ?", (site.shard,)).scalars()
            kept = [(e.patients[w], ts - T) for p in held for e in unpack(p) for w, ts in zip(e.who, e.ts, strict=True)]
        assert set(kept) <= store.faulty
    assert [site.unsent(patient) > 0 for patient in PATIENTS] == [
        patient in store.undeletable and patient in dict(removals) for patient in PATIENTS
    ]
    store.mend()
    site.now += clock.HOUR
    site.settle()
    assert (store.points, site.resender.refusal, site.unsent()) == (expected, None, 0)


def test_once_a_patient_is_known_to_hang_the_store_no_other_is_written_with_them(database):
    site = Site(database, store := MoodyStore(random.Random(0)))
    store.largest, store.manner, store.faulty = 10**6, "hangs", {("a", ts) for ts in range(99)}
    site.append(points([(patient, 0) for patient in PATIENTS]))
    site.settle()
    store.failed_with.clear()
    site.append(points([(patient, 1) for patient in PATIENTS]))
    site.sender.step()
    assert {patient for patient, ts in store.points if ts == 1} == set(PATIENTS[1:])
    site.settle()
    assert set(store.failed_with) == {"a"}
    store.mend()
    site.restart()
    site.settle()
    assert {("a", 0), ("a", 1)} <= store.points.keys()


def test_a_large_ward_is_rid_of_a_hanging_patient_within_minutes(database):
    """A round is the 20 s of one hang, in which both threads go on until they meet it, and more readings come."""
    site, ward = Site(database, store := MoodyStore(random.Random(0))), [f"p{number}" for number in range(1000)]
    store.largest, store.manner, store.faulty = 10**6, "refuses all", {("p777", ts) for ts in range(99)}
    for ts in range(10):
        site.append(points([(patient, ts) for patient in ward]))
        site.sender.step()
        hangs = store.failed_with["p777"]
        while site.resender.step() is not None and store.failed_with["p777"] == hangs:
            pass
    assert len(store.points) == 10 * 999
    store.mend()
    site.restart()
    site.settle()
    assert len(store.points) == 10 * 1000


def test_a_year_of_late_readings_is_stored_and_holds_up_nobody(database, influxdb):
    # One shard for the year is far quicker to make than one a week.
    httpx.post(f"{influxdb.url}/query", data={"q": "CREATE DATABASE year WITH SHARD DURATION 999w"}, trust_env=False)
    site = Site(database, series := InfluxSeries(influxdb.url, "year"))
    # Ten minutes or more apart, each is looked up by itself.
    year = [("late", -ts * 15 * clock.MINUTE) for ts in range(1, 35_041)]
    site.append(points(year[:1], 60))
    site.append(points(year, may_repeat=True), points([("other", 0)]))
    site.sender.step()
    assert len(series.read("vitals", "other", ["hr"], T, T + 1, None, 9).ts) == 1
    site.settle()
    stored = series.read("vitals", "late", ["hr"], clock.EARLIEST, T, None, 10**5).values[:, 0].tolist()
    assert stored == [70] * 35_039 + [60]
    with database.reading() as connection:
        assert not parcels.any_refused(connection, site.shard)


def test_a_patient_waits_only_for_parcels_of_their_own(database):
    site = Site(database, MoodyStore(random.Random(0)))
    with database.writing() as connection:
        parcels.add(connection, site.shard, [parcels.Parcel([points([("slow", 1), ("slower", 2)])])])
    assert [site.unsent(patient) for patient in ("slow", "slo", "quick")] == [1, 0, 0]
    site.settle()
