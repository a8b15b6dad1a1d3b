"""Mutates good payloads of each format for a while: `python tests/fuzz_decoders.py SECONDS [SEED]`."""

import json
import random
import sys
import time

from spellings import NOW, SPELLINGS, bundle, observation

from pulseward.core.vitals import VITALS
from pulseward.engine.batch import Batch
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message

READING = {"hr": 72, "spo2": 97, "sbp": 122, "dbp": 78, "temp": 36.8}
PANEL = observation("85353-1", hasMember=[{"reference": "#a"}], contained=[observation("8867-4", 72, "/min", id="a")])
SEEDS = [
    *(spell(READING, NOW) for spell in SPELLINGS),
    bundle(bundle(PANEL), observation("14647-2", 6.5, "mmol/L"), observation("14771-0", 7, "mmol/L", when="2026-02")),
    {"timestamp": 48211, "time": "09:00", "Pulse": "72 bpm", "temp_f": 99.1, "weight": 165.2, "unit": "lb"},
    [{"bn": "patients/p/", "bt": -5, "bv": 1, "bver": 10, "n": "hr", "v": 1, "u": "1/s"}, {"n": "worn", "vb": True}],
]
ODD = [None, True, 0, -1, 1e308, -1e308, 10**400, float("nan"), float("inf"), "", "\ud800", "\0", "#a", "%", [], {}]
ODD_KEYS = ["ts", "values", "n", "bt", "bv", "vs", "b_", "\ud800", "entry", "contained", "component", "p", "device"]


def places(document):
    for key in document if isinstance(document, dict) else range(len(document)) if isinstance(document, list) else ():
        yield document, key
        yield from places(document[key])


def mutant(chance, seeds=SEEDS):
    document = json.loads(json.dumps(chance.choice(seeds)))
    for _ in range(chance.randint(1, 3)):
        if found := list(places(document)):
            (parent, key), (donor, part) = chance.choices(found, k=2)
            value = json.loads(json.dumps(chance.choice([*ODD, *[donor[part]] * 6])))
            if chance.random() < 0.2:
                del parent[key]
            else:
                parent[chance.choice(ODD_KEYS) if isinstance(parent, dict) and chance.random() < 0.3 else key] = value
    payload = bytearray(json.dumps(document).encode())
    if chance.random() < 0.15:
        start = chance.randrange(len(payload))
        payload[start : start + chance.randint(0, 3)] = chance.randbytes(chance.randint(0, 2))
    return bytes(payload)


def check(payload, retain=False):
    """It is used or refused, and what comes of it can be stored."""
    decoded = Decoder().decode([Message("patients/p/vitals", payload, retain)], NOW)
    assert len(decoded.readings) or decoded.updates or decoded.refusals
    assert all(refusal.detail.encode() and "\0" not in refusal.detail for refusal in decoded.refusals)
    assert {*decoded.readings.patients, *(update.patient for update in decoded.updates)} <= {"p"}
    for vital, values in zip(VITALS, decoded.readings.values.T, strict=True):
        assert not ((values < vital.lowest) | (values > vital.highest)).any()
    Batch.unpack(Batch.at(NOW, 1, decoded.readings, decoded.updates).pack())


def fuzz(seconds, seed=0):
    """Returns how many payloads were tried."""
    chance, deadline, tried = random.Random(seed), time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        payload, tried = mutant(chance), tried + 1
        try:
            check(payload, retain=chance.random() < 0.1)
        except Exception as error:
            error.add_note(f"the payload was {payload!r}")
            raise
    return tried


if __name__ == "__main__":
    print(f"{fuzz(*map(float, sys.argv[1:] or [60])):,} payloads were each used or refused.")
