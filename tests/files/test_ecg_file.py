from datetime import date, time
from pathlib import Path

import edfio
import numpy as np
import pytest

from pulseward.core.clock import HOUR, parse_ts
from pulseward.core.errors import UserError
from pulseward.files.ecg_file import UNDATED, is_ecg_file, read_ecg

WAVE = np.sin(np.arange(1000) / 10)
COUNTS = np.round(1000 * WAVE).astype("<i2")


def wfdb_record(folder, first="r 1 250 1000", signals=("1000/mV 16 0 0 0 0 II",), counts=COUNTS, name="r.hea"):
    (folder / name).write_text("\n".join([first, *(f"r.dat 16 {signal}" for signal in signals)]) + "\n")
    counts.tofile(folder / "r.dat")
    return folder / name


def edf_file(folder, label="ECG II", unit="uV", **header):
    signals = [
        edfio.EdfSignal(np.arange(4.0), 1, label="SpO2", physical_dimension="%"),
        edfio.EdfSignal(1000 * WAVE, 250, label=label, physical_dimension=unit),
    ]
    edfio.Edf(signals, **header).write(folder / "r.edf")
    return folder / "r.edf"


def test_a_record_is_known_by_its_suffix():
    assert [is_ecg_file(Path(name)) for name in ("a.hea", "a.EDF", "a.csv", "a.dat")] == [True, True, False, False]


@pytest.mark.parametrize("gain", ["1000/mV", "1/uV", "1000000/V", "1000"])
def test_samples_are_in_millivolts(tmp_path, gain):
    [segment] = read_ecg(wfdb_record(tmp_path, signals=[f"{gain} 16 0 0 0 0 II"]))
    assert segment[:3] == ("r", UNDATED, 250)
    assert segment.samples.dtype == np.float32
    assert segment.samples == pytest.approx(WAVE, abs=1e-3)


def test_an_invalid_sample_is_lost(tmp_path):
    [segment] = read_ecg(wfdb_record(tmp_path, counts=np.where(np.arange(1000) == 7, -32768, COUNTS).astype("<i2")))
    assert np.flatnonzero(np.isnan(segment.samples)).tolist() == [7]


def test_the_first_ecg_lead_is_read_unless_another_is_named(tmp_path):
    signals = [f"1000/{unit} 16 0 0 0 0 {name}" for unit, name in [("mV", "RESP"), ("mV", "V5"), ("mV", "aVR")]]
    path = wfdb_record(tmp_path, "r 3 250 1000", signals, np.tile(np.array([1000, 2000, 3000], "<i2"), 1000))
    assert [read_ecg(path, lead=lead)[0].samples[0] for lead in (None, "avr")] == [2, 3]
    with pytest.raises(UserError, match=r"no lead 'II'.*V5"):
        read_ecg(path, lead="II")


def test_a_lead_with_several_samples_in_a_frame_keeps_them_all(tmp_path):
    path = wfdb_record(tmp_path, "r 1 62.5 250")
    path.write_text(path.read_text().replace("r.dat 16", "r.dat 16x4"))
    [segment] = read_ecg(path)
    assert (segment.hz, len(segment.samples)) == (250, 1000)


def test_a_date_is_in_utc_unless_a_zone_is_named(tmp_path):
    path, noon = wfdb_record(tmp_path, "r 1 250 1000 12:00:00 02/01/2024"), parse_ts("2024-01-02T12:00Z")
    assert [read_ecg(path, timezone=zone)[0].ts for zone in (None, "Europe/Paris")] == [noon, noon - HOUR]
    assert read_ecg(wfdb_record(tmp_path, "r 1 250 1000 12:00:00"))[0].ts == UNDATED


@pytest.mark.parametrize(("name", "patient"), [("Mrs Å.1.hea", "Mrs___1"), ("R.HEA", "R"), ("r [2].hea", "r__2_")])
def test_the_name_becomes_a_patient_id(tmp_path, name, patient):
    path = wfdb_record(tmp_path, name=name)
    assert [read_ecg(path, given)[0].patient for given in (None, "p1")] == [patient, "p1"]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"first": "r 1 100 1000"}, "sampled at 100 Hz"),
        ({"first": "r 1 2000 1000"}, "sampled at 2000 Hz"),
        ({"first": "r 1 250 5000"}, "cut short"),
        ({"first": "r 1 250 0"}, "no samples"),
        ({"first": "r 1 250", "counts": COUNTS[:0]}, "no samples|cut short"),
        ({"first": "r 0 250 0", "signals": []}, "no signals"),
        ({"first": "<html>"}, "damaged"),
        ({"signals": ["10/mmHg 16 0 0 0 0 ABP"]}, "no ECG lead.*ABP"),
        ({"signals": ["10/NU 16 0 0 0 0 II"]}, "samples in 'NU'"),
    ],
)
def test_a_bad_record_is_refused_by_name(tmp_path, record, cause):
    with pytest.raises(UserError, match=rf"r\.hea: .*({cause})"):
        read_ecg(wfdb_record(tmp_path, **record))


def test_a_missing_or_empty_file_is_named(tmp_path):
    path = wfdb_record(tmp_path)
    (tmp_path / "r.dat").unlink()
    (tmp_path / "empty.edf").touch()
    for name, cause in {path.name: "'r.dat', which is missing", "empty.edf": "is empty", "no.hea": "No such"}.items():
        with pytest.raises(UserError, match=cause):
            read_ecg(tmp_path / name)


def test_edf_gives_its_ecg_lead_and_its_date(tmp_path):
    [segment] = read_ecg(edf_file(tmp_path))
    assert segment[:3] == ("r", UNDATED, 250)
    assert segment.samples == pytest.approx(WAVE, abs=1e-3)
    dated = edf_file(tmp_path, recording=edfio.Recording(startdate=date(2024, 1, 2)), starttime=time(12))
    assert read_ecg(dated)[0].ts == parse_ts("2024-01-02T12:00Z")


def test_a_break_in_edf_starts_another_segment(tmp_path):
    path = edf_file(tmp_path, annotations=[])
    whole = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(whole.replace(b"+2\x14\x14", b"+7\x14\x14").replace(b"+3\x14\x14", b"+8\x14\x14"))
    assert [(each.ts - UNDATED, len(each.samples)) for each in read_ecg(path)] == [(0, 500), (7000, 500)]


@pytest.mark.parametrize(("kept", "cause"), [(-100, "cut short, at 3 of 4"), (300, "damaged"), (9, "damaged")])
def test_part_of_an_edf_file_is_refused(tmp_path, kept, cause):
    path = edf_file(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=cause):
        read_ecg(path)
