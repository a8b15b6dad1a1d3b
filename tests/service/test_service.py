"""The service as a process, with a real broker and a real InfluxDB."""

import signal
import sqlite3
from contextlib import closing

import httpx
import pandas as pd
import pytest
from live import Live, eventually, now
from local_servers import InfluxDB, Mosquitto


def stream(patient, count, **vitals):
    start = now() - count * 1000
    return [(f"{patient}/vitals", {"ts": start + second * 1000, **vitals}) for second in range(count)]


def stored(live, patient, field="hr"):
    return live.get(f"patients/{patient}/series", fields=field)[field]


def test_a_replayed_recording_is_stored_whole_and_alerts_for_each_subject(tmp_path, mosquitto, influxdb, public_data):
    recording = public_data / "vitals/desaturation.csv"
    with Live(tmp_path, mosquitto, influxdb) as live:
        events = live.start().stream()
        live.run("replay", recording)
        subjects = pd.read_csv(recording).groupby("patient")
        for patient, rows in subjects:
            eventually(lambda: stored(live, patient, "spo2") == rows.spo2[rows.spo2 > 0].tolist())  # noqa: B023
        unalerted = set(subjects.groups)
        while unalerted:
            _, alert = events.get(timeout=20)
            unalerted -= {alert["patient"]} if alert["kind"] == "desaturation" else set()


class StockMosquitto(Mosquitto):
    configuration = "allow_anonymous true\nmax_queued_messages 10000\n"


@pytest.mark.parametrize("kind", [Mosquitto, StockMosquitto])
def test_what_is_published_while_the_service_is_down_is_stored_and_judged(tmp_path, mosquitto, influxdb, kind):
    with kind(tmp_path / "broker") as broker, Live(tmp_path, broker, influxdb) as live:
        assert live.start().stop() == 0
        messages = stream("p", 5000, hr=72)
        for _, reading in messages[1000:1060]:
            reading["hr"] = 170
        live.publish(*messages)
        live.start()
        eventually(lambda: stored(live, "p") == [reading["hr"] for _, reading in messages], 90)
        assert [(alert["kind"], alert["late"]) for alert in eventually(live.alerts)] == [("tachycardia", True)]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_alerts_acknowledgements_and_learning_survive_a_restart(tmp_path, mosquitto, ending):
    with Live(tmp_path, mosquitto) as live:
        live.start().publish(*[each for number in range(50) for each in stream(f"p{number}", 10, hr=170)])
        eventually(lambda: len(live.alerts(kind="tachycardia")) == 50)
        for alert in live.alerts(kind="tachycardia")[:20]:
            live.post(f"alerts/{alert['id']}/ack")
        live.publish(("p0/clinical", {"age": 70, "sex": "male", "vessels": 2}))
        eventually(lambda: live.get("patients/p0")["clinical"])
        risk = live.post("patients/p0/outcomes", {"cad": False}).json()["scores"]["cad_risk"]
        before = live.alerts(kind="tachycardia")
        live.stop(ending)

        live.start().publish(*[(f"p{number}/vitals", {"hr": 171}) for number in range(50)])
        live.publish(("p1/vitals", {"spo2": 97}), ("p1/clinical", {"age": 70, "sex": "male", "vessels": 2}))
        assert eventually(lambda: live.get("patients/p1")["scores"]["cad_risk"]) == risk
        assert live.alerts(kind="tachycardia") == before
        assert eventually(lambda: stored(live, "p1", "hr_est"))[0] == pytest.approx(170, abs=5)


def test_the_service_waits_for_its_broker_and_subscribes_again_after_it_forgets(tmp_path, mosquitto):
    mosquitto.stop()
    with Live(tmp_path, mosquitto) as live:
        live.start(ready=False)
        for hr in (71, 72):
            eventually(lambda: "cannot reach the MQTT broker" in live.http.get("/readyz").json().get("detail", ""))
            (mosquitto.folder / "mosquitto.db").unlink(missing_ok=True)
            mosquitto.start()
            eventually(lambda: live.http.get("/readyz").is_success)
            live.publish(("p/vitals", {"hr": hr}))
            eventually(lambda: live.get("patients/p")["latest"]["hr"]["value"] == hr)  # noqa: B023
            mosquitto.stop()
        assert "Traceback" not in live.log


def test_alerts_go_out_while_influxdb_is_down_and_afterwards_nothing_is_missing(tmp_path, mosquitto, influxdb):
    with InfluxDB(tmp_path / "influx") as influx, Live(tmp_path, mosquitto, influx) as live:
        live.start()
        influx.stop()
        live.publish(*stream("p", 20, hr=170))
        eventually(lambda: live.alerts(kind="tachycardia"))
        eventually(lambda: live.http.get("/healthz").json()["status"] == "degraded")
        assert live.http.get("/api/v1/patients/p/series").status_code == 503
        live.stop()
        influx.start()
        live.start()
        eventually(lambda: stored(live, "p") == [170] * 20)


def test_damaged_state_stops_no_alert(tmp_path, mosquitto):
    with Live(tmp_path, mosquitto) as live:
        live.start().publish(("p/vitals", {"spo2": 97}))
        eventually(lambda: live.get("patients/p")["latest"])
        live.stop()
        with closing(sqlite3.connect(tmp_path / "data/records.db")) as records, records:
            records.execute("UPDATE snapshot_parts SET part = substr(part, 1, 50)")
        live.start().publish(*stream("p", 20, hr=170))
        eventually(lambda: live.alerts(kind="tachycardia"))
        assert "damaged" in live.http.get("/healthz").json()["problems"][0]
        assert live.get("patients/p")["latest"]["spo2"]["value"] == 97


def test_points_that_influxdb_refuses_block_nothing_and_are_kept(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live, httpx.Client(base_url=influxdb.url, trust_env=False) as influx:
        bucket = live.environment["PULSEWARD_INFLUX_BUCKET"]
        influx.post("/query", data={"q": f"CREATE DATABASE {bucket}"})
        influx.post(f"/write?db={bucket}", content="vitals,patient=other temp=37i")
        live.start().publish(("p/vitals", {"temp": 37.2}))
        eventually(lambda: "type conflict" in live.http.get("/healthz").json()["problems"][0])
        live.publish(("q/vitals", {"hr": 72}))
        eventually(lambda: stored(live, "q") == [72])
        live.stop()
        live.environment["PULSEWARD_INFLUX_BUCKET"] += "_own"
        live.start()
        eventually(lambda: stored(live, "p", "temp") == [37.2])


def test_every_stored_score_names_its_model(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb) as live:
        live.start().publish(("p/vitals", {"hr": 72}), ("p/clinical", {"age": 70, "sex": "male", "vessels": 2}))
        eventually(lambda: stored(live, "p", "cad_risk"))
        query = {"db": live.environment["PULSEWARD_INFLUX_BUCKET"], "q": "SELECT last(*) FROM scores"}
        (series,) = httpx.get(f"{influxdb.url}/query", params=query, trust_env=False).json()["results"][0]["series"]
        last = dict(zip(series["columns"], series["values"][0], strict=True))
        versions = {model["name"]: model["served"]["version"] for model in live.get("models")["items"]}
        assert {name: last[f"last_{name}_model"] for name in (*versions, "news2")} == versions | {"news2": "rcp-2017"}
