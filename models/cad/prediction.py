"""A file's own rows, with a risk beside each."""

import csv
from typing import TextIO

import numpy as np
import pandas as pd
from scipy.special import expit

from pulseward.files.cases.case_file import Cases
from pulseward.files.spreadsheet import inert
from pulseward.models.cad.model import RiskModel


def write_risks(model: RiskModel, cases: Cases, out: TextIO) -> int:
    """Returns how many rows gave too little to go on; their risk is left empty."""
    answerable, risks = model.answerable(cases.features), np.full(len(cases.features), None)
    if answerable.any():
        risks[answerable] = expit(model.log_odds(cases.features[answerable])).round(4)
    columns = []
    for position in range(cases.table.shape[1]):
        codes, cells = pd.factorize(cases.table.iloc[:, position])
        columns.append(np.array([inert(str(cell)) for cell in cells], object)[codes])
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        [*("risk_in_file" if name.lower() == "risk" else inert(name) for name in cases.table.columns), "risk"]
    )
    writer.writerows(zip(*columns, risks, strict=True))
    return int((~answerable).sum())
