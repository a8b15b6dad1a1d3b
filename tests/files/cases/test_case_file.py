from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pulseward.core.clinical import FIELDS, ClinicalRecord
from pulseward.core.errors import UserError
from pulseward.files.cases.case_file import Hints, columns_of, join_cases, read_cases
from pulseward.files.cases.clinical_spellings import CATEGORIES, UCI_HEADERS
from pulseward.files.table_file import read_table

HEADERLESS = "71,0,4,133,0,0,2,111,1,2.2,2,?,7,3\n39,1,2,0,201,1,0,177,0,.1,1,0,3,0\n"
OTHER = "Patient ID,Weight,Smoker,Ward,Remarks,Died\nx1,80.5,Y,East,seen twice,yes\nx2,61,0,west,,no\n"


@pytest.fixture
def read(tmp_path):
    def read(text, target=None, name="cases.csv", labelled=True, like=None, **hints):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_cases(tmp_path / name, Hints(target, **hints), labelled=labelled, like=like)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "cases.xlsx")
        return tmp_path / "cases.xlsx"

    return workbook


def known(cases, row=0):
    return cases.features.iloc[row].dropna().to_dict()


def said(cases, words):
    return any(words in note for note in cases.notes)


def cohort(sick, well, pairs=10, header="cp,exang,oldpeak,thal,target"):
    return "\n".join([header, *[sick, well] * pairs])


def test_the_spellings_cover_the_record():
    assert tuple(UCI_HEADERS) == FIELDS
    schema = ClinicalRecord.model_json_schema()["properties"]
    declared = {field: kind["enum"] for field in FIELDS for kind in schema[field]["anyOf"] if "enum" in kind}
    assert {field: list(words) for field, words in CATEGORIES.items()} == declared


@pytest.mark.parametrize(
    "text",
    [
        HEADERLESS,
        "Our hospital\n\n" + HEADERLESS,
        HEADERLESS.replace(",", ";").replace(".", ","),
        HEADERLESS.replace("\n", ",\r"),
        HEADERLESS.replace("71", "7.1E+01").replace("?", "n/a"),
        HEADERLESS.replace("?", "-9.0"),
        "age,sex,cp,trtbps,chol,fbs,restecg,thalachh,exng,oldpeak,slp,caa,thall,output\n"
        + HEADERLESS[:-1].replace(",3\n", ",1\n"),
    ],
)
def test_uci_codes(read, text):
    cases = read(text)
    assert cases.clinical
    assert tuple(cases.features) == FIELDS
    assert cases.labels.tolist() == [True, False]
    assert known(cases) == {
        "age": 71,
        "sex": "female",
        "chest_pain": "asymptomatic",
        "resting_bp": 133,
        "high_fasting_glucose": 0,
        "resting_ecg": "lv_hypertrophy",
        "exercise_max_hr": 111,
        "exercise_angina": 1,
        "st_depression": 2.2,
        "st_slope": "flat",
        "thallium": "reversible",
    }
    assert "resting_bp" not in known(cases, 1)


def test_a_headerless_row_needs_no_label_to_predict(read):
    cases = read("71,0,4,133,0,0,2,111,1,2.2,2,?,7", labelled=False)
    assert cases.labels is None
    assert known(cases)["thallium"] == "reversible"


def test_words_a_subset_and_extra_columns(read):
    cases = read(
        "ID,Ward,Age (years),Gender,Chest Pain,slope,thal,exercise_angina,cholesterol,CAD\n"
        "007,east,50,F,Typical Angina,upsloping,reversable defect,yes,210 mg/dL,No\n"
        "008,east,51,M,,,,,,\n"
        "009,west,52,M,non-anginal pain,flat,?,FALSE,,Yes\n"
    )
    assert known(cases) == {
        "age": 50,
        "sex": "female",
        "chest_pain": "typical",
        "cholesterol": 210,
        "exercise_angina": 1,
        "st_slope": "up",
        "thallium": "reversible",
    }
    assert cases.labels.tolist() == [False, True]
    assert cases.table["ID"].to_dict() == {0: "007", 1: "009"}
    assert said(cases, "'ID', 'Ward'")
    assert said(cases, "line 3")
    assert {name for name in FIELDS if cases.features[name].dtype == object} == set(CATEGORIES)


