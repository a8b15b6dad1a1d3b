"""A cluster that cannot watch says so."""

import os
import signal
import time
import uuid
from contextlib import closing

import pika
import pytest
from live import Live, eventually, now
from local_cluster import RabbitMQ
from receivers import Receiver

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(400)]


@pytest.fixture
def cluster(tmp_path, postgres, influxdb):
    with RabbitMQ(tmp_path / "rabbitmq") as broker, closing(Receiver()) as pager:
        name = f"ward_{uuid.uuid4().hex}"
        settings = {"AMQP_URL": broker.amqp_url, "DATABASE_URL": postgres.create(name), "SHARDS": 2}
        with Live(tmp_path / "one", broker, influxdb, **settings) as worker:
            worker.start().post("destinations", {"name": "pager", "kind": "webhook", "url": f"http://{pager.address}"})
            yield broker, worker, pager


def test_with_no_engine_for_shard_0_a_member_pages_from_memory(cluster):
    broker, worker, pager = cluster
    worker.stop()
    # A consumer that outranks every worker, and does nothing.
    with pika.BlockingConnection(pika.URLParameters(f"{broker.amqp_url}?heartbeat=0")) as idler:
        idler.channel().basic_consume("pulseward.0", lambda *_: None, arguments={"x-priority": 2**20})
        worker.start(ready=False)
        (page,) = eventually(lambda: pager.bodies, 60)
        assert "no worker is serving 1 of the 2 shards" in page["data"]["reason"]
        assert not worker.alerts(kind="system")
    eventually(lambda: worker.http.get("/readyz").is_success and worker.alerts(kind="system", active=False))


def test_a_frozen_rabbitmq_is_one_page_and_no_patients_silence(cluster):
    broker, worker, pager = cluster
    worker.publish(("p/vitals", [{"ts": now() - ago * 1000, "hr": 170} for ago in range(60)]))
    eventually(lambda: pager.requests)
    os.killpg(broker.process.pid, signal.SIGSTOP)
    try:
        eventually(lambda: worker.http.get("/readyz").status_code == 503, 6)
        time.sleep(45)
        kinds = [body["data"]["kind"] for body in pager.bodies]
        assert (kinds.count("system"), worker.alerts(kind="silent")) == (1, [])
    finally:
        os.killpg(broker.process.pid, signal.SIGCONT)
    eventually(lambda: worker.http.get("/readyz").is_success and not worker.alerts(kind="system", active=True))


def test_a_disk_alarm_is_named_and_the_backlog_is_still_judged(cluster):
    broker, worker, pager = cluster
    worker.stop()
    # More than the broker sends unacknowledged, so the last one comes only if acknowledgements get through.
    worker.publish(*[("p/vitals", {"ts": now() - ago, "hr": 70}) for ago in range(2500, 0, -1)])
    worker.publish(("p/vitals", {"event": "syncope"}))
    broker.control("set_disk_free_limit", "1000000GB")
    worker.start(ready=False)
    eventually(lambda: worker.alerts(kind="event"))
    eventually(lambda: "low on disk" in worker.http.get("/readyz").text)
    eventually(lambda: any("low on disk" in body["data"]["reason"] for body in pager.bodies), 60)
    broker.control("set_disk_free_limit", "50MB")
    eventually(lambda: worker.http.get("/readyz").is_success and not worker.alerts(kind="system", active=True), 60)
    assert len(worker.alerts(kind="system")) == 1
