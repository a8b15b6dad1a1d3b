import re

import httpx
import pytest
from live import eventually, now

from pulseward.core.clock import iso

RECORD = {"age": 61, "sex": "male", "chest_pain": "atypical", "st_depression": 1.8, "thallium": "reversible"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_every_api_route_needs_a_token(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/api/")]
    assert len(routes) >= 9
    for method, path in routes:
        for headers in ({}, bearer("wrong")):
            url = f"{service.http.base_url}{re.sub('{.*?}', 'x', path)}"
            reply = httpx.request(method, url, headers=headers, trust_env=False)
            form = "fhir" if path.startswith("/api/v1/fhir/") else "problem"
            assert (reply.status_code, reply.headers["content-type"]) == (401, f"application/{form}+json"), path


def test_a_viewer_only_reads_and_removal_ends_their_stream(service):
    viewer = bearer(service.run("user", "add", "screen", "--role", "viewer").stdout.strip())
    assert service.http.get("/api/v1/patients", headers=viewer).status_code == 200
    assert service.http.get("/api/v1/refusals", headers=viewer).status_code == 403
    assert service.http.post("/api/v1/alerts/x/ack", headers=viewer).status_code == 403
    events = service.stream(**viewer)
    service.run("user", "remove", "screen")
    while events.get(timeout=10):
        pass
    assert service.http.get("/api/v1/patients", headers=viewer).status_code == 401


def test_a_reading_shows_as_latest_score_and_history(service):
    ts = now() - 2000
    readings = [{"ts": ts, "hr": 95, "spo2": 95, "acvpu": "A", "oxygen": False}, {"ts": ts + 1000, "hr": 96}]
    service.publish(("one/vitals", readings), ("one/vitals", {"ts": ts - 1000, "hr": 60}))
    series = eventually(lambda: len((found := service.get("patients/one/series"))["ts"]) == 3 and found)
    assert (series["hr"], series["spo2"], series["acvpu"]) == ([60, 95, 96], [None, 95, None], [None, "A", None])
    assert series["spo2_lo"][2] < series["spo2_est"][2] < series["spo2_hi"][2]
    patient = service.get("patients/one")
    assert patient["latest"]["hr"] == {"value": 96, "ts": iso(ts + 1000)}
    assert patient["latest"]["oxygen"]["value"] is False
    assert patient["scores"]["news2_text"] == "at least 2"
    assert patient["scores"]["news2_missing"] == ["resp", "sbp", "temp"]
    exact = service.get("patients/one/series", **{"from": iso(ts), "to": ts / 1000, "fields": "hr"})
    assert exact == {"ts": [ts], "hr": [95]}
    buckets = service.get("patients/one/series", every="300d", fields="hr")
    assert (min(buckets["hr_min"]), max(buckets["hr_max"])) == (60, 96)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("patients/nobody", 404, "no patient"),
        ("patients/a'b", 422, "id:"),
        ("patients/known/series?from=2026-01-01T00:00", 422, "no time zone"),
        ("patients/known/series?from=1772359300&to=1772359200", 422, "after"),
        ("patients/known/series?every=soon", 422, "such as 30s"),
        ('patients/known/series?fields=hr";DROP', 422, "not a field"),
        ("alerts?active=perhaps", 422, "active"),
        ("alerts?since=1", 422, "takes acknowledged, active, cursor, from, kind, limit, open, patient, priority, team"),
        ("alerts?patient=a&patient=b", 422, "more than once"),
        ("alerts?from=1772359300&to=1772359200", 422, "after"),
        ("alerts?team=cardilogy", 422, "no team"),
        ("alerts/none", 404, "no alert"),
        ("nothing", 404, "Not Found"),
    ],
)
def test_errors_are_problem_documents_that_name_the_cause(service, path, status, words):
    service.post("patients", {"id": "known"})
    reply = service.http.get(f"/api/v1/{path}")
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert words in reply.json()["detail"]


def test_too_large_a_body_is_refused(service):
    assert service.post("risk", {"sex": "x" * 2**20}).status_code == 413


def test_lists_page_through_everything_once(service):
    service.publish(*[(f"page{number}/vitals", {"hr": 72, "event": "af"}) for number in range(7)])
    eventually(lambda: service.alerts(patient="page6"))
    for route, key in (("patients", "id"), ("alerts", "patient")):
        seen, page = [], service.get(route, limit=3)
        while True:
            seen += [item[key] for item in page["items"] if item[key].startswith("page")]
            if page["next"] is None:
                break
            page = service.get(route, limit=3, cursor=page["next"])
        assert sorted(seen) == [f"page{number}" for number in range(7)]