@pytest.mark.parametrize(("sick", "well", "note"), [(0, 1, "is inverted"), (1, 0, "put right")])
def test_the_findings_show_which_way_a_kaggle_label_goes(read, sick, well, note):
    cases = read(cohort(f"0,1,2.5,3,{sick}", f"2,0,0.1,2,{well}"))
    assert cases.labels[:2].tolist() == [True, False]
    assert cases.features["chest_pain"][:2].tolist() == ["asymptomatic", "non_anginal"]
    assert said(cases, "Kaggle's by their values")
    assert said(cases, note)


def test_options_settle_what_the_rows_do_not(read):
    text = "cp,ca,target\n1,0,1\n3,1,0\n"
    assert known(read(text, coding="uci"))["chest_pain"] == "typical"
    kaggle = read(text, coding="Kaggle", positive="0")
    assert known(kaggle)["chest_pain"] == "atypical"
    assert kaggle.labels.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("age,cp,num\n50,1,0\n60,3,1", {}, "'cp' fit both.*--coding"),
        ("age,chest_pain,cad\n50,4,0", {}, "'chest_pain' are numbers.*--coding"),
        ("sex,chest_pain,cad\n1,typical,0", {}, "'sex' are numbers.*--coding"),
        ("cp,thal,num\n4,7,0\n4,6,0\n0,3,1", {}, "line 4: 'cp' is '0'"),
        ("cp,num\n4,0", {"coding": "kaggle"}, "line 2: 'cp' is '4'"),
        (cohort("3,1,2.5,2,1", "1,0,0.1,0,0", 20), {}, "counted from 0"),
        (cohort("0,1,2.5,3,0", "2,0,0.1,2,1", 2), {"coding": "kaggle"}, "--positive 0"),
        (cohort("0,1,2.5,3,0", "2,0,0.1,2,1", 2), {}, "so few rows.*--coding"),
        (cohort("3,1,2.5,3,1", "1,0,0.1,1,0"), {}, "3 is far commoner.*--coding"),
        ("age,cp,Belastung,cad\n50,typical,ja,1", {}, "does not use 'Belastung'.*--column"),
        ("age,x,cad\n50,1,1", {"columns": {"pulse": "x"}}, "--column names 'pulse'"),
        ("age,x,cad\n50,1,1", {"columns": {"vessels": "y"}}, "no column is called 'y'"),
        ("age,x,cad\n50,1,1", {"columns": {"vessels": "cad"}}, "gives the label"),
        ("age,x,cad\n50,1,1", {"columns": {"vessels": "x", "st_depression": "x"}}, "twice"),
        ("age,chol (mmol/L),cad\n50,201,1", {}, "line 2: 'chol .*40 to 1500"),
        ("age,chol (kPa),cad\n50,201,1", {}, "is in kPa"),
        (cohort("4,1,2.5,7,0", "3,0,0.1,3,1"), {}, "looks inverted.*--positive"),
        ("age,cholesterol,cad\n50,5.2,1", {}, "line 2: 'cholesterol'.*mmol/L"),
        ('age,cholesterol,cad\n50,"1,200",1', {}, "line 2: 'cholesterol'.*thousands"),
        ("age,cad\n50,1\n500,0", {}, "line 3: 'age' is '500'"),
        ("age,cad\ninf,1", {}, "line 2: 'age'"),
        ("vessels,cad\n1.5,1", {}, "whole number"),
        ("fbs,cad\n104,1", {}, "'fbs' is '104', not yes or no"),
        ("st_slope,cad\nsteep,1", {}, "not one of up, flat, down"),
        ("chol,cholesterol,cad\n200,200,1", {}, "both stand for cholesterol"),
        ("age,cad\n50,1\n60,2", {}, "--positive"),
        ("age,cad\n50,a\n60,b", {"positive": "c"}, "holds: 'a' or 'b'"),
        ("age,num\n50,0\n60,1\n70,2", {"positive": "1"}, "grades disease"),
        ("age,healthy\n50,1\n60,0", {"target": "healthy"}, "--positive"),
        ("age,num,cad\n50,1,1", {}, "'num', 'cad'.*--target"),
        ("age,chol\n50,200", {}, "no label.*--target"),
        ("age,cad\n", {}, "no patients"),
        ("1,2,3\n4,5,6", {}, "no header"),
        ("weight,cad\n80,1\n70,0\nheavy,1", {}, "line 4: 'weight' is 'heavy'"),
        ("weight\n80", {"labelled": False, "like": dict.fromkeys(FIELDS)}, "no clinical field"),
        ("weight\n80", {"labelled": False, "like": {"Height": None}}, "no column 'Height'"),
        ("weight\nheavy", {"labelled": False, "like": {"Weight": None}}, "'weight' is 'heavy'"),
    ],
)
def test_doubt_stops_the_reading(read, text, options, message):
    with pytest.raises(UserError, match=rf"^.*cases\.csv: .*{message}.*$"):
        read(text, **options)


