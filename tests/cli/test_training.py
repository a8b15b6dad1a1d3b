import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import skops.io
from cohorts import cohort, write_cohort
from live import Live, eventually
from typer.testing import CliRunner

from pulseward.cli.main import app
from pulseward.core.errors import UserError
from pulseward.models.cad.model_folder import ModelFolder

RECORD = {"age": 61, "sex": "male", "st_depression": 1.8, "thallium": "reversible"}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch, no_settings_from_outside):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PULSEWARD_DATA_DIR", str(tmp_path / "data"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def risks(*arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments))).risk


def test_evaluate_reports_each_hospital_in_one_self_contained_page(tmp_path):
    files = [write_cohort(tmp_path / name, seed=seed) for seed, name in enumerate(["north.csv", "<b>south.csv"])]
    figures = json.loads(run("evaluate", *files, "--method", "elm", "--repeats", 2, "--json"))["elm"]
    assert list(figures) == ["pooled", "north.csv", "<b>south.csv"]
    assert figures["pooled"]["auroc"]["low"] < figures["pooled"]["auroc"]["value"] < 0.95
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("<svg", "ROC", "Calibration", "Confusion", "Brier", "&lt;b&gt;south"))
    assert not re.search(r'(src|href)="(?!#)|<b>', page)


def test_methods_are_the_few_to_choose_from_until_all_are_asked_for():
    def listed(*options):
        return [row.split()[0] for row in run("models", "methods", *options).split("\n\n")[0].splitlines()[3:]]

    assert listed() == ["additive", "etc", "stacking", "im-hdd", "elm", "ten-classifiers"]
    assert {*listed(), "elm/tuned", "etc/mean-lr"} < set(listed("--all"))


@pytest.mark.parametrize(
    ("options", "has_all"),
    [(["--model", "shipped"], False), (["--model", "shipped", "--all-metrics"], True), (["--method", "elm"], True)],
)
def test_the_lesser_metrics_are_printed_on_request_and_folded_in_the_page(tmp_path, options, has_all):
    printed = run("evaluate", write_cohort(tmp_path / "north.csv"), "--repeats", 2, *options)
    assert "Brier" in printed
    assert ("kappa" in printed) == has_all
    shown, _, folded = (tmp_path / "report.html").read_text().partition("<details>")
    assert all(words in shown for words in ("Brier", "<svg"))
    assert "kappa" not in shown
    assert "kappa" in folded


def test_any_other_table_trains_and_predicts_but_cannot_serve(tmp_path):
    features, labels, _ = cohort(150)
    table = pd.DataFrame({"years": features.age, "dip": features.st_depression, "scan": features.thallium})
    table.assign(died=labels.astype(int)).to_csv("other.csv", index=False)
    run("train", "other.csv", "--target", "died", "--repeats", 2)
    table[:1].to_csv("one.csv", index=False)
    assert risks("one.csv", "--model", "v1")[0] == risks("other.csv", "--model", tmp_path / "data/models/v1")[0]
    with pytest.raises(UserError, match="predict --model v1"):
        run("models", "activate", "v1")


def test_predict_keeps_the_rows_and_their_text_stays_text(tmp_path):
    (tmp_path / "in.csv").write_text("id,age,sex,st_depression\n=1+1,61,male,-0.5\n007,50,female,\n")
    lines = run("predict", "in.csv").splitlines()
    assert re.fullmatch(r"'=1\+1,61,male,-0\.5,0\.\d+", lines[1])
    assert (lines[0], lines[2]) == ("id,age,sex,st_depression,risk", "007,50,female,,")
    assert not (tmp_path / "data").exists()


def test_no_risk_is_given_while_a_column_may_hold_a_missing_field(tmp_path):
    (tmp_path / "known.csv").write_text("age,sex,exang,thalach,oldpeak\n61,M,no,105,3.1\n")
    (tmp_path / "own.csv").write_text("id,age,sex,exang,MaxHeartRateAchieved,STdepr,cad\n7,61,M,no,105,3.1,1\n")
    for command in ("predict", "train", "evaluate"):
        with pytest.raises(UserError, match=r"does not use 'MaxHeartRateAchieved', 'STdepr'.*--column"):
            run(command, "own.csv")
    one = "--column", "exercise_max_hr=MaxHeartRateAchieved"
    with pytest.raises(UserError, match="does not use 'STdepr',"):
        run("predict", "own.csv", *one)
    assert risks("own.csv", *one, "--column", "st_depression=STdepr")[0] == risks("known.csv")[0]
    assert risks("own.csv", "--ignore-unknown")[0] < risks("known.csv")[0] - 0.2


def test_a_name_is_printed_on_a_console_that_lacks_its_letters(tmp_path):
    def printed(*arguments):
        return CliRunner(charset="cp1252").invoke(app, arguments, catch_exceptions=False).stdout_bytes

    (tmp_path / "in.csv").write_text("name,age,sex,oldpeak\nŁucja,61,F,1\n", "utf-8")
    assert "Łucja,61".encode() in printed("predict", "in.csv")
    assert rb"\u0141ucja" in printed("check", '{"hr": 72, "Łucja": 1}')


def test_the_same_patient_has_the_same_risk_in_ucis_and_kaggles_files(public_data):
    uci, kaggle = (risks(public_data / "heart" / name) for name in ("processed.cleveland.data", "kaggle_heart_303.csv"))
    assert kaggle.isin(uci).all()


class Foreign:
    pass


