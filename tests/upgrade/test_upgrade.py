"""What the release left on disk opens whole: a data folder after a kill, and a backup. See `make_fixture.py`."""

import json
import lzma
import re
from contextlib import closing

import pytest
from conftest import running
from live import eventually
from local_servers import Mosquitto
from receivers import Receiver
from standardwebhooks.webhooks import Webhook
from upgrade.released_site import CALM, FIRST_ROUND, FIXTURE, LAST_ROUND, REOPENED, SECOND, WORK_UP, Site

from pulseward.core.clock import as_datetime

RELEASED = json.loads(lzma.decompress((FIXTURE / "answers.json.xz").read_bytes()))
ANSWERS = RELEASED["answers"]
ALERTS = ANSWERS["alerts"]["items"]
WAITING = "commands-waiting"
"""The release never got to this patient's last commands, so its answers are out of date once they are carried out."""
TECHNICAL = {"silent", "device", "system"}


@pytest.fixture(scope="module", params=["folder", "backup"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    for broker in running(Mosquitto(folder / "mosquitto")):
        with closing(Receiver()) as working, closing(Receiver(503)) as dead, Site(folder, broker) as site:
            site.receivers = {"working": working, "dead": dead}
            site.reopen(request.param, RELEASED["tokens"]["admin"], site.receivers)
            # The last of the unsent entries, and the last of the waiting commands.
            eventually(lambda: 36.9 in site.get("patients/calm/series")["temp"])
            eventually(lambda: site.get(f"patients/{WAITING}")["clinical"]["age"])
            # Asked before any test has changed anything.
            site.answers = {path: site.ask("GET", path) for path in ANSWERS}
            yield site


def losses(before, after, where):
    """Each field of `before` that `after` lacks or gives otherwise. Objects and lists of them may have grown."""
    if isinstance(before, dict) and isinstance(after, dict):
        for field, value in before.items():
            if field in after:
                yield from losses(value, after[field], f"{where}.{field}")
            else:
                yield f"{where}.{field} is gone"
    elif isinstance(before, list) and isinstance(after, list) and all(isinstance(x, dict) for x in before + after):
        yield from lost_items(before, after, where)
    elif after != (pytest.approx(before) if isinstance(before, float) else before):
        yield f"{where} was {before!r}, and is {after!r}"


def lost_items(before, after, where):
    """Those with an id or a name may have moved. The others, such as a timeline's steps, must be in their order."""
    remaining = iter(after)
    for item in before:
        if key := next((key for key in ("id", "name") if key in item), None):
            same = next((each for each in after if each[key] == item[key]), None)
            yield from losses(item, same, f"{where}[{item[key]}]")
        elif all(any(losses(item, each, where)) for each in remaining):
            yield f"{where} lacks {item}, and is {after}"
            return


def lasting(path, answer):
    """Without what may honestly differ."""
    if path == "patients":
        # A trend slides with the clock, so only its values last.
        return [
            patient | {"trend": {vital: list(filter(None, steps)) for vital, steps in patient["trend"].items()}}
            for patient in answer["items"]
            if patient["id"] != WAITING
        ]
    if path == "alerts":
        return [
            # A reason no longer states a duration, once the engine has had cause to word it again.
            alert | {"reason": re.sub(r" for \d+ (s|min)", "", alert["reason"])}
            for alert in answer["items"]
            if alert["patient"] != WAITING
        ]
    return answer


def released_alert(patient, kind):
    [found] = (alert for alert in ALERTS if (alert["patient"], alert["kind"]) == (patient, kind))
    return found


def physiological(alerts, patients):
    return {alert["id"] for alert in alerts if alert["patient"] in patients and alert["kind"] not in TECHNICAL}


def pages(site, destination):
    """By `webhook-id`, each checked against the secret that the release gave out."""
    signer, found = Webhook(RELEASED["secrets"][destination]), {}
    for headers, body in site.receivers[destination].requests.copy():
        # Its `verify` would refuse the shifted time.
        sent = as_datetime(int(headers["webhook-timestamp"]) * SECOND)
        assert headers["webhook-signature"] == signer.sign(headers["webhook-id"], sent, body.decode())
        found[headers["webhook-id"]] = json.loads(body)["data"]
    return found


def test_every_answer_of_the_release_still_holds(site):
    lost = [
        loss
        for path, answer in ANSWERS.items()
        for loss in losses(lasting(path, answer), lasting(path, site.answers[path]), path)
    ]
    assert not lost, "\n".join(lost)


def test_the_upgrade_raises_no_physiological_alert(site):
    everyone = {patient["id"] for patient in ANSWERS["patients"]["items"]}
    assert physiological(site.answers["alerts"]["items"], everyone) == physiological(ALERTS, everyone)


def test_unsent_entries_reach_the_series(site):
    series = site.get("patients/weights-in-log/series", fields="weight", to=LAST_ROUND, **{"from": "2026-02-01T00:00Z"})
    assert series["weight"] == pytest.approx([80.4, 80.2, 80.3, 80.0, 80.6, 81.0])


def test_waiting_commands_are_carried_out(site):
    judged, snoozed = site.alert(WAITING, "desaturation"), site.alert(WAITING, "tachycardia")
    assert (judged["true_alarm"], judged["acknowledged_by"]) == (False, "consultant")
    assert snoozed["muted_until"] == "2026-03-02T10:15:00.000Z"
    assert site.get(f"patients/{WAITING}")["clinical"]["age"] == 58


def test_a_retraction_keeps_its_period_out_and_can_be_undone(site):
    [listed] = site.get("patients/retracted/retractions")["items"]
    assert (listed["reason"], listed["by"], listed["readings"]) == ("the monitor was on another bed", "resident", None)
    site.send("retracted", {"ts": FIRST_ROUND + SECOND, "hr": 161})
    site.ask("DELETE", f"patients/retracted/retractions/{listed['id']}")
    assert 161 not in eventually(lambda: 160 in (found := site.get("patients/retracted/series")["hr"]) and found)
    alert = site.alert("retracted", "tachycardia")
    assert (alert["retracted"], alert["true_alarm"], alert["active"]) == (False, None, False)


def test_tokens_open_what_they_did(site):
    for name, token in RELEASED["tokens"].items():
        assert site.ask("GET", "me", token=token)["name"] == name
    seen = site.ask("GET", "patients", token=RELEASED["tokens"]["ward-viewer"])["items"]
    assert [patient["id"] for patient in seen] == ["calm"]
    site.ask("POST", "patients/calm/readings", {"ts": REOPENED, **CALM}, RELEASED["device"])
    (loan,) = site.ask("GET", "patients/calm/devices")["items"]
    assert (loan["device"], loan["tied"], loan["to"], loan["from"] > "2001") == ("bedside-monitor", True, None, True)
    assert site.http.get("/api/v1/me", headers={"Authorization": f"Bearer {RELEASED['revoked']}"}).status_code == 401


def test_pending_pages_arrive_under_their_old_ids(site):
    pending = {
        released_alert("pending-high", "tachycardia")["id"],
        released_alert("pending-medium", "desaturation")["id"],
    }
    site.receivers["dead"].statuses = [204]
    [dead] = (each["id"] for each in site.get("destinations")["items"] if each["name"] == "dead")

    def delivered():
        # A test message that gets through ends the pause before the next attempt.
        site.ask("POST", f"destinations/{dead}/test")
        return all(site.get(f"alerts/{alert}")["delivery"] == "delivered" for alert in pending)

    eventually(delivered)
    received = pages(site, "dead")
    assert pending <= {received[page]["id"] for page in RELEASED["pending"]}


def test_conditions_that_go_on_keep_their_alerts_and_call_nobody_again(site):
    going_on = {
        "acknowledged": {"hr": 150},
        "snoozed": {"hr": 150},
        "paused": {"hr": 150},
        "judged": {"spo2": 80},
        "escalated": {"hr": 155},
        "joined": {"hr": 155, "spo2": 86},
        "own-limit": {"hr": 108},
        # Without the cuff's reading of the first round, NEWS2 would fall below its limit.
        "carried-cuff": {"hr": 115, "resp": 22},
    }
    for patient, vitals in going_on.items():
        site.send(patient, *({"ts": REOPENED - ago * SECOND, **CALM, **vitals} for ago in (120, 60, 0)))
    # Pages that were due before this one have had their turn when it arrives.
    site.ask("POST", "patients", {"id": "newcomer", "team": "cardiology"})
    site.send("newcomer", {"ts": site.now(), "event": "chest_pain"})
    eventually(lambda: any(page["patient"] == "newcomer" for page in pages(site, "working").values()))

    assert not {page["patient"] for page in pages(site, "working").values()} & going_on.keys()
    assert physiological(site.alerts(), going_on) == physiological(ALERTS, going_on)
    for before in (alert for alert in ALERTS if alert["patient"] in going_on):
        kept = {field: before[field] for field in ("active", "acknowledged_by", "muted_until", "true_alarm")}
        assert not list(losses(kept, site.get(f"alerts/{before['id']}"), before["patient"]))
    assert site.get("patients/carried-cuff")["scores"]["news2"] == 6


def test_the_engine_still_knows_a_snooze(site):
    # The stored alert would show it even if the engine did not. Ending a pause makes the engine look again.
    site.ask("DELETE", "patients/snoozed/mute")
    assert (
        site.alert("snoozed", "tachycardia")["muted_until"] == released_alert("snoozed", "tachycardia")["muted_until"]
    )


@pytest.mark.parametrize(
    ("patient", "kind"), [("recovering", "tachycardia"), ("unanswered-medium", "desaturation"), ("silent", "silent")]
)
def test_an_active_alert_clears_under_its_old_id(site, patient, kind):
    site.publish((f"{patient}/vitals", [{"ts": site.now() - ago * SECOND, **CALM} for ago in range(120, -1, -10)]))
    eventually(lambda: not site.get(f"alerts/{released_alert(patient, kind)['id']}")["active"])
    assert physiological(site.alerts(), {patient}) == physiological(ALERTS, {patient})


@pytest.mark.parametrize("patient", ["weights-in-snapshot", "weights-in-log"])
def test_the_next_weighing_is_compared_with_the_stored_ones(site, patient):
    # Only 1.1 kg over the latest weight, but 2.1 kg over that of two days ago.
    site.send(patient, {"ts": REOPENED, "weight": 82.1})
    eventually(lambda: site.alerts(patient=patient, kind="weight_gain", active=True))


def test_both_trained_models_predict_what_they_did(site):
    assert not list(losses(RELEASED["risk"], site.ask("POST", "risk", WORK_UP), "risk"))
    assert not list(losses(RELEASED["next_forecast"], site.next_forecast(), "forecast"))