@pytest.mark.parametrize(
    ("count", "dose", "expected"),
    [("5,700", "0.5", 5700), ("5.700", "0,5", 5700), ("5,700", "0,5", 5.7), ("5.700", "1", 5.7), ("5 700", "1", 5700)],
)
def test_other_numbers_show_what_a_separator_means(read, count, dose, expected):
    assert known(read(f"count;dose;cad\n{count};{dose};1"))["count"] == expected


@pytest.mark.parametrize(
    ("header", "cell", "columns", "expected"),
    [
        ("Cholesterol (mmol/L)", "5.2", {}, {"cholesterol": 201.08}),
        ("chol_mmol_l", "5,2", {}, {"cholesterol": 201.08}),
        ("chol", "5.2mmol/l", {}, {"cholesterol": 201.08}),
        ("chol [mmol/L]", "210 mg/dL", {}, {"cholesterol": 210}),
        ("chol (mmol/L)", "-9", {}, {}),
        ("chol;unit", "5.2;mmol/L", {}, {"cholesterol": 201.08}),
        ("chol_units;chol", "mg/dl;210", {}, {"cholesterol": 210}),
        ("TC (mmol/L)", "5.2", {"cholesterol": "TC (mmol/L)"}, {"cholesterol": 201.08}),
        ("TC", "5.2", {"cholesterol": "TC (mmol/L)"}, {"cholesterol": 201.08}),
        ("TC", "5.2", {"cholesterol (mmol/l)": "TC"}, {"cholesterol": 201.08}),
        ("fbs (mmol/L)", "6.7", {}, {"high_fasting_glucose": 1}),
        ("fbs", "6.6 mmol/L", {}, {"high_fasting_glucose": 0}),
        ("fbs (> 120 mg/dl)", "1", {}, {"high_fasting_glucose": 1}),
        ("ST depression (mV)", "0.2", {}, {"st_depression": 2}),
        ("resting_bp (kPa)", "20", {}, {"resting_bp": 150.01}),
    ],
)
def test_a_unit_is_read_wherever_it_is_named(read, header, cell, columns, expected):
    assert known(read(f"ca;{header};cad\n2;{cell};1", columns=columns)) == {"vessels": 2, **expected}


def test_ucis_categories_counted_from_zero(read):
    text = "cp,restecg,slope,thal,cad\n0,0,0,0,0\n3,2,2,2,1"
    with pytest.raises(UserError, match=r"fit both Kaggle's and zero-based UCI's.*uci0"):
        read(text)
    cases = read(text, coding="uci0")
    assert list(known(cases).values()) == ["typical", "normal", "up", "normal"]
    assert list(known(cases, 1).values()) == ["asymptomatic", "lv_hypertrophy", "down", "reversible"]


def test_a_column_is_named_for_a_model_of_another_table(read):
    cases = read("kg,weight\n80,heavy", labelled=False, like={"Weight": None}, columns={"weight": "kg"})
    assert (known(cases), list(cases.table)) == ({"Weight": 80}, ["kg", "weight"])


def test_any_other_table(read):
    cases = read(OTHER, "died")
    assert not cases.clinical
    assert cases.features.to_dict("list") == {"Weight": [80.5, 61], "Smoker": [1, 0], "Ward": ["east", "west"]}
    assert said(cases, "identifiers: 'Patient ID'")
    assert said(cases, "free text: 'Remarks'")


def test_serial_numbers_and_prose_are_known_by_their_cells(read):
    rows = [f"{100 + row},seen on day {row},{60 + row % 3},{50 + row},{row % 2}" for row in range(12)]
    assert list(read("\n".join(["ticket,story,weight,age,cad", *rows])).features) == ["weight", "age"]


def test_several_values_may_mean_disease(read):
    cases = read("weight,grade\n60,none\n70,Mild\n80,severe", "grade", positive="mild, Severe")
    assert cases.labels.tolist() == [False, True, True]


