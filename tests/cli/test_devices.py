import sqlite3
from contextlib import closing

from typer.testing import CliRunner

from pulseward.cli.main import app


def test_a_device_for_an_unknown_patient_is_added_only_on_request(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["device", *arguments], env={"PULSEWARD_DATA_DIR": str(tmp_path)})

    assert "there is no patient 'bde-7'" in str(run("add", "bde-7").exception)
    run("add", "bed-8", "--name", "patch", "--new-patient")
    assert run("list").stdout == "patch\tbed-8\n"


def test_a_device_is_lent_and_taken_back(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["device", *arguments], env={"PULSEWARD_DATA_DIR": str(tmp_path)})

    run("add", "--name", "scale")
    assert "there is no patient 'bed-7'" in str(run("lend", "scale", "bed-7").exception)
    with closing(sqlite3.connect(tmp_path / "records.db")) as records:
        records.executescript("INSERT INTO patients VALUES ('bed-7', 0, 0, x'', 0, 0, x'', x'', 0, 0)")
    run("lend", "scale", "bed-7", "--from", "2026-01-01T00:00Z")
    assert run("list", "--status").stdout == "scale\tbed-7\t\t\n"
    run("take-back", "scale", "--at", "2026-01-02T00:00Z")
    assert run("list").stdout == "scale\t\n"
    assert "is not lent" in str(run("take-back", "scale").exception)