def test_alerts_are_listed_and_filtered_by_their_own_times(service):
    def onsets(**filters):
        return [alert["onset_ts"] for alert in service.alerts(patient="dated", kind="tachycardia", **filters)]

    day = 86_400_000
    old, middle, new = (now() - days * day for days in (9, 6, 3))
    for upload in ([new], [old, middle]):
        episodes = [{"ts": ts + s * 1000, "hr": 190 if s < 90 else 70} for ts in upload for s in range(0, 900, 5)]
        service.post("patients/dated/readings", episodes)
    eventually(lambda: len(onsets(active=False)) == 3, 15)
    assert onsets() == [iso(new), iso(middle), iso(old)]
    assert onsets(**{"from": old + day, "to": middle}) == [iso(middle)]
    first = service.get("alerts", patient="dated", kind="tachycardia", limit=1)
    assert onsets(cursor=first["next"]) == [iso(middle), iso(old)]
    assert onsets(**{"from": first["items"][0]["cleared_ts"]}) == [iso(new)]
    service.post(f"alerts/{first['items'][0]['id']}/verdict", {"true_alarm": False})
    assert (onsets(true_alarm=False), onsets(true_alarm=True)) == ([iso(new)], [])
    assert service.get(f"alerts/{first['items'][0]['id']}/timeline", limit=1000)["items"]


def test_the_stream_carries_each_change_and_resumes(service):
    def next_of_ours(events):
        while (event := events.get(timeout=20))[1]["patient"] != "streamed":
            pass
        return event

    events = service.stream()
    service.publish(("streamed/vitals", {"event": "chest_pain"}))
    first_id, alert = next_of_ours(events)
    assert (alert["kind"], alert["priority"], alert["active"], alert["acknowledged"]) == ("event", "high", True, False)
    acknowledged = service.post(f"alerts/{alert['id']}/ack").json()
    assert (acknowledged["active"], acknowledged["acknowledged"], acknowledged["acknowledged_by"]) == (
        True,
        True,
        "admin",
    )
    second = next_of_ours(events)
    assert (second[1]["change"], second[0] > first_id) == ("acknowledged", True)
    assert next_of_ours(service.stream(**{"Last-Event-ID": str(first_id)})) == second


def test_risk_agrees_with_the_stored_patient_before_and_after_an_outcome(service):
    service.publish(("referred/clinical", RECORD))
    stored = eventually(lambda: service.get("patients/referred")["scores"]["cad_risk"])
    assert 0 < stored == service.post("risk", RECORD).json()["cad_risk"] < 1
    patient = service.post("patients/referred/outcomes", {"cad": False}).json()
    assert (patient["cad"], patient["scores"]["cad_risk"]) == (False, service.post("risk", RECORD).json()["cad_risk"])
    patient = service.http.delete("/api/v1/patients/referred/outcomes").json()
    assert (patient["cad"], patient["scores"]["cad_risk"]) == (None, stored)
    assert service.post("risk", {"age": 61}).json()["cad_risk"] is None
    assert "'female' or 'male'" in service.post("risk", {"sex": 1}).json()["detail"]


def test_refusals_are_listed_and_counted_and_hold_up_nothing(service):
    bad = [("bad/vitals", b"\xff\x00"), ("bad/vitals", b" " * (2**20 + 1)), ("b@d/vitals", {"hr": 72})]
    service.publish(*bad, ("after/vitals", {"hr": 72}))
    eventually(lambda: service.get("patients/after")["latest"])
    reasons = [refusal["reason"] for refusal in service.get("refusals", limit=3)["items"]]
    assert reasons == ["bad_patient_id", "too_large", "not_utf8"]
    metrics = eventually(lambda: "bad_patient_id" in (text := service.http.get("/metrics").text) and text)
    assert 'pulseward_refusals_total{reason="too_large"} 1.0' in metrics
    assert "after" not in metrics


@pytest.mark.parametrize("path", ["/docs", "/"])
def test_pages_load_everything_from_the_service_itself(service, path):
    assets = re.findall(r'(?:src|href)="(?!data:)(.*?)"', service.http.get(path).text)
    assert assets
    for asset in assets:
        assert "//" not in asset
        assert service.http.get(asset).status_code == 200


def test_forecasts_have_drivers_and_the_models_report_their_running_quality(service):
    hours = [now() - hour * 3_600_000 for hour in range(30)]
    courses = {"calm": [125] * 30, "frail": [92, 93, 86] * 10}
    for patient, pressures in courses.items():
        readings = [{"ts": ts, "hr": 75, "sbp": sbp} for ts, sbp in zip(hours, pressures, strict=True)]
        service.publish((f"{patient}/vitals", readings))
    frail = eventually(lambda: (answer := service.get("patients/frail/forecast"))["forecast"] and answer)
    assert frail["drivers"][0]["vital"] == "sbp"
    assert service.get("patients/calm")["scores"]["forecast"] < 0.1 < 0.4 < frail["forecast"]
    forecast, cad_risk = service.get("models")["items"]
    assert (forecast["name"], cad_risk["name"], forecast["labels"] >= 40) == ("forecast", "cad_risk", True)
    assert all(forecast[which]["auroc"] > 0.9 for which in ("batch", "online", "served"))


def test_openapi_gives_the_type_of_each_vital_in_a_reading(service):
    route = service.http.get("/openapi.json").json()["paths"]["/api/v1/patients/{id}/readings"]["post"]
    one, several = route["requestBody"]["content"]["application/json"]["schema"]["anyOf"]
    types = {name: schema["type"][0] for name, schema in one["properties"].items()}
    assert (types["hr"], types["worn"], types["event"], several["items"]) == ("number", "boolean", "string", one)
    assert service.post("patients/typed/readings", one["examples"][0]).json()["readings"] == 1
