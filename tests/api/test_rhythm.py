"""A simulated patch on the running service."""

import io
import json
import zipfile

import numpy as np
import pytest
from live import eventually, now
from patches import ecg, payload, whole

from pulseward.core.clock import parse_ts


@pytest.fixture
def patch(own_service, request):
    """Three minutes that end now, with VF from the 60th second to the 80th."""
    live, patient, start = own_service, request.node.name[-20:], now() // 1000 * 1000 - 180_000
    segments = ecg(start, 180, ("ectopy", 5, 40), ("vf", 60, 20))
    live.publish(*[(f"{patient}/ecg", payload(each)) for each in segments[:100] + segments[102:]])
    eventually(lambda: live.get(f"patients/{patient}/ecg")["ts"] == start + 170_000)
    return live, patient, start, whole(segments).samples


def test_the_waveform_strip_episodes_and_counts_are_served(patch):
    live, patient, start, samples = patch
    (alert,) = live.alerts(patient=patient, kind="vf")
    strip, onset = live.get(f"alerts/{alert['id']}/strip"), parse_ts(alert["onset_ts"])
    first = (strip["ts"] - start) // 4
    assert (strip["hz"], strip["moments"], abs(strip["ts"] + 30_000 - onset) < 4) == (250, [onset], True)
    np.testing.assert_allclose(strip["samples"], samples[first : first + 15_000], atol=6e-4)
    beats = live.get(f"patients/{patient}/ecg", **{"from": start, "to": start + 50_000})["beats"]
    assert {beat["label"] for beat in beats} == {"normal", "ventricular"}
    assert beats[-1] in strip["beats"]

    around = live.get(f"patients/{patient}/ecg", **{"from": start + 99_000, "to": start + 103_000})["samples"]
    assert [each is None for each in around] == [False] * 250 + [True] * 500 + [False] * 250
    summary = eventually(lambda: (found := live.get(f"patients/{patient}/rhythm"))["beats"] > 100 and found)
    assert {"sinus", "vf"} <= {each["rhythm"] for each in summary["episodes"]}
    assert (summary["af_burden"], summary["ventricular_beats"] > 0, 140 < summary["readable_seconds"] <= 180) == (
        0,
        1,
        1,
    )
    assert live.get(f"patients/{patient}/rhythm", episodes=False)["episodes"] == []
    shown = live.get(f"patients/{patient}")
    assert (shown["rhythm"]["rhythm"], "hr" in shown["latest"]) == ("sinus", True)
    for query in ({"from": start, "to": start + 10**6}, {"from": start + 1, "to": start}):
        assert live.http.get(f"/api/v1/patients/{patient}/ecg", params=query).status_code == 422


def test_a_retraction_takes_the_waveform_and_episodes_and_its_undoing_returns_them(patch):
    live, patient, start, _ = patch
    period = {"from": start + 50_000, "to": start + 99_000}

    def seen():
        episodes = live.get(f"patients/{patient}/rhythm", **period)["episodes"]
        return live.get(f"patients/{patient}/ecg", **period).get("samples"), episodes

    before = seen()
    assert live.post(f"patients/{patient}/retractions", period | {"reason": "wrong bed"}).is_success
    assert (seen(), live.alerts(patient=patient, kind="vf")[0]["retracted"]) == ((None, []), True)
    assert live.get(f"patients/{patient}/rhythm")["episodes"]
    (made,) = live.get(f"patients/{patient}/retractions")["items"]
    live.http.delete(f"/api/v1/patients/{patient}/retractions/{made['id']}").raise_for_status()
    assert (seen(), live.alerts(patient=patient, kind="vf")[0]["retracted"]) == (before, False)


def test_the_archive_has_the_waveform_and_erasure_leaves_none(patch):
    live, patient, _, samples = patch
    archive = zipfile.ZipFile(io.BytesIO(live.http.get(f"/api/v1/patients/{patient}/archive.zip").content))
    kept = [json.loads(line) for line in archive.read("ecg.jsonl").splitlines()]
    assert (len(kept), "vf" in archive.read("rhythms.json").decode()) == (178, True)
    np.testing.assert_allclose(kept[0]["samples"], samples[:250], atol=6e-4)
    live.post(f"patients/{patient}/discharge")
    assert live.http.delete(f"/api/v1/patients/{patient}").status_code == 204
    live.post("patients", {"id": patient})
    assert live.http.get(f"/api/v1/patients/{patient}/ecg").status_code == 404
    assert (live.get(f"patients/{patient}/rhythm")["episodes"], live.get(f"patients/{patient}")["rhythm"]) == ([], None)


def test_the_newest_handheld_recording_is_served_by_default(own_service):
    start = now() // 1000 * 1000 - 600_000
    own_service.publish(("handheld/ecg", payload(whole(ecg(start, 30), spot=True))))
    eventually(lambda: own_service.get("patients/handheld/ecg", spot=True)["ts"] == start + 20_000)
