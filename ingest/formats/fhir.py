"""FHIR R4 Observations, alone or in a Bundle."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pulseward.core import clock
from pulseward.core.errors import Refused, quoted
from pulseward.core.vitals import NAMES
from pulseward.ingest.formats.codes import GLUCOSE_AT_ANY_TIME, QUANTITY_OF, UCUM, VITAL_OF_MDC, convert, own_unit
from pulseward.ingest.formats.fhir_elements import Component, Observation, SampledData
from pulseward.ingest.formats.fhir_ids import from_fhir
from pulseward.ingest.formats.sampled_data import first_lead, is_ecg, segments_of
from pulseward.ingest.formats.translation import MAX_ENTRIES, Correction, Translation, check_count, shaped

EXAMPLE = """{"resourceType": "Observation", "status": "final", "subject": {"reference": "Patient/bed-7"},
"code": {"coding": [{"system": "http://loinc.org", "code": "8867-4"}]}, "effectiveDateTime": "2026-01-01T00:00:00Z",
"valueQuantity": {"value": 72, "code": "/min"}}"""

MAX_NESTING = 4
"""Resources within resources: a Bundle in a Bundle, its panel, and the members that the panel contains."""

_STANDING = ("registered", "preliminary", "final", "amended", "corrected", "unknown")
_WITHDRAWN = {"cancelled": "cancelled", "entered-in-error": "entered_in_error"}
_AMENDED = ("amended", "corrected")
_WHO_CORRECTS = "to change a stored vital, POST it to /api/v1/patients/<id>/readings as a physician or an admin"
_HIGH_GLUCOSE, _POSSIBLE_GLUCOSE = 120, (10, 3000)
_DATE = re.compile(r"\d{4}(-\d\d){0,2}")
_RELATIVE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+/[^/]+)(?:/_history/[^/]+)?$")


class _Entry(NamedTuple):
    place: str
    resource: Any
    url: object = None
    container: dict[str, Any] | None = None


def recognises(entry: dict[str, Any]) -> bool:
    return "resourceType" in entry


def translate(document: Any, into: Translation) -> None:
    if isinstance(document, list):
        check_count(len(document))
        document = {"resourceType": "Bundle", "entry": [{"resource": each} for each in document]}
    if _kind(document) not in ("Observation", "Bundle"):
        raise Refused("unsupported", f"resourceType is {quoted(_kind(document))}; send an Observation or a Bundle")
    entries: list[_Entry] = []
    for entry in _unpack(_Entry(_kind(document), document), 1):
        entries.append(entry)
        if len(entries) > MAX_ENTRIES + 1:  # The one is the document itself.
            raise Refused("too_many", f"the message has over {MAX_ENTRIES:,} resources; split it")
    reader = _Reader(entries, into)
    for entry in entries:
        with into.entry(entry.place):
            reader.read(entry)


def _unpack(entry: _Entry, depth: int) -> Iterator[_Entry]:
    """The resource, and all that are within it."""
    if depth > MAX_NESTING:
        raise Refused("too_deep", f"resources are nested more than {MAX_NESTING} deep; send one flat Bundle")
    yield entry
    kind = _kind(entry.resource)
    inner = entry.resource.get("entry" if kind == "Bundle" else "contained") if kind else None
    for position, each in enumerate(inner if isinstance(inner, list) else (), 1):
        if kind == "Bundle":
            fields = each if isinstance(each, dict) else {}
            place = f"{entry.place} entry {position}"
            yield from _unpack(_Entry(place, fields.get("resource"), fields.get("fullUrl")), depth + 1)
        elif kind == "Observation":
            yield from _unpack(_Entry(f"{entry.place}, contained {position}", each, None, entry.resource), depth + 1)


class _Reader:
    def __init__(self, entries: list[_Entry], into: Translation) -> None:
        self._into = into
        self._sampled: dict[str, int] = {}
        self._resources: dict[tuple[int, str], dict[str, Any]] = {}
        """By each way to refer to one within this message. `#id` holds only within one container."""
        for _, resource, url, container in entries:
            if _kind(resource):
                keys = [(id(container), f"#{_id(resource)}")] if container else [(0, _name(resource)), (0, url)]
                self._resources |= {(scope, key): resource for scope, key in keys if isinstance(key, str)}
        self._fallen: dict[int, Refused] = {}
        """Why, by `id()`: a member stands and falls with its panel."""
        for entry in entries:
            if _kind(entry.resource) == "Observation" and entry.resource.keys() & {"hasMember", "contained"}:
                try:
                    self._check(_heading(entry.resource), id(entry.container or entry.resource))
                except Refused as refused:
                    self._fell_members(entry.resource, id(entry.container or entry.resource), refused)

    def _fell_members(self, panel: dict[str, Any], scope: int, refused: Refused) -> None:
        panels = [(panel, scope)]
        while panels:
            panel, scope = panels.pop()
            linked = [(each, self._find(each, scope)) for each in _references(panel)]
            members = [(member, scope if link.startswith("#") else id(member)) for link, member in linked]
            contained = panel.get("contained")
            members += [(member, id(panel)) for member in (contained if isinstance(contained, list) else ())]
            for member, its_scope in members:
                if isinstance(member, dict) and id(member) not in self._fallen:
                    self._fallen[id(member)] = refused
                    panels.append((member, its_scope))

    def read(self, entry: _Entry) -> None:
        if not _kind(entry.resource):
            raise Refused("bad_shape", "it holds no resource with a resourceType")
        if _kind(entry.resource) != "Observation":
            return  # Such as the Patient and the Device that come with the Observations.
        observation, scope = shaped(entry.resource, Observation), id(entry.container or entry.resource)
        parts = [part for part in (observation, *observation.component) if _quantity(part)]
        lead = first_lead(observation)
        try:
            self._check(observation, scope)
            if fallen := self._fallen.get(id(entry.resource)):
                raise Refused(fallen.reason, f"its panel is refused: {fallen}")
        except Refused as refused:
            vitals = [part for part in parts if _quantity(part) in NAMES]
            if refused.reason != "entered_in_error" or ((parts or lead) and not vitals):
                raise
            if not self._into.may_correct:
                raise Refused(refused.reason, f"{refused}; {_WHO_CORRECTS}") from None
            self._into.corrections += [_correction(part, observation, withdrawn=True) for part in vitals]
            return
        if not (parts or lead or observation.has_member):
            raise _unknown_code(observation)
        if lead:
            with self._into.entry(entry.place):
                self._take_ecg(lead, observation)
        for part in parts:
            with self._into.entry(entry.place):
                self._take(part, observation)
        if absent := [each.target for each in observation.has_member if not self._find(each.target, scope)]:
            listed = ", ".join(map(quoted, absent[:5]))
            raise Refused("missing_member", f"the panel's members {listed} are not here; send them in one Bundle")

    def _check(self, observation: Observation, scope: int) -> None:
        """The status comes last, so that what is entered in error is known to be this patient's."""
        if observation.modifier_extension or any(part.modifier_extension for part in observation.component):
            raise Refused("unsupported", "a modifierExtension may change its meaning, and none is understood")
        if observation.focus:
            raise Refused("wrong_subject", "it has a focus, so it is not about the patient themselves")
        if subject := observation.subject:
            found = self._find(subject.target, scope)
            name = _name(found) if found else _relative(subject.target)
            kind, _, own = name.partition("/") if subject.reference else ("Patient", "", subject.target)
            if kind != "Patient" or not self._into.is_about(from_fhir(own)):
                raise self._into.wrong_subject(subject.target)
        else:
            self._into.is_about(None)
        if observation.status in _WITHDRAWN:
            raise Refused(_WITHDRAWN[observation.status], f"its status is {observation.status}, so it is no result")
        if observation.status not in _STANDING:
            raise Refused("bad_shape", f"status is {quoted(observation.status)}; use one of {', '.join(_STANDING)}")

    def _find(self, reference: str, scope: int) -> dict[str, Any] | None:
        if reference.startswith("#"):
            return self._resources.get((scope, reference))
        return self._resources.get((0, reference)) or self._resources.get((0, _relative(reference)))

    def _take_ecg(self, lead: SampledData, observation: Observation) -> None:
        self._into.segments += segments_of(self._into.subject, _instant("ECG", observation.start), observation, lead)
        if observation.status in _AMENDED:
            raise Refused(
                "not_replaced", "an ECG is stored only where there is none; retract the period if it is wrong"
            )

    def _take(self, part: Component, observation: Observation) -> None:
        quantity, effective = _quantity(part), observation.effective
        if quantity in NAMES:
            device = observation.device.target if observation.device else None
            self._into.measure(quantity, _value(quantity, part), _instant(quantity, effective), device)
            if observation.status in _AMENDED:
                if not self._into.may_correct:
                    raise Refused("not_replaced", f"{quantity} is taken as any reading; {_WHO_CORRECTS}")
                self._into.corrections.append(_correction(part, observation, withdrawn=False))
            return
        value, sampled = _value(quantity, part), _sampled(effective)
        if value is None:
            raise Refused("bad_value", f"{quantity} has no value, so the record stays as it is")
        if sampled > self._into.now + clock.DAY:  # A date alone may be that of a zone ahead of UTC.
            raise Refused("future_time", f"{quantity} is dated {quoted(effective)}, which is yet to come")
        if quantity == "fasting_glucose" and not _POSSIBLE_GLUCOSE[0] <= value <= _POSSIBLE_GLUCOSE[1]:
            raise Refused("bad_value", f"a glucose of {value:g} mg/dL is not possible; check the unit")
        if sampled >= self._sampled.get(quantity, 0):
            self._sampled[quantity] = sampled
            is_glucose = quantity == "fasting_glucose"
            self._into.record |= {"high_fasting_glucose": value > _HIGH_GLUCOSE} if is_glucose else {quantity: value}


