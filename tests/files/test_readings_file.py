import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from pulseward.cli.main import app
from pulseward.cli.recording import load_recording
from pulseward.core.clock import iso
from pulseward.core.errors import UserError
from pulseward.core.vitals import COLUMN, NAMES
from pulseward.files.spreadsheet import inert

T = 1767225600


@pytest.fixture
def load(tmp_path):
    def load(text, *columns, patient=None):
        path = tmp_path / "ward.csv"
        path.write_text(text, "utf-8")
        return load_recording(path, list(columns), "UTC", None, patient)

    return load


def measured(readings):
    return [
        {name: value for name, value in zip(NAMES, row, strict=True) if not np.isnan(value)} for row in readings.values
    ]


def test_readings_are_sorted_stably_and_ids_stay_text(load, capsys):
    readings = load(f"patient,ts,hr\n007,{T + 1},70\nNA,{T},71\n7,{T},72\nidle,{T},\n")
    assert [readings.patients[who] for who in readings.who] == ["NA", "7", "007"]
    assert len(readings.patients) == 3
    assert readings.ts.tolist() == [T * 1000, T * 1000, T * 1000 + 1000]
    assert measured(readings) == [{"hr": 71}, {"hr": 72}, {"hr": 70}]
    assert capsys.readouterr().err == ""


def test_values_as_spreadsheets_write_them(load):
    readings = load(f"Patient;TS;Temp;SpO2;oxygen;acvpu;battery;event\np;{T};36,8;97 %;TRUE;v;0;Chest pain\n")
    assert measured(readings) == [{"temp": 36.8, "spo2": 97, "oxygen": 1, "acvpu": 2, "battery": 0, "event": 0}]
    assert not readings.gaps.any()


def test_an_empty_cell_is_absent_and_an_unusable_one_is_a_counted_gap(load, capsys):
    rows = "".join(f"p,{T},{hr},97,4\n" for hr in ("", "0", "n/a", "#DIV/0!", "900", "270"))
    readings = load("patient,ts,hr,spo2,bed\n" + rows)
    assert readings.gaps[:, COLUMN["hr"]].tolist() == [False, True, True, True, True, False]
    assert measured(readings) == [{"spo2": 97}] * 5 + [{"hr": 270, "spo2": 97}]
    assert capsys.readouterr().err.splitlines() == [
        "ward.csv: ignored columns: 'bed' (to use one, add --column NAME=HEADER)",
        "ward.csv: gaps, no signal: hr 2 (line 3: hr is '0')",
        "ward.csv: gaps, unreadable: hr 1 (line 5: hr is '#DIV/0!', not a number from 5 to 350 (/min))",
        "ward.csv: gaps, impossible: hr 1 (line 6: hr is '900', not a number from 5 to 350 (/min))",
    ]


def test_a_row_of_gaps_alone_is_kept(load):
    assert load(f"patient,ts,hr\np,{T},0\n").gaps.sum() == 1


