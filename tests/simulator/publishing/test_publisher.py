import socket
from threading import Event, Timer

import pytest
from local_servers import Mosquitto

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import Unavailable, UserError
from pulseward.simulator.delivery import Message
from pulseward.simulator.publishing.publisher import WINDOW, Publisher


def numbered(number):
    return Message(0, "patients/a/vitals", b"%d" % number)


def test_it_returns_when_all_is_acknowledged_and_keeps_the_order(broker, listener):
    with Publisher(broker) as publisher:
        for number in range(2000):
            publisher.publish(numbered(number))
            assert number - publisher.acknowledged < WINDOW
    assert publisher.acknowledged == 2000
    listener.wait_for(lambda: len(listener.heard) == 2000)
    assert [content for _, _, content in listener.heard] == list(range(2000))


def test_nothing_is_lost_when_the_broker_restarts(mosquitto, broker, listener):
    restart = Timer(0.3, mosquitto.start)
    with Publisher(broker) as publisher:
        for number in range(1500):
            if number == 700:
                mosquitto.stop()
                restart.start()
            publisher.publish(numbered(number))
    restart.join()
    assert publisher.acknowledged == 1500
    listener.wait_for(lambda: {content for _, _, content in list(listener.heard)} == set(range(1500)))


def test_a_broker_that_stays_away_is_reported(mosquitto, broker):
    with pytest.raises(Unavailable, match="has not answered"), Publisher(broker, timeout=0.5) as publisher:
        mosquitto.stop()
        publisher.publish(numbered(1))


def test_stopping_ends_the_wait_for_a_broker_that_is_away(mosquitto, broker):
    stop = Event()
    with Publisher(broker, stop=stop) as publisher:
        mosquitto.stop()
        Timer(0.2, stop.set).start()
        publisher.publish(numbered(1))
    assert publisher.acknowledged == 0


def test_an_unreachable_broker_is_named_with_the_remedy(mosquitto, broker):
    mosquitto.stop()
    with pytest.raises(Unavailable, match=f"cannot reach the broker at {broker} .*MQTT_URL"), Publisher(broker):
        pass


def test_a_server_that_is_no_broker_is_told_apart():
    with socket.create_server(("127.0.0.1", 0)) as server:
        publisher = Publisher(BrokerAddress(*server.getsockname()), timeout=0.3)
        with pytest.raises(Unavailable, match="does not answer as an MQTT broker"), publisher:
            pass


def test_a_refused_login_is_reported_without_the_password(mosquitto):
    mosquitto.stop()
    mosquitto.configuration = Mosquitto.configuration.replace("allow_anonymous true", "allow_anonymous false")
    mosquitto.start()
    broker = BrokerAddress("127.0.0.1", mosquitto.port, user="ward", password="sesame")
    with pytest.raises(UserError, match="refused the login") as refusal, Publisher(broker):
        pass
    assert "sesame" not in str(refusal.value)