def _correction(part: Component, observation: Observation, *, withdrawn: bool) -> Correction:
    vital = _quantity(part)
    return Correction(vital, _instant(vital, observation.effective), _value(vital, part), withdrawn)


def _kind(resource: object) -> str:
    kind = resource.get("resourceType") if isinstance(resource, dict) else None
    return kind if isinstance(kind, str) else ""


def _id(resource: dict[str, Any]) -> str:
    return resource["id"] if isinstance(resource.get("id"), str) else ""


def _name(resource: dict[str, Any]) -> str:
    return f"{_kind(resource)}/{_id(resource)}"


def _references(panel: dict[str, Any]) -> list[str]:
    """Read leniently, since a panel that is malformed still names its members."""
    links = panel.get("hasMember")
    named = [link.get("reference") for link in links if isinstance(link, dict)] if isinstance(links, list) else []
    return [reference for reference in named if isinstance(reference, str)]


def _heading(panel: dict[str, Any]) -> Observation:
    """Just what says whose it is and whether it stands."""
    kept = {name: panel[name] for name in ("status", "subject") if name in panel}
    flagged = {name: [True] for name in ("focus", "modifierExtension") if panel.get(name)}
    return shaped({"code": {}} | kept | flagged, Observation)


def _relative(reference: str) -> str:
    match = _RELATIVE.search(reference)
    return match[1] if match else reference


