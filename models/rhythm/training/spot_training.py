"""Fits the model of handheld recordings, and measures it on recordings that each fit has not seen."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import wfdb

from pulseward.core.columns import Floats, Ints
from pulseward.core.rhythm import Rhythm, Segment
from pulseward.models.rhythm.spot import FEWEST_BEATS, RHYTHMS, SpotModel, classify, describe, listen

FOLDS = 5
STEPS = FOLDS + 2
"""How often `train` calls `advance`."""

_WEIGHTS = np.array([1.0, 1.0, 1.6, 1.3])
"""Of each of `RHYTHMS`: F1 counts the rare ones as much as the common one."""
_BOOSTING = {
    "objective": "multiclass",
    "num_class": len(RHYTHMS),
    "learning_rate": 0.06,
    "num_leaves": 12,
    "min_data_in_leaf": 15,
    "lambda_l2": 5,
    "max_bin": 63,
    "feature_fraction": 0.2,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_ROUNDS = 220


def train(folder: Path, advance: Callable[[int], None]) -> dict[str, Any]:
    """The content of `models/shipped/spot.json`, from the unpacked `spots` in the folder."""
    segments, labels = zip(*labelled_spots(folder), strict=True)
    heard = ((segment, listen(segment)[0]) for segment in segments)
    rows = {index: describe(*each) for index, each in enumerate(heard) if len(each[1].ts) >= FEWEST_BEATS}
    described, features, truth = np.array(list(rows)), np.array(list(rows.values())), np.array(labels)
    advance(1)
    folds, called = np.arange(len(truth)) % FOLDS, np.zeros_like(truth)
    for fold in range(FOLDS):
        seen = folds[described] != fold
        verdicts = classify(segments[fold::FOLDS], _fit(features[seen], truth[described][seen]))
        # The challenge counts VT and VF as other rhythms.
        called[fold::FOLDS] = [each.rhythm if each.rhythm in RHYTHMS else Rhythm.OTHER for each in verdicts]
        advance(1)
    model = _fit(features, truth[described])
    advance(1)
    card = {
        "purpose": "The rhythm of a handheld recording; see docs/af-model.md",
        "data": "PhysioNet/CinC Challenge 2017, training set (Clifford et al., ODC-By 1.0)",
        "records": len(truth),
        "validation": f"{FOLDS} folds by record; the first had no say in the choice of features and settings",
        "figures": {
            "all_folds": _figures(truth, called),
            "first_fold": _figures(truth[folds == 0], called[folds == 0]),
        },
    }
    return {"card": card, **model.parameters()}


def labelled_spots(folder: Path) -> Iterator[tuple[Segment, Rhythm]]:
    with (folder / "spots/labels.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            path = folder / "spots" / row["record"]
            if path.with_suffix(".hea").exists():
                hz, record = wfdb.rdheader(str(path)).fs, wfdb.read_record(path, layout="expanded", resolution=32)
                yield Segment(path.name, 0, hz, record.signals.values[0], spot=True), Rhythm[row["rhythm"].upper()]


def _fit(features: Floats, truth: Ints) -> SpotModel:
    booster = lightgbm.train(_BOOSTING, lightgbm.Dataset(features, truth, weight=_WEIGHTS[truth]), _ROUNDS)
    trees = [list(_nodes(tree["tree_structure"])) for tree in booster.dump_model()["tree_info"]]
    roots = np.cumsum([0, *map(len, trees[:-1])])
    return SpotModel(roots, *map(np.array, zip(*(node for tree in trees for node in tree), strict=True)))


def _nodes(node: dict[str, Any]) -> Iterator[tuple[int, float, int]]:
    if "leaf_value" in node:
        yield -1, round(node["leaf_value"], 4), 0
    else:
        below = list(_nodes(node["left_child"]))
        yield node["split_feature"], round(node["threshold"], 5), 1 + len(below)
        yield from below
        yield from _nodes(node["right_child"])


def _figures(truth: Ints, called: Ints) -> dict[str, float]:
    """The challenge's score is the mean F1 of the three readable rhythms."""
    f1 = {
        rhythm.word: 2 * np.sum((truth == rhythm) & (called == rhythm)) / np.sum([truth == rhythm, called == rhythm])
        for rhythm in RHYTHMS
    }
    f1["f1"] = (f1["sinus"] + f1["af"] + f1["other"]) / 3
    return {name: round(float(value), 4) for name, value in f1.items()}
