"""The public files on which the papers were measured."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pulseward.core.columns import Flags
from pulseward.files.cases.case_file import join_cases, read_cases

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/"


class Patients(NamedTuple):
    features: pd.DataFrame
    labels: Flags


class Source(NamedTuple):
    name: str
    files: tuple[str, ...]
    origin: str

    def lacking(self, folder: Path) -> list[str]:
        """A line for each file that is not there."""
        absent = [folder / file for file in self.files if not (folder / file).is_file()]
        return [f"{path} is missing; get it from {self.origin}" for path in absent]

    def read(self, folder: Path) -> Patients:
        cases = join_cases(read_cases(folder / file) for file in self.files)
        assert cases.labels is not None
        return Patients(cases.features, cases.labels)


CLEVELAND = Source("Cleveland", ("processed.cleveland.data",), _UCI)
HOSPITALS = Source(
    "four hospitals", tuple(f"processed.{site}.data" for site in ("cleveland", "hungarian", "switzerland", "va")), _UCI
)
FRAMINGHAM = Source("Framingham", ("framingham.csv",), "Kaggle (the Framingham heart study extract of 4,240 rows)")
ALIZADEH = Source("Z-Alizadeh Sani", ("z_alizadeh_sani.xlsx",), "https://doi.org/10.24432/C5Q31T")
HEART_ATTACK = Source(
    "Kaggle heart attack",
    ("kaggle_heart_attack_303.csv",),
    "https://www.kaggle.com/datasets/rashikrahmanpritom/heart-attack-analysis-prediction-dataset (as heart.csv)",
)
KAGGLE_303 = Source("Kaggle 303", ("kaggle_heart_303.csv",), "Kaggle (the heart disease table of 303 rows)")
KAGGLE_1025 = Source("Kaggle 1,025", ("kaggle_heart_1025.csv",), "Kaggle (the heart disease table of 1,025 rows)")
