"""Walks the OpenAPI document, so that a new route is covered, or fails here, without anyone remembering to add it."""

import json
import re

import httpx
import pytest
from live import eventually, now

SECRET = "theirs-only"
ADMIN_ONLY = (
    "/api/v1/users",
    "/api/v1/settings",
    "/api/v1/destinations",
    "/api/v1/audit",
    "/api/v1/refusals",
    "/api/v1/research",
)


@pytest.fixture(scope="module")
def site(own_service):
    """Two teams with a patient each, and one patient with none."""
    live = own_service
    people = {"ours": "physician", "theirs": "physician", "screen": "viewer", "nurse": "nurse"}
    live.tokens = {
        name: live.post("users", {"name": name, "role": role}).json()["token"] for name, role in people.items()
    }
    live.http.patch("/api/v1/users/screen", json={"patients": ["own"]})
    for team, patient in (("ours", "own"), ("theirs", SECRET)):
        live.http.put(f"/api/v1/teams/{team}", json={"members": [team, *["nurse"] * (team == "ours")]})
        live.post("patients", {"id": patient, "team": team, "name": f"<b>{patient}</b>"})
    live.publish(*[(f"{patient}/vitals", {"hr": 72, "event": "af"}) for patient in (SECRET, "own", "nobodys")])
    live.publish(("own/ecg", {"ts": now(), "hz": 250, "samples": [0] * 250}))
    eventually(lambda: len(live.alerts()) == 3 and live.get("patients/own/ecg")["hz"])
    return live


def ask(site, who, method, path, **more):
    return site.http.request(method, path, headers={"Authorization": f"Bearer {site.tokens[who]}"}, **more)


def operations(site):
    paths = site.http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths if path.startswith("/api/") for method in paths[path]]


@pytest.mark.parametrize("who", ["ours", "nurse", "screen"])
def test_no_route_shows_or_changes_anothers_patient(site, who):
    before, walked = (site.get(f"patients/{SECRET}")["alerts"], site.alerts(patient=SECRET)), 0
    paths = site.http.get("/openapi.json").json()["paths"]
    for method, path in operations(site):
        if path.endswith("/stream"):
            continue
        hidden = before[1][0]["id"] if path.startswith("/api/v1/alerts") else SECRET
        known = {each["name"] for each in paths[path][method.lower()].get("parameters", ())}
        prying = {"patient": SECRET, "patients": f"own,{SECRET}", "q": "theirs", "sort": "urgency", "team": "theirs"}
        for query in ({}, {name: value for name, value in prying.items() if name in known}):
            reply = ask(
                site, who, method, path.replace("{id}", hidden).replace("{name}", "theirs"), params=query, json={}
            )
            if path.startswith(ADMIN_ONLY) or (method != "GET" and path.startswith("/api/v1/teams")):
                assert reply.status_code == 403, path
            elif "{" in path:
                assert reply.status_code in (403, 404), path
                walked += 1
            else:
                assert SECRET not in reply.text or reply.status_code >= 400, path
    assert walked > 40
    assert (site.get(f"patients/{SECRET}")["alerts"], site.alerts(patient=SECRET)) == before


def test_a_nurse_may_do_all_that_a_physician_may_but_prescribe(site):
    def forbidden(who):
        return {
            f"{method} {path.removeprefix('/api/v1/patients/{id}')}"
            for method, path in operations(site)
            if not path.endswith("/stream")
            and ask(
                site,
                who,
                method,
                re.sub("{.*?}", "0", path.replace("{id}", alert if "alerts" in path else "spare")),
                json={},
            ).status_code
            == 403
        }

    site.post("patients", {"id": "spare", "team": "ours"})
    site.post("patients/spare/readings", {"event": "af"})
    alert = eventually(lambda: site.alerts(patient="spare")[0]["id"])
    try:
        assert forbidden("nurse") - forbidden("ours") == {
            *("PATCH /limits", "POST /limits/preview", "PATCH /clinical", "POST /outcomes", "DELETE /outcomes"),
            *("POST /discharge", "POST /admit", "POST /retractions", "DELETE /retractions/{retraction}"),
        }
    finally:
        site.post("patients/spare/discharge")
        site.http.delete("/api/v1/patients/spare").raise_for_status()


def test_a_fhir_id_of_anothers_patient_is_not_found(site):
    observations = eventually(lambda: site.get("fhir/Observation", patient=SECRET)["entry"])
    for entry in (*observations, *site.get("fhir/Flag", patient=SECRET)["entry"]):
        path = "/api/v1/fhir/{resourceType}/{id}".format_map(entry["resource"])
        assert (site.http.get(path).status_code, ask(site, "ours", "GET", path).status_code) == (200, 404)


def test_a_viewer_reads_their_own_patient_by_every_route_and_changes_nothing(site):
    alert = site.alerts(patient="own")[0]["id"]
    for method, path in operations(site):
        if path.startswith(("/api/v1/alerts/{", "/api/v1/patients/{")):
            reply = ask(site, "screen", method, path.replace("{id}", alert if "alerts" in path else "own"), json={})
            is_theirs_to_read = method == "GET" and not path.endswith("/archive.zip")
            assert reply.status_code == (200 if is_theirs_to_read else 403), path


