import json
import time
from threading import Event

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.clock import now
from pulseward.ingest.formats.ecg import read_segment


def content(sent):
    return (
        read_segment(sent.topic.split("/")[1], sent.payload)
        if sent.topic.endswith("/ecg")
        else json.loads(sent.payload)
    )


class Listener:
    """A lasting subscription that notes each message as (time heard, topic, content)."""

    def __init__(self, port):
        self.heard = []
        subscribed = Event()
        self.client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, sent: self.heard.append((now(), sent.topic, content(sent)))
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("patients/#", qos=1)
        self.client.loop_start()
        assert subscribed.wait(10)

    def readings(self):
        return [
            (heard, topic.split("/")[1], reading)
            for heard, topic, content in list(self.heard)
            if topic.endswith("/vitals")
            for reading in (content if isinstance(content, list) else [content])
        ]

    def wait_for(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, f"heard only {len(self.heard)} messages"
            time.sleep(0.02)


@pytest.fixture
def broker(mosquitto):
    return BrokerAddress.parse(mosquitto.url)


@pytest.fixture
def listener(mosquitto):
    listener = Listener(mosquitto.port)
    yield listener
    listener.client.disconnect()
    listener.client.loop_stop()
