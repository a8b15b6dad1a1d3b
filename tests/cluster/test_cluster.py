"""Two workers on a real RabbitMQ, PostgreSQL and InfluxDB. `make cluster` runs this."""

import json
import re
import signal
import time
import uuid
from contextlib import ExitStack, closing

import pika
import pytest
from live import Live, eventually, now
from local_cluster import RabbitMQ
from paho.mqtt import publish
from patches import ecg, payload
from receivers import Receiver
from sqlalchemy import select
from ward_load import Load

from pulseward.core.errors import Unavailable
from pulseward.store import tables
from pulseward.store.database import Database

SHARDS = 4
pytestmark = [pytest.mark.cluster, pytest.mark.timeout(400)]


def shards_of(worker):
    return {
        int(shard) for shard in re.findall(r'pulseward_serving\{shard="(\d+)"\} 1', worker.http.get("/metrics").text)
    }


def forwarded_by(worker):
    return float(re.search(r"\npulseward_forwarded_messages_total (.*)", worker.http.get("/metrics").text)[1])


def spread_anew(broker):
    """As a restart may: the same queues, in another order on the ring."""
    with pika.BlockingConnection(pika.URLParameters(broker.amqp_url)) as connection:
        channel = connection.channel()
        channel.queue_unbind("pulseward.0", "pulseward", "1")
        channel.queue_bind("pulseward.0", "pulseward", "1")


@pytest.fixture
def cluster(tmp_path, postgres, influxdb):
    with ExitStack() as stack:
        broker = stack.enter_context(RabbitMQ(tmp_path / "rabbitmq"))
        name = f"ward_{uuid.uuid4().hex}"
        settings = {"AMQP_URL": broker.amqp_url, "DATABASE_URL": postgres.create(name), "SHARDS": SHARDS}
        settings |= {"INFLUX_URL": influxdb.url, "INFLUX_BUCKET": name}
        workers = [
            stack.enter_context(Live(tmp_path / each, broker, admin=each, WORKER_NAME=each, **settings))
            for each in ("one", "two")
        ]
        for worker in workers:
            worker.start()
        # The first worker took every queue, and the second's priorities have drawn some away.
        eventually(
            lambda: (
                all(map(shards_of, workers))
                and sorted([*shards_of(workers[0]), *shards_of(workers[1])]) == list(range(SHARDS))
            )
        )
        yield broker, *workers


