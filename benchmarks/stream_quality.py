"""How well `pulseward backtest` imputes and forecasts on a readings file, beside the usual baselines."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from pulseward.core.clock import HOUR
from pulseward.core.vitals import COLUMN, CONTINUOUS, NAMES, UNSTABLE
from pulseward.files.readings_file import read_recording
from pulseward.models.cad.metrics import auroc, measure
from pulseward.models.news2 import news2

VITALS = [vital.name for vital in CONTINUOUS]
ENOUGH_ROWS = 200_000


def load(path: Path, last: int | None) -> pd.DataFrame:
    readings = read_recording(path).readings
    table = pd.DataFrame(readings.values, columns=NAMES)[VITALS]
    table = table.assign(patient=np.array(readings.patients)[readings.who], ts=readings.ts)
    table = table[table.patient.isin(sorted(readings.patients)[-(last or 0) :])].dropna(subset=VITALS, how="all")
    return table.drop_duplicates(["patient", "ts"]).sort_values(["patient", "ts"], ignore_index=True)


def backtest(table: pd.DataFrame) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/given.csv", index=False)
        command = [str(Path(sys.executable).with_name("pulseward")), "backtest", f"{folder}/given.csv", "--out", folder]
        subprocess.run(command, check=True, capture_output=True)
        answers = pd.read_csv(f"{folder}/readings.csv", dtype={"patient": str})
    return table[["patient", "ts"]].merge(answers, "left")


def imputation(table: pd.DataFrame, gap: int) -> pd.DataFrame:
    """Hides a fifth of the values in runs of `gap` rows. A small file is used several times over."""
    copies = [table.assign(patient=table.patient + f"_{n}") for n in range(np.clip(ENOUGH_ROWS // len(table), 1, 40))]
    truth = pd.concat(copies, ignore_index=True)
    hide = (np.random.default_rng(1).random((len(truth) // gap + 1, len(VITALS))) < 0.2)[truth.index // gap]
    hide[truth[VITALS].mask(hide).isna().all(axis=1)] = False
    given = truth.assign(**truth[VITALS].mask(hide))
    answers, carried = backtest(given), given.groupby("patient")[VITALS].ffill()
    figures = {}
    for vital in VITALS:
        rows = truth[vital].notna() & given[vital].isna() & answers[f"{vital}_est"].notna()
        if rows.sum() >= 100:
            real, ours = truth[vital][rows], answers[rows]
            squared = [np.mean((guess - real) ** 2) for guess in (ours[f"{vital}_est"], carried[vital][rows])]
            inside = real.between(ours[f"{vital}_lo"], ours[f"{vital}_hi"]).mean()
            figures[vital] = {"RMSE / carry-forward": np.sqrt(squared[0] / squared[1]), "coverage": inside}
    return pd.DataFrame(figures).assign(mean=lambda figures: figures.mean(axis=1))


def forecast(table: pd.DataFrame) -> pd.DataFrame:
    """Over the readings at which the patient is stable, and is followed for four more hours."""

    def unstable(vitals: pd.DataFrame) -> "pd.Series[bool]":
        beyond = [(vitals[name] <= low) | (vitals[name] >= high) for name, (low, high) in UNSTABLE.items()]
        return pd.concat(beyond, axis=1).any(axis=1)

    patients = table.groupby("patient")
    carried = patients[VITALS].ffill()
    rows = ~unstable(carried) & (patients.ts.transform("max") >= table.ts + 4 * HOUR)
    labels = (table.ts.where(unstable(table)).groupby(table.patient).bfill() <= table.ts + 4 * HOUR)[rows].to_numpy()
    scores = news2(carried[rows].reindex(columns=list(COLUMN)).to_numpy().copy()).total
    ours = backtest(table).forecast[rows].to_numpy()
    threshold = np.quantile(ours[labels], np.mean(scores[labels] < 5))
    quality = measure(labels, ours)
    figures = {
        "AUROC": quality["auroc"],
        "AUROC of NEWS2": auroc(labels, scores),
        "false alarms / those of NEWS2 >= 5": np.mean(ours[~labels] >= threshold) / np.mean(scores[~labels] >= 5),
        "calibration slope": quality["calibration_slope"],
        "mean forecast": ours.mean(),
        "prevalence": labels.mean(),
    }
    return pd.DataFrame({"": figures})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["impute", "forecast"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--gap", type=int, default=1, help="rows per hidden run")
    parser.add_argument("--last", type=int, help="score only this many patients, the last by id")
    options = parser.parse_args()
    recording = load(options.file, options.last)
    print((imputation(recording, options.gap) if options.task == "impute" else forecast(recording)).round(3))
