import pytest
from scipy.special import expit, logit

from pulseward.files.cases.case_file import join_cases, read_cases
from pulseward.models.cad.additive import AdditiveClassifier
from pulseward.models.cad.assessment import assess
from pulseward.models.cad.model import shipped

RECORD = {
    **{"age": 61, "sex": "male", "chest_pain": "atypical", "resting_bp": 142, "cholesterol": 251},
    **{"high_fasting_glucose": False, "resting_ecg": "normal", "exercise_max_hr": 138, "exercise_angina": True},
    **{"st_depression": 1.8, "st_slope": "flat", "vessels": 1, "thallium": "reversible"},
}


def without(*names):
    return assess(shipped(), {name: value for name, value in RECORD.items() if name not in names}, expit)


def test_the_range_holds_the_risk_and_widens_with_missing_fields():
    gaps = ["thallium", "vessels", "chest_pain", "exercise_angina", "sex"]
    answers = [without(*gaps[:count]) for count in range(len(gaps) + 1)]
    widths = [logit(answer.range.high) - logit(answer.range.low) for answer in answers]
    assert widths == sorted(set(widths))
    assert all(answer.range.low < answer.cad_risk < answer.range.high for answer in answers)


def test_factors_point_the_way_that_cardiology_does():
    effects = {factor.field: factor.effect for factor in without().factors}
    assert effects["chest_pain"] < 0 < effects["thallium"]
    assert sorted(map(abs, effects.values()), reverse=True) == list(map(abs, effects.values()))


def test_the_next_test_is_the_missing_one_that_tells_most():
    assert without("vessels", "resting_ecg", "resting_bp").next_test == "fluoroscopy"
    assert without().next_test is None


@pytest.mark.parametrize(
    ("record", "words"), [({"age": 61, "sex": "male", "cholesterol": 300}, "work-up"), ({"vessels": 3}, "too little")]
)
def test_with_too_little_to_go_on_there_is_no_number(record, words):
    answer = assess(shipped(), record, expit)
    assert (answer.cad_risk, answer.range, words in answer.reason) == (None, None, True)


def test_the_shipped_model_is_what_the_code_fits_on_the_four_hospitals(public_data):
    cases = join_cases([read_cases(path) for path in sorted(public_data.glob("heart/processed.*.data"))])
    kept = ~cases.features.duplicated().to_numpy()
    fitted = AdditiveClassifier().fit(cases.features[kept], cases.labels[kept]).predict_proba(cases.features)
    assert shipped().estimator.predict_proba(cases.features) == pytest.approx(fitted, abs=0.03)
