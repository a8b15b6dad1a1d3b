"""A site that ran the release, commit 72c1b2e: where its files are kept, and how a service takes them up."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from live import Live, now

HERE = Path(__file__).parent
FIXTURE = HERE / "fixture"
SECOND, MINUTE, DAY = 1000, 60_000, 86_400_000

FIRST_ROUND = 1_772_442_000_000
"""2 March 2026, 09:00 UTC. The service was stopped after this round of readings, which left a snapshot."""
SPACING = 15 * MINUTE
LAST_ROUND = FIRST_ROUND + SPACING
"""The service was killed after this one, which is therefore only in the log."""
REOPENED = LAST_ROUND + 3 * MINUTE

CALM = {"hr": 72, "spo2": 97, "resp": 15}
WORK_UP = {"age": 61, "sex": "male", "st_depression": 1.8, "thallium": "reversible"}


class Site(Live):
    """A service whose clock can be set, so that no mute, page or reading ages with the fixture."""

    def __init__(self, folder, broker):
        super().__init__(folder, broker, FORECAST_MODEL=folder / "data/forecast.json")
        self.data = folder / "data"

    def set_clock(self, ts):
        """For the commands that are started from here on."""
        self._shift = ts - now()
        self.environment |= {"PYTHONPATH": str(HERE / "shifted_clock"), "CLOCK_SHIFT_MS": str(self._shift)}

    def now(self):
        return now() + self._shift

    def reopen(self, origin, token, receivers):
        """From the `folder` or the `backup`, with each destination's pages going to the receiver of its name."""
        self.set_clock(REOPENED)
        shutil.rmtree(self.data)
        if origin == "folder":
            shutil.unpack_archive(FIXTURE / "folder.zip", self.data)
        else:
            self.run("restore", FIXTURE / "backup.zip")
        shutil.unpack_archive(FIXTURE / "forecast.zip", self.data)
        # The stored ports may be anybody's by now, and no route changes a destination's address.
        with closing(sqlite3.connect(self.data / "records.db")) as records, records:
            for name, receiver in receivers.items():
                records.execute("UPDATE destinations SET url = ? WHERE name = ?", [f"http://{receiver.address}/", name])
        self.http.headers["Authorization"] = f"Bearer {token}"
        return self.start()

    def ask(self, method, path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        reply = self.http.request(method, f"/api/v1/{path}", json=body, headers=headers)
        assert reply.is_success, f"{method} {path}: {reply.text}"
        return reply.json() if reply.content else None

    def send(self, patient, *readings):
        """Over HTTP, whose answer comes after the commit."""
        self.ask("POST", f"patients/{patient}/readings", readings)

    def alert(self, patient, kind):
        [found] = self.alerts(patient=patient, kind=kind)
        return found

    def next_forecast(self):
        """It rests on the model and on the hours of history that the engine has summed up."""
        self.send("drifting", {"ts": REOPENED, **CALM, "hr": 104})
        return self.ask("GET", "patients/drifting/forecast")