def test_a_mapped_header_serves_only_the_name_it_is_given(load):
    readings = load(f"Id,Time,hr,resp\np,{T},1,72\n", "patient=id", "ts=Time", "HR=resp")
    assert measured(readings) == [{"hr": 72}]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (
            f"Id,ts,hr\np,{T},70\n",
            [],
            "ward.csv: has no patient column .*'Id'.* --patient ID .* --column patient=HEADER",
        ),
        (f"patient,ts,value\np,{T},70\n", [], "no column for a vital"),
        (f"patient,ts,hr,HR\np,{T},70,71\n", [], "2 columns are called 'hr'"),
        (f"patient,ts,hr\np,{T},[71]\np,{T},0\n", [], r"no value that can be used \(line 2: hr is '\[71\]'"),
        (f"patient,ts,spo2\np,{T},0.97\n", [], "no value that can be used .*'0.97', not a number from 20"),
        ("patient,Date,Time,Half,hr\np,2026-03-01,8:00,PM,70\np,2026-03-01,9:00,,70\n", [], "line 3: 'Half' is empty"),
        ("patient,Date,Time,hr\np,2026-03-01,00:32:10,70\np,2026-03-02,1:05:00,70\n", [], "duration.*time=Time"),
        (f"patient,ts,Temperature\np,{T},21.5\n", [], "21.5 °C may be a room's"),
        (f"patient,ts,weight,unit\np,{T},150,jin\n", [], "the column 'unit' has 'jin', and weight cannot be in"),
        ("patient,Date,Time,hr\np,2026-01-31,08:00,70\np,2026-01-31,,70\n", [], "line 3: 'Time' is empty"),
        ("patient,Date,Time,hr\np,2026-01-31,morning,70\n", [], "line 2: ts '2026-01-31 morning' is not a time"),
        ("patient,Date,Time,hr\np,46052,08:12,70\n", [], "looks like a spreadsheet's day number"),
        ("patient,Time,hr\np,08:00,70\n", [], "line 2: ts '08:00' is not a time"),
        ("patient,hr\np,70\n", [], "has no ts column"),
        ("patient,ts,hr\n", [], "has no readings"),
        (f"patient,ts,hr\np,{T},\n", [], "has no readings"),
        (f"patient,ts,hr\n\np,{T},70\nAnn Lee,{T},70\n", [], "line 4: patient id 'Ann Lee'"),
        (f"patient,ts,hr\np,{T},70\n,{T},70\n", [], "line 3: patient is empty"),
        (f"patient,ts,hr\np,{T},70\nTotal,,70\n", [], "line 3: ts is empty"),
        (f"patient,ts,hr\np,{T},70\n", ["hr=Value"], "no column is called 'Value'"),
        (f"patient,ts,hr\np,{T},70\n", ["Value=hr"], "before the = put one of"),
        (f"patient,ts,hr\np,{T},70\n", ["hr"], "give NAME=HEADER"),
        (f"patient,ts,hr\np,{T},70\n", ["hr=a", "hr=b"], "two headers"),
        (f"patient,ts,hr\np,{T},70\n", ["sbp=hr", "dbp=hr"], "one header to two names"),
    ],
)
def test_errors_are_one_line_with_cause_and_remedy(load, text, columns, message):
    with pytest.raises(UserError, match=message) as error:
        load(text, *columns)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("headers", "cells", "columns", "values"),
    [
        ("Weight (lb)", "165.2", [], {"weight": 74.933}),
        ("weight_lbs,Temp °F", "165.2,99.1", [], {"weight": 74.933, "temp": 37.278}),
        ("Weight (lb)", "165.2", ["weight=Weight (lb)"], {"weight": 74.933}),
        ("Gewicht [lb]", "165.2", ["weight=gewicht [lb]"], {"weight": 74.933}),
        ("massLbs", "165.2", ["weight=massLbs"], {"weight": 74.933}),
        ("weight,temp", '"165,2 lb",99.1℉', [], {"weight": 74.933, "temp": 37.278}),
        ("Weight (lb)", "75 kg", [], {"weight": 75}),
        ("weight,hr,Unit", "165.2,72,lb", [], {"weight": 74.933, "hr": 72}),
        ("Value,Einheit", "165.2,lb", ["weight=Value", "unit=Einheit"], {"weight": 74.933}),
        ("weight,Weight Unit,temp,temp_unit", "165.2,lbs,99.1,F", [], {"weight": 74.933, "temp": 37.278}),
        ("weight,temp", "165.2,99.1", [], {"weight": 165.2, "temp": 37.278}),
        ("Weight (kg),Weight Unit", "81.6,lb", [], {"weight": 81.6}),
        ("hr,temp,unit", "72,37,ICU", [], {"hr": 72, "temp": 37}),
        ("weight,unit", "80,ICU", [], {"weight": 80}),
        ("hr,Temperature", "72,21.5", [], {"hr": 72}),
        ("Temperature", "28", ["temp=Temperature"], {"temp": 28}),
        ("hr,Temp (°C)", "72,99.1", [], {"hr": 72}),
        ("Pulse,HR,hr_min,SpO2 1,Temp (room)", "70,72,50,97,22", [], {"hr": 72}),
        ("hr,SYS,DIA", "72,70,120", [], {"hr": 72}),
    ],
)
def test_names_and_units(load, headers, cells, columns, values):
    assert measured(load(f"patient,ts,{headers}\np,{T},{cells}\n", *columns)) == [values]


