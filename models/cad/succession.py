"""How a candidate stands against the active model, on the fairest patients there are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pulseward.core.clinical import Fields
from pulseward.core.clock import parse_ts
from pulseward.models.cad.comparison import MARGIN, Comparison, Standing, compare
from pulseward.models.cad.model import Manifest, RiskModel, as_table


class Diagnosis(NamedTuple):
    ts: int
    record: Fields
    cad: bool


def against_active(candidate: RiskModel, active: RiskModel, diagnoses: Sequence[Diagnosis]) -> Comparison | None:
    ours, theirs = candidate.manifest, active.manifest
    if on_site := _on_site(candidate, active, diagnoses):
        return on_site
    earlier = theirs.comparisons.get(ours.identity)
    at_training = earlier.reversed() if earlier else ours.comparisons.get(theirs.identity)
    # A label that is read the wrong way round cross-validates just as well.
    if at_training and at_training.is_at_odds:
        return at_training
    if set(ours.files.values()) == set(theirs.files.values()) and ours.label == theirs.label:
        patients = f"the {ours.patients:,} patients that both were cross-validated on"
        return Comparison(patients, _cross_validated(ours, theirs), _cross_validated(theirs, ours))
    return at_training


def _on_site(candidate: RiskModel, active: RiskModel, diagnoses: Sequence[Diagnosis]) -> Comparison | None:
    """A diagnosis that is older than a model may be in its training data."""
    made = max(parse_ts(model.manifest.created) for model in (candidate, active))
    new = [each for each in diagnoses if each.ts > made and candidate.answerable(as_table([each.record]))[0]]
    first, second = (
        expit(np.array(model.score([each.record for each in new]), float)) for model in (candidate, active)
    )
    labels = np.array([each.cad for each in new], bool)
    return compare(labels, first, second, "of this site's patients, diagnosed since both were made")


def _cross_validated(ours: Manifest, theirs: Manifest) -> Standing:
    """No patient's risk is stored, so the other model's figure is set against this one's interval."""
    (auroc, _, best_auroc), (brier, best_brier, _) = (
        np.array(ours.figures[name], float) for name in ("auroc", "brier")
    )
    other_auroc, other_brier = (np.array(theirs.figures[name], float)[0] for name in ("auroc", "brier"))
    is_worse = other_auroc > max(best_auroc, auroc + MARGIN) or other_brier < min(best_brier, brier - MARGIN)
    return Standing(float(auroc), float(brier), bool(is_worse))
