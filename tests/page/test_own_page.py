"""The page in docs/api.md, served from another origin, in headless Chromium."""

import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from live import Live, eventually, now
from playwright.sync_api import expect

from pulseward.core.errors import UserError
from pulseward.core.settings import Settings

(PAGE,) = re.findall("```html\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL)


@pytest.fixture
def origin(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_manuals_page_charts_two_patients_and_shows_live_alerts(browser, origin, mosquitto, tmp_path):
    with Live(tmp_path, mosquitto, ALLOWED_ORIGINS=origin) as live, browser.new_context() as window:
        (tmp_path / "index.html").write_text(PAGE.replace(":8000", f":{live.start().port}"))
        for patient, hr in (("bed-7", 70), ("bed-8", 85)):
            live.post(f"patients/{patient}/readings", [{"ts": now() - ago, "hr": hr} for ago in (2000, 1000)])
        eventually(lambda: live.get("patients/bed-8/series")["hr"])
        page = window.new_page()
        with page.expect_response(re.compile("alerts/stream")):
            page.goto(f"{origin}/#{live.token}")
        for patient, height in (("bed-7", 130), ("bed-8", 115)):
            points = re.compile(rf"^[\d.]+,{height} [\d.]+,{height}$")
            expect(page.locator(f"#{patient}")).to_have_attribute("points", points, timeout=30_000)
        live.publish(("bed-8/vitals", {"event": "chest_pain"}))
        expect(page.get_by_text("bed-8 raised: Chest pain")).to_be_visible(timeout=30_000)
        stranger = live.http.get("/api/v1/ward", headers={"Origin": "http://127.0.0.1:1"})
        assert "access-control-allow-origin" not in stranger.headers


def test_origins_are_spelled_as_a_browser_does(monkeypatch):
    monkeypatch.setenv("PULSEWARD_ALLOWED_ORIGINS", "https://Charts.example.org:443/, http://127.0.0.1:9000")
    assert Settings.from_environment().allowed_origins == ("https://charts.example.org", "http://127.0.0.1:9000")
    for wrong in ("*", "charts.example.org", "https://example.org/charts", "https://example.org:port"):
        monkeypatch.setenv("PULSEWARD_ALLOWED_ORIGINS", wrong)
        with pytest.raises(UserError, match="PULSEWARD_ALLOWED_ORIGINS is wrong"):
            Settings.from_environment()
