"""SenML packs in JSON (RFC 8428)."""

import re
from typing import Annotated, Any

import msgspec

from pulseward.core import clock
from pulseward.core.errors import Refused, quoted
from pulseward.core.vital_spellings import read_label
from pulseward.core.vitals import NAMES
from pulseward.ingest.formats.codes import QUANTITY_OF, SENML_UNITS, UNITS, VITAL_OF_MDC, convert
from pulseward.ingest.formats.translation import Translation, check_count, shaped

EXAMPLE = '[{"bt": 1767225600, "n": "hr", "u": "beat/min", "v": 72}]'

_VERSION = 10
_WITH_SECONDARY_UNITS = 26
"""Above 10, a version is a bit map of features (RFC 9100). This adds the units of RFC 8798, such as /100."""
_ABSOLUTE_FROM = 2**28
"""Seconds. A smaller time counts from now."""
_BASE_LABELS = ("bn", "bt", "bu", "bv", "bver")
_VITAL_OF_CODE = VITAL_OF_MDC | {code: name for code, name in QUANTITY_OF.items() if name in NAMES}
_PATIENT = re.compile(r"(?:^|[/:])patients?[/:]([^/:]+)[/:]", re.IGNORECASE)
_NOT_THE_BODYS = re.compile(
    r"(?:^|[:/.])((?:ambient|room|air|env|environment|outdoor|skin|cpu|chip|board|battery)[:/.]temp[^:/.]*)$",
    re.IGNORECASE,
)

_Text = Annotated[str, msgspec.Meta(max_length=256)]


class _Record(msgspec.Struct):
    """With the base fields that hold for it."""

    bn: _Text = ""
    bt: float = 0
    bu: _Text | None = None
    bv: float = 0
    bver: int = _VERSION
    n: _Text = ""
    t: float = 0
    u: _Text | None = None
    v: float | None = None
    vs: str | None = None
    vb: bool | None = None


def recognises(entry: dict[str, Any]) -> bool:
    return ("n" in entry or "bn" in entry) and not any(map(read_label, entry))


def translate(document: Any, into: Translation) -> None:
    if not isinstance(document, list):
        raise Refused("bad_shape", "a SenML pack is an array, even of one record")
    check_count(len(document))
    base: dict[str, Any] = {}
    for position, sent in enumerate(document, 1):
        labels = sent if isinstance(sent, dict) else {}
        # A faulty base field is kept too: the records that build on it would be misread without it.
        base |= {label: labels[label] for label in _BASE_LABELS if label in labels}
        binding = [label for label in labels if label.endswith("_")]
        with into.entry(f"record {position}"):
            if binding:
                raise Refused("unsupported", f"the label {quoted(binding[0])} must be understood, and is not")
            _read(base | sent if isinstance(sent, dict) else sent, into)
        if any(label.startswith("b") for label in binding):
            into.faults.append(Refused("unsupported", f"records after {position} build on it, and are left out too"))
            return


def _read(sent: Any, into: Translation) -> None:
    record = shaped(sent, _Record)
    if record.bver > _VERSION and record.bver != _WITH_SECONDARY_UNITS:
        raise Refused(
            "unsupported", f"bver is {quoted(record.bver)}; {_VERSION} and {_WITH_SECONDARY_UNITS} are understood"
        )
    values = [label for label in ("v", "vs", "vb", "vd") if label in sent]
    if not values and not record.n:
        return  # It only sets base fields.
    name = record.bn + record.n
    named = found[1] if (found := _PATIENT.search(name)) else None
    if not into.is_about(named):
        raise into.wrong_subject(named)
    last_part = re.split("[:/.]", record.n or record.bn)[-1]
    label = read_label(last_part)
    vital = label.vital.name if label else _VITAL_OF_CODE.get(last_part)
    if other := _NOT_THE_BODYS.search(name):
        into.ignored.append(other[1])
    elif vital is None:
        into.ignored.append(last_part)
    elif values in (["v"], ["vs"], ["vb"]):
        value = _value(vital, record)
        if label:
            value = (label._replace(unit=None) if record.u or record.bu else label).read(value)
        into.measure(vital, value, _time(record, into), name.removesuffix(last_part).rstrip(":/."))
    else:
        raise Refused("bad_shape", f"{vital} needs exactly one of v, vs and vb")


def _value(vital: str, record: _Record) -> object:
    unit = record.u or record.bu
    if unit is None or vital not in UNITS:
        return record.bv + record.v if record.v is not None else record.vb if record.vs is None else record.vs
    if record.v is None:
        if record.vs is not None or record.vb is not None:
            raise Refused("bad_value", f"{vital} has a unit, so its value must be a number in v")
        return None
    number = record.bv + record.v
    value = convert(vital, number, SENML_UNITS.get(unit, unit))
    if unit == "%" and number > 1:
        raise Refused("bad_value", f"{vital} is {number:g}, but SenML's % is a ratio from 0 to 1; use the unit /100")
    return value


def _time(record: _Record, into: Translation) -> int | None:
    seconds = record.bt + record.t
    if seconds >= _ABSOLUTE_FROM:
        return clock.parse_ts(seconds)
    if into.retained:
        raise Refused("missing_time", "a retained pack may be of any age, so it needs absolute times")
    if seconds == 0:
        return None
    ts = into.now + seconds * clock.SECOND
    if not ts >= clock.EARLIEST:
        raise Refused("bad_time", f"{seconds:g} s from now is not a time since the year 2000")
    return round(ts)