def _quantity(part: Component) -> str:
    """The record's codes come first: a fasting test may also bear the general code of what it measures."""
    named = [*map(QUANTITY_OF.get, part.code.loinc), *map(VITAL_OF_MDC.get, part.code.mdc)]
    return min(filter(None, named), key=lambda quantity: quantity in NAMES, default="")


def _unknown_code(observation: Observation) -> Refused:
    if any(map(is_ecg, (observation, *observation.component))):
        return Refused("bad_value", "an ECG needs a valueSampledData, in a part that has the code of an ECG or a lead")
    codes = observation.code.loinc
    if not GLUCOSE_AT_ANY_TIME.isdisjoint(codes):
        return Refused("not_fasting", f"LOINC {quoted(codes[0])} is glucose at any time; the record takes it fasting")
    named = [f"LOINC {quoted(code)}" for code in codes] + [f"MDC {quoted(code)}" for code in observation.code.mdc]
    found = f"{named[0]} is" if named else "it has no LOINC or MDC code, so it is"
    return Refused("unknown_code", f"{found} nothing that is monitored, and nor is any component")


def _value(quantity: str, part: Component) -> float | None:
    sent = part.value_quantity
    if sent is None or sent.value is None:
        if part.data_absent_reason is None:
            raise Refused("bad_value", f"{quantity} needs a valueQuantity with a value, or a dataAbsentReason")
        return None
    if part.data_absent_reason is not None:
        raise Refused("bad_value", f"{quantity} has both a value and a dataAbsentReason")
    if sent.comparator:
        raise Refused("bad_value", f"{quantity} has the comparator {quoted(sent.comparator)}, so it is only a bound")
    if sent.code is None or sent.system not in (None, UCUM):
        raise Refused("unknown_unit", f"{quantity} needs a UCUM `code` such as {own_unit(quantity)}; `unit` is text")
    return convert(quantity, sent.value, sent.code)


def _instant(vital: str, effective: str | None) -> int:
    if effective is None:
        raise Refused("missing_time", f"{vital} needs an effectiveDateTime, effectiveInstant or effectivePeriod")
    if _DATE.fullmatch(effective):
        raise Refused("date_only", f"{vital} is dated {quoted(effective)}, but a vital needs a time of day and a zone")
    return clock.parse_ts(effective)


def _sampled(effective: str | None) -> int:
    """A blood test needs its time only to tell the newest in a Bundle, so a date will do."""
    if effective and _DATE.fullmatch(effective):
        effective = f"{effective}-01-01"[:10] + "T00:00Z"
    return clock.parse_ts(effective) if effective else 0