def test_each_row_takes_the_first_of_a_vitals_columns_that_has_a_measurement(load, capsys):
    rows = "".join(f"p,{T},{cells}\n" for cells in ("70,72", "70,", "70,0", "0,", ",?"))
    readings = load("patient,ts,Pulse,HR\n" + rows)
    assert measured(readings) == [{"hr": 72}, {"hr": 70}, {"hr": 70}, {}, {}]
    assert capsys.readouterr().err == "ward.csv: gaps, no signal: hr 2 (line 5: hr is '0')\n"


def test_the_small_hours_are_read_once_the_column_is_named(load):
    assert load("patient,Date,Time,hr\np,2026-01-01,00:01,70\n", "time=Time").ts.tolist() == [(T + 60) * 1000]


def test_a_date_of_eight_digits_is_its_midnight(load):
    assert load("patient,ts,hr\np,20260101,70\n").ts.tolist() == [T * 1000]


def test_each_row_has_its_own_unit(load, capsys):
    readings = load("patient,ts,weight,unit\n" + "".join(f"p,{T},80,{unit}\n" for unit in ("lb", "kg", "", "jin")))
    assert measured(readings) == [{"weight": 36.287}, {"weight": 80}, {"weight": 80}, {}]
    assert capsys.readouterr().err.startswith("ward.csv: gaps, unreadable: weight 1 (line 5: the column 'unit' has")


@pytest.mark.parametrize(
    ("headers", "morning", "evening", "columns"),
    [
        ("Date,Time", "2026-01-31,08:12", "2026-01-31,20:30", []),
        ("Time,Date", "8:12 AM,Jan 31 2026", "8:30 PM,Jan 31 2026", []),
        ("Date,Time", "2026-01-31 00:00:00,08:12:00", "2026-01-31 00:00:00,20:30:00", []),
        ("Date,Time", "31.01.2026,08:12", "31.01.2026,20:30", ["ts=Date"]),
        ("Date,Time", "1/31/2026,08:12", "1/31/2026,20:30", ["ts=Time"]),
        ("Tag,Zeit", "31.01.2026,08:12", "31.01.2026,20:30", ["date=Tag", "time=Zeit"]),
        ("Date,Time", "2026-01-31,2026-01-31 08:12", "2026-01-31,2026-01-31 20:30", []),
        ("Date,Time,AM/PM", "2026-01-31,8:12,AM", "2026-01-31,8:30,PM", []),
        ("ts,Period", "2026-01-31 8:12,a.m.", "2026-01-31 08:30,p.m.", []),
        ("ts,Shift", "2026-01-31 8:12,PM", "2026-01-31 20:30,AM", []),
        ("Date,Time,Start Time", "2026-01-31,00:32:10,08:12", "2026-01-31,00:45:00,20:30", []),
        ("Date,Time", "20260131,08:12", "20260131,20:30", []),
        ("ts,time", "1769847120,09:00", "1769891400,09:00", []),
    ],
)
def test_date_and_time_in_columns_of_their_own(load, headers, morning, evening, columns):
    readings = load(f"patient,{headers},hr\np,{evening},71\np,{morning},70\n", *columns)
    assert [iso(ts)[:16] for ts in readings.ts.tolist()] == ["2026-01-31T08:12", "2026-01-31T20:30"]


