import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from live import Live
from local_cluster import PostgreSQL
from local_servers import InfluxDB, Mosquitto, ServerMissing

pytest_plugins = ["browsing"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session):
    """While the workers collect, compile the loops once. Otherwise each would, on a fresh checkout."""
    if session.config.pluginmanager.has_plugin("dsession"):
        from pulseward.service.warming import warm_up

        warm_up()


def unavailable(reason):
    """Skip on a user's machine. CI must run everything, so there it is a failure."""
    (pytest.fail if os.environ.get("PULSEWARD_TEST_STRICT") else pytest.skip)(reason)


def running(server):
    try:
        server.start()
    except ServerMissing as missing:
        unavailable(str(missing))
    try:
        yield server
    finally:
        server.stop()


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in os.environ:
        if name.startswith("PULSEWARD_") and not name.startswith("PULSEWARD_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def mosquitto(tmp_path):
    yield from running(Mosquitto(tmp_path / "mosquitto"))


@pytest.fixture(scope="session")
def influxdb(tmp_path_factory):
    yield from running(InfluxDB(tmp_path_factory.mktemp("influxdb")))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public recordings and clinical records that docs/data.md describes."""
    folder = os.environ.get("PULSEWARD_TEST_DATA")
    if not folder:
        unavailable("set PULSEWARD_TEST_DATA to a folder with the public data (docs/data.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One running service, shared by the tests that leave it as they found it."""
    yield from serving(tmp_path_factory.mktemp("service"))


@pytest.fixture(scope="module")
def own_service(tmp_path_factory):
    """A running service for one file of tests."""
    yield from serving(tmp_path_factory.mktemp("service"))


def serving(folder):
    for broker in running(Mosquitto(folder / "mosquitto")):
        with Live(folder, broker) as live:
            yield live.start()


@pytest.fixture(scope="session")
def postgres():
    yield from running(PostgreSQL())


# Not for the session: while Playwright is open, no other test could start an event loop on this thread.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        unavailable("the ward page's tests need chromium on PATH")
    loopback_only = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *loopback_only])
