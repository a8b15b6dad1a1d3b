"""What the service or its store cannot take is told, and harms nobody else."""

import httpx
from live import Live, eventually, now


def test_ids_past_the_limit_and_points_that_the_store_refuses_raise_a_system_alert(tmp_path, mosquitto, influxdb):
    with Live(tmp_path, mosquitto, influxdb, MAX_PATIENTS="2") as live:
        bucket = live.environment["PULSEWARD_INFLUX_BUCKET"]
        with httpx.Client(base_url=influxdb.url, trust_env=False) as influx:
            influx.post("/query", data={"q": f"CREATE DATABASE {bucket}"})
            influx.post(f"/write?db={bucket}", content="vitals,patient=other weight=70i")
        live.start().publish(("scale/vitals", {"weight": 80}), *[(f"p{n}/vitals", {"hr": 70}) for n in range(50)])
        eventually(lambda: live.get("patients/p0")["latest"])
        live.publish(("record/clinical", {"age": 60}), ("p0/vitals", {"spo2": 97}))
        eventually(lambda: live.get("patients/p0/series")["spo2"])
        live.post("patients", {"id": "enrolled"})
        live.publish(("enrolled/vitals", {"hr": 71}))
        eventually(lambda: live.get("patients/enrolled/series")["hr"] == [71])
        assert {each["id"] for each in live.get("patients")["items"]} == {"scale", "p0", "enrolled"}
        assert {each["reason"] for each in live.get("refusals")["items"]} == {"too_many_patients"}
        causes = "PULSEWARD_MAX_PATIENTS", "type conflict"
        eventually(lambda: all(cause in live.alerts(kind="system")[0]["reason"] for cause in causes))
        assert live.http.get("/readyz").status_code == 200
        assert live.post("patients/late/readings", {"hr": 190}).status_code == 409
        # What the store has refused is retracted, and comes back, like any other reading.
        period = {"from": now() - 600_000, "to": now(), "reason": "wrong bed"}
        assert "weight" not in live.post("patients/scale/retractions", period).json()["latest"]
        (made,) = live.get("patients/scale/retractions")["items"]
        undone = live.http.delete(f"/api/v1/patients/scale/retractions/{made['id']}").json()
        assert (made["readings"], undone["latest"]["weight"]["value"]) == (1, 80)
