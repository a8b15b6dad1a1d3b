"""The demo: a broker, the service and a simulated ward, wired together in one process."""

import json
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from pydantic import ValidationError
from rich.console import Console

from pulseward.api.app import app_for
from pulseward.cli.demo.embedded_broker import embedded_broker
from pulseward.cli.demo.terminal_ward import TerminalWard
from pulseward.core import clock
from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import UserError
from pulseward.core.roles import Role
from pulseward.core.settings import Settings
from pulseward.service.start import running
from pulseward.service.warming import warm_up
from pulseward.simulator.at_home import home_patients
from pulseward.simulator.demo import DemoWard
from pulseward.simulator.patient import patient_id
from pulseward.simulator.publishing.publisher import Publisher
from pulseward.store.records import users

_BEDS = 40
_HOME_FROM = 10
"""A smaller ward is shown by itself."""


class _Api:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token, self._opener = url, token, build_opener(ProxyHandler({}))

    def __call__(self, path: str, body: object = None, method: str | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        request = Request(
            f"{self._url}/api/v1/{path}", None if body is None else json.dumps(body).encode(), headers, method=method
        )
        try:
            with self._opener.open(request, timeout=30) as reply:
                return json.load(reply)
        except HTTPError as error:
            # The change is stored, and a slow engine carries it out once it is through the simulated history.
            if body is not None and error.code == HTTPStatus.SERVICE_UNAVAILABLE:
                return None
            raise UserError(f"the demo's service answered {error.code} for {path}; see what it logged above") from None


def run_demo(port: int, patients: int, duration: float | None, mqtt_url: str | None, influx_url: str | None) -> None:
    console = Console(highlight=False)
    with ExitStack() as stack:
        with console.status("Starting. The first run also compiles the engine, which takes about half a minute."):
            folder = stack.enter_context(TemporaryDirectory(prefix="pulseward-demo-"))
            settings = _settings(folder, port, mqtt_url or stack.enter_context(embedded_broker()), influx_url)
            # Before the service starts, which would take the wait for an interruption of its watch.
            warm_up()
            service = stack.enter_context(running(settings, app_for, lasting=False))
            service.wait_until_ready()
        with service.parts.database.writing() as connection:
            token = users.add(connection, "demo", Role.ADMIN)
        api = _Api(service.url, token)
        api("destinations", {"name": "Demo pager", "kind": "webhook", "url": stack.enter_context(_pager())})
        links = {"Ward page": f"{service.url}/#token={token}", "API docs": f"{service.url}/docs", "Token": token}
        links |= {"MQTT broker": str(settings.broker)} | ({"InfluxDB": influx_url} if influx_url else {})
        check_ward = stack.enter_context(_simulated_ward(settings.broker, patients, api))
        screen = stack.enter_context(TerminalWard(console, links, api))
        ends = time.monotonic() + (float("inf") if duration is None else duration)
        while time.monotonic() < ends:
            service.wait(0.5)
            check_ward()
            screen.refresh()


def _settings(folder: str, port: int, mqtt_url: str, influx_url: str | None) -> Settings:
    """None comes from the environment, which could put simulated patients among real ones."""
    BrokerAddress.parse(mqtt_url)
    given = {"data_dir": folder, "http_port": port, "mqtt_url": mqtt_url, "influx_url": influx_url}
    given |= {"mqtt_client_id": f"pulseward-demo-{secrets.token_hex(3)}", "influx_bucket": "pulseward_demo"}
    try:
        return Settings.only(given)
    except ValidationError:
        raise UserError("--influx-url must look like http://127.0.0.1:8086") from None


@contextmanager
def _pager() -> Iterator[str]:
    """Takes every page, so that the ward does not show them as having reached nobody. Gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def _simulated_ward(broker: BrokerAddress, patients: int, api: _Api) -> Iterator[Any]:
    """Gives a function that raises whatever has gone wrong in the simulation."""
    ward, stop = DemoWard(patients, clock.now()), Event()

    def publish() -> None:
        with Publisher(broker, stop=stop) as publisher:
            for messages in (ward.history(), ward.live(stop)):
                for message in messages:
                    publisher.publish(message)

    def send_home() -> None:
        api("teams/heart-failure", {"members": ["demo"]}, "PUT")
        with Publisher(broker, stop=stop) as publisher:
            for patient in takewhile(lambda _: not stop.is_set(), home_patients(ward.start)):
                api("patients", patient.details() | {"team": "heart-failure"})
                publisher.publish(patient.history())

    def attend() -> None:
        api("teams/cardiology", {"members": ["demo"]}, "PUT")
        for bed in range(1, min(patients, _BEDS) + 1):
            while not (stop.is_set() or api(f"patients?q={patient_id(bed)}")["items"]):
                stop.wait(0.1)
            if not stop.is_set():
                api(f"patients/{patient_id(bed)}", {"bed": str(bed), "team": "cardiology"}, "PATCH")
        for outcome in ward.outcomes(stop):
            api(f"patients/{outcome.patient}/outcomes", {"cad": outcome.cad})

    with ThreadPoolExecutor(3) as threads:
        parts = [threads.submit(part) for part in (publish, attend, *[send_home] * (patients >= _HOME_FROM))]
        try:
            yield lambda: [part.result() for part in parts if part.done()]
        finally:
            stop.set()
