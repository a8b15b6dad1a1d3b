"""Refuses new patient ids past a limit, so that a faulty publisher cannot exhaust the memory."""

import math
import time
from dataclasses import replace

import numpy as np

from pulseward.core.errors import Refusal, Refused
from pulseward.core.states import States
from pulseward.ingest.decoding import Decoded

_SHOWN_FOR = 30.0
_NAMED = 5
"""Of one batch. A flood must not fill the disk with refusals instead."""


class PatientLimit:
    """People may enrol past it, so that a flood cannot keep a real patient out."""

    def __init__(self, states: States, most: int) -> None:
        self._states, self._most, self._refused_at = states, most, -math.inf
        self._said = (
            f"new patient ids are refused, since {most:,} are known; enrol the patient, erase those that a faulty"
            " publisher made, or raise PULSEWARD_MAX_PATIENTS"
        )

    @property
    def problem(self) -> str | None:
        return self._said if time.monotonic() - self._refused_at < _SHOWN_FOR else None

    def sift(self, decoded: Decoded, now: int) -> tuple[Decoded, list[Refusal]]:
        readings, room = decoded.readings, max(self._most - self._states.patient_count, 0)
        if len(readings.patients) + len(decoded.updates) + len(decoded.segments) <= room:
            return decoded, []
        topics = {each.patient: "clinical" for each in decoded.updates} | dict.fromkeys(readings.patients, "vitals")
        topics |= {each.patient: "ecg" for each in decoded.segments}
        if not (refused := [patient for patient in topics if patient not in self._states][room:]):
            return decoded, []
        self._refused_at, out, why = time.monotonic(), set(refused), Refused("too_many_patients", self._said)
        is_kept = np.array([patient not in out for patient in readings.patients], bool)[readings.who]
        updates = [each for each in decoded.updates if each.patient not in out]
        segments = [each for each in decoded.segments if each.patient not in out]
        refusals = [Refusal.of(now, f"patients/{patient}/{topics[patient]}", b"", why) for patient in refused[:_NAMED]]
        return replace(decoded, readings=readings.take(is_kept), updates=updates, segments=segments), refusals
