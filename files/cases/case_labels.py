"""Which column of a table is the label, and which of its values mean disease."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pulseward.core.columns import Flags
from pulseward.core.errors import UserError, quoted
from pulseward.files.cases.cell_values import YES_NO, Value, as_value, as_word, read_values, spread
from pulseward.files.cases.clinical_spellings import bare_header, letters
from pulseward.files.table_file import Cells, Table, listed

_HEADERS = {"cad", "num", "target", "output", "label", "class", "outcome", "diagnosis", "condition", "disease"}
_HEADERS |= {"heartdisease", "hasdisease", "chd", "ahd", "tenyearchd", "cath"}
_DISEASE = {"cad", "chd", "disease", "diseased", "heartdisease", "sick", "positive", "pos", "present", "presence"}
_DISEASE |= {"abnormal"}
_HEALTH = {"normal", "healthy", "negative", "neg", "absent", "absence", "nocad", "nodisease", "noheartdisease"}
_GRADES = {0, 1, 2, 3, 4}
_CLEAR = 3.0
"""Standard errors by which a label must go with the findings, or against them, for that to count."""


def label_headers(table: Table) -> list[str]:
    return [header for header in table.headers if bare_header(header) in _HEADERS]


def find_label(table: Table) -> str:
    found = label_headers(table)
    if len(found) > 1:
        raise UserError(f"any of {listed(found)} may be the label; name it with --target")
    if not found:
        raise UserError(f"has no label that is known by name among {listed(table.headers)}; name it with --target")
    return found[0]


def has_label(cells: Cells) -> Flags:
    return cells.isin(list(read_values(cells, None))).to_numpy()


def read_labels(
    cells: Cells, positive: str | None, record: pd.DataFrame | None, kaggle: bool
) -> tuple[Flags, list[str]]:
    """True for disease, and a note that says how. `record` is the clinical features, if the table has them."""
    values = read_values(cells, None)
    kinds = set(values.values())
    graded = kinds <= _GRADES and (bare_header(str(cells.name)) == "num" or (record is not None and len(kinds) > 2))
    if positive is not None:
        diseased = _chosen(cells, kinds, positive, graded)
    elif graded and kinds != {1, 2}:
        diseased = kinds - {0}
    else:
        diseased = _evident(cells, kinds)
    labels = _flags(cells, values, diseased)

    notes = []
    agreement = 0.0 if record is None else _agreement(labels, record)
    if positive is not None:
        if agreement <= -_CLEAR:
            notes.append("The patients that --positive marks have the healthier findings; check that it is right.")
    elif kaggle and kinds <= {0, 1}:
        if abs(agreement) < _CLEAR:
            raise UserError(
                f"Kaggle's files have 1 for healthy in {quoted(cells.name)}, and these rows do not show whether that "
                "was put right; add --positive 0 if it was not, or --positive 1 if 1 is disease"
            )
        if agreement < 0:
            diseased, labels = kinds - diseased, ~labels
            notes.append("The label is inverted, as in Kaggle's files: patients with 1 have the healthier findings.")
        else:
            notes.append("Kaggle's label has been put right: patients with 1 have the worse findings.")
    elif agreement <= -_CLEAR:
        raise UserError(
            f"{quoted(cells.name)} looks inverted, since patients with {_either(diseased)} have the healthier "
            "findings; give the value that means disease with --positive"
        )
    meaning = f"{_either(diseased)} is disease and {_either(kinds - diseased)} is not"
    return labels, [*notes, f"The label is {quoted(cells.name)}: {meaning}."]


def _chosen(cells: Cells, kinds: set[Value], positive: str, graded: bool) -> set[Value]:
    whole = as_value(positive.strip())
    chosen = {whole} if whole in kinds else {as_value(part.strip()) for part in positive.split(",")}
    if kinds <= YES_NO.keys() and chosen <= YES_NO.keys():
        return {kind for kind in kinds if YES_NO[kind] in map(YES_NO.get, chosen)}
    if not chosen <= kinds:
        raise UserError(f"--positive is {quoted(positive)}; give what {quoted(cells.name)} holds: {_either(kinds)}")
    if graded and len(kinds) > 2 and max(kinds) not in chosen:
        raise UserError(
            f"{quoted(cells.name)} grades disease, and --positive {positive} would count the worst as healthy; "
            "leave it out, or list the grades, as in --positive 2,3,4"
        )
    return chosen


def _evident(cells: Cells, kinds: set[Value]) -> set[Value]:
    # Yes under a header such as "healthy" is no sign of disease.
    answers = {} if bare_header(str(cells.name)) in _HEALTH | {"alive", "survived"} else YES_NO
    diseased = {kind for kind in kinds if answers.get(kind) == 1 or letters(as_word(kind)) in _DISEASE}
    healthy = {kind for kind in kinds if answers.get(kind) == 0 or letters(as_word(kind)) in _HEALTH}
    if kinds - diseased - healthy:
        raise UserError(
            f"the label {quoted(cells.name)} is {_either(kinds)}; give the values that mean disease with --positive"
        )
    return diseased


def _flags(cells: Cells, values: Mapping[str, Value], diseased: set[Value]) -> Flags:
    return spread(cells, {cell: float(value in diseased) for cell, value in values.items()}, bool)


def _agreement(labels: Flags, record: pd.DataFrame) -> float:
    """How far, in standard errors, the labels go with findings that point to coronary disease in every hospital."""
    findings = record[["exercise_angina", "st_depression", "vessels"]].assign(
        slow=-record["exercise_max_hr"],
        defect=record["thallium"].map({"normal": 0.0, "fixed": 1.0, "reversible": 1.0}),
        slope=record["st_slope"].map({"up": 0.0, "flat": 1.0, "down": 1.0}),
    )
    severity = ((findings - findings.mean()) / findings.std().where(findings.nunique() > 1)).sum(axis=1).to_numpy()
    if not severity.std() or not labels.std():
        return 0.0
    return float(np.corrcoef(severity, labels)[0, 1]) * math.sqrt(len(labels) - 1)


def _either(kinds: set[Value]) -> str:
    words = sorted(quoted(kind) if isinstance(kind, str) else as_word(kind) for kind in kinds)
    *shown, last = [*words[:6], f"{len(words) - 6} more"] if words[6:] else words or ["nothing"]
    return " or ".join(filter(None, [", ".join(shown), last]))
