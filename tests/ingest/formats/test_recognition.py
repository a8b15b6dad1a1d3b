"""What every format must do."""

import json
import random

import fuzz_decoders
import pytest

from pulseward.core.vitals import COLUMN
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.formats.recognition import FORMATS
from pulseward.ingest.source import Message

NEW_YEAR = 1_767_225_600_000
pytestmark = pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.__name__.rpartition(".")[2])


def test_its_example_is_read_and_no_other_format_claims_it(form):
    decoded = Decoder().decode([Message("patients/bed-7/vitals", form.EXAMPLE.encode())], NEW_YEAR + 1000)
    readings, document = decoded.readings, json.loads(form.EXAMPLE)
    assert (decoded.refusals, readings.patients, readings.ts.tolist()) == ([], ["bed-7"], [NEW_YEAR])
    assert readings.values[0, COLUMN["hr"]] == 72
    entry = document[0] if isinstance(document, list) else document
    assert [each for each in FORMATS if each.recognises(entry)] == [form]


def test_a_damaged_payload_is_used_or_refused_and_reaches_no_other_patient(form):
    chance, seeds = random.Random(0), [json.loads(form.EXAMPLE), json.loads(form.EXAMPLE.replace("bed-7", "p"))]
    for _ in range(300):
        fuzz_decoders.check(fuzz_decoders.mutant(chance, seeds))
