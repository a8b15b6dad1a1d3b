"""Rotas, working hours and the handover, through a running service."""

from datetime import UTC, datetime, timedelta

import pytest
from live import eventually, now
from receivers import Receiver

HOUR = 3_600_000
WEEK = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
PEOPLE = {"early": "nurse", "late": "nurse", "locum": "physician", "consultant": "physician", "screen": "viewer"}


@pytest.fixture(scope="module")
def site(own_service):
    live = own_service
    live.tokens = {name: add_user(live, name, role) for name, role in PEOPLE.items()}
    live.pagers = {name: Receiver() for name in PEOPLE}
    for name, pager in live.pagers.items():
        live.post("destinations", {"name": name, "kind": "webhook", "url": f"http://{pager.address}", "user": name})
    yield live
    for pager in live.pagers.values():
        pager.close()


@pytest.fixture
def team(site, request):
    """Its one patient, at home, has the same name."""
    name = f"t{abs(hash(request.node.name))}"
    put(site, f"teams/{name}", {"members": ["early", "late", "screen"], "chain": [["consultant"]]})
    site.post("patients", {"id": name, "team": name, "profile": "home"}).raise_for_status()
    return name


def add_user(site, name, role):
    return site.post("users", {"name": name, "role": role}).json()["token"]


def ask(site, who, method, path, body=None):
    headers = {"Authorization": f"Bearer {site.tokens[who]}"}
    return site.http.request(method, f"/api/v1/{path}", headers=headers, json=body)


def put(site, path, body):
    return site.http.put(f"/api/v1/{path}", json=body).raise_for_status().json()


def shift(user, start, end):
    return {"user": user, "from": now() + round(start * HOUR), "to": now() + round(end * HOUR)}


def report(site, patient, event):
    site.post(f"patients/{patient}/readings", {"event": event}).raise_for_status()
    return eventually(lambda: site.alerts(patient=patient))[0]


def paged(site, patient):
    return {name for name, pager in site.pagers.items() if any(patient.encode() in body for _, body in pager.requests)}


def test_a_call_under_way_reaches_the_next_shift_though_nobody_does_anything(site, team):
    change = now() + 4000
    shifts = [shift("early", -1, 0) | {"to": change}, shift("locum", 0, 8) | {"from": change}]
    put(site, f"teams/{team}/rota", {"shifts": shifts})
    alert = report(site, team, "vt")
    eventually(lambda: "locum" in paged(site, team))
    assert now() >= change
    assert paged(site, team) <= {"early", "locum"}
    assert ask(site, "locum", "POST", f"alerts/{alert['id']}/ack").json()["acknowledged_by"] == "locum"
    assert [each["destination"] for each in site.get(f"alerts/{alert['id']}/deliveries")["items"]].count("locum") == 1


def test_cover_from_outside_the_team_sees_its_patients_only_about_the_shift(site, team):
    for start, end, status in ((5, 9, 404), (0.5, 9, 200), (-9, -0.5, 200), (-9, -2, 404)):
        put(site, f"teams/{team}/rota", {"shifts": [shift("locum", start, end)]})
        for path in (f"patients/{team}", f"teams/{team}/rota", f"teams/{team}/hours"):
            assert ask(site, "locum", "GET", path).status_code == status


def test_the_team_is_paged_while_whoever_is_on_call_has_no_pager(site, team):
    add_user(site, "newcomer", "nurse")
    rota = put(site, f"teams/{team}/rota", {"shifts": [shift("newcomer", -1, 1)]})
    assert (rota["on_call"], rota["without_pager"]) == (["early", "late", "newcomer"], ["newcomer"])
    report(site, team, "breathless")
    eventually(lambda: paged(site, team) == {"early", "late"})
    rota = put(site, f"teams/{team}/rota", {"shifts": [shift("newcomer", -1, 1), shift("late", -1, 1)]})
    assert rota["on_call"] == ["late", "newcomer"]


@pytest.mark.parametrize(
    ("name", "status", "least"), [("dead", 500, "medium"), ("gone", 410, "medium"), ("choosy", 204, "high")]
)
def test_a_medium_call_that_reaches_nobody_on_call_goes_to_the_team(site, team, name, status, least):
    add_user(site, name, "nurse")
    site.pagers[name] = pager = Receiver(status)
    destination = {"name": name, "kind": "webhook", "url": f"http://{pager.address}", "user": name}
    site.post("destinations", destination | {"min_priority": least}).raise_for_status()
    put(site, f"teams/{team}/rota", {"shifts": [shift(name, -1, 1)]})
    alert = report(site, team, "breathless")

    def taken():
        sent = site.get(f"alerts/{alert['id']}/deliveries")["items"]
        return sorted(each["destination"] for each in sent if each["status"] == "delivered")

    eventually(lambda: taken() == ["early", "late"])
    assert paged(site, team) - {name} == {"early", "late"}


