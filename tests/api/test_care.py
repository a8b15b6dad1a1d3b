import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from live import eventually, now

from pulseward.files.readings_file import read_recording


def patch(live, path, body):
    return live.http.patch(f"/api/v1/{path}", json=body)


def test_the_ward_is_sorted_by_urgency_and_searched_by_any_detail(own_service):
    live = own_service
    readings = {
        "w-calm": {"hr": 70},
        "w-fast": {"hr": 115},
        "w-seen": {"event": "syncope"},
        "w-unseen": {"event": "syncope"},
    }
    live.publish(*[(f"{patient}/vitals", reading) for patient, reading in readings.items()])
    live.post(
        f"alerts/{eventually(lambda: live.alerts(patient='w-unseen') and live.alerts(patient='w-seen'))[0]['id']}/ack"
    )
    first = live.get("patients", sort="urgency", q="w-", limit=3)
    rest = live.get("patients", sort="urgency", q="w-", cursor=first["next"])
    assert [patient["id"] for patient in first["items"] + rest["items"]] == ["w-unseen", "w-seen", "w-fast", "w-calm"]
    assert 115 in first["items"][2]["trend"]["hr"][-2:]
    patch(live, "patients/w-calm", {"name": "Ümit 100%", "bed": "4B"})
    assert [[patient["id"] for patient in live.get("patients", q=q)["items"]] for q in ("üMIT 4b", "0%", "_")] == [
        ["w-calm"]
    ] * 2 + [[]]


def test_a_patients_own_limit_takes_effect_and_a_slip_is_refused(own_service):
    live = own_service
    live.post("patients", {"id": "limited"})
    assert "from 50 to 120" in patch(live, "patients/limited/limits", {"sbp.below.high": 9}).json()["detail"]
    changed = patch(live, "patients/limited/limits", {"sbp.below.medium": 110}).json()["items"]
    assert [(limit["threshold"], limit["default"]) for limit in changed if limit["overridden"]] == [(110, 90)]
    live.publish(("limited/vitals", {"sbp": 105}))
    (alert,) = eventually(lambda: live.alerts(patient="limited"))
    assert alert["reason"] == "Systolic pressure fell to 105 mmHg, below 110"

    for action, body in (("comments", {"text": "=seen"}), ("mute", {"minutes": 5}), ("verdict", {"true_alarm": True})):
        assert live.post(f"alerts/{alert['id']}/{action}", body).is_success
    steps = [(step["change"], step["by"]) for step in live.get(f"alerts/{alert['id']}/timeline")["items"]]
    assert steps == [
        ("raised", None),
        *((change, "admin") for change in ("commented", "muted", "acknowledged", "judged")),
    ]


def test_readings_after_discharge_are_kept_and_pointed_out(own_service):
    live = own_service
    live.post("patients", {"id": "gone"})
    live.post("patients/gone/discharge")
    live.publish(("gone/vitals", {"ts": now() + 50, "sbp": 60}))
    assert [alert["kind"] for alert in eventually(lambda: live.alerts(patient="gone"))] == ["discharged"]
    assert live.get("patients/gone")["readings_after_discharge"]
    eventually(lambda: live.get("patients/gone/series")["sbp"] == [60])
    live.post("patients/gone/admit")
    live.post("patients/gone/readings", {"ts": now() + 60_000, "sbp": 60})
    assert live.alerts(patient="gone", kind="hypotension", active=True)


def test_retracted_readings_leave_the_history_and_the_export_reads_back(own_service, tmp_path):
    live, start = own_service, now() - 30_000_000
    readings = [{"ts": start + second * 1000, "hr": 72 + second // 12_000, "acvpu": "A"} for second in range(12_100)]
    live.publish(("mixed/vitals", readings))
    eventually(lambda: live.get("patients/mixed")["latest"])
    patient = live.post(
        "patients/mixed/retractions", {"from": start + 12_000_000, "to": now(), "reason": "wrong bed"}
    ).json()
    assert patient["latest"]["hr"]["value"] == 72
    eventually(lambda: live.get("patients/mixed/series", fields="hr")["hr"] == [72] * 12_000)
    (tmp_path / "export.csv").write_text(text := live.http.get("/api/v1/patients/mixed/export.csv").text)
    assert read_recording(tmp_path / "export.csv").readings.ts.tolist() == [
        reading["ts"] for reading in readings[:12_000]
    ]
    assert pd.read_csv(io.StringIO(text)).news2[0] == 0


@pytest.mark.parametrize("part", ["--exclude-path-regex=(stream|token)$", "--include-path-regex=token$"])
def test_schemathesis_finds_no_server_error(own_service, tmp_path, part):
    live = own_service
    # A new admin each time, since the fuzzer also removes users.
    token = live.run("user", "add", f"fuzzer{len(part)}", "--role", "admin").stdout.strip()
    live.http.headers["Authorization"] = f"Bearer {token}"
    live.publish(("fuzzed/vitals", {"hr": 72, "event": "af"}))
    alert = eventually(lambda: live.alerts(patient="fuzzed"))[0]["id"]
    known = {"^/api/v1/patients/": "fuzzed", "^/api/v1/alerts/": alert}
    scopes = [
        f'[[operations]]\ninclude-path-regex = "{path}"\nparameters = {{ "path.id" = "{id}" }}\n'
        for path, id in known.items()
    ]
    (tmp_path / "schemathesis.toml").write_text("".join(scopes))
    # Tokens are fuzzed last, since that revokes ours. The stream never ends.
    # And a made-up destination must not be added, since it would then be sent pages.
    skipped = [part, "--exclude-name", "POST /api/v1/destinations"]
    options = ["--checks", "not_a_server_error", "--phases", "fuzzing", "--max-examples", "12", "--seed", "1", *skipped]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{live.http.base_url}/openapi.json", *options]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {token}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert "Traceback" not in live.log
