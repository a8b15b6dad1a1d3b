"""Measurements, ECG, risks and alerts as FHIR R4 resources."""

import math
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, TypeAlias

from pulseward.alerts.alert import Alert, Priority
from pulseward.core import clock
from pulseward.core.vitals import HORIZON, VITALS
from pulseward.ingest.formats.codes import ECG, ECG_STUDY, HANDHELD, LOINC, MDC, PRESSURE_PANEL, UCUM, own_unit
from pulseward.ingest.formats.fhir_ids import to_fhir
from pulseward.store.records.patients import Patient
from pulseward.store.rhythm.waveforms import Trace

Resource: TypeAlias = dict[str, Any]

_CODED = {vital.name: vital for vital in VITALS if vital.loinc}
_PRESSURES = ("sbp", "dbp")
KINDS = {name: (name,) for name in _CODED if name not in _PRESSURES} | {"bp": _PRESSURES}
"""Each kind of Observation, with its vitals. These name measured fields only, so no estimate can get out."""

LONGEST_KEY, KEY_PREFIX = 40, 25
_TERMS = "http://terminology.hl7.org/CodeSystem"
_PRIORITIES = {Priority.LOW: "PL", Priority.MEDIUM: "PM", Priority.HIGH: "PH"}


def key_of(patient: str) -> str:
    """The patient as part of a resource's id, which has 64 characters at most. A digest stands for a long id's end."""
    if len(patient) <= LONGEST_KEY:
        return to_fhir(patient)
    return to_fhir(patient[:KEY_PREFIX]) + sha256(patient.encode()).hexdigest()[: LONGEST_KEY + 1 - KEY_PREFIX]


def observation(patient: str, kind: str, ts: int, values: Mapping[str, float]) -> Resource:
    if kind == "bp":
        components = [_measurement(name, values[name]) for name in _PRESSURES]
        result = {"code": _concept(LOINC, PRESSURE_PANEL, "Blood pressure"), "component": components}
    else:
        result = _measurement(kind, values[kind])
    return _about(patient, "Observation", f"{kind}-{ts}-{key_of(patient)}", "final") | {
        "category": [_concept(f"{_TERMS}/observation-category", "vital-signs", "Vital signs")],
        "effectiveDateTime": clock.iso(ts),
        **result,
    }


def ecg_observation(patient: str, kind: str, ts: int, trace: Trace, *, is_whole: bool) -> Resource:
    """The data are whole microvolts, as they are stored."""
    period, codings = 1000 / trace.hz, [{"system": MDC, "code": ECG}, {"system": LOINC, "code": ECG_STUDY}]
    data = " ".join("E" if math.isnan(sample) else str(round(1000 * sample)) for sample in trace.samples.tolist())
    origin = {"value": 0, "unit": "mV", "system": UCUM, "code": "mV"}
    end = trace.ts + round(period * len(trace.samples))
    return _about(patient, "Observation", f"{kind}-{ts}-{key_of(patient)}", "final" if is_whole else "preliminary") | {
        "category": [_concept(f"{_TERMS}/observation-category", "procedure", "Procedure")],
        "code": {"coding": codings, "text": "ECG"},
        "effectivePeriod": {"start": clock.iso(trace.ts), "end": clock.iso(end)},
        "valueSampledData": {"origin": origin, "period": period, "factor": 0.001, "dimensions": 1, "data": data},
        **({"method": _concept(*HANDHELD, "Handheld recording")} if kind == "spot" else {}),
    }


def risk_assessments(patient: Patient, now: int) -> list[Resource]:
    """Those that hold now."""
    found, forecast, work_up = [], patient.forecast, patient.work_up
    if forecast and forecast.holds(now):
        period = {"start": clock.iso(forecast.ts), "end": clock.iso(forecast.ts + HORIZON)}
        outcome = "Unstable heart rate, blood pressure or oxygen saturation"
        found.append(_risk(patient.id, "forecast", forecast.ts, forecast.risk, outcome, whenPeriod=period))
    if work_up.cad_risk is not None:
        found.append(_risk(patient.id, "cad_risk", work_up.ts, work_up.cad_risk, "Coronary artery disease"))
    return found


def flag(alert: Alert) -> Resource:
    priority = _concept("http://hl7.org/fhir/flag-priority-code", _PRIORITIES[alert.priority], alert.priority.value)
    end = {} if alert.cleared_ts is None else {"end": clock.iso(max(alert.cleared_ts, alert.raised_ts))}
    return _about(alert.patient, "Flag", to_fhir(alert.id), "active" if alert.active else "inactive") | {
        "extension": [
            {"url": "http://hl7.org/fhir/StructureDefinition/flag-priority", "valueCodeableConcept": priority}
        ],
        "code": _concept("urn:pulseward:alert", alert.kind, alert.reason or alert.kind),
        "period": {"start": clock.iso(alert.raised_ts)} | end,
    }


def _risk(patient: str, score: str, ts: int, risk: float, outcome: str, **when: object) -> Resource:
    # In R4 this probability is a percentage.
    prediction = {"outcome": {"text": outcome}, "probabilityDecimal": round(100 * risk, 2), **when}
    return _about(patient, "RiskAssessment", f"{to_fhir(score)}-{key_of(patient)}", "final") | {
        "code": _concept("urn:pulseward:score", score, score),
        "occurrenceDateTime": clock.iso(ts),
        "prediction": [prediction],
    }


def _measurement(name: str, value: float) -> Resource:
    vital = _CODED[name]
    code = {"code": _concept(LOINC, str(vital.loinc), vital.label)}
    if math.isnan(value):
        return code | {"dataAbsentReason": _concept(f"{_TERMS}/data-absent-reason", "unknown", "Not measured")}
    return code | {"valueQuantity": {"value": value, "unit": vital.unit, "system": UCUM, "code": own_unit(name)}}


def _about(patient: str, kind: str, own_id: str, status: str) -> Resource:
    subject = {"reference": f"Patient/{to_fhir(patient)}"}
    return {"resourceType": kind, "id": own_id, "status": status, "subject": subject}


def _concept(system: str, code: str, text: str) -> Resource:
    return {"coding": [{"system": system, "code": code}], "text": text}
