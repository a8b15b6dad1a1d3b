"""The real command, Mosquitto and InfluxDB, with faults between two messages of a load that lies in the past.

The load plays faster than its own clock, and an action waits until all before it is examined. So an action meets the
same readings in every run, however long a restart takes.
"""

import resource
import signal
import time
from collections import Counter, defaultdict
from contextlib import closing

from faults.aftermath import apart_from_the_wall_clock
from faults.mixed_load import ROUND, VISIT
from live import Live, eventually, now
from local_servers import InfluxDB, Mosquitto
from receivers import Receiver

from pulseward.core.broker_address import BrokerAddress
from pulseward.simulator import delivery
from pulseward.simulator.publishing.publisher import Publisher
from pulseward.store.database import Database
from pulseward.store.log import count_unsent
from pulseward.store.programme import journals
from pulseward.store.records import outbox
from pulseward.store.series.influx import InfluxSeries

_PACE = 0.01
"""Seconds for each second of the load."""
_UPLOAD_WAITS = 2.5
_DEVICES_KEEP = 60


class RealSite:
    def __init__(self, stack, folder, load, random):
        """Leaving the stack ends its processes."""
        self._stack, self._folder, self._load, self._random = stack, folder, load, random
        enter = stack.enter_context
        self._broker, self._influx = enter(Mosquitto(folder / "broker")), enter(InfluxDB(folder / "influx"))
        self._pager, self._live = enter(closing(Receiver())), enter(Live(folder, self._broker, self._influx))
        self._sent, self.fallen = [], Counter()

    def play(self, faults):
        """`faults` says how often each of this class's faults is to fall."""
        due = defaultdict(list)
        for fault in Counter(faults).elements():
            due[self._random.randrange(2, self._load.seconds)].append(fault)
        self._open()
        for second in range(self._load.seconds):
            if actions := self._load.actions.get(second):
                self._catch_up(examined=second % ROUND == VISIT)
                for action in actions:
                    action(self._ask)
            for message in self._load.messages[second]:
                self._publish(message)
            time.sleep(self._random.uniform(0, 2 * _PACE))
            for fault in due[second]:
                fault(self)
                self.fallen[fault.__name__] += 1
        self._catch_up(examined=True)
        eventually(self._has_sent_everything, 90)
        return apart_from_the_wall_clock(self._database, self._series, self._load, self._ask, self._pager.requests)

    def kill_service(self):
        self._live.stop(signal.SIGKILL)
        self._live.start()

    def kill_service_as_it_starts(self):
        """The kill before it is not counted."""
        self._live.stop(signal.SIGKILL)
        self._live.start(ready=False)
        time.sleep(self._random.uniform(0, 0.5))
        self.kill_service()

    def kill_influxdb(self):
        self._influx.process.kill()
        self._influx.process.wait()
        self._influx.start()

    def kill_broker(self):
        self._broker.process.kill()
        self.restart_broker()

    def restart_broker(self):
        """Devices then send their last minute again, as the manual asks of those that can lose nothing."""
        since = time.monotonic() - _DEVICES_KEEP
        self._broker.stop()
        self._publisher._close()
        self._broker.start()
        self._connect()
        for _, message in (each for each in self._sent if each[0] > since):
            self._publisher.publish(message)
        eventually(lambda: self._live.http.get("/readyz").is_success)

    def fill_disk(self):
        self._fill_disk()
        resource.prlimit(self._live.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: self._live.http.get("/readyz").is_success)

    def kill_service_on_a_full_disk(self):
        self._fill_disk()
        self.kill_service()

    def _fill_disk(self):
        # No file may grow past one byte, which fails every write as a full disk does.
        resource.prlimit(self._live.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        self._mark()
        eventually(lambda: "check its disk" in self._live.http.get("/readyz").json().get("detail", ""))

    def _open(self):
        enter = self._stack.enter_context
        self._live.start()
        self._ask("POST", "destinations", {"name": "pager", "kind": "webhook", "url": f"http://{self._pager.address}"})
        self._database = enter(closing(Database(f"sqlite:///{self._folder}/data/records.db")))
        self._series = enter(closing(InfluxSeries(self._influx.url, self._live.environment["PULSEWARD_INFLUX_BUCKET"])))
        self._connect()
        self._stack.callback(lambda: self._publisher._close())
        # Until Mosquitto has saved Pulseward's session once, a kill would take the subscription too.
        self._broker.process.send_signal(signal.SIGUSR1)
        eventually((self._broker.folder / "mosquitto.db").exists)

    def _connect(self):
        self._publisher = Publisher(BrokerAddress.parse(self._broker.url)).__enter__()

    def _publish(self, message):
        self._sent.append((time.monotonic(), sent := delivery.Message(0, message.topic, message.payload)))
        self._publisher.publish(sent)

    def _mark(self):
        """A reading behind all that has been published, of a patient who is not compared."""
        ts = now()
        self._publisher.publish(delivery.Message(0, "patients/marker/vitals", b'{"ts": %d, "hr": 70}' % ts))
        return ts

    def _catch_up(self, *, examined):
        ts = self._mark()
        eventually(lambda: self._live.get("patients/marker/series", fields="hr", **{"from": ts})["hr"], 90)
        time.sleep(_UPLOAD_WAITS * examined)

    def _has_sent_everything(self):
        with self._database.reading() as connection:
            gaps = journals.with_gaps(connection, "", 1)
            return not (count_unsent(connection) or outbox.count_waiting(connection) or gaps)

    def _ask(self, method, path, body=None):
        reply = self._live.http.request(method, f"/api/v1/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json()