def test_a_model_that_is_damaged_outdated_or_foreign_is_refused(tmp_path):
    run("train", write_cohort(tmp_path / "in.csv"), "--method", "elm", "--repeats", 2)
    model_folder, folder = ModelFolder(tmp_path / "data"), tmp_path / "data/models"
    for copy in ("v2", "v3"):
        shutil.copytree(folder / "v1", folder / copy)
    (folder / "v2/model.skops").write_bytes((folder / "v1/model.skops").read_bytes()[:-100])
    manifest = json.loads((folder / "v3/manifest.json").read_text())
    assert "sklearn" in manifest["libraries"]
    (folder / "v3/manifest.json").write_text(json.dumps(manifest | {"libraries": {"sklearn": "0.1"}}))
    assert skops.io.get_untrusted_types(
        file=model_folder.save(model_folder.manifest("v1"), Foreign(), "") / "model.skops"
    )
    for version, words in (("v2", "cut short"), ("v3", "saved with sklearn 0.1"), ("v4", "does not load")):
        with pytest.raises(UserError, match=f"{words}.*train it again"):
            model_folder.load(version)


def test_a_papers_system_is_activated_in_the_running_service_and_rolled_back(tmp_path, mosquitto):
    def served():
        answer = live.post("risk", RECORD).json()
        return answer["cad_risk"] == live.get("patients/p")["scores"]["cad_risk"] and answer

    with Live(tmp_path, mosquitto) as live:
        live.start().publish(("p/clinical", RECORD))
        first = eventually(served)
        run("train", write_cohort(tmp_path / "in.csv"), "--method", "im-hdd", "--repeats", 2, "--activate")
        assert eventually(lambda: (answer := served()) and answer["model"] == "v1" and answer)["factors"]
        assert re.search("v1 +im-hdd .* active", run("models", "list"))

        live.stop()
        whole = (saved := tmp_path / "data/models/v1/model.skops").read_bytes()
        saved.write_bytes(b"")
        live.start().publish(("p/vitals", {"event": "syncope"}))
        eventually(lambda: live.alerts())
        assert "cut short" in live.http.get("/healthz").json()["problems"][0]
        saved.write_bytes(whole)
        eventually(lambda: live.http.get("/healthz").json()["status"] == "ok")
        assert live.post("risk", RECORD).json()["model"] == "v1"
        run("models", "rollback")
        eventually(lambda: served() == first)


def test_a_patients_visits_stay_in_one_fold():
    features, _, _ = cohort(120)
    people = features.dropna(axis=1).assign(id=range(120), cad=np.random.default_rng(3).random(120) < 0.5)
    pd.concat([people.assign(cholesterol=people.cholesterol + visit) for visit in range(3)]).to_csv(
        "visits.csv", index=False
    )
    figures = json.loads(run("evaluate", "visits.csv", "--method", "ten-classifiers/j48", "--repeats", 2, "--json"))
    assert figures["ten-classifiers/j48"]["pooled"]["auroc"]["value"] < 0.65


def test_a_model_of_another_outcome_is_not_served_unless_forced(tmp_path):
    pd.read_csv(write_cohort(tmp_path / "in.csv")).rename(columns={"cad": "died"}).to_csv("died.csv", index=False)
    run("train", "died.csv", "--target", "died", "--method", "ten-classifiers/lr", "--repeats", 2)
    with pytest.raises(UserError, match="predicts 'died'"):
        run("models", "activate", "v1")
    assert "served by v1" in run("models", "activate", "v1", "--force")


QUICK = "--method", "ten-classifiers/lr", "--repeats", 2


def test_a_clearly_worse_model_needs_force(tmp_path):
    run("train", write_cohort(tmp_path / "good.csv", 600), *QUICK)
    assert re.search("On 600 patients of good.csv, v1 has .* and shipped has", run("models", "activate", "v1"))
    run("train", "good.csv", "--method", "ten-classifiers/j48", "--repeats", 2)
    with pytest.raises(UserError, match=r"v2 was not activated: it is clearly worse than v1.*--force"):
        run("models", "activate", "v2")
    assert re.search("On the 600 patients.*v2 is clearly worse", run("models", "activate", "v2", "--force"))
    assert "served by v1" in run("models", "activate", "v1")


def test_a_stored_model_is_scored_on_new_patients_only(tmp_path):
    run("train", write_cohort(tmp_path / "old.csv"), *QUICK)
    labels = pd.read_csv(write_cohort(tmp_path / "new.csv", seed=1)).cad
    figures = json.loads(run("evaluate", "new.csv", "--model", "v1", "--json"))["v1"]["pooled"]
    assert figures["brier"]["value"] == pytest.approx(((risks("new.csv", "--model", "v1") - labels) ** 2).mean(), 1e-3)
    with pytest.raises(UserError, match=r"was fitted on old\.csv"):
        run("evaluate", "old.csv", "--model", "v1")


@pytest.mark.parametrize("seed", [0, 1], ids=["the same file", "another file"])
def test_a_model_whose_label_is_the_wrong_way_round_needs_force(tmp_path, seed):
    run("train", write_cohort(tmp_path / "first.csv", 300), "--repeats", 2)
    run("models", "activate", "v1", "--force")
    run("train", write_cohort(tmp_path / "second.csv", 300, seed), "--repeats", 2, "--positive", "False")
    with pytest.raises(UserError, match="v2 was not activated: it or v1 has its label the wrong way round"):
        run("models", "activate", "v2")


def test_a_model_whose_label_was_given_away_needs_force(tmp_path):
    table = pd.read_csv(write_cohort(tmp_path / "in.csv"))
    table.assign(vessels=2 * table.cad).to_csv("in.csv", index=False)
    assert (
        "'vessels' alone gives the label away" in CliRunner().invoke(app, ["train", "in.csv", *map(str, QUICK)]).stderr
    )
    with pytest.raises(UserError, match="vessels gave the label away"):
        run("models", "activate", "v1")