def test_a_shift_that_its_user_cannot_answer_is_a_hole_that_falls_back_to_the_team(site, team):
    for name in ("removed", "revoked"):
        add_user(site, name, "physician")
    always = {"user": "locum", "days": WEEK, "from": "00:00", "to": "24:00"}
    shifts = [shift("removed", -1, 1), shift("revoked", 2, 3), shift("screen", 4, 5)]
    rota = put(site, f"teams/{team}/rota", {"shifts": shifts, "weekly": [always]})
    assert rota["schedule"][0]["users"] == ["removed"]
    site.http.delete("/api/v1/users/removed")
    site.http.delete("/api/v1/users/revoked/token")
    add_user(site, "removed", "physician")
    rota = site.get(f"teams/{team}/rota")
    assert [hole["reason"].split()[0] for hole in rota["holes"]] == ["the", "revoked", "screen"]
    assert [duty["users"] for duty in rota["schedule"]] == [[], ["locum"]] * 3
    assert site.get("handover", team=team)["teams"][0]["holes"][1:] == rota["holes"][1:]
    report(site, team, "vt")
    eventually(lambda: paged(site, team) == {"early", "late"})
    again = put(site, f"teams/{team}/rota", {key: rota[key] for key in ("shifts", "weekly", "timezone")})
    assert (again["shifts"], again["weekly"]) == (rota["shifts"], [always])
    assert put(site, f"teams/{team}/rota", {"shifts": []})["holes"] == []


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"shifts": [shift("stranger", 0, 1)]}, "no user 'stranger'"),
        ({"shifts": [shift("early", 1, 0)]}, "must end after"),
        ({"timezone": "../etc/passwd"}, "not a time zone"),
        ({"weekly": [{"user": "early", "days": ["mon"], "from": "8", "to": "17:00"}]}, "weekly.0.from"),
    ],
)
def test_a_faulty_rota_is_refused_and_the_old_one_stays(site, team, body, named):
    before = put(site, f"teams/{team}/rota", {"shifts": [shift("early", -1, 1)]})["shifts"]
    reply = site.http.put(f"/api/v1/teams/{team}/rota", json=body)
    assert (reply.status_code, named in reply.json()["detail"]) == (422, True)
    assert site.get(f"teams/{team}/rota")["shifts"] == before


def test_a_medium_alert_waits_until_the_sites_time_zone_puts_the_team_at_work(site, team):
    there = datetime.now(UTC) + timedelta(hours=9)
    hours = {"days": WEEK, "from": f"{there - timedelta(hours=1):%H:%M}", "to": f"{there + timedelta(hours=1):%H:%M}"}
    opens = put(site, f"teams/{team}/hours", {"hours": [hours]})["closed_until"]
    alert = report(site, team, "af")
    assert "working hours" in site.get(f"alerts/{alert['id']}/timeline")["items"][0]["paging"]
    assert site.get("handover", team=team)["patients"][0]["alerts"][0]["waits_until"] == opens
    assert not paged(site, team)
    assert site.http.patch("/api/v1/settings", json={"timezone": "Tokyo"}).status_code == 422
    assert site.http.patch("/api/v1/settings", json={"timezone": "Asia/Tokyo"}).json()["timezone"] == "Asia/Tokyo"
    eventually(lambda: paged(site, team) == {"early", "late"})


def test_a_removed_team_leaves_neither_rota_nor_hours(site):
    put(site, "teams/brief", {"members": []})
    put(site, "teams/brief/rota", {"shifts": [shift("early", 0, 1)]})
    put(site, "teams/brief/hours", {"hours": [{"days": ["mon"], "from": "08:00", "to": "17:00"}]})
    site.http.delete("/api/v1/teams/brief").raise_for_status()
    assert site.http.put("/api/v1/teams/brief/rota", json={}).status_code == 404
    put(site, "teams/brief", {"members": []})
    assert (site.get("teams/brief/rota")["shifts"], site.get("teams/brief/hours")["hours"]) == ([], [])


def test_the_handover_holds_alerts_pauses_changes_and_notes_of_ones_own_patients(site, team):
    alert = report(site, team, "af")
    ask(site, "early", "POST", f"alerts/{alert['id']}/mute", {"minutes": 30, "reason": "known"})
    ask(site, "early", "POST", f"patients/{team}/mute", {"minutes": 20})
    ask(site, "consultant", "PATCH", f"patients/{team}/limits", {"hr.above.medium": 120})
    ask(site, "early", "PUT", f"patients/{team}/handover-note", {"text": "Call back at noon"})
    handover = ask(site, "late", "GET", f"handover?team={team}").json()
    (patient,) = handover["patients"]
    assert (patient["note"]["text"], patient["note"]["by"]) == ("Call back at noon", "early")
    assert patient["paused_until"] < patient["alerts"][0]["snoozed_until"]
    changes = {(each["change"], each["by"]) for each in patient["changes"]}
    assert changes >= {("raised", None), ("muted", "early"), ("paused", "early"), ("limits_changed", "consultant")}
    assert site.get("handover", team=team, **{"from": now()})["patients"][0]["changes"] == []
    assert team not in ask(site, "locum", "GET", "handover").text
    assert ask(site, "screen", "GET", "handover").json()["teams"] == []

    accepting = {"team": team, "as_of": handover["as_of"]}
    refused = [ask(site, who, "POST", "handover/accept", accepting).status_code for who in ("screen", "locum")]
    assert refused == [403, 404]
    ask(site, "late", "POST", "handover/accept", accepting).raise_for_status()
    ask(site, "late", "DELETE", f"patients/{team}/handover-note").raise_for_status()
    after = ask(site, "early", "GET", f"handover?team={team}").json()
    assert [(each["by"], each["as_of"]) for each in after["accepted"]] == [("late", handover["as_of"])]
    assert (after["patients"][0]["note"], after["patients"][0]["alerts"][0]["acknowledged"]) == (None, False)
