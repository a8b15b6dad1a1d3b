"""The real service on a real Mosquitto and InfluxDB, and a publisher that costs next to nothing."""

import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import psutil
from local_servers import InfluxDB, Mosquitto, Server, free_port

from pulseward.core.columns import Floats

PULSEWARD = str(Path(sys.executable).with_name("pulseward"))
_IDS = cycle(range(1, 2**16))
_USUAL = {"hr": (74, 3), "spo2": (97.2, 0.6), "resp": (15, 1), "sbp": (124, 4), "dbp": (77, 3), "temp": (36.8, 0.1)}


def until(check: Callable[[], object], seconds: float = 90, pause: float = 0.02) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if check():
                return
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(pause)
    raise TimeoutError


def packet(patient: str, payload: object, subject: str = "vitals") -> bytes:
    """An MQTT PUBLISH at QoS 1."""
    topic, sent = (
        f"patients/{patient}/{subject}".encode(),
        payload if isinstance(payload, bytes) else msgspec.json.encode(payload),
    )
    body = struct.pack(">H", len(topic)) + topic + next(_IDS).to_bytes(2) + sent
    size, length = len(body), bytearray()
    while size:
        length.append(size % 128 | (128 if size >= 128 else 0))
        size //= 128
    return b"\x32" + bytes(length) + body


def ordinary(prefix: str, patients: int, seconds: int, per_message: int = 1, start: int | None = None) -> list[bytes]:
    """A reading a second for each patient, ending now, with one value in twelve missing. The pulse is always there."""
    random, packets = np.random.default_rng(len(prefix)), []
    means, spreads = np.transpose(list(_USUAL.values()))
    start = start or int(time.time() - seconds) * 1000
    for first in range(0, seconds, per_message):
        values = random.normal(means, spreads, (patients, per_message, len(_USUAL))).round(1)
        kept = (random.random(values.shape) > 0.1) | (np.arange(len(_USUAL)) == 0)
        for patient, (rows, masks) in enumerate(zip(values.tolist(), kept.tolist(), strict=True)):
            readings = [
                {"ts": start + 1000 * (first + second)}
                | {name: x for name, x, keep in zip(_USUAL, row, mask, strict=True) if keep}
                for second, (row, mask) in enumerate(zip(rows, masks, strict=True))
            ]
            packets.append(packet(f"{prefix}{patient}", readings if per_message > 1 else readings[0]))
    return packets


@contextmanager
def publisher(port: int) -> Iterator[Callable[[Sequence[bytes]], None]]:
    """Its function returns once the broker has acknowledged the packets."""
    with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rb") as replies:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")
        replies.read(4)

        def publish(packets: Sequence[bytes]) -> None:
            for first in range(0, len(packets), 1000):
                link.sendall(b"".join(some := packets[first : first + 1000]))
                replies.read(4 * len(some))

        yield publish


@dataclass
class Rig:
    broker: Server
    influx: InfluxDB | None
    settings: dict[str, str]
    port: int = field(default_factory=free_port)

    def start(self) -> float:
        """Returns the seconds until it was ready."""
        environment = os.environ | {f"PULSEWARD_{name}": value for name, value in self.settings.items()}
        environment["PULSEWARD_HTTP_PORT"] = str(self.port)
        add_user = [PULSEWARD, "user", "add", f"bench{time.time_ns()}", "--role", "admin"]
        self.token = subprocess.check_output(add_user, env=environment, text=True).strip()
        began = time.monotonic()
        self.process = psutil.Popen([PULSEWARD, "serve"], env=environment, stderr=subprocess.DEVNULL)
        until(lambda: self.ask("/readyz").status == 200, 120)
        return time.monotonic() - began

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def ask(
        self, path: str, body: object = None, link: http.client.HTTPConnection | None = None
    ) -> http.client.HTTPResponse:
        link = link or http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        link.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
        return link.getresponse()

    def get(self, path: str) -> Any:
        return json.load(self.ask(f"/api/v1/{path}"))

    def timed(self, path: str, body: object = None, count: int = 60) -> str:
        link, times = http.client.HTTPConnection("127.0.0.1", self.port), []
        for _ in range(count):
            began = time.perf_counter()
            reply = self.ask(f"/api/v1/{path}", body, link)
            assert reply.read() and reply.status == 200, path
            times.append(1000 * (time.perf_counter() - began))
        return f"median {np.median(times):.1f} ms, p95 {np.percentile(times, 95):.1f} ms"

    def stored(self, patients: str) -> int:
        """Pulses in InfluxDB, under a condition on the tag `patient`."""
        assert self.influx
        link = http.client.HTTPConnection("127.0.0.1", self.influx.port)
        link.request(
            "GET",
            "/query?"
            + urllib.parse.urlencode(
                {"db": "pulseward", "q": f"SELECT count(hr) FROM vitals WHERE patient {patients}"}
            ),
        )
        return int(json.load(link.getresponse())["results"][0].get("series", [{"values": [[0, 0]]}])[0]["values"][0][1])

    def committed(self) -> int:
        lines = self.ask("/metrics").read().decode().splitlines()
        return int(float(next(line for line in lines if line.startswith("pulseward_readings_total")).split()[1]))

    def cpu_seconds(self) -> Floats:
        """Pulseward's so far, and InfluxDB's."""
        assert self.influx
        return np.array([sum(each.cpu_times()[:2]) for each in (self.process, psutil.Process(self.influx.process.pid))])

    @property
    def megabytes(self) -> int:
        return int(self.process.memory_info().rss // 2**20)

    @property
    def peak_megabytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


@contextmanager
def rig(*, influx: bool = True, broker: Server | None = None, **settings: str) -> Iterator[Rig]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pulseward-bench-")))
        broker = broker or stack.enter_context(Mosquitto(folder / "mosquitto"))
        store = stack.enter_context(InfluxDB(folder / "influxdb")) if influx else None
        settings |= {"DATA_DIR": str(folder / "data"), "MQTT_URL": broker.url, "INFLUX_URL": store.url if store else ""}
        running = Rig(broker, store, settings)
        running.start()
        stack.callback(running.stop)
        yield running