CUFF = {"hr": 61, "sbp": 128, "dbp": 82}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Date,Time,Systolic (mmHg),Diastolic (mmHg),Pulse (bpm),Notes\nJan 31 2026,08:12,128,82,61,-\n", CUFF),
        ("Measurement Date,Time Zone,SYS(mmHg),DIA(mmHg),Pulse(bpm)\n2026/01/31 08:12,UTC,128,82,61\n", CUFF),
        ("Patient;Date;Time;SYS;DIA;Pulse\nAnn Lee;31.01.2026;08:12;128;82;61\n", CUFF),
        ('Date,today\n\nDate,"Weight (lb)","Fat mass (lb)"\n"2026-01-31 08:12:00",165.2,40\n', {"weight": 74.933}),
        ('Time of Measurement,Weight(kg),BMI\n"Jan 31, 2026 8:12:00 AM",75,24\n', {"weight": 75}),
        ("Date/Time,Heart Rate [Min] (count/min),Heart Rate [Avg] (count/min)\n2026-01-31 08:12,50,61\n", {"hr": 61}),
    ],
)
def test_one_persons_export(load, text, values):
    readings = load(text, patient="ann")
    assert (readings.patients, iso(int(readings.ts[0]))[:16]) == (["ann"], "2026-01-31T08:12")
    assert measured(readings) == [values]
    with pytest.raises(UserError, match="--patient"):
        load(text)


def test_several_patients_are_never_made_one(load):
    with pytest.raises(UserError, match="has several patients"):
        load(f"patient,ts,hr\np,{T},70\nq,{T},71\n", patient="p")


def test_an_id_that_was_exported_as_inert_text_reads_back(load):
    readings = load(f"patient,ts,hr\n{inert('-A1')},{T},70\n-A1,{T + 1},71\n")
    assert (readings.patients, readings.who.tolist()) == (["-A1"], [0, 0])


def test_backtest_takes_one_persons_export(tmp_path):
    (tmp_path / "scale.csv").write_text("Date,Time,Weight (lb)\n2026-01-31,08:12,165.2\n")
    options = ["--out", str(tmp_path), "--patient", "-A1", "--timezone", "UTC"]
    assert CliRunner().invoke(app, ["backtest", str(tmp_path / "scale.csv"), *options]).exit_code == 0
    assert measured(load_recording(tmp_path / "readings.csv", None, None, None)) == [{"weight": 74.933}]


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"none\.csv: cannot be opened"):
        load_recording(tmp_path / "none.csv", None, None, None)


def test_the_options_load_without_the_heavy_libraries():
    check = "import sys, pulseward.cli.recording; assert not {'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_fitbit_export(public_data, capsys):
    columns = ["patient=Id", "ts=Time", "hr=Value"]
    readings = load_recording(public_data / "vitals/fitbit_export.csv", columns, "America/Chicago", None)
    assert len(readings) == 8418
    assert iso(int(readings.ts[0])).startswith("2016-04-01T12:54")
    assert "dates read as month/day/year" in capsys.readouterr().err


def test_the_icu_stays(public_data):
    readings = load_recording(public_data / "vitals/icu_hourly.csv.gz", None, None, None)
    assert (len(readings), len(readings.patients)) == (732_877, 20_335)
    assert (np.diff(readings.ts) >= 0).all()


@pytest.mark.parametrize("command", ["train-forecast", "train-imputer"])
def test_training_takes_the_options_that_its_errors_name(tmp_path, command):
    (tmp_path / "watch.csv").write_text("When,hr\n01/02/2026 08:12,70\n")
    options = ["--patient", "ann", "--column", "ts=When", "--timezone", "UTC", "--dates", "dmy", "--hold-out", "1"]
    failure = CliRunner().invoke(app, [command, str(tmp_path / "watch.csv"), *options]).exception
    assert "leaves none of the 1 patients" in str(failure)
