import pytest
from msgspec.structs import replace
from timeline import HOUR, Timeline

from pulseward.engine.commands import RecordOutcome, WithdrawOutcome
from pulseward.models.online import Correction

RECORD = {"age": 61, "sex": "male", "chest_pain": "atypical", "st_depression": 1.8}


def risk(result, patient="p"):
    return next(work_up.cad_risk for work_up in reversed(result.work_ups) if work_up.patient == patient)


@pytest.fixture
def ward():
    timeline = Timeline()
    timeline.first_risk = risk(timeline.publish(RECORD, "clinical"))
    return timeline


def test_a_patient_who_is_not_under_work_up_has_no_risk():
    assert risk(Timeline().publish({"age": 61, "sex": "male", "cholesterol": 300}, "clinical")) is None


def test_an_update_adds_to_the_record_and_null_withdraws_a_field(ward):
    assert risk(ward.publish({"thallium": "reversible", "vessels": 3}, "clinical")) > ward.first_risk + 0.1
    assert risk(ward.publish({"thallium": None, "vessels": None}, "clinical")) == ward.first_risk


def test_a_retained_record_does_not_undo_later_updates(ward):
    ward.publish({"st_depression": 3, "chest_pain": None}, "clinical")
    assert ward.publish(RECORD, "clinical", retain=True).work_ups == []


def test_resting_cuff_readings_feed_the_risk_and_those_in_exercise_do_not(ward):
    ward.send(sbp=200, active=True)
    assert ward.result.work_ups == []
    ward.wait(HOUR)
    ward.send(sbp=180)
    assert ward.result.work_ups[0].features["resting_bp"] == 180
    assert risk(ward.result) != ward.first_risk


def test_a_wearables_pulse_never_stands_in_for_the_exercise_test(ward):
    ward.send(60, hr=62)
    ward.send(60, hr=150, active=True)
    assert "exercise_max_hr" not in ward.publish({"age": 62}, "clinical").work_ups[0].features


def test_outcomes_move_the_risk_of_other_patients(ward):
    for number in range(30):
        ward.publish(RECORD, "clinical", f"q{number}")
        result = ward.command(RecordOutcome(f"q{number}", True, "doctor"))
    assert risk(result) > ward.first_risk + 0.1


def test_an_outcome_posted_twice_or_corrected_is_learned_once_with_its_last_value():
    def learned(*labels):
        timeline = Timeline()
        timeline.publish(RECORD, "clinical")
        for cad in labels:
            timeline.command(RecordOutcome("p", cad, "doctor"))
        return timeline.engine.work_ups.learned

    assert learned(True) == learned(True, True) == learned(False, True) != learned(False)


def test_a_missing_field_is_imputed_from_the_sites_own_records(ward):
    for number in range(120):
        ward.publish(RECORD | {"thallium": "reversible", "vessels": 3}, "clinical", f"q{number}")
    assert risk(ward.publish(RECORD, "clinical", "new"), "new") > ward.first_risk + 0.1


def test_a_cuff_reading_stops_counting_after_a_week(ward):
    ward.send(sbp=180)
    ward.wait(8 * 24 * HOUR)
    assert risk(ward.result) == ward.first_risk


def test_with_learning_off_neither_outcomes_nor_records_move_a_risk(ward):
    frozen = Timeline(learns=False)
    for number in range(30):
        frozen.publish(RECORD | {"thallium": "reversible", "vessels": 3}, "clinical", f"q{number}")
        frozen.command(RecordOutcome(f"q{number}", True, "doctor"))
    assert risk(frozen.publish(RECORD, "clinical")) == ward.first_risk
    assert frozen.engine.work_ups.learned.labels == 30


def test_the_forecasts_correction_rests_while_learning_is_off(ward):
    ward.engine.forecaster.learned.online = Correction(1, 2)
    for learns in (False, True):
        before, ward = ward, Timeline(learns=learns)
        ward.engine.states.restore(before.engine.states.snapshot())
        assert ward.engine.forecaster.learned.served == (Correction(1, 2) if learns else Correction())


def test_a_typed_pressure_counts_until_it_is_withdrawn(ward):
    ward.publish({"resting_bp": 120}, "clinical")
    ward.send(sbp=180)
    assert ward.result.work_ups[0].features["resting_bp"] == 120
    assert ward.publish({"resting_bp": None}, "clinical").work_ups[0].features["resting_bp"] == 180


def test_an_outcome_that_comes_before_the_record_counts_once_that_gives_a_risk(ward):
    ward.command(RecordOutcome("p", True, "doctor"))
    early = Timeline()
    (waiting,) = early.command(RecordOutcome("p", True, "doctor")).outcomes
    (too_little,) = early.publish({"age": 61}, "clinical").work_ups
    assert early.engine.work_ups.learned.labels == 0
    assert early.publish(RECORD, "clinical").outcomes[-1].features == RECORD
    early.publish({"vessels": 3}, "clinical")
    restarted = Timeline(work_ups=[replace(too_little, record=RECORD)], outcomes=[waiting])
    assert early.engine.work_ups.learned == restarted.engine.work_ups.learned == ward.engine.work_ups.learned


def test_a_withdrawn_outcome_is_unlearned_and_the_risk_is_pointed_out_again(ward):
    untaught = Timeline().engine.work_ups.learned
    ward.publish({"thallium": "reversible", "vessels": 3}, "clinical")
    ward.command(RecordOutcome("p", False, "doctor"))
    assert not any(alert.active for alert in ward.alerts("cad_risk"))
    ward.wait(60)
    ward.command(WithdrawOutcome("p"))
    assert ward.engine.work_ups.learned == untaught
    assert any(alert.active for alert in ward.alerts("cad_risk"))
