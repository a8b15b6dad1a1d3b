import csv
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from pulseward.cli.main import app
from pulseward.core.errors import UserError
from pulseward.core.rhythm import Segment
from pulseward.engine.rhythm.findings import Findings, Record
from pulseward.engine.rhythm.paper import strip
from pulseward.models.rhythm.training import intervals_training, spot_training, waveform_training


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Three minutes with VT and of sinus rhythm, and half a minute of AF."""
    folder = tmp_path_factory.mktemp("records")
    quiet = ["simulate", "--no-faults", "--episode-rate", 0, "--patients", 2, "--patches", 2]
    run(*quiet, "--duration", "3m", "--episode", "sim-001:vt:1m:20s", "--out", folder / "long.csv")
    run(*quiet, "--duration", "31s", "--episode", "sim-001:af:0s:1m", "--out", folder / "short.csv")
    return [folder / f"{name}.hea" for name in ("long-ecg/sim-001", "short-ecg/sim-001", "long-ecg/sim-002")]


def test_each_recording_has_a_row_and_a_bad_one_is_named(records, tmp_path):
    (tmp_path / "bad.edf").write_text("nothing of the kind")
    result = run("ecg", records[0], tmp_path / "bad.edf", *records[1:])
    vt, af, sinus = csv.DictReader(result.stdout.splitlines())
    assert [(row["record"], row["rhythm"]) for row in (vt, af, sinus)] == [
        ("sim-001", "vt"),
        ("sim-001", "af"),
        ("sim-002", "sinus"),
    ]
    assert int(vt["highest_rate"]) > 170
    assert (sinus["af_burden"], sinus["pauses"], sinus["confidence"]) == ("0.0", "0", "")
    assert (result.exit_code, "bad.edf: is damaged" in result.stderr) == (1, True)


def test_records_of_one_name_each_get_a_report(records, tmp_path):
    assert run("ecg", *records, "--report", tmp_path / "new").exit_code == 0
    pages = {page.stem: page.read_text() for page in (tmp_path / "new").iterdir()}
    assert set(pages) == {"sim-001", "sim-001-2", "sim-002"}
    assert re.search(r"Ventricular tachycardia for \d\d s</b>, at 2025-01-01 00:01:0", pages["sim-001"])
    assert pages["sim-001-2"].count('class="strip"') == 5
    with pytest.raises(UserError, match="give --report a folder"):
        run("ecg", *records, "--report", tmp_path / "one.html")


def test_a_name_stays_text(records, tmp_path):
    (named := records[1].with_name("=1<b>.hea")).write_text(records[1].read_text())
    assert "\n'=1<b>,af," in run("ecg", named, "--report", tmp_path / "r.html").stdout
    assert "<h1>ECG report: =1&lt;b&gt;</h1>" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("count", "value"), [(1, 0), (2500, 0), (50_000, 0), (2500, -32768), (50_000, -32768)])
def test_a_recording_with_no_signal_is_unreadable(tmp_path, count, value):
    np.full(count, value, "<i2").tofile(tmp_path / "r.dat")
    (tmp_path / "r.hea").write_text(f"r 1 250 {count}\nr.dat 16\n")
    assert "\nr,unreadable," in run("ecg", tmp_path / "r.hea", "--report", tmp_path / "r.html").stdout
    assert not re.search(r"\bnan\b", (tmp_path / "r.html").read_text())


def test_paper_has_25_mm_to_the_second_and_10_to_the_millivolt():
    samples = np.full(500, np.nan, np.float32)
    samples[[0, 250]] = 0, 1
    drawn = strip(Findings(Record("r", [Segment("r", 0, 250, samples)]), [], *np.empty((3, 0))), 0)
    assert 'width="185mm" height="25mm" viewBox="0 0 185 25"' in drawn
    assert 'M10.00 20.00M35.00 10.00"' in drawn


def test_training_names_the_sets_that_are_missing(tmp_path):
    with pytest.raises(UserError, match="no records in mitdb, afdb"):
        run("train-rhythm", tmp_path, "--out", tmp_path / "models")


def test_training_writes_each_model_before_it_fits_the_next(tmp_path, monkeypatch):
    for name in ("mitdb", "afdb", "nsrdb", "vfdb", "icu_alarms", "spots"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "r.hea").touch()
    for training in (waveform_training, intervals_training, spot_training):
        monkeypatch.setattr(training, "train", lambda folder, _: sorted(each.stem for each in folder.glob("*.json")))
    run("train-rhythm", tmp_path, "--out", tmp_path)
    written = [(tmp_path / f"{name}.json").read_text() for name in ("waveform", "intervals", "spot")]
    assert written == ["[]\n", '["waveform"]\n', '["intervals","waveform"]\n']