def test_one_row_is_read_as_the_training_table_was(read):
    like = {"Block": ["lbbb", "n"], "Stage": ["1", "2a"], "Sex": ["female"], "Smoker": None, "Ward": ["east"]}
    cases = read("ward,SMOKER,sex,stage,block\nnorth,Y,F,1.0,N", labelled=False, like=like)
    assert list(cases.features) == list(like)
    assert known(cases) == {"Block": "n", "Stage": "1", "Sex": "female", "Smoker": 1}
    assert said(cases, "'north'")


def test_files_join_by_their_features(read):
    first = read(OTHER, "died", name="first.csv")
    joined = join_cases([first, read("died,ward,smoker,weight\nno,north,N,70", "died")])
    assert joined.features["Weight"].to_dict() == {0: 80.5, 1: 61, 2: 70}
    assert joined.labels.tolist() == [True, False, False]
    assert len(joined.table) == 3
    assert columns_of(joined.features) == {"Weight": None, "Smoker": None, "Ward": ["east", "north", "west"]}
    for text, message in [
        ("died,smoker,weight\nno,N,70", r"first\.csv has the features 'Ward'"),
        ("died,ward,smoker,weight\nno,7,N,70", r"'Ward' is words in .*first\.csv"),
        ("died,age\nno,70", "holds the clinical record"),
    ]:
        with pytest.raises(UserError, match=message):
            join_cases([first, read(text, "died")])


def test_the_table_is_found_in_a_workbook(workbook):
    rows = [["Spring clinic"], [], ["age", "exang", "oldpeak", "cad"], [50, True, 1.125, 1], [60, None, "0,5", 0]]
    cases = read_cases(workbook(About=[["age", "years"], ["sex", "M or F"]], Patients=rows))
    assert known(cases) == {"age": 50, "exercise_angina": 1, "st_depression": 1.125}
    assert known(cases, 1) == {"age": 60, "st_depression": 0.5}
    with pytest.raises(UserError, match="line 6: 'age'"):
        read_cases(workbook(Patients=[*rows, [500, False, 0, 0]]))
    with pytest.raises(UserError, match="sheets 'North', 'South'"):
        read_cases(workbook(North=rows, South=rows))


def test_midnight_in_a_workbook_keeps_its_time(workbook):
    times = [datetime.fromisoformat(f"2026-03-01 0{hour}:00") for hour in (0, 1)]
    table = read_table(workbook(Visits=[["seen"], *([time] for time in times)]))
    assert table["seen"].tolist() == ["2026-03-01 00:00:00", "2026-03-01 01:00:00"]


@pytest.mark.parametrize(
    ("name", "shape", "diseased"),
    [
        ("processed.cleveland.data", (303, 13), 139),
        ("processed.hungarian.data", (294, 13), 106),
        ("processed.switzerland.data", (123, 13), 115),
        ("processed.va.data", (200, 13), 149),
        ("framingham.csv", (4240, 15), 644),
        ("z_alizadeh_sani.xlsx", (303, 55), 216),
    ],
)
def test_public_files_train_and_predict_as_they_are(public_data, name, shape, diseased):
    cases = read_cases(public_data / "heart" / name)
    assert (cases.features.shape, np.sum(cases.labels), cases.clinical) == (shape, diseased, shape[1] == 13)
    again = read_cases(public_data / "heart" / name, labelled=False, like=columns_of(cases.features))
    pd.testing.assert_frame_equal(again.features, cases.features)


@pytest.mark.parametrize("name", ["kaggle_heart_303.csv", "kaggle_heart_attack_303.csv", "kaggle_heart_1025.csv"])
def test_a_patient_is_the_same_on_kaggle_as_in_cleveland(public_data, name):
    cleveland, kaggle = (read_cases(public_data / "heart" / file) for file in ("processed.cleveland.data", name))
    rows = [cases.features.assign(cad=cases.labels) for cases in (kaggle, cleveland)]
    assert len(pd.merge(*rows)) == len(kaggle.features)


@pytest.mark.parametrize("units", ["-,-,-,-", "(years),,mg/dl,[mm]"])
def test_a_row_of_units_is_no_patient(read, units):
    cases = read(f"age,sex,chol,oldpeak\n{units}\n61,M,230,1.5\n", labelled=False)
    assert (len(cases.table), known(cases)["age"]) == (1, 61)
    assert said(cases, "no value: 1, the first on line 2")
