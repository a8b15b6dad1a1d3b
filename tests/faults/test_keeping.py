"""What is kept, what is deleted when, and what a backup brings back."""

import io
import sqlite3
import zipfile
from contextlib import closing

import httpx
from live import Live, eventually, now

DAY = 86_400_000


def test_a_backup_of_a_running_service_restores_records_series_and_state(tmp_path, mosquitto):
    with Live(tmp_path, mosquitto) as live:
        live.start().publish(("p/vitals", [{"ts": now() - ago * 1000, "hr": 170} for ago in range(20)]))
        (alert,) = eventually(lambda: live.alerts(kind="tachycardia"))
        live.post("patients/erased/readings", {"hr": 66})
        eventually(lambda: live.get("patients/erased/series")["hr"])
        left = live.post("users", {"name": "left", "role": "admin"}).json()["token"]
        live.run("backup", tmp_path / "backup.zip")
        live.run("user", "revoke", "left")
        assert erase(live, "erased") == 204
        live.publish(("later/vitals", {"hr": 72}))
        eventually(lambda: live.get("patients/later")["latest"])
        assert "another service" in live.run("restore", tmp_path / "backup.zip", check=False).stderr
        live.stop()
        (tmp_path / "cut.zip").write_bytes((tmp_path / "backup.zip").read_bytes()[:-200])
        assert "nothing was changed" in live.run("restore", tmp_path / "cut.zip", check=False).stderr
        for junk in (b"junk", b""):
            with zipfile.ZipFile(tmp_path / "junk.zip", "w") as packed:
                packed.writestr("records.db", junk)
            assert "nothing was changed" in live.run("restore", tmp_path / "junk.zip", check=False).stderr
        assert "Patient erased stays erased." in live.run("restore", tmp_path / "backup.zip").stdout

        live.start().publish(("p/vitals", {"spo2": 97}))
        assert [patient["id"] for patient in live.get("patients")["items"]] == ["p"]
        assert live.alerts(kind="tachycardia")[0]["id"] == alert["id"]
        series = eventually(lambda: (found := live.get("patients/p/series"))["spo2"][-1] and found)
        assert series["hr"].count(170) == 20
        assert abs(series["hr_est"][-1] - 170) < 5  # It drifts a little with the time that the restore took.
        assert live.http.get("/api/v1/patients", headers={"Authorization": f"Bearer {left}"}).status_code == 401
        assert list((tmp_path / "data").glob("replaced-*/records.db"))
        live.post("patients", {"id": "erased"})
        assert live.get("patients/erased")["latest"] == {}
        eventually(lambda: live.get("patients/erased/series")["ts"] == [])


