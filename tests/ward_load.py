"""A known load, and the check that exactly that arrived: every reading, every estimate and every limit alert."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
from live import eventually, now

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.core.broker_address import BrokerAddress
from pulseward.core.clock import parse_ts
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message
from pulseward.simulator import delivery
from pulseward.simulator.publishing.publisher import Publisher

LIMIT_KINDS = ("tachycardia", "bradycardia")


class Load:
    """Each patient has a reading a second, with gaps, and an episode of 30 s every 200 s. It ends now."""

    def __init__(self, patients, seconds, seed=0):
        random, start = np.random.default_rng(seed), now() - seconds * 1000
        self.patients, self.messages, self.published = [f"p{number}" for number in range(patients)], [], 0
        for second in range(seconds):
            for number, patient in enumerate(self.patients):
                ill = 0 <= second % 200 - 40 - 97 * number // patients < 30
                reading = {
                    "ts": start + second * 1000,
                    "hr": round((170, 30)[number % 2] if ill else random.normal(72, 3), 1),
                }
                reading |= {"spo2": round(random.normal(97, 0.6), 1)} if random.random() < 0.8 else {}
                self.messages.append(Message(f"patients/{patient}/vitals", json.dumps(reading).encode()))

    def send(self, publisher, until=1.0, over=0.0):
        """From where it stopped to this share of the load, evenly over some seconds."""
        began, part = time.monotonic(), self.messages[self.published : round(until * len(self.messages))]
        for number, message in enumerate(part, 1):
            time.sleep(max(0, began + over * number / len(part) - time.monotonic() - 0.01))
            publisher.publish(delivery.Message(0, message.topic, message.payload))
            self.published += 1

    def publish(self, broker, over=0.0):
        """All of it, on a thread. The result comes once the broker has acknowledged everything."""

        def run():
            with Publisher(BrokerAddress.parse(broker.url)) as publisher:
                self.send(publisher, over=over)

        return ThreadPoolExecutor(1).submit(run)

    def undisturbed(self):
        readings, history = Decoder().decode(self.messages, now()).readings, MemoryHistory()
        result = Engine(history).step(Batch.recorded(readings, readings.ts))
        history.save(result.events)
        columns = readings.ts, readings.values[:, 0], readings.values[:, 1], result.observed.estimates[:, 3]
        rows = [
            [None if value != value else value for value in row]
            for row in zip(*(each.tolist() for each in columns), strict=True)
        ]
        stored = sorted([readings.patients[who], *row] for who, row in zip(readings.who, rows, strict=True))
        return stored, sorted(
            (a.patient, a.kind, a.priority, a.onset_ts) for a in history.alerts.values() if a.kind in LIMIT_KINDS
        )

    def check(self, live, influxdb, seconds=90):
        def query(statement):
            asked = {"db": live.environment["PULSEWARD_INFLUX_BUCKET"], "epoch": "ms", "q": statement}
            return httpx.get(f"{influxdb.url}/query", params=asked, trust_env=False, timeout=60).json()["results"][0][
                "series"
            ][0]["values"]

        def alerts():
            found = [alert for kind in LIMIT_KINDS for alert in live.alerts(kind=kind)]
            return sorted(
                (alert["patient"], alert["kind"], alert["priority"], parse_ts(alert["onset_ts"])) for alert in found
            )

        rows, expected = self.undisturbed()
        eventually(lambda: query("SELECT count(hr) FROM vitals")[0][1] >= len(rows), seconds)
        assert (
            sorted(
                [patient, ts, *rest] for ts, patient, *rest in query("SELECT patient, hr, spo2, spo2_est FROM vitals")
            )
            == rows
        )
        eventually(lambda: len(alerts()) >= len(expected))
        # An episode that was delivered twice would be reported after its wait for the rest of the upload.
        time.sleep(2.5)
        assert alerts() == expected != []
        return expected
