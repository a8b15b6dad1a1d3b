import signal
from base64 import b64encode

import pytest
from aiosmtpd.controller import Controller
from live import Live, eventually
from local_servers import free_port
from receivers import Receiver
from standardwebhooks import Webhook

from pulseward.alerts.delivery.sending import check_url
from pulseward.core.errors import UserError


@pytest.fixture
def live(tmp_path, mosquitto):
    with Live(tmp_path, mosquitto, PUBLIC_URL="https://ward.example") as live:
        live.receivers = []
        yield live.start()
        for receiver in live.receivers:
            receiver.close()


def add(live, name, *statuses, scheme="http", **more):
    live.receivers.append(receiver := Receiver(*statuses))
    kind = "webhook" if scheme == "http" else "apprise"
    receiver.added = live.post(
        "destinations", {"name": name, "kind": kind, "url": f"{scheme}://{receiver.address}/k3y", **more}
    ).json()
    return receiver


def test_each_kind_of_destination_gets_its_page_and_a_dead_one_delays_no_other(live):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(envelope.content)
            return "250 OK"

    mail = Controller(mailbox := Mailbox(), "127.0.0.1", free_port())
    mail.start()
    add(live, "hanging", None)
    flaky, gone, chat = add(live, "flaky", 500, 302, 200), add(live, "gone", 410), add(live, "chat", 200, scheme="json")
    url = f"mailto://127.0.0.1:{mail.port}?from=pulseward@example.org&to=ward@example.org"
    live.post("destinations", {"name": "mail", "kind": "apprise", "url": url})
    live.publish(("bed-7/vitals", {"event": "chest_pain"}))

    eventually(lambda: len(flaky.requests) == 3 and chat.requests and mailbox, 12)
    mail.stop()
    (alert,) = live.alerts(patient="bed-7")
    headers, body = flaky.requests[-1]
    assert Webhook(flaky.added["secret"]).verify(body, headers)["data"]["reason"] == "Chest pain reported"
    assert len({headers["webhook-id"] for headers, _ in flaky.requests}) == 1
    assert chat.bodies[0]["message"] == f"https://ward.example/#/alerts/{alert['id']}"
    assert not any(word in chat.requests[0][1] for word in (b"bed-7", b"pain"))

    def outcomes():
        return {
            d["destination"]: [a["outcome"] for a in d["attempts"]]
            for d in live.get(f"alerts/{alert['id']}/deliveries")["items"]
        }

    eventually(lambda: outcomes()["flaky"] == ["HTTP 500", "HTTP 302", "HTTP 200"])
    assert (outcomes()["hanging"], alert["delivery"]) == ([], "delivered")
    listed = {each["name"]: each for each in live.get("destinations")["items"]}
    assert (listed["gone"]["enabled"], len(gone.requests)) == (False, 1)
    assert live.post(f"destinations/{flaky.added['id']}/test").json() == {"delivered": True, "outcome": "HTTP 200"}
    everything = str(listed) + str(live.get("audit")) + live.log
    assert not any(secret in everything for secret in ("k3y", flaky.added["secret"], live.token, "chest_pain"))


def test_pages_go_to_the_team_and_escalate_along_its_chain_across_a_crash(live):
    phones = {}
    for name in ("resident", "consultant", "outsider"):
        live.post("users", {"name": name, "role": "physician"})
        phones[name] = add(live, name, user=name)
    phones["admin"] = add(live, "admin", user="admin")
    live.http.put("/api/v1/teams/cardiology", json={"members": ["resident"], "chain": [["consultant"]]})
    live.http.patch("/api/v1/settings", json={"escalate_after_minutes": 0.03})
    live.post("patients", {"id": "theirs", "team": "cardiology"})

    def heard(name, patient):
        return sorted(
            {body["data"]["escalation"] for body in phones[name].bodies if body["data"]["patient"] == patient}
        )

    live.publish(("theirs/vitals", {"event": "syncope"}), ("unassigned/vitals", {"event": "af"}))
    eventually(lambda: heard("resident", "theirs") and heard("outsider", "unassigned"))
    eventually(lambda: {alert["delivery"] for alert in live.alerts()} == {"delivered"})
    live.stop(signal.SIGKILL)
    live.start()
    eventually(lambda: heard("admin", "theirs"))
    assert [heard(name, "theirs")[:1] for name in phones] == [[0], [1], [], [2]]


