"""The kinds of alert, and what everyone may know of the site."""

from live import eventually, now

from pulseward.alerts.rules.rule import Rule
from pulseward.engine.detection.kinds import KINDS


def test_every_rules_kind_can_be_asked_for():
    rules = [rule for rule in Rule.__subclasses__() if rule.__module__.startswith("pulseward.")]
    assert {"af", "silent"} < {condition.kind for rule in rules for condition in rule.conditions} < set(KINDS)


def test_a_mistyped_kind_is_refused_with_the_kinds_named(own_service):
    reply = own_service.http.get("/api/v1/alerts", params={"kind": "typo"})
    assert reply.status_code == 422
    fault, _, kinds = reply.json()["detail"].partition("; give one of ")
    assert ("typo" in fault, kinds.split(", ")) == (True, own_service.get("site")["alert_kinds"])
    assert all(own_service.alerts(kind=kind) is not None for kind in (*KINDS, ""))


def test_a_viewer_may_know_the_default_profile(own_service):
    token = own_service.post("users", {"name": "wall", "role": "viewer"}).json()["token"]
    for profile in ("home", "ward"):
        own_service.http.patch("/api/v1/settings", json={"default_profile": profile}).raise_for_status()
        site = own_service.http.get("/api/v1/site", headers={"Authorization": f"Bearer {token}"}).json()
        assert site["default_profile"] == profile


def test_the_notice_of_readings_after_a_discharge_begins_at_the_discharge(own_service):
    own_service.post("patients", {"id": "left"}).raise_for_status()
    discharged = own_service.post("patients/left/discharge").json()["discharged_ts"]
    own_service.publish(("left/vitals", {"ts": now() + 1, "hr": 70}))
    assert eventually(lambda: own_service.alerts(kind="discharged"))[0]["onset_ts"] >= discharged
