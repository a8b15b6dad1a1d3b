"""Log loss of `cad_risk` while the engine streams through a hospital that its model was not fitted on.

Each patient's record arrives, the risk that is served is noted, and only then is the diagnosis posted. Patients come in
random order, since some of the files are sorted by diagnosis.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace
from scipy.special import expit

from pulseward.core.states import States
from pulseward.engine.work_ups import WorkUps
from pulseward.files.cases.case_file import Cases, join_cases, read_cases
from pulseward.models.cad.additive import AdditiveClassifier
from pulseward.models.cad.curves import Curves
from pulseward.models.cad.metrics import measure
from pulseward.models.cad.model import RiskModel, shipped

ORDERS = 10


def log_losses(others: Cases, hospital: Cases) -> dict[str, float]:
    assert others.labels is not None and hospital.labels is not None
    curves = Curves.from_parameters(AdditiveClassifier().fit(others.features, others.labels).parameters_)
    model = RiskModel(replace(shipped().manifest, population=curves.population.parameters()), curves)
    answerable = model.answerable(hospital.features)
    features, labels = hospital.features[answerable], hospital.labels[answerable]
    records = [{str(name): value for name, value in row.dropna().items()} for _, row in features.iterrows()]
    served = np.empty((ORDERS, len(records)))
    for seed in range(ORDERS):
        work_ups = WorkUps(States(), model, [], [], None)
        for now, patient in enumerate(np.random.default_rng(seed).permutation(len(records))):
            work_ups.update(str(patient), records[patient], now)
            scored = {each.patient: each.cad_risk for each in work_ups.settle(now)[0]}
            served[seed, patient] = scored[str(patient)]
            work_ups.learn(str(patient), bool(labels[patient]), "benchmark", now)
    return {
        "frozen": measure(labels, expit(model.log_odds(features)))["log_loss"],
        "served": float(np.mean([measure(labels, risks)["log_loss"] for risks in served])),
        "patients": len(labels),
    }


if __name__ == "__main__":
    hospitals = {Path(name).name: read_cases(Path(name)) for name in sys.argv[1:]}
    if len(hospitals) < 2:
        sys.exit("usage: new_hospital.py FILE FILE...")
    table = pd.DataFrame(
        {
            name: log_losses(join_cases([cases for cases in hospitals.values() if cases is not hospital]), hospital)
            for name, hospital in hospitals.items()
        }
    )
    print(table.assign(mean=table.mean(axis=1)).round(3).T)