def test_a_call_under_way_reaches_whoever_is_new_and_a_disabled_pager_is_not_passed_over(live):
    def delivery(patient):
        return live.alerts(patient=patient)[0]["delivery"]

    for name in ("leaving", "joining"):
        live.post("users", {"name": name, "role": "physician"})
    live.http.put("/api/v1/teams/cardiology", json={"members": ["leaving"], "chain": []})
    for patient in "pq":
        live.post("patients", {"id": patient, "team": "cardiology"})
    live.publish(("p/vitals", {"event": "af"}))
    eventually(lambda: delivery("p") == "reached_nobody")
    gone, log = add(live, "gone", 410, user="leaving"), add(live, "log")
    eventually(lambda: gone.requests and log.requests and not live.get("destinations")["items"][0]["enabled"])
    live.publish(("q/vitals", {"event": "af"}))
    eventually(lambda: len(log.requests) == 2 and delivery("q") == "reached_nobody")

    pager = add(live, "pager", user="joining")
    live.http.put("/api/v1/teams/cardiology", json={"members": ["joining"], "chain": []})
    eventually(lambda: [delivery("p"), delivery("q")] == ["delivered"] * 2)
    assert (len(pager.requests), len(log.requests), len(gone.requests)) == (2, 2, 1)


def test_a_broker_outage_is_one_system_alert(live, mosquitto):
    pager = add(live, "pager")
    live.publish(*[(f"p{number}/vitals", {"hr": 72}) for number in range(20)])
    eventually(lambda: live.get("ward")["patients"] == 20)
    mosquitto.stop()
    eventually(lambda: pager.requests)
    mosquitto.start()
    eventually(lambda: not live.alerts(active=True))
    assert [(alert["kind"], alert["patient"], alert["priority"]) for alert in live.alerts()] == [
        ("system", None, "high")
    ]


@pytest.mark.parametrize(
    ("kind", "url"), [("webhook", "file:///etc/hosts"), ("webhook", "http://[fe80::1]/"), ("apprise", "nothing://x")]
)
def test_a_url_that_can_be_no_receiver_is_refused_before_anything_is_sent(kind, url):
    with pytest.raises(UserError, match="URL"):
        check_url(kind, url)


def test_a_sites_log_does_not_hide_a_dead_pager_and_an_answered_page_is_not_sent_late(live):
    for name in ("doctor", "revoked"):
        live.post("users", {"name": name, "role": "physician"})
    live.http.delete("/api/v1/users/revoked/token")
    log, pager, old = add(live, "log"), add(live, "pager", 500, user="doctor"), add(live, "old", user="revoked")
    live.publish(("p/vitals", {"event": "af"}))
    eventually(lambda: log.requests and live.alerts()[0]["delivery"] == "reached_nobody")
    eventually(lambda: live.http.get("/healthz").json()["status"] == "degraded")
    alert = live.post(f"alerts/{live.alerts()[0]['id']}/ack").json()["id"]
    eventually(lambda: "obsolete" in {each["status"] for each in live.get(f"alerts/{alert}/deliveries")["items"]})
    eventually(lambda: live.http.get("/healthz").json()["status"] == "ok")
    assert (bool(pager.requests), old.requests) == (True, [])


def test_the_pages_of_one_batch_go_gravest_first_each_with_its_own_id_and_the_urls_login(live):
    live.receivers.append(pager := Receiver())
    live.post("destinations", {"name": "pager", "kind": "webhook", "url": f"http://ward:p%40ss@{pager.address}"})
    live.stop()
    live.publish(("p/vitals", {"event": "palpitations"}), ("q/vitals", {"event": "syncope"}))
    live.start()
    eventually(lambda: len(pager.requests) == 2)
    assert [body["data"]["priority"] for body in pager.bodies] == ["high", "medium"]
    assert len({headers["webhook-id"] for headers, _ in pager.requests}) == 2
    assert pager.requests[0][0]["authorization"] == f"Basic {b64encode(b'ward:p@ss').decode()}"
