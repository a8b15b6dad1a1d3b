"""The ECG in a FHIR Observation, as segments."""

import math

import numpy as np

from pulseward.core import clock
from pulseward.core.columns import Floats
from pulseward.core.errors import Refused, quoted
from pulseward.core.rhythm import HIGHEST_HZ, LONGEST_SEGMENT, LOWEST_HZ, Segment
from pulseward.ingest.formats.codes import ECG_LEADS, ECG_STUDY, HANDHELD, UCUM
from pulseward.ingest.formats.ecg import segment_of
from pulseward.ingest.formats.fhir_elements import Coding, Component, Observation, SampledData

_PER_MV = {"mV": 1.0, "uV": 1000.0, "V": 0.001}
_NOT_MEASURED = frozenset("ELU")
"""An error, and below or above the limit of detection."""


def first_lead(observation: Observation) -> SampledData | None:
    leads = (part.value_sampled_data for part in (observation, *observation.component) if is_ecg(part))
    return next(filter(None, leads), None)


def is_ecg(part: Component) -> bool:
    return ECG_STUDY in part.code.loinc or not ECG_LEADS.isdisjoint(part.code.mdc)


def segments_of(patient: str, ts: int, observation: Observation, lead: SampledData) -> list[Segment]:
    """An Observation may be longer than a segment may, and is then cut. A handheld recording is judged whole."""
    origin, (shortest, longest) = lead.origin, (1000 / HIGHEST_HZ, 1000 / LOWEST_HZ)
    if not shortest <= lead.period <= longest:
        raise Refused("bad_rate", f"the ECG's period is {lead.period:g} ms, but must be {shortest:g} to {longest:g}")
    if origin.code not in _PER_MV or origin.system not in (None, UCUM):
        raise Refused("unknown_unit", f"the ECG's origin needs a UCUM `code`, one of {', '.join(_PER_MV)}")
    if origin.value is None or not (math.isfinite(origin.value) and 0 < abs(lead.factor) < math.inf):
        raise Refused("bad_value", "the ECG needs an origin with a value, and a factor other than 0")
    with np.errstate(over="ignore"):
        values = origin.value + lead.factor * _points(lead)
    # Rounded, so that the period of 360 Hz gives 360 again.
    hz, per_mv = round(1000 / lead.period, 6), _PER_MV[origin.code]
    spot = observation.method is not None and Coding(*HANDHELD) in observation.method.coding
    size = len(values) if spot else math.floor(hz * LONGEST_SEGMENT / clock.SECOND)
    return [
        segment_of(patient, ts + round(1000 * first / hz), hz, values[first : first + size], per_mv, spot=spot)
        for first in range(0, len(values), size)
    ]


def _points(lead: SampledData) -> Floats:
    """Of the first dimension. The others are further leads, interlaced with it."""
    words = lead.data.split()
    if not words or lead.dimensions < 1 or len(words) % lead.dimensions:
        found = f"{len(words):,} values in {quoted(lead.dimensions)} dimensions"
        raise Refused("bad_length", f"the ECG's data has {found}; send one or more whole points")
    try:
        return np.array([math.nan if word in _NOT_MEASURED else float(word) for word in words[:: lead.dimensions]])
    except ValueError:
        raise Refused("bad_value", "the ECG's data must be decimals, E, L or U, with spaces between") from None
