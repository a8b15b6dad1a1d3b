"""Quantities and units by their standard codes. A vital's own are in the table of vitals."""

from pulseward.core.errors import Refused, quoted
from pulseward.core.units import CHOLESTEROL, GLUCOSE, unit_called
from pulseward.core.vitals import VITALS

LOINC = "http://loinc.org"
MDC = "urn:iso:std:iso:11073:10101"
MDC_OID = "urn:oid:2.16.840.1.113883.6.24"
"""The same system, as HL7's example of an ECG names it."""
UCUM = "http://unitsofmeasure.org"

PRESSURE_PANEL = "85354-9"
QUANTITY_OF = {code: vital.name for vital in VITALS for code in (vital.loinc, *vital.other_loinc) if code} | {
    **dict.fromkeys(("2093-3", "14647-2", "35200-5"), "cholesterol"),
    **dict.fromkeys(("1558-6", "14771-0"), "fasting_glucose"),
}
"""By LOINC code."""
VITAL_OF_MDC = {str(code): vital.name for vital in VITALS for code in vital.mdc}
ECG, ECG_STUDY = "131328", "11524-6"
"""MDC_ECG_ELEC_POTL, which names no lead; and in LOINC."""
ECG_LEADS = frozenset(str(int(ECG) + lead) for lead in range(256))
HANDHELD = "urn:pulseward:ecg", "handheld"
"""The system and code of an Observation's `method`."""
GLUCOSE_AT_ANY_TIME = frozenset({"15074-8", "2339-0", "2345-7", "14749-6"})

UNITS = {vital.name: vital.units for vital in VITALS if vital.units} | {
    "cholesterol": CHOLESTEROL,
    "fasting_glucose": GLUCOSE,
}

SENML_UNITS = {"/": "1", "%": "1", "/100": "%", "%EL": "%"}
"""The UCUM code of each unit that only SenML spells so. Its % is a ratio (RFC 8428, section 12.1)."""


def own_unit(quantity: str) -> str:
    return UNITS[quantity][0].ucum


def convert(quantity: str, value: float, code: str) -> float:
    """Into our own unit, from the one with this UCUM code or usual spelling.

    >>> convert("temp", 98.6, "[degF]"), convert("hr", 72, "{beats}/min")
    (37.0, 72.0)
    """
    units = UNITS[quantity]
    bare = code.partition("{")[0]
    unit = next((each for each in units if each.ucum == bare), None) or unit_called(code, units)
    if unit is None:
        known = ", ".join(each.ucum for each in units)
        raise Refused("unknown_unit", f"{quantity} cannot be in {quoted(code)}; use {known}")
    return unit.convert(value)
