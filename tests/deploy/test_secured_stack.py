"""The broker configuration that compose.yaml mounts, on a real Mosquitto, with the real service over TLS."""

import getpass
import json
import re
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
import yaml
from conftest import running
from live import PULSEWARD, Live, eventually, now
from local_servers import Server, environment, find, free_port
from make_secrets import make_secrets
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import Conflict, NotFound, Unavailable, UserError
from pulseward.ingest.mqtt.logins import BrokerLogins
from pulseward.service.device_register import DeviceRegister
from pulseward.store.database import Database
from pulseward.store.records import devices

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


class SecuredMosquitto(Server):
    """Lays out the container's files under its folder. Only paths, addresses and the user differ."""

    def __init__(self, folder):
        super().__init__(folder)
        self.inner_port, self.secrets = free_port(), folder / "run/secrets"
        make_secrets(self.secrets, ["127.0.0.1", "localhost"])
        self.trust = ssl.create_default_context(cafile=self.secrets / "authority.crt")
        self.trust.verify_flags |= ssl.VERIFY_X509_STRICT
        lines = [line for file in self.secrets.glob("*.env") for line in file.read_text().splitlines()]
        self.variables = dict(line.split("=", 1) for line in lines)
        self.url_of_service = self.variables["PULSEWARD_MQTT_URL"].replace("mqtt:", "mqtts:")
        self.url_of_service = self.url_of_service.replace("mosquitto:1883", f"127.0.0.1:{self.port}")
        self.url_of_admin = self.variables["PULSEWARD_MQTT_ADMIN_URL"]
        self.url_of_admin = self.url_of_admin.replace("mosquitto:1883", f"127.0.0.1:{self.inner_port}")

    @property
    def url(self):
        return self.url_of_service

    def moved(self, text):
        return re.sub(r" (/mosquitto/|/run/)", rf" {self.folder}\1", text)

    def command(self):
        program = Path(find("mosquitto")).resolve()
        libraries = program.parents[1] / "lib"
        name = "mosquitto_dynamic_security.so"
        plugin = next(file for pattern in (name, f"*/{name}") for file in libraries.glob(pattern))
        (self.folder / "mosquitto/data").mkdir(parents=True, exist_ok=True)
        for source, target, _ in (mount.split(":") for mount in SERVICES["mosquitto"]["volumes"] if mount[0] == "."):
            text = self.moved((DEPLOY / source).read_text()).replace(f"/usr/lib/{name}", str(plugin))
            text = text.replace("listener 8883", f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1")
            text = text.replace("listener 1883", f"listener {self.inner_port} 127.0.0.1")
            (self.folder / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / target[1:]).write_text(text)
        subprocess.run([self.moved(word) for word in SERVICES["first-logins"]["entrypoint"]], check=True)
        return [str(program), "-c", "mosquitto/config/mosquitto.conf"]


class Device:
    def __init__(self, broker, name, secret, client_id="", will=None):
        self.verdict, self.granted, self.heard = None, [], []
        self.client = client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.tls_set_context(broker.trust)
        if name:
            client.username_pw_set(name, secret)
        if will:
            client.will_set(will, json.dumps({"hr": 70}), 1)
        client.on_connect = lambda _client, _data, _flags, reason, _: setattr(self, "verdict", str(reason))
        client.on_subscribe = lambda _client, _data, _id, reasons, _: self.granted.extend(reasons)
        client.on_message = lambda _client, _data, message: self.heard.append(message)
        client.connect("127.0.0.1", broker.port)
        self.until(lambda: self.verdict)

    def until(self, check):
        eventually(lambda: (self.client.loop(0.05), check())[1], 10)

    def send(self, name, under="patients", **reading):
        sent = self.client.publish(f"{under}/{name}/vitals", json.dumps({"ts": now(), **reading}), 1)
        self.until(sent.is_published)

    def close(self):
        self.client.disconnect()


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    yield from running(SecuredMosquitto(tmp_path_factory.mktemp("broker")))


@pytest.fixture(scope="module")
def live(broker, tmp_path_factory):
    tls = {"TLS_CERTIFICATE": broker.secrets / "server.crt", "TLS_KEY": broker.secrets / "server.key"}
    with Live(tmp_path_factory.mktemp("service"), broker, MQTT_ADMIN_URL=broker.url_of_admin, **tls) as live:
        live.environment["SSL_CERT_FILE"] = str(broker.secrets / "authority.crt")
        with live.http as plain:
            address = f"https://127.0.0.1:{live.port}"
            live.http = httpx.Client(base_url=address, headers=plain.headers, verify=broker.trust, trust_env=False)
        yield live.start()


@pytest.fixture
def register(broker, tmp_path):
    logins = BrokerLogins(BrokerAddress.parse(broker.url_of_admin))
    with closing(Database(f"sqlite:///{tmp_path}/records.db")) as database, closing(logins):
        database.migrate()
        logins.connect()
        yield DeviceRegister(database, logins, "test")


@pytest.fixture
def connect(broker):
    with ExitStack() as stack:
        yield lambda *login, **options: stack.enter_context(closing(Device(broker, *login, **options)))


def listed(register):
    with register.database.reading() as connection:
        return [device.name for device in devices.every(connection)]


def arrives(live, patient, hr):
    eventually(lambda: live.get(f"patients/{patient}")["latest"]["hr"]["value"] == hr)


def test_a_device_sends_until_it_is_revoked(live, connect):
    secret = live.run("device", "add", "bed-1", "--name", "patch-1", "--new-patient").stdout.strip()
    device = connect("patch-1", secret)
    device.send("bed-1", hr=72)
    arrives(live, "bed-1", 72)
    assert live.run("device", "list").stdout == "patch-1\tbed-1\n"

    live.run("device", "revoke", "patch-1")
    device.until(lambda: device.client.socket() is None)
    assert connect("patch-1", secret).verdict == "Not authorized"
    actions = {entry["action"] for entry in live.get("audit", patient="bed-1")["items"]}
    assert {"device add patch-1", "device revoke patch-1"} <= actions


def test_a_device_cannot_write_for_another_patient(live, register, connect):
    secret = register.add("patch-2", "bed-2")
    connect("patch-2", secret, will="patients/bed-20/vitals").client.socket().close()
    device = connect("patch-2", secret)
    device.send("bed-20", hr=70)
    device.send("bed-2", hr=71)
    arrives(live, "bed-2", 71)
    assert live.http.get("/api/v1/patients/bed-20").status_code == 404


def test_a_lent_device_keeps_its_login_as_it_moves_and_sends_under_its_own_name_only(live, connect):
    login = live.post("devices", {"name": "scale-1"}).json()
    live.post("devices", {"name": "scale-2"})
    for patient in ("home-1", "home-2", "home-3"):
        live.post("patients", {"id": patient})
    live.post("devices/scale-2/loans", {"patient": "home-3"})
    device = connect("scale-1", login["secret"])
    device.send("scale-2", "devices", hr=60)
    device.send("home-3", hr=60)
    for patient, hr in (("home-1", 71), ("home-2", 72)):
        loan = live.post("devices/scale-1/loans", {"patient": patient}).json()
        device.send("scale-1", "devices", hr=hr)
        arrives(live, patient, hr)
        live.post(f"devices/scale-1/loans/{loan['id']}/end", {})
    assert (login["at_broker"], live.get("patients/home-3")["last_reading_ts"]) == (True, None)


def test_a_device_reads_nothing(register, connect):
    device = connect("patch-3", register.add("patch-3", "bed-3"))
    topics = ["#", "patients/bed-3/vitals", "$SYS/#", "$share/all/patients/#", "$CONTROL/dynamic-security/v1/response"]
    device.client.subscribe([(topic, 1) for topic in topics])
    device.send("bed-3", hr=70)
    assert [reason.is_failure for reason in device.granted] == [True] * len(topics)
    assert not device.heard


@pytest.mark.parametrize("login", [(None, None), ("pulseward", "wrong"), ("pulseward", None)])
def test_a_client_without_a_login_is_refused(connect, login):
    assert connect(*login).verdict == "Not authorized"


def test_a_client_id_takes_over_no_session(live, register, connect):
    first, secret = connect("patch-4", register.add("patch-4", "bed-4")), register.add("patch-5", "bed-5")
    for client_id in ("pulseward", "patch-4"):
        assert connect("patch-5", secret, client_id).verdict == "Success"
        assert connect(client_id, "wrong", client_id).verdict == "Not authorized"
    first.send("bed-4", hr=74)
    arrives(live, "bed-4", 74)
    assert "closed the connection" not in live.log


def test_the_brokers_other_logins_are_never_touched(live, register):
    with pytest.raises(Conflict, match="the broker has a login"):
        register.add("pulseward", "bed-6")
    with pytest.raises(NotFound):
        register.revoke("pulseward")
    assert listed(register) == []
    assert "closed the connection" not in live.log


@pytest.mark.parametrize(("name", "patient"), [("patch", "+"), ("patch", "#"), ("patch", "a/b"), ("a b", "bed")])
def test_a_wildcard_is_no_patient_and_names_are_plain(register, name, patient):
    with pytest.raises(UserError, match="must be"):
        register.add(name, patient)


def test_losing_the_broker_changes_no_record(register):
    register.add("patch-7", "bed-7")
    register.logins.close()
    with pytest.raises(Unavailable):
        register.add("patch-8", "bed-8")
    with pytest.raises(Unavailable):
        register.revoke("patch-7")
    assert listed(register) == ["patch-7"]


def test_a_device_that_only_one_side_knows_can_be_revoked(register, connect):
    records_only = DeviceRegister(register.database, None, "test")
    records_only.add("patch-9", "bed-9")
    secret = register.add("patch-10", "bed-10")
    with pytest.raises(UserError, match="has a login at the broker"):
        records_only.revoke("patch-10")
    with register.database.writing() as connection:
        devices.remove(connection, "patch-10")
    for name in ("patch-9", "patch-10"):
        register.revoke(name)
    assert listed(register) == []
    assert connect("patch-10", secret).verdict == "Not authorized"


def test_a_wrong_admin_login_is_named(broker, register):
    for name, secret, cause in [("admin", "wrong", "Not authorized"), ("p", register.add("p", "p"), "manage others")]:
        logins = BrokerLogins(BrokerAddress("127.0.0.1", broker.inner_port, False, name, secret))
        with closing(logins), pytest.raises(Unavailable, match=cause):
            logins.connect()


def test_the_api_and_the_page_are_served_over_https_only(live):
    assert "<html" in live.http.get("/").text
    assert "items" in live.get("patients")
    with pytest.raises(httpx.TransportError):
        httpx.get(f"http://127.0.0.1:{live.port}/healthz", trust_env=False)


def test_the_health_checks_pass(broker, live):
    subprocess.run([sys.executable, DEPLOY / "health_check.py"], env=live.environment, check=True)
    check = SERVICES["mosquitto"]["healthcheck"]["test"].replace("$$", "$").replace("1883", str(broker.inner_port))
    subprocess.run(["sh", "-c", check], env=environment() | broker.variables, check=True, timeout=10)


def test_every_metric_in_the_alert_rules_is_served(live):
    named = set(re.findall(r"pulseward_\w+", (DEPLOY / "prometheus-rules.yaml").read_text()))
    assert named
    assert named <= set(re.findall(r"# TYPE (\w+)", live.http.get("/metrics").text))


def test_no_command_takes_the_services_login_and_with_it_its_queue(live, tmp_path):
    (tmp_path / "day.csv").write_text("patient,ts,hr\nreplayed,1700000000,61\n")
    own = live.environment["PULSEWARD_MQTT_URL"]

    def run(*arguments, **settings):
        environment = live.environment | {f"PULSEWARD_{name}": url for name, url in settings.items()}
        return subprocess.run([PULSEWARD, *arguments], env=environment, capture_output=True, text=True, check=False)

    assert "is the service's" in run("replay", tmp_path / "day.csv").stderr
    assert "is the service's" in run("simulate", "--duration", "1").stderr
    assert "is the service's" in run("device", "add", "bed-3", MQTT_ADMIN_URL=own).stderr
    secret = live.run("device", "add", "replayed", "--name", "player", "--new-patient").stdout.strip()
    run("replay", tmp_path / "day.csv", MQTT_PUBLISH_URL=re.sub("//.*@", f"//player:{secret}@", own))
    eventually(lambda: live.get("patients/replayed")["latest"]["hr"]["value"] == 61)


def test_a_broker_and_a_device_that_were_set_up_for_patients_topics_come_to_lend(broker, live, connect):
    secret = live.run("device", "add", "bed-12", "--name", "patch-12", "--new-patient").stdout.strip()
    logins = BrokerLogins(BrokerAddress.parse(broker.url_of_admin))
    with closing(logins):
        live.stop()
        logins.connect()
        logins._ask(
            "removeRoleACL",
            rolename="Pulseward device patch-12",
            acltype="publishClientSend",
            topic="devices/patch-12/#",
        )
        for kind in ("subscribePattern", "publishClientReceive"):
            logins._ask("removeRoleACL", rolename="pulseward", acltype=kind, topic="devices/#")
    subscribed = live.start().log.count("Subscribed")
    assert "no lent device is heard" in live.log
    connect("patch-12", secret).send("bed-12", hr=70)
    arrives(live, "bed-12", 70)

    live.post("devices/patch-12/untie").raise_for_status()
    eventually(lambda: live.log.count("Subscribed") > subscribed)
    device = connect("patch-12", secret)
    device.send("bed-12", spo2=91)
    device.send("patch-12", "devices", hr=71)
    arrives(live, "bed-12", 71)
    assert not live.get("patients/bed-12")["latest"].get("spo2")


def test_logins_and_pulsewards_session_outlast_a_restart_of_the_broker(broker, live, register, connect):
    secret = register.add("patch-11", "bed-11")
    live.stop()
    broker.stop()
    broker.start()
    connect("patch-11", secret).send("bed-11", hr=81)

    service = BrokerAddress.parse(broker.url)
    heard = []
    client = Client(CallbackAPIVersion.VERSION2, "pulseward", clean_session=False)
    client.username_pw_set(service.user, service.password)
    client.on_message = lambda _client, _data, message: heard.append(message.topic)
    client.connect("127.0.0.1", broker.inner_port)
    client.subscribe("$SYS/broker/publish/messages/dropped")
    wanted = {"patients/bed-11/vitals", "$SYS/broker/publish/messages/dropped"}
    eventually(lambda: (client.loop(0.05), wanted <= set(heard))[1])
    client.disconnect()
