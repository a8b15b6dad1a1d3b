"""A real ventricular fibrillation, through a service that is killed in the middle of it."""

import signal
import tarfile
from contextlib import closing

import numpy as np
import pytest
from live import Live, eventually, now
from playwright.sync_api import expect
from receivers import Receiver

from pulseward.core.clock import SECOND, parse_ts
from pulseward.files.ecg_file import read_ecg

RECORD, ONSET = "vfdb/426", 645
"""In the MIT-BIH Malignant Ventricular Ectopy Database, with the second at which its annotation of VF begins."""
BEFORE, AFTER = 60, 45


@pytest.fixture
def record(public_data, tmp_path):
    with tarfile.open(public_data / "ecg/vfdb.tar.xz") as archive:
        archive.extractall(tmp_path, (each for each in archive if each.name.startswith(f"{RECORD}.")), filter="data")
    (whole,) = read_ecg(tmp_path / f"{RECORD}.hea")
    return whole


@pytest.mark.timeout(300)
def test_one_page_arrives_whose_link_opens_the_strip_and_no_sample_is_lost(record, tmp_path, mosquitto, browser):
    hz = round(record.hz)
    seconds = record.samples[(ONSET - BEFORE) * hz : (ONSET + AFTER) * hz].astype(float).round(3).reshape(-1, hz)
    with closing(Receiver()) as pager, Live(tmp_path, mosquitto) as live, browser.new_context() as window:
        live.start().post("destinations", {"name": "pager", "kind": "webhook", "url": f"http://{pager.address}"})
        onset = now()
        start, end = onset - BEFORE * SECOND, onset + AFTER * SECOND

        def play(first, last):
            segments = [
                {"ts": start + n * SECOND, "hz": hz, "samples": seconds[n].tolist()} for n in range(first, last)
            ]
            live.publish(*[("bed-7/ecg", segment) for segment in segments])

        def stored():
            return live.get("patients/bed-7/ecg", **{"from": start, "to": end})["samples"]

        # The fibrillation has begun but is not yet confirmed, so the page depends on what outlives the crash.
        play(0, BEFORE + 2)
        eventually(lambda: len(stored()) == (BEFORE + 2) * hz)
        assert not pager.requests
        play(BEFORE + 2, BEFORE + 3)
        live.stop(signal.SIGKILL)
        play(BEFORE + 3, BEFORE + 20)
        live.start()
        play(BEFORE + 20, BEFORE + AFTER)

        eventually(lambda: len(stored()) == seconds.size)
        np.testing.assert_array_equal(np.array(stored(), float), seconds.ravel())
        eventually(lambda: {alert["delivery"] for alert in live.alerts(priority="high")} == {"delivered"})
        (alert,) = live.alerts(kind="vf")
        assert abs(parse_ts(alert["onset_ts"]) - onset) < 5 * SECOND

        page = window.new_page()
        page.goto(pager.bodies[0]["data"]["link"])
        page.get_by_label("Access token").fill(live.token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", name="Ventricular fibrillation")).to_be_visible(timeout=30_000)
        expect(page.locator(".sheet .moment")).to_be_in_viewport()
        assert page.locator(".sheet .lead").get_attribute("d").count("L") == pytest.approx(60 * hz, abs=2)
        assert [(body["type"], body["data"]["id"]) for body in pager.bodies] == [("alert.raised", alert["id"])]
