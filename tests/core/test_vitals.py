"""What every vital must do. A new entry in the table is held to all of it."""

import json
import math

import numpy as np
import pytest
from spellings import NOW, observation

from pulseward.alerts.limits import DEFAULT_LIMITS
from pulseward.api.fhir import resources, search
from pulseward.core.clinical import ClinicalRecord
from pulseward.core.units import folded, unit_called
from pulseward.core.vital_spellings import TIME_NAMES, read_label
from pulseward.core.vitals import COLUMN, CONTINUOUS, NAMES, VITALS, Choice, Flag
from pulseward.engine.batch import Batch
from pulseward.files.readings_file import read_recording
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.formats.codes import LOINC, QUANTITY_OF, VITAL_OF_MDC
from pulseward.ingest.source import Message
from pulseward.store.series.interface import MEASUREMENTS

STORED = ("hr", "spo2", "resp", "sbp", "dbp", "temp", "weight", "oxygen", "acvpu", "active", "worn", "battery", "event")


def each(vitals):
    return pytest.mark.parametrize("vital", vitals, ids=lambda vital: vital.name)


every_vital = each(VITALS)
with_units = each([vital for vital in VITALS if vital.units])
with_a_code = each([vital for vital in VITALS if vital.loinc])


def samples(vital):
    if isinstance(vital, Choice):
        return list(range(len(vital.words)))
    return [0, 1] if isinstance(vital, Flag) else [vital.lowest, middle(vital), vital.highest]


def middle(vital):
    return round((vital.lowest + 3 * vital.highest) / 4, vital.decimals)


def in_unit(value, unit):
    return value / unit.factor + unit.zero


def received(document):
    decoded = Decoder().decode([Message("patients/p/vitals", json.dumps(document).encode())], NOW)
    assert not decoded.refusals
    return decoded.readings


def from_file(folder, header, cell):
    (folder / "ward.csv").write_text(f"patient,ts,{header}\np,{NOW},{cell}\n", "utf-8")
    return read_recording(folder / "ward.csv").readings


def measured(readings):
    (row,) = readings.values.tolist()
    return {name: value for name, value in zip(NAMES, row, strict=True) if not math.isnan(value)}


def test_the_columns_that_stored_data_and_models_rely_on_keep_their_places():
    assert NAMES[: len(STORED)] == STORED
    assert VITALS[: len(CONTINUOUS)] == CONTINUOUS


@every_vital
def test_its_name_means_nothing_else(vital):
    fields = [field for fields in MEASUREMENTS.values() for field in fields]
    assert [*fields, *ClinicalRecord.model_fields, *TIME_NAMES, "patient", "device"].count(vital.name) == 1
    assert vital.name.isidentifier()


@every_vital
def test_each_of_its_names_leads_to_it_in_each_unit(vital):
    for name in (vital.name, *vital.aliases):
        assert read_label(name) == (vital, None, name)
        for unit in vital.units:
            assert all(read_label(f"{name} ({spelling})")[:2] == (vital, unit) for spelling in unit.spellings)


@every_vital
def test_each_of_its_codes_leads_to_it(vital):
    assert vital.loinc or not vital.other_loinc
    assert all(QUANTITY_OF[code] == vital.name for code in (vital.loinc, *vital.other_loinc) if code)
    assert all(VITAL_OF_MDC[str(code)] == vital.name for code in vital.mdc)


@with_units
def test_its_own_unit_comes_first(vital):
    own = vital.units[0]
    assert (unit_called(vital.unit, vital.units), own.factor, own.zero) == (own, 1, 0)
    assert all(folded(spelling) == spelling for unit in vital.units for spelling in unit.spellings)


@with_units
def test_each_unit_converts_in_a_message_and_a_file(vital, tmp_path):
    expected = pytest.approx({vital.name: middle(vital)})
    for unit in (unit for unit in vital.units if unit.spellings):
        number, spelling = in_unit(middle(vital), unit), unit.spellings[0]
        assert measured(received({vital.name: f"{number} {spelling}"})) == expected
        assert measured(from_file(tmp_path, f"{vital.name} ({spelling})", number)) == expected


@every_vital
def test_a_value_survives_a_message_a_file_and_the_log(vital, tmp_path):
    for value in samples(vital):
        readings = received({vital.name: vital.spell(value)})
        logged = Batch.unpack(Batch.at(NOW, 1, readings).pack()).readings
        filed = from_file(tmp_path, vital.name, vital.spell(value))
        assert measured(readings) == measured(logged) == measured(filed) == {vital.name: value}


@every_vital
def test_a_null_stays_a_gap_in_the_log(vital):
    logged = Batch.unpack(Batch.at(NOW, 1, received({vital.name: None})).pack()).readings
    assert (measured(logged), np.flatnonzero(logged.gaps).tolist()) == ({}, [COLUMN[vital.name]])


@with_a_code
def test_fhir_takes_each_code_in_each_unit(vital):
    for code in (vital.loinc, *vital.other_loinc):
        for unit in vital.units:
            sent = observation(code, in_unit(middle(vital), unit), unit.ucum)
            assert measured(received(sent)) == pytest.approx({vital.name: middle(vital)})


@with_a_code
def test_its_code_does_not_keep_a_fasting_test_from_the_record(vital):
    sent = observation(vital.loinc, 130, "mg/dL")
    sent["code"]["coding"].append({"system": LOINC, "code": "1558-6"})
    (update,) = Decoder().decode([Message("patients/p/vitals", json.dumps(sent).encode())], NOW).updates
    assert update.fields == {"high_fasting_glucose": True}


@with_a_code
def test_the_observation_found_by_its_code_can_be_sent_back(vital):
    (kind,) = search.kinds_of([vital.loinc])
    values = dict.fromkeys(NAMES, math.nan) | {vital.name: middle(vital)}
    assert measured(received(resources.observation("p", kind, NOW, values))) == {vital.name: middle(vital)}


@every_vital
def test_its_limits_can_be_breached_and_are_sensible_as_they_ship(vital):
    for limit in (limit for limit in DEFAULT_LIMITS if limit.signal == vital.name):
        lowest, highest = limit.sensible
        assert vital.lowest < lowest <= limit.threshold <= highest < vital.highest
