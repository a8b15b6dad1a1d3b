import csv
import signal
import subprocess
import sys

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from pulseward.cli.publishing import replay, simulate
from pulseward.cli.recording import load_recording
from pulseward.core.clock import HOUR, MINUTE, now
from pulseward.core.errors import UserError
from pulseward.simulator.delivery import Delivery
from pulseward.simulator.publishing.simulation import FILE_START
from pulseward.simulator.ward import Ward

app = typer.Typer()
app.command()(simulate)
app.command()(replay)


def run(line, *more):
    result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["ward.csv", "ward.csv.gz"])
def test_a_written_file_reads_back_as_the_ward(tmp_path, name):
    run("simulate --patients 1 --seed 3 --duration 12h --interval 10 --out", tmp_path / name)
    made = Delivery.joined(list(Ward(1, FILE_START, 3, 10_000).deliveries(FILE_START + 12 * HOUR))).readings
    made = made.take(np.argsort(made.ts, kind="stable"))
    read = load_recording(tmp_path / name, None, None, None)
    assert made.gaps.any()
    for column in ("ts", "values", "gaps"):
        np.testing.assert_array_equal(getattr(read, column), getattr(made, column))


def test_a_fast_simulation_ends_now_and_its_truth_matches(mosquitto, listener, tmp_path):
    run(
        "simulate --patients 2 --duration 5m --speed max --no-faults --episode sim-002:bradycardia:1m:2m",
        *("--episode-rate", 0, "--truth", tmp_path / "truth.csv", "--mqtt-url", mosquitto.url),
    )
    listener.wait_for(lambda: any(reading["ts"] > now() - MINUTE for _, _, reading in listener.readings()))
    assert [topic for _, topic, _ in listener.heard[:2]] == ["patients/sim-001/clinical", "patients/sim-002/clinical"]
    assert all(reading["ts"] <= heard for heard, _, reading in listener.readings())
    [episode] = [row for row in rows(tmp_path / "truth.csv") if row["alert"]]
    patient, ts = next((who, one["ts"]) for _, who, one in listener.readings() if one.get("hr", 60) < 40)
    assert (episode["patient"], episode["alert"]) == (patient, "bradycardia")
    assert abs(ts - int(episode["crossed"])) < 2500


def test_replay_takes_its_broker_from_the_environment(mosquitto, listener, tmp_path, monkeypatch):
    monkeypatch.setenv("PULSEWARD_MQTT_URL", mosquitto.url)
    (tmp_path / "day.csv").write_text("patient,ts,hr\nbed-1,1700000000,61\nbed-1,1700086400,0\n")
    run("replay", tmp_path / "day.csv")
    listener.wait_for(lambda: listener.heard)
    assert [(patient, reading["hr"]) for _, patient, reading in listener.readings()] == [("bed-1", 61), ("bed-1", None)]


def test_ctrl_c_ends_a_live_ward_and_leaves_its_truth(mosquitto, listener, tmp_path):
    program = (
        "import signal, typer; from pulseward.cli.publishing import simulate;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); typer.run(simulate)"
    )
    options = ["--mqtt-url", mosquitto.url, "--truth", tmp_path / "truth.csv"]
    with subprocess.Popen([sys.executable, "-c", program, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            listener.wait_for(listener.readings)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=10)[1]
        finally:
            process.kill()
    assert process.returncode == 0
    assert sum(row["cad"] in ("true", "false") for row in rows(tmp_path / "truth.csv")) == 10


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--speed 10", "give --duration"),
        ("--out ward.csv", "give --duration"),
        ("--speed 0.5", "give 1 for the original pace"),
        ("--speed fast", "give 1 for the original pace"),
        ("--duration soon", "give seconds"),
        ("--interval 0", "1 ms or more"),
        ("--episode-rate nan", "give 0 to 1000"),
        ("--episode sim-001:flu:0:1m", "one of tachyarrhythmia"),
    ],
)
def test_a_wrong_option_gets_a_remedy(mosquitto, tmp_path, monkeypatch, options, remedy):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=remedy):
        run(f"simulate {options} --mqtt-url {mosquitto.url}")
