"""The service's own parts and API on a fake clock, taking turns on one thread, so that a seed repeats a run exactly.

A restart takes no time here. So even the times of calls must be those of an undisturbed run.
"""

from contextlib import ExitStack, closing, suppress
from threading import Event
from types import SimpleNamespace

from fastapi.testclient import TestClient
from faults.aftermath import exactly
from faults.crash_points import Crash, MortalDatabase, MortalSeries

from pulseward.alerts.delivery import sending
from pulseward.alerts.delivery.destination import Destination, Receipt
from pulseward.api.app import create_app
from pulseward.api.context import Context
from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.core.roles import Role
from pulseward.models.cad.model import shipped
from pulseward.models.forecast.model import shipped_forecast
from pulseward.service import commit_loop, ward_rows
from pulseward.service.commit_loop import Service, Shared
from pulseward.service.recalling import Recalling
from pulseward.service.senders import page_sender
from pulseward.service.senders.series_sender import SeriesSender
from pulseward.service.snapshots import Snapshots
from pulseward.store.log import count_unsent
from pulseward.store.records import outbox, users

_SNAPSHOT_EVERY = 20
_AFTERWARDS = 40
"""Seconds, in which the lease of a page that was cut short runs out."""


class Impatient(Event):
    def wait(self, _=None):
        return False


class Unhurried(Context):
    async def comes_true(self, _):
        """The engine takes its turn only once the request is answered."""
        return True

    async def command(self, command):
        await super().command(command)
        raise Stored


class Stored(Exception):
    """The command waits in its table."""


class Broker:
    problem = None

    def __init__(self, fate):
        self._fate, self.unacknowledged, self.caught_up = fate, [], 0.0

    def receive(self, _):
        return list(self.unacknowledged)

    def acknowledge(self):
        self._fate.reach("before the acknowledgement")
        self.unacknowledged.clear()


class SimulatedSite:
    def __init__(self, folder, load, fate, monkeypatch):
        folder.mkdir()
        self._load, self._fate, self._broker, self._pages = load, fate, Broker(fate), []
        self._database = MortalDatabase(f"sqlite:///{folder}/records.db", fate)
        self._series = MortalSeries(folder / "series.db", fate)
        self._database.on_commit, self._committed, self._monotonic = self._note_commit, -1, -1
        self._forecast, self._service = shipped_forecast(), None
        monkeypatch.setattr(clock, "now", lambda: load.ts(fate.second))
        for module in (commit_loop, ward_rows):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self._monotonic))
        monkeypatch.setattr(sending, "send", self._take_page)
        monkeypatch.setattr(
            page_sender, "Thread", lambda target, args, **_: SimpleNamespace(start=lambda: target(*args))
        )

    def play(self):
        with ExitStack() as stack:
            stack.enter_context(closing(self._database))
            stack.enter_context(closing(self._series))
            self._http = stack.enter_context(self._open())
            for second in range(self._load.seconds + _AFTERWARDS):
                self._fate.second = self._broker.caught_up = second
                self._pass(second)
            self._fate.part = None
            return exactly(self._database, self._series, self._load, self._ask, self._pages)

    def _open(self):
        self._database.migrate()
        with self._database.writing() as connection:
            token = users.add(connection, "admin", Role.ADMIN)
            outbox.add_destination(connection, Destination(name="pager", kind="webhook", url=""))
        context = Unhurried(self._database, self._series, None, list, list, shipped, self._forecast, "", lambda: None)
        return TestClient(create_app(context), headers={"Authorization": f"Bearer {token}"})

    def _pass(self, second):
        load, waiting = self._load, self._broker.unacknowledged
        if actions := load.actions.get(second):
            self._drain()
            self._fate.part = None
            for action in actions:
                action(self._ask)
        if self._fate.strikes("broker", "the last minute comes again"):
            waiting += (message for past in range(second - 60, second) for message in load.messages.get(past, ()))
        waiting += load.messages.get(second, ())
        self._survive("commit", self._commit)
        if self._service._snapshot_now or second % _SNAPSHOT_EVERY == 0 or self._fate.awaits("snapshot"):
            self._survive("snapshot", self._snapshot)
        self._send_series()
        self._survive("page sender", self._send_pages)
        self._survive("recalling", lambda: Recalling(self._database, self._series)._fill_some("", Impatient()))

    def _survive(self, part, work):
        """Until it has been done without a crash."""
        while True:
            try:
                if self._service is None:
                    self._start()
                self._fate.part, self._monotonic = part, self._fate.second
                return work()
            except Crash:
                self._service, self._fate.is_dead = None, False

    def _start(self):
        # The timer clock would otherwise stand still for the second whose commit was lost.
        self._fate.part, self._monotonic = "recovery", self._committed
        service = Service(Shared(self._database, self._forecast, shipped, 1000), self._broker, 0, Impatient())
        self._sender = SeriesSender(self._database, service.log, self._series)
        self._sender.resender._now = clock.now  # Its default was bound before the clock was replaced.
        self._page_sender, self._service = page_sender.PageSender(self._database, "", lambda _: None), service

    def _note_commit(self):
        if self._fate.part == "commit":
            self._committed = self._fate.second

    def _commit(self):
        self._service._next_poll = -1
        self._service.step()

    def _snapshot(self):
        service = self._service
        with Snapshots(self._database, service.log, service._engine.states) as snapshots:
            service._snapshot_now = False
            snapshots.take(service.log_id, service._timer_clock.ms)
        snapshots.is_due()  # It raises what the saving thread has met.

    def _send_series(self):
        self._survive("series sender", lambda: self._sender.step())
        while self._survive("resender", lambda: self._sender.resender.step()) is not None:
            pass

    def _send_pages(self):
        with suppress(Unavailable):
            self._page_sender._dispatch(Event())

    def _drain(self):
        """As a retraction waits for."""
        while self._service:
            self._fate.part = None
            with self._database.reading() as connection:
                if not count_unsent(connection):
                    return
            self._send_series()

    def _take_page(self, _destination, message_id, page, _link):
        self._pages.append((message_id, page))
        self._fate.reach("after the page")
        return Receipt(True, "taken")

    def _ask(self, method, path, body=None):
        try:
            reply = self._http.request(method, f"/api/v1/{path}", json=body)
        except Stored:
            return None
        assert reply.is_success, reply.text
        return reply.json()