def test_killing_a_worker_under_load_loses_and_doubles_nothing(cluster, influxdb):
    broker, one, two = cluster
    load, pager, events = Load(40, 600), Receiver(), two.stream()
    # These patients' messages will be forwarded, and the others' not.
    for patient in load.patients[::2]:
        one.post("patients", {"id": patient}).raise_for_status()
    spread_anew(broker)
    one.post("destinations", {"name": "pager", "kind": "webhook", "url": f"http://{pager.address}"})
    publishing = load.publish(broker, over=20)
    eventually(lambda: load.published > len(load.messages) // 3, 60)
    one.stop(signal.SIGKILL)
    killed = time.monotonic()
    two.publish(*[(f"probe{number}/vitals", {"event": "syncope"}) for number in range(20)])
    eventually(lambda: len(two.alerts(kind="event")) == 20 and len(shards_of(two)) == SHARDS)
    print(f"Every shard was alerting again {time.monotonic() - killed:.1f} s after the kill.")
    assert time.monotonic() - killed < 10
    one.start()
    eventually(lambda: shards_of(one))
    publishing.result()
    expected = load.check(two, influxdb)

    # One replica's stream told of every shard's alerts, each raised once and in order.
    told = [events.get(timeout=5) for _ in range(events.qsize())]
    assert [number for number, _ in told] == list(range(1, len(told) + 1))
    raised = [alert["id"] for _, alert in told if alert["change"] == "raised" and alert["kind"].endswith("cardia")]
    assert len(set(raised)) == len(raised) == len(expected)
    eventually(lambda: {alert["delivery"] for alert in two.alerts(priority="high")} == {"delivered"}, 60)
    assert forwarded_by(two)
    pager.close()
    assert "Traceback" not in one.log + two.log


def test_killing_the_broker_loses_nothing_that_it_had_acknowledged(cluster, influxdb):
    broker, one, two = cluster
    load = Load(20, 400)
    for worker in (one, two):
        worker.stop()
    # All that it acknowledges in this time is on its own disk alone.
    publishing = load.publish(broker, over=6)
    eventually(lambda: load.published > len(load.messages) // 2)
    broker.stop()
    broker.start()
    for worker in (one, two):
        worker.start()
    publishing.result()
    load.check(one, influxdb)

    broker.stop()
    eventually(lambda: one.alerts(kind="system", active=True))
    broker.start()
    eventually(lambda: not two.alerts(kind="system", active=True) and one.http.get("/readyz").is_success, 60)
    assert len(one.alerts(kind="system")) == 1


def test_records_commands_and_learning_reach_each_patients_worker(cluster):
    _, one, two = cluster
    record, patients = {"age": 61, "sex": "male", "st_depression": 1.8}, [f"p{number}" for number in range(30)]
    one.publish(*[(f"{patient}/clinical", record) for patient in patients])
    first = eventually(lambda: two.get("patients/p29")["scores"]["cad_risk"])
    for patient in patients[:-1]:
        eventually(lambda: two.post(f"patients/{patient}/outcomes", {"cad": True}).is_success)  # noqa: B023
    eventually(lambda: len({each["scores"]["cad_risk"] for each in one.get("patients")["items"]}) == 1)
    assert one.get("patients/p29")["scores"]["cad_risk"] == two.post("risk", record).json()["cad_risk"] > first

    assert two.post("patients", {"id": "new", "bed": "4"}).json()["bed"] == "4"
    one.http.patch("/api/v1/settings", json={"limits": {"ward": {"sbp.below.medium": 110}}})
    one.publish(*[(f"{patient}/vitals", {"ts": now(), "sbp": 105}) for patient in patients])
    alerts = eventually(lambda: len(found := two.alerts(kind="hypotension")) == 30 and found)
    assert all(one.post(f"alerts/{alert['id']}/ack").json()["acknowledged"] for alert in alerts[:8])
    assert {each["cuff_bp"] for each in one.get("patients", q="p")["items"]} == {105}


def test_a_retraction_holds_when_another_worker_takes_the_shard(cluster):
    _, one, two = cluster
    patients, ts = [f"p{number}" for number in range(8)], now()
    wrong = [(f"{patient}/vitals", {"ts": ts, "sbp": 70}) for patient in patients]
    one.publish(*[(f"{patient}/vitals", {"ts": ts - 60_000, "sbp": 120}) for patient in patients], *wrong)
    eventually(lambda: len(two.alerts(kind="hypotension")) == len(patients))
    for patient in patients:
        left = one.post(f"patients/{patient}/retractions", {"from": ts, "to": ts, "reason": "wrong bed"}).json()
        assert left["latest"]["sbp"]["value"] == 120
    one.stop()
    two.publish(*wrong, *[(f"{patient}/vitals", {"hr": 70}) for patient in patients])
    shown = eventually(
        lambda: (found := two.get("patients")["items"]) and all(p["latest"]["hr"] for p in found) and found
    )
    assert {patient["latest"]["sbp"]["value"] for patient in shown} == {120}
    (made,) = two.get("patients/p0/retractions")["items"]
    assert two.http.delete(f"/api/v1/patients/p0/retractions/{made['id']}").json()["latest"]["sbp"]["value"] == 70
    assert [alert["patient"] for alert in two.alerts(kind="hypotension", active=True)] == ["p0"]


def test_a_worker_that_hangs_holding_its_lock_is_replaced(cluster):
    _, one, two = cluster
    shard = min(shards_of(one))
    # The lock that every commit takes, held as by a worker that froze in the middle of one.
    database = Database(one.environment["PULSEWARD_DATABASE_URL"])
    with closing(database), pytest.raises(Unavailable), database.writing() as connection:
        connection.execute(select(tables.shards).where(tables.shards.c.shard == shard).with_for_update())
        one.stop(signal.SIGKILL)
        eventually(lambda: len(shards_of(two)) == SHARDS)
    two.publish(*[(f"probe{number}/vitals", {"event": "syncope"}) for number in range(20)])
    eventually(lambda: len(two.alerts(kind="event")) == 20)


def test_a_shard_that_nobody_serves_is_an_alert_and_no_replica_is_ready(cluster):
    broker, one, two = cluster
    # A consumer that outranks every worker, and does nothing.
    with pika.BlockingConnection(pika.URLParameters(broker.amqp_url)) as idler:
        idler.channel().basic_consume("pulseward.1", print, arguments={"x-priority": 2**20})
        for worker in (one, two):
            worker.stop()
        two.start(ready=False)
        (alert,) = eventually(lambda: two.alerts(kind="system", active=True), 60)
        assert f"no worker is serving 1 of the {SHARDS} shards" in alert["reason"]
        assert two.http.get("/readyz").status_code == 503
    eventually(lambda: two.http.get("/readyz").is_success and not two.alerts(kind="system", active=True))


def test_patients_keep_their_setup_and_alerts_when_the_broker_spreads_them_anew(cluster):
    broker, one, two = cluster
    patients = [f"p{number}" for number in range(16)]
    for patient in patients:
        one.post("patients", {"id": patient})
        one.http.patch(f"/api/v1/patients/{patient}/limits", json={"sbp.below.medium": 110}).raise_for_status()
    one.publish(*[(f"{patient}/vitals", {"sbp": 105}) for patient in patients[:8]])
    before = eventually(lambda: len(found := two.alerts(kind="hypotension")) == 8 and found)
    spread_anew(broker)
    one.publish(*[(f"{patient}/vitals", {"sbp": 104}) for patient in patients])
    eventually(
        lambda: (
            {each["latest"]["sbp"]["value"] for each in two.get("patients")["items"] if each["latest"]["sbp"]} == {104}
        )
    )
    after = eventually(lambda: len(found := two.alerts(kind="hypotension", active=True)) == 16 and found)
    assert {alert["id"] for alert in before} < {alert["id"] for alert in after}
    assert sum(forwarded_by(worker) for worker in (one, two)) >= 8


def test_a_new_patients_ecg_reaches_the_engine_of_their_vitals(cluster):
    _, one, two = cluster
    patients, start = [f"p{number}" for number in range(12)], now() // 1000 * 1000 - 50_000
    segments = ecg(start, 50, ("vt", 30, 20))
    one.publish(
        *[
            message
            for each in segments
            for patient in patients
            for message in ((f"{patient}/ecg", payload(each)), (f"{patient}/vitals", {"ts": each.ts, "spo2": 97}))
        ]
    )
    eventually(lambda: sorted(alert["patient"] for alert in two.alerts(kind="vt")) == sorted(patients))
    for patient in patients:
        eventually(lambda: two.get(f"patients/{patient}/ecg")["ts"] == start + 40_000)  # noqa: B023
        assert None not in two.get(f"patients/{patient}/ecg", **{"from": start, "to": start + 50_000})["samples"]
        assert {"hr", "spo2"} <= two.get(f"patients/{patient}")["latest"].keys()
    assert "enrolled one of its patients first" not in one.log + two.log


def test_a_lent_devices_readings_reach_the_engine_of_each_borrower(cluster):
    broker, one, two = cluster
    patients, start = [f"p{number}" for number in range(8)], now() // 1000 * 1000 - 50_000
    one.post("devices", {"name": "patch.1"})
    for turn, patient in enumerate(patients):
        one.post("patients", {"id": patient})
        period = {"from": start + 2000 * turn, "to": start + 2000 * (turn + 1)}
        one.post("devices/patch.1/loans", {"patient": patient, **period}).raise_for_status()
    upload = [{"ts": start + 2000 * turn, "spo2": 92 + turn, "battery": 50 - turn} for turn in range(9)]
    sent = [("vitals", json.dumps(upload)), *(("ecg", payload(each)) for each in ecg(start, 16))]
    publish.multiple([(f"devices/patch.1/{subject}", body, 1) for subject, body in sent], port=broker.port)
    posted = [{"ts": start + 2000 * turn, "weight": 70 + turn} for turn in range(8)]
    assert two.post("devices/patch.1/readings", posted).json()["readings"] == 8

    def has_their_own(turn, patient):
        latest, trace = two.get(f"patients/{patient}")["latest"], two.get(f"patients/{patient}/ecg", **period)
        values = latest["spo2"]["value"], latest["weight"]["value"]
        return (
            values == (92 + turn, 70 + turn) and sum(each is not None for each in trace["samples"]) == 2 * trace["hz"]
        )

    period = {"from": start, "to": start + 20_000}
    for each in enumerate(patients):
        eventually(lambda: has_their_own(*each))  # noqa: B023
    assert [each["reason"] for each in two.get("refusals")["items"]] == ["not_lent"]
    assert two.get("devices")["items"][0]["battery"] == 42
    assert "enrolled one of its patients first" not in one.log + two.log
