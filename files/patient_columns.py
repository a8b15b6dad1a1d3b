"""What the columns of a patient list are called."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from pulseward.core.units import MASS, Unit
from pulseward.core.vitals import MEASURED, VITALS

_NAMES = {
    "id": "id, patient id, pat id, pt id, pulseward id, identifier, patient identifier, subject id, participant id",
    "patient": "patient",
    "name": "name, full name, patient name, patient full name, patients name",
    "first_name": "first name, first names, firstname, forename, forenames, given name, given names, first",
    "middle_name": "middle name, middle names, middle initial",
    "surname": "surname, last name, family name, last",
    "record_number": "record number, record, mrn, mr number, medical record, medical record number, hospital number, "
    "hospital id, patient number, chart number, nhs number, chi number, urn, ur number, case number",
    "bed": "bed, bed number, bed id, room bed, bed space",
    "phone": "phone, phone number, telephone, telephone number, tel, tel number, mobile, mobile number, mobile phone, "
    "cell, cell phone, home phone, contact number",
    "team": "team, care team, team name",
    "profile": "profile, monitoring profile, setting, care setting, ward or home, ward home",
    "news2_scale": "news2 scale, news scale, spo2 scale, news2 spo2 scale",
    "known_af": "known af, af, afib, known afib, atrial fibrillation, known atrial fibrillation",
    "expect": "expect, expected, expected readings, readings expected, readings due",
    "dry_weight": "dry weight, dry wt, target weight",
    "away_until": "away until, away till, away to, absent until",
}
_EXPECT = ("expect {}", "expected {}", "{} every", "{} expected", "{} due", "expect {} every")


class Meaning(NamedTuple):
    field: str
    """A detail, a part of the name, or `expect.<vital>`."""
    unit: Unit | None = None


@lru_cache(maxsize=4096)
def key(header: str) -> str:
    """
    >>> key("Record No.") == key("record_number") == key("Record #"), key("Known AF? (Y/N)")
    (True, 'knownaf')
    """
    plain = re.sub(r"\(?\by(es)?/no?\b\)?", "", unicodedata.normalize("NFKC", header[:200]).casefold())
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=.)#", " number", plain))
    return "".join("number" if word in ("no", "nr", "num") else word for word in words)


VITAL_CALLED = {
    key(name): vital.name
    for vital in VITALS
    if vital.name in MEASURED
    for name in (vital.name, vital.label, *vital.aliases)
} | {"bp": "sbp", "bloodpressure": "sbp", "pressure": "sbp"}

MEANINGS = (
    {
        key(whose + name): Meaning(field)
        for field, names in _NAMES.items()
        for name in names.split(", ")
        for whose in ("patient ", "")
    }
    | {
        key(f"{name} {word} {spelling}"): Meaning("dry_weight", unit)
        for name in _NAMES["dry_weight"].split(", ")
        for word in ("", "in")
        for unit in MASS
        for spelling in unit.spellings
    }
    | {key(form.format(name)): Meaning(f"expect.{vital}") for name, vital in VITAL_CALLED.items() for form in _EXPECT}
)
"""By the `key` of a header."""
