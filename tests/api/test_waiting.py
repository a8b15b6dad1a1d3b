"""A store that is stuck holds up only the requests that need it."""

import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

from fastapi.testclient import TestClient
from live import Live, eventually
from typer.testing import CliRunner

from pulseward.api.app import create_app
from pulseward.api.context import Context
from pulseward.cli.main import app
from pulseward.core.roles import Role
from pulseward.store.database import Database
from pulseward.store.records import users
from pulseward.store.series.interface import Columns

HISTORY = ("patients/p/series", "patients/p/series?every=5m", "patients/p/export.csv", "fhir/Observation?patient=p")


def test_alerts_and_patients_are_served_while_history_and_writes_hang(tmp_path, mosquitto):
    # It accepts connections, and answers none.
    with socket.create_server(("127.0.0.1", 0)) as hung, ThreadPoolExecutor(48) as threads:
        influx = SimpleNamespace(url=f"http://127.0.0.1:{hung.getsockname()[1]}")
        with Live(tmp_path, mosquitto, influx) as live, closing(sqlite3.connect(tmp_path / "data/records.db")) as lock:
            live.start().publish(("p/vitals", {"event": "chest_pain"}))
            (alert,) = eventually(lambda: live.alerts(patient="p"))
            charts = [threads.submit(live.http.get, f"/api/v1/{path}") for path in HISTORY * 12]
            time.sleep(0.5)
            assert live.post(f"alerts/{alert['id']}/ack").json()["acknowledged"]
            assert live.alerts(patient="p")[0]["acknowledged"]
            assert not any(chart.done() for chart in charts)

            lock.execute("BEGIN IMMEDIATE")
            assert live.get("patients/p")["id"] == "p"
            lock.rollback()
            eventually(lambda: "GET /api/v1/patients/p" in [each["action"] for each in live.get("audit")["items"]])

            # Here, since it spoils a service for every other test.
            assert "no user is paged" not in live.http.get("/healthz").text
            CliRunner().invoke(app, ["user", "revoke", "admin"], env=live.environment)
            eventually(lambda: "no user is paged" in live.http.get("/healthz").text)


def test_only_two_long_queries_are_in_memory_at_once(tmp_path):
    reading, at_once = set(), []

    def read(measurement, patient, fields, *_):
        reading.add(threading.get_ident())
        time.sleep(0.03)
        at_once.append(len(reading))
        reading.remove(threading.get_ident())
        return Columns.of([], len(fields))

    with closing(Database(f"sqlite:///{tmp_path}/records.db")) as database:
        database.migrate()
        with database.writing() as connection:
            headers = {"Authorization": f"Bearer {users.add(connection, 'admin', Role.ADMIN)}"}
            connection.exec_driver_sql(
                "INSERT INTO patients VALUES ('p', 0, 0, x'', 0, 0, x'', zeroblob(180), 0, 0)",
            )
        api = create_app(Context(database, SimpleNamespace(read=read), *[None] * 7))
        with TestClient(api, headers=headers) as client, ThreadPoolExecutor(8) as threads:
            replies = list(threads.map(client.get, ["/api/v1/patients/p/series"] * 8))
    assert {reply.status_code for reply in replies} == {200}
    assert max(at_once) <= 2
