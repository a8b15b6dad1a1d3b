"""Finding a patient by what someone types or pastes, whatever its case, accents, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterator

from sqlalchemy import ColumnElement, func, or_, select

from pulseward.store.tables import admissions, patients

_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ŧ": "t", "æ": "ae", "œ": "oe", "þ": "th"}  # noqa: RUF001
    | dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
)
"""Letters that Unicode does not take apart into a plain one and a mark, and a word processor's punctuation."""
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_JOINTS = re.compile(r"(?<=\w)[-'./()]+(?=\w)")
_BED = re.compile(r"(?<![\w-])bed(?:[ :#._-]*(\d[\w/-]*)|[ :#._-]+([a-z]+-?\d[\w/-]*|[a-z]\b))")


def folded(text: str) -> str:
    r"""
    >>> folded(" Søren\u00a0Łukasz-Weiß\tÉ ")
    'soren lukasz-weiss e'
    """
    if not (text.isascii() and text.isprintable()):
        apart = unicodedata.normalize("NFKD", text.translate(_PLAIN)).casefold()
        kinds = ((letter, unicodedata.category(letter)) for letter in apart)
        text = "".join(" " if kind == "Cc" else letter for letter, kind in kinds if kind not in ("Mn", "Cf", "Cs"))
    return " ".join(text.lower().translate(_PLAIN).split())


def bed_key(bed: str) -> str:
    """
    >>> bed_key("Bed 07A"), bed_key("7-a"), bed_key("bed7")
    ('7 a', '7 a', '7')
    """
    parts = re.findall(r"\d+|[^\W\d_]+", folded(bed))
    return " ".join(part.lstrip("0") or "0" for part in parts if part != "bed")


def record_key(record_number: str) -> str:
    """Without the leading zeros, which a spreadsheet drops."""
    return re.sub("^0+(?=.)", "", folded(record_number).replace(" ", ""))


def text_of(name: str | None, record_number: str | None, bed: str | None, phone: str | None, team: str | None) -> str:
    """What is stored to be searched: a line for each spelling, and last the bed's key, behind the only tab."""
    lines = [spelling for words in (name, team) if words for spelling in _spellings(words)]
    for code in map(folded, filter(None, (record_number, bed, phone))):
        lines += [code, code.replace(" ", ""), re.sub(r"[-'./() ]", "", code)]
    return "\n".join(dict.fromkeys(lines)) + (f"\nbed\t {bed_key(bed)} " if bed else "")


def conditions(typed: str) -> Iterator[ColumnElement[bool]]:
    """On `patients`; all must hold. "Bed 7" is one term, which bed 17 does not match."""
    id_, whole = func.lower(patients.c.id), folded(typed)
    for bed in _BED.finditer(whole):
        label = bed[1] or bed[2]
        ids = [f"bed{joint}{zeros}{label}" for joint in ("", "-", "_") for zeros in ("", "0", "00")]
        yield or_(_described(in_bed(label)), id_.in_(ids), id_.contains(bed[0], autoescape=True))
    rest = _BED.sub(" ", whole).split()
    # Each word is also taken as it was typed, since "ü" may have been stored as "ue".
    as_typed = {folded(word): word for word in typed.split()}
    for word in dict.fromkeys(rest):
        if spellings := [bare for each in _spellings(as_typed.get(word, word)) if (bare := each.strip(',;:#"()'))]:
            found = or_(*(admissions.c.search.contains(each, autoescape=True) for each in spellings))
            yield id_.contains(spellings[0], autoescape=True) | _described(found)


def in_bed(bed: str) -> ColumnElement[bool]:
    """On `admissions`: this bed, or one whose name has more to it, such as 7A or East 7."""
    return admissions.c.search.like(f"%\t% {bed_key(bed)} %")


def _described(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return patients.c.id.in_(select(admissions.c.patient).where(condition))


def _spellings(words: str) -> list[str]:
    """
    >>> _spellings("O'Müller")
    ["o'muller", "o'mueller", 'omuller', 'omueller']
    """
    forms = [folded(words), folded(unicodedata.normalize("NFC", words).lower().translate(_SPELLED_OUT))]
    return list(dict.fromkeys([*forms, *(_JOINTS.sub("", form) for form in forms)]))