@pytest.mark.parametrize(("who", "patients"), [("ours", {"own", "nobodys"}), ("screen", {"own"})])
def test_lists_counts_and_the_stream_hold_just_ones_own_patients(site, who, patients):
    assert {item["id"] for item in ask(site, who, "GET", "/api/v1/patients").json()["items"]} == patients
    assert {item["patient"] for item in ask(site, who, "GET", "/api/v1/alerts").json()["items"]} == patients
    assert ask(site, who, "GET", "/api/v1/ward").json()["patients"] == len(patients)
    events = site.stream(**{"Authorization": f"Bearer {site.tokens[who]}", "Last-Event-ID": "0"})
    streamed = {events.get(timeout=10)[1]["patient"] for _ in patients}
    site.tokens[who] = site.post(f"users/{who}/token").json()["token"]
    assert (streamed, events.get(timeout=10)) == (patients, None)


def test_reads_changes_and_refusals_are_audited_and_polling_is_noted_once(site):
    for _ in range(3):
        ask(site, "theirs", "GET", f"/api/v1/patients/{SECRET}/series")
        ask(site, "theirs", "GET", "/api/v1/patients")
    ask(site, "theirs", "PATCH", f"/api/v1/patients/{SECRET}", json={"bed": "4B"})
    ask(site, "theirs", "GET", "/api/v1/patients/own")
    trail = [(entry["action"], entry["status"]) for entry in site.get("audit", user="theirs", patient=SECRET)["items"]]
    path = f"/api/v1/patients/{SECRET}"
    assert set(trail) == {(f"PATCH {path}", 200), ("GET /api/v1/patients", 200), (f"GET {path}/series", 200)}
    assert len(trail) <= 5  # Three, unless the five minutes turned over meanwhile.
    assert site.get("audit", user="theirs", patient="own")["items"][0]["status"] == 404


@pytest.mark.parametrize("patient", ["risk", "readings1", "destinations"])
def test_a_change_is_audited_whatever_the_patient_is_called(site, patient):
    site.post("patients", {"id": patient})
    site.http.patch(f"/api/v1/patients/{patient}", json={"bed": "9C"})
    assert "9C" in site.get("audit", patient=patient)["items"][0]["detail"]


def test_alerts_are_filtered_by_team_among_ones_own(site):
    assert [alert["patient"] for alert in site.alerts(team="theirs")] == [SECRET]
    assert ask(site, "ours", "GET", "/api/v1/alerts?team=theirs").json()["items"] == []


def test_every_route_but_fhirs_refuses_an_unknown_parameter(site):
    for method, path in operations(site):
        reply = site.http.request(method, re.sub("{.*?}", "0", path), params={"form": "1"}, json={})
        assert ("'form' is not a parameter" in reply.text) == ("/fhir/" not in path), path


def test_a_ticket_opens_only_the_stream_as_its_user_until_the_token_is_revoked(site):
    token = site.post("users", {"name": "browser", "role": "viewer", "patients": ["own"]}).json()["token"]
    site.tokens["browser"] = token
    ticket = site.tokens["ticket"] = ask(site, "browser", "POST", "/api/v1/alerts/tickets").json()["ticket"]
    with httpx.Client(base_url=f"{site.http.base_url}/api/v1", params={"ticket": ticket}, trust_env=False) as browser:
        assert browser.get("alerts").status_code == 401
        assert browser.post("alerts/tickets").is_client_error
        assert ask(site, "ticket", "GET", "/api/v1/alerts").status_code == 401
        with browser.stream("GET", "alerts/stream", params={"after": 0}) as reply:
            events = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
            first = next(events)
            site.http.delete("/api/v1/users/browser/token")
            assert {event["patient"] for event in (first, *events)} == {"own"}
        assert browser.get("alerts/stream").status_code == 401
    trail = site.get("audit", user="browser")["items"]
    assert [entry["action"] for entry in trail] == ["GET /api/v1/alerts/stream", "POST /api/v1/alerts/tickets"]


def test_the_series_of_several_patients_are_all_ones_own_and_audited(site):
    both = eventually(lambda: (got := site.get("series", patients="own,nobodys"))["nobodys"]["hr"] and got)
    assert both == {patient: site.get(f"patients/{patient}/series") for patient in ("own", "nobodys")}
    assert ask(site, "screen", "GET", "/api/v1/series?patients=own,nobodys").status_code == 404
    for patient in both:
        trail = site.get("audit", patient=patient, user="admin")["items"]
        assert "GET /api/v1/series" in [entry["action"] for entry in trail]


def test_no_other_origin_is_allowed_by_default(site):
    reply = site.http.get("/api/v1/ward", headers={"Origin": "http://127.0.0.1:9000"})
    assert "access-control-allow-origin" not in reply.headers
