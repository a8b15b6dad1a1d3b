"""The buffered socket rests on paho's private methods, which an upgrade may rename or stop calling."""

import inspect
from collections import Counter
from contextlib import closing

import pytest
from live import eventually
from paho.mqtt import publish
from paho.mqtt.client import Client

from pulseward.core.broker_address import BrokerAddress
from pulseward.ingest.mqtt.broker import Broker

BROKEN = "this paho breaks _BufferedClient in ingest/mqtt/broker.py; adapt that, or keep paho at its earlier version"
USED = {
    "_sock_recv": ["bufsize"],
    "_sock_send": ["buf"],
    "_packet_handle": [],
    "_packet_read": [],
    "_loop_rc_handle": ["rc"],
    "_send_pingreq": [],
}


@pytest.mark.parametrize("method", USED)
def test_paho_has_the_private_methods_that_we_use(method):
    assert hasattr(Client, method), f"{method} is gone: {BROKEN}"
    parameters = list(inspect.signature(getattr(Client, method)).parameters)
    assert parameters[1 : 1 + len(USED[method])] == USED[method], f"{method} has changed: {BROKEN}"


def test_paho_reads_and_acknowledges_through_our_buffers(mosquitto, monkeypatch):
    def connected():
        broker = Broker(BrokerAddress.parse(mosquitto.url), "buffered")
        eventually(lambda: not broker.receive(0.02) and broker.problem is None, 10)
        return closing(broker)

    def counted(name):
        method = getattr(Client, name)
        return lambda *arguments: calls.update([name]) or method(*arguments)

    payloads, received, calls = [b"%d" % number for number in range(500)], [], Counter()
    with connected() as broker:
        publish.multiple([("patients/p/vitals", each, 1) for each in payloads], port=mosquitto.port)
        for name in ("_sock_recv", "_sock_send"):
            monkeypatch.setattr(Client, name, counted(name))
        for _ in range(100):
            received += [message.payload for message in broker.receive(0.05)] if received != payloads else []
        broker.acknowledge()
    assert received == payloads, f"messages were lost or mangled: {BROKEN}"
    assert len(calls) == 2 and calls.total() < 100, f"500 messages took {dict(calls)}: {BROKEN}"
    with connected() as broker:
        assert not broker.receive(0.3), f"the acknowledgements did not reach the broker: {BROKEN}"