def test_a_restore_neither_revives_an_erased_patient_nor_erases_the_next_with_their_id(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live:
        live.start().post("patients/bed/readings", {"ts": now() - 5000, "hr": 66, "weight": 120})
        live.run("backup", tmp_path / "backup.zip")
        assert erase(live, "bed") == 204
        live.post("patients/bed/readings", {"hr": 88})
        live.stop()
        for _ in range(2):
            assert "Patient bed stays erased." in live.run("restore", tmp_path / "backup.zip").stdout
        live.publish(("bed/vitals", {"ts": now(), "hr": 89}))
        live.start()
        eventually(lambda: live.get("patients/bed/series", fields="hr")["hr"] == [88, 89])
        assert live.get("patients/bed")["latest"].keys() == {"hr"}


def test_patient_data_is_kept_until_an_operator_chooses_otherwise(tmp_path, mosquitto):
    def kept():
        return live.get("patients/p/series", fields="hr", **{"from": now() - 400 * DAY})["hr"], len(
            live.alerts(kind="event")
        )

    with Live(tmp_path, mosquitto) as live:
        old = [{"ts": now() - days * DAY, "hr": 60, "event": "af"} for days in (300, 200)]
        live.start().publish(("p/vitals", old), ("p/vitals", {"hr": 72}), ("p/vitals", b"nonsense"))
        eventually(lambda: kept() == ([60, 60, 72], 2))
        closed = live.post(f"alerts/{live.alerts(kind='event')[0]['id']}/ack").json()["id"]
        live.stop()
        with closing(sqlite3.connect(tmp_path / "data/records.db")) as records, records:
            records.executescript(f"UPDATE alert_events SET ts = ts - {100 * DAY}; UPDATE refusals SET ts = 0")
        live.start()
        eventually(
            lambda: [step["change"] for step in live.get(f"alerts/{closed}/timeline")["items"]] == ["acknowledged"]
        )
        assert (kept(), live.get("refusals")["items"]) == (([60, 60, 72], 2), [])
        live.stop()
        live.environment |= {"PULSEWARD_KEEP_SERIES_DAYS": "30", "PULSEWARD_KEEP_ALERTS_DAYS": "30"}
        live.start()
        # The alert that nobody has seen stays.
        eventually(lambda: kept() == ([72], 1))


def test_a_patient_is_exported_and_then_erased_for_good(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live:
        record = {"age": 70, "sex": "male", "vessels": 3}
        live.start().post("patients", {"id": "leaving", "name": "a-name-to-forget"})
        live.publish(
            *[
                (f"{p}/{s}", sent)
                for p in ("leaving", "staying")
                for s, sent in (("vitals", {"hr": 72, "event": "syncope"}), ("clinical", record))
            ]
        )
        eventually(lambda: live.get("patients/staying/series")["cad_risk"])
        live.post("patients/leaving/outcomes", {"cad": True})
        live.publish(("gateway/vitals", {"leaving": [{"ts": now(), "values": {"hr": 80}}]}))
        eventually(lambda: live.get("refusals")["items"])
        wrong = now() - DAY
        live.post("patients/leaving/readings", {"ts": wrong, "hr": 61})
        live.post("patients/leaving/retractions", {"from": wrong, "to": wrong + 1, "reason": "worn by another"})

        def download():
            return zipfile.ZipFile(io.BytesIO(live.http.get("/api/v1/patients/leaving/archive.zip").content))

        eventually(lambda: download().read("retracted.jsonl"))
        archive = download()
        wanted = {
            "patient.json": b"a-name-to-forget",
            "alerts.json": b"Fainting",
            "series.csv": b",72.0,",
            "audit.json": b"outcomes",
            "outcomes.json": b'"vessels":3',
            "retracted.jsonl": b'"hr":61',
        }
        assert all(
            words in archive.read(name) and b"staying" not in archive.read(name) for name, words in wanted.items()
        )

        assert live.http.delete("/api/v1/patients/leaving").status_code == 409
        live.post("patients/leaving/discharge")
        assert live.http.delete("/api/v1/patients/leaving").status_code == 204
        live.stop()
        with closing(sqlite3.connect(tmp_path / "data/records.db")) as records:
            rows = list(records.iterdump())
        left = [row for row in rows if "a-name-to" in row or ("leaving" in row and '"audit"' not in row)]
        assert [row.split()[2] for row in left] == ['"removals"']
        live.start()
        assert [patient["id"] for patient in live.get("patients")["items"]] == ["staying"]
        assert live.get("models")["items"][1]["labels"] == 0
        live.post("patients", {"id": "leaving"})
        assert (live.get("patients/leaving")["latest"], live.get("patients/leaving/series")["ts"]) == ({}, [])
        assert live.get("patients/staying/series", fields="hr")["hr"] == [72]


def erase(live, patient):
    eventually(lambda: live.post(f"patients/{patient}/discharge").is_success)
    return live.http.delete(f"/api/v1/patients/{patient}").status_code


def points_in(influxdb, live, measurement):
    asked = {"db": live.environment["PULSEWARD_INFLUX_BUCKET"], "q": f"SELECT patient, hr, weight FROM {measurement}"}
    (result,) = httpx.get(f"{influxdb.url}/query", params=asked, trust_env=False).json()["results"]
    return sorted(row[1:] for series in result.get("series", ()) for row in series["values"])


def test_a_retained_message_undoes_no_erasure_and_no_retraction(tmp_path, mosquitto):
    with Live(tmp_path, mosquitto) as live:
        reading = {"ts": now(), "sbp": 70}
        live.start().publish(("gone/clinical", {"age": 70}), ("gone/vitals", reading), retain=True)
        live.publish(("fast/vitals", reading | {"ts": now() + 240_000}), ("wrong/vitals", reading), retain=True)
        eventually(lambda: live.alerts(patient="wrong", kind="hypotension"))
        live.post("patients/wrong/retractions", {"from": reading["ts"], "to": now(), "reason": "another's cuff"})
        assert [erase(live, "gone"), erase(live, "fast")] == [204, 204]
        live.stop()
        live.start().publish(("wrong/vitals", {"hr": 72}), retain=True)
        series = eventually(lambda: (found := live.get("patients/wrong/series"))["hr"][-1] and found)
        assert (series["sbp"], live.alerts(active=True)) == ([None], [])
        assert [each["id"] for each in live.get("patients")["items"]] == ["wrong"]

        # A service with no session yet hears of a new reading only because it is retained.
        live.stop()
        live.publish(*[(f"{patient}/vitals", {"ts": now(), "hr": 80}) for patient in ("gone", "wrong")], retain=True)
        live.environment["PULSEWARD_MQTT_CLIENT_ID"] = "another"
        live.start()
        eventually(lambda: [each["latest"]["hr"]["value"] for each in live.get("patients")["items"]] == [80, 80])


def test_removals_reach_the_points_that_influxdb_refused_and_no_later_ones(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live, httpx.Client(base_url=influxdb.url, trust_env=False) as influx:
        bucket, reading = live.environment["PULSEWARD_INFLUX_BUCKET"], {"ts": now(), "hr": 70, "weight": 81.5}
        influx.post("/query", data={"q": f"CREATE DATABASE {bucket}"})
        influx.post(f"/write?db={bucket}", content="vitals,patient=other weight=70i")
        live.start().publish(*[(f"{patient}/vitals", reading) for patient in ("kept", "wrong", "bed9")])
        eventually(lambda: "type conflict" in live.http.get("/healthz").text and live.get("patients/bed9")["id"])
        live.post("patients/wrong/retractions", {"from": reading["ts"], "to": now(), "reason": "another's scale"})
        assert erase(live, "bed9") == 204
        live.post("patients/bed9/readings", {"hr": 90, "weight": 60.5})
        live.stop()
        influx.post("/query", data={"db": bucket, "q": "DROP MEASUREMENT vitals"})
        live.start()
        eventually(lambda: points_in(influxdb, live, "vitals") == [["bed9", 90, 60.5], ["kept", 70, 81.5]])
        assert points_in(influxdb, live, "retracted") == [["wrong", 70, 81.5]]


def test_a_patient_whom_only_influxdb_knows_can_be_erased(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live:
        bucket = live.start().environment["PULSEWARD_INFLUX_BUCKET"]
        write = f"{influxdb.url}/write?db={bucket}"
        eventually(lambda: httpx.post(write, content="vitals,patient=late hr=71", trust_env=False).is_success)
        assert [live.http.delete("/api/v1/patients/late").status_code for _ in range(2)] == [204, 404]
        assert (points_in(influxdb, live, "vitals"), live.get("patients")["items"]) == ([], [])


def test_an_erasure_is_not_called_done_while_the_series_remain(tmp_path, mosquitto):
    with Live(tmp_path, mosquitto) as live, closing(sqlite3.connect(tmp_path / "data/series.db")) as series:
        live.start().publish(("p/vitals", {"hr": 72}))
        eventually(lambda: live.get("patients/p/series")["hr"])
        series.execute("BEGIN IMMEDIATE")
        assert erase(live, "p") == 202
        series.rollback()
        eventually(lambda: live.http.delete("/api/v1/patients/p").status_code == 404)
