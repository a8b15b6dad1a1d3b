"""What a restore keeps of the records that it replaces."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import pytest
from typer.testing import CliRunner

from pulseward.cli.main import app
from pulseward.core.rhythm import Beats, Segment
from pulseward.engine.stages.hearing import Heard, Traced
from pulseward.store.database import Database
from pulseward.store.records import audit, devices, teams, users
from pulseward.store.rhythm import waveforms


class Site:
    def __init__(self, folder):
        self.data, self.archive = folder / "data", folder / "backup.zip"
        self.environment = {"PULSEWARD_DATA_DIR": str(self.data)}

    def run(self, *arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), env=self.environment, catch_exceptions=False)
        return done.stdout.strip()

    def sql(self, script):
        with closing(sqlite3.connect(self.data / "records.db")) as records:
            records.executescript(script)

    def hear(self, patient):
        self.sql(f"INSERT INTO patients VALUES ('{patient}', 0, 0, x'', 0, 0, x'', x'', 0, 0)")

    @contextmanager
    def records(self):
        with closing(Database(f"sqlite:///{self.data}/records.db")) as database, database.writing() as connection:
            yield connection

    def working(self, tokens):
        with self.records() as c:
            return {
                name for name, token in tokens.items() if users.with_token(c, token) or devices.with_token(c, token)
            }


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.tokens = {name: site.run("user", "add", name, "--role", "physician") for name in ("ann", "bo", "o'néil")}
    site.hear("bed-7")
    site.tokens["patch"] = site.run("device", "add", "bed-7", "--name", "patch")
    site.run("backup", site.archive)
    return site


def test_records_that_began_empty_revoke_nothing(site):
    shutil.rmtree(site.data)
    site.run("user", "add", "ann", "--role", "admin")
    site.run("user", "add", "stopgap", "--role", "admin")
    site.hear("bed-7")
    said = site.run("restore", site.archive)
    assert site.working(site.tokens) == site.tokens.keys()
    with site.records() as connection:
        assert teams.on_call(connection, "bed-7", 0)[1] == {"ann", "bo", "o'néil"}
    assert "Patients: 1. Users: 3. Devices: 1." in said
    assert "User ann has the backup's token again" in said
    assert "User stopgap is not in the backup" in said


@pytest.mark.parametrize("lost", ["audit", "marks"], ids=["audit trail trimmed", "records of the first release"])
def test_revocations_hold_through_any_number_of_restores(site, lost):
    site.tokens["newer"] = site.run("user", "token", "ann")
    site.run("user", "revoke", "bo")
    site.run("device", "revoke", "patch")
    with site.records() as connection:
        users.remove(connection, "o'néil")
        audit.record(connection, audit.Entry(2**41, "ann", r'DELETE "/api/v1/users/on\xe9il"', None, 204))
    site.sql(f"DELETE FROM {lost}")
    for _ in range(2):
        said = site.run("restore", site.archive)
        assert site.working(site.tokens) == {"newer"}
        for words in ("ann keeps their newer", "bo stays revoked", "o'néil stays removed", "patch stays revoked"):
            assert words in said


def test_an_older_state_does_not_undo_what_a_newer_backup_holds(site, tmp_path):
    site.tokens |= {"newer": site.run("user", "token", "ann"), "cy": site.run("user", "add", "cy", "--role", "admin")}
    site.run("backup", tmp_path / "newer.zip")
    shutil.rmtree(site.data)
    site.run("restore", site.archive)
    site.run("restore", tmp_path / "newer.zip")
    assert site.working(site.tokens) == site.tokens.keys() - {"ann"}


def test_damaged_records_are_replaced_with_a_warning(site):
    (site.data / "records.db").write_bytes(b"junk" * 999)
    assert "repeat any revocation or erasure" in site.run("restore", site.archive)
    assert site.working(site.tokens) == site.tokens.keys()


def test_the_forecast_model_comes_back_and_replaces_no_other(site, tmp_path):
    model = tmp_path / "forecast.json"
    model.write_text("trained")
    site.environment["PULSEWARD_FORECAST_MODEL"] = str(model)
    site.run("backup", tmp_path / "with.zip")
    model.unlink()
    site.run("restore", tmp_path / "with.zip")
    assert model.read_text() == "trained"
    model.write_text("trained again")
    assert "set PULSEWARD_FORECAST_MODEL" in site.run("restore", tmp_path / "with.zip")
    assert (model.read_text(), (site.data / "models/forecast.json").read_text()) == ("trained again", "trained")


def test_a_waveform_comes_back_from_a_backup(site):
    sent = Segment("bed-7", 1_772_359_200_000, 250, np.arange(250, dtype=np.float32) / 8)
    beats = Beats(*np.zeros((3, 0), int), np.zeros(0, bool), np.zeros(0, int))
    with site.records() as connection:
        waveforms.save(connection, waveforms.rows_of(Heard(None, traced=[Traced([sent], [], beats)]), sent.ts))
    site.run("backup", later := site.archive.with_name("later.zip"))
    shutil.rmtree(site.data)
    site.run("restore", later)
    with site.records() as connection:
        assert list(waveforms.trace(connection, "bed-7", sent.ts, sent.ts + 1000).samples) == list(sent.samples)


def test_a_device_that_has_moved_since_the_backup_does_not_go_back(site):
    site.hear("bed-8")
    for name in ("scale", "cuff"):
        site.run("device", "add", "--name", name)
        site.run("device", "lend", name, "bed-7")
    site.archive.unlink()
    site.run("backup", site.archive)
    site.hear("newcomer")
    for name, patient in (("scale", "bed-8"), ("cuff", "newcomer")):
        site.run("device", "take-back", name)
        site.run("device", "lend", name, patient)
    assert "cuff was lent to newcomer, who is not in the backup" in site.run("restore", site.archive)
    assert site.run("device", "list") == "cuff\t\npatch\tbed-7\nscale\tbed-8"


def test_later_records_from_before_there_were_loans_still_revoke(site):
    site.run("device", "revoke", "patch")
    site.sql("DROP TABLE loans; ALTER TABLE devices DROP COLUMN moved_ts")
    assert "Device patch stays revoked." in site.run("restore", site.archive)
