import os
import re
import signal
import socket
import subprocess
import tomllib
from pathlib import Path

import httpx
import pandas as pd
import pytest
from live import PULSEWARD, eventually
from local_servers import Mosquitto, environment, find, free_port
from typer.testing import CliRunner

from pulseward.cli.main import app


def fails(folder, *arguments, **settings):
    """The one line that a failing command prints."""
    settings = {"DATA_DIR": folder / "data", "HTTP_PORT": 0, "MQTT_URL": f"mqtt://127.0.0.1:{free_port()}"} | settings
    variables = os.environ | {f"PULSEWARD_{name}": str(value) for name, value in settings.items()}
    done = subprocess.run([PULSEWARD, *arguments], env=variables, capture_output=True, text=True, timeout=90)
    assert done.returncode == 1
    (line,) = [line for line in done.stderr.splitlines() if " INFO " not in line]
    return line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MQTT_URL", "tcp://user:secret@127.0.0.1"),
        ("HTTP_PORT", "eighty"),
        ("INFLUX_URL", "127.0.0.1 8086"),
        ("DATABASE_URL", "secret"),
        ("DATA_DIR", "/dev/null/data"),
        ("PUBLIC_URL", "ward"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(tmp_path, name, value):
    line = fails(tmp_path, "serve", **{name: value})
    assert f"PULSEWARD_{name}" in line
    assert "secret" not in line


def test_a_busy_port_is_named_in_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in fails(tmp_path, "serve", HTTP_PORT=taken.getsockname()[1])


def test_a_refused_login_is_named_in_one_line(tmp_path, mosquitto):
    class Closed(Mosquitto):
        configuration = "allow_anonymous false\n"

    with Closed(tmp_path / "closed") as broker:
        assert "check the login" in fails(tmp_path, "serve", MQTT_URL=broker.url)


def test_a_second_service_cannot_share_the_data(tmp_path, service):
    assert "another service" in fails(tmp_path, "serve", DATA_DIR=service.folder / "data")


def test_check_says_how_a_payload_is_read_or_why_not():
    good = CliRunner().invoke(app, ["check", '{"ts": 1772359200, "hr": "72", "spo2": 0, "steps": 9}'])
    assert good.exit_code == 0
    assert re.match(
        r"reading at 2026-03-01T10:00:00.000Z .*hr = 72.0 /min, spo2 is a gap\nignored: 'steps'", good.output
    )
    bad = CliRunner().invoke(app, ["check"], input='{"temp": 55.5}')
    assert bad.exit_code == 1
    assert "temp is 55.5 but should be a number from 20 to 46 (°C)" in bad.output


def test_backtest_writes_a_row_per_reading_and_the_alerts(tmp_path):
    rows = [f"007,{1772359200 + second},{170 if 20 <= second < 40 else 72},,A" for second in range(120)]
    (tmp_path / "in.csv").write_text("\n".join(["patient,ts,hr,spo2,acvpu", *rows, "007,1772359201,,93,"]))
    assert CliRunner().invoke(app, ["backtest", f"{tmp_path}/in.csv", "--out", f"{tmp_path}/out"]).exit_code == 0
    readings, alerts = (
        pd.read_csv(tmp_path / f"out/{name}.csv", dtype={"patient": str}) for name in ("readings", "alerts")
    )
    assert readings.ts.tolist() == [1772359200000 + second * 1000 for second in range(120)]
    assert readings.loc[1, ["patient", "hr", "spo2", "acvpu", "news2"]].tolist() == ["007", 72, 93, "A", 2]
    assert readings.spo2_est.notna().tolist() == [False] * 2 + [True] * 118
    assert alerts.iloc[:, :5].values.tolist() == [["007", "tachycardia", "high", 1772359227000, 1772359260000]]


def test_the_demo_shows_history_and_an_alert_and_ends_on_ctrl_c(tmp_path):
    command = [PULSEWARD, "demo", "--port", "0", "--patients", "3"]
    variables = os.environ | {"TMPDIR": str(tmp_path), "PULSEWARD_DATABASE_URL": "must not be used"}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url, token = re.search(r"(http://\S+)/#token=(\S+)", demo.stdout.readline()).groups()
            assert any("HIGH sim-001 tachycardia" in line for line in demo.stdout)
            api = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)
            eventually(lambda: len(api.get("/api/v1/patients/sim-003/series").json()["ts"]) > 200)
        finally:
            demo.send_signal(signal.SIGINT)
            _, errors = demo.communicate(timeout=30)
    assert (demo.returncode, errors, list(tmp_path.iterdir())) == (0, "", [])


def test_the_readmes_commands_publish_a_reading_and_read_it_back(service):
    find("mosquitto_pub")
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    script = next(block for block in re.findall(r"```sh\n(.*?)```", readme, re.DOTALL) if "mosquitto_pub" in block)
    script = script.replace("1883", str(service.broker.port)).replace("8000", str(service.port))
    variables = environment() | {"TOKEN": service.token}
    eventually(lambda: '"hr":{"value":72.0' in subprocess.check_output(script, shell=True, env=variables, text=True))


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert CliRunner().invoke(app, ["--version"]).stdout == f"pulseward {project['version']}\n"
