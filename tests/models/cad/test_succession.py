import numpy as np
import pytest
from cohorts import cohort
from msgspec.structs import replace

from pulseward.core.clock import parse_ts
from pulseward.files.cases.case_file import read_cases
from pulseward.models.cad.comparison import compare
from pulseward.models.cad.model import RiskModel, shipped
from pulseward.models.cad.succession import Diagnosis, against_active
from pulseward.models.cad.training.giveaways import giveaways


class AgeAlone:
    def predict_proba(self, table):
        return np.column_stack([1 - table.age / 100, table.age / 100])


def test_only_a_difference_beyond_chance_is_clear():
    _, labels, risks = cohort(400)
    noise = np.random.default_rng(1).random(400)
    assert compare(labels, noise, risks, "").first.is_clearly_worse
    assert not compare(labels, noise, risks, "").second.is_clearly_worse
    assert compare(labels, risks / 4, risks, "").first.is_clearly_worse
    assert not compare(labels, 0.95 * risks + 0.05 * noise, risks, "").first.is_clearly_worse
    assert compare(labels[:15], noise[:15], risks[:15], "") is None


def test_the_sites_diagnoses_decide_if_neither_model_can_have_seen_them():
    features, labels, _ = cohort(300)
    candidate = RiskModel(replace(shipped().manifest, version="v1", files={"own.csv": "0"}), AgeAlone())

    def compared(later):
        ts = parse_ts(candidate.manifest.created) + later
        rows = zip(features.iterrows(), labels, strict=True)
        return against_active(
            candidate, shipped(), [Diagnosis(ts, row.dropna().to_dict(), cad) for (_, row), cad in rows]
        )

    assert compared(1).first.is_clearly_worse
    assert compared(-1) is None


def test_a_column_gives_the_label_away_by_its_values_or_its_gaps():
    features, labels, _ = cohort(200)
    random = np.random.default_rng(1)
    late = {
        "stenosis": np.where(labels, 70, 20) + random.normal(0, 8, 200),
        "report": np.where(labels, "narrowed", "clear").astype(object),
        "days_to_surgery": np.where(labels, random.random(200), np.nan),
        "stent": (labels & (random.random(200) < 0.7)).astype(float),
    }
    assert giveaways(features.assign(**late), labels) == list(late)


@pytest.mark.parametrize("name", ["processed.cleveland.data", "processed.switzerland.data", "z_alizadeh_sani.xlsx"])
def test_no_real_finding_is_taken_for_a_giveaway(public_data, name):
    cases = read_cases(public_data / "heart" / name)
    assert giveaways(cases.features, cases.labels) == []
