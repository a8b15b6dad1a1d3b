"""The loop that takes batches from the source, through the engine, to one commit."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from threading import Event
from typing import TypeVar

from sqlalchemy import Connection

from pulseward.alerts.alert import SYSTEM, Finding, Turn
from pulseward.core import clock
from pulseward.engine import commands
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Result
from pulseward.engine.retraction.resent import Resent
from pulseward.ingest.decoding import Decoded, Decoder
from pulseward.ingest.lending import to_borrowers
from pulseward.ingest.patient_limit import PatientLimit
from pulseward.ingest.refusal_share import RefusalShare
from pulseward.ingest.source import Message, Source
from pulseward.models.cad.model import RiskModel
from pulseward.models.forecast.model import ForecastModel
from pulseward.service.database_retry import DatabaseRetry
from pulseward.service.health.metrics import Metrics
from pulseward.service.health.outages import Cause, Causes, Outages
from pulseward.service.health.shard_statuses import REPORT_EVERY, ShardStatus, report
from pulseward.service.recovery import recover
from pulseward.service.retained import without_removed
from pulseward.service.senders.removals import revised
from pulseward.service.snapshots import Snapshots
from pulseward.service.timer_clock import TimerClock
from pulseward.store.database import Database
from pulseward.store.log import Log
from pulseward.store.programme import stays
from pulseward.store.records import (
    alerts,
    command_queue,
    devices,
    erasure,
    key_values,
    loans,
    outbox,
    patients,
    refusals,
    retractions,
)
from pulseward.store.records.command_queue import Delivery, Queued
from pulseward.store.rhythm import episodes, strips, waveforms
from pulseward.store.series import interface as series

log = logging.getLogger(__name__)

_POLL_EVERY = 0.02
_STUCK_AFTER = 15
_IDLE_FOR = 200
"""In ms. After a step that changed nothing, the engine rests for so long, unless something comes."""

T = TypeVar("T")
_Revising = commands.Retract | commands.Restore | commands.Erase


@dataclass
class Shared:
    """What all the engines of one process have in common."""

    database: Database
    forecast_model: ForecastModel
    cad_model: Callable[[], RiskModel]
    max_patients: int
    learns: bool = True
    metrics: Metrics = field(default_factory=Metrics)
    outages: Outages = field(default_factory=Outages)
    on_events: list[Callable[[], None]] = field(default_factory=list)


class Service:
    def __init__(self, shared: Shared, source: Source, shard: int, stop: Event) -> None:
        self._shared, self._database, self._source, self._stop = shared, shared.database, source, stop
        self.retry, self._decoder, self.refusal_share = DatabaseRetry(stop), Decoder(), RefusalShare()
        with self._database.writing() as connection:
            self.log = Log.take_over(connection, shard)
        recovered = recover(
            self._database, self.log, shared.forecast_model, shared.cad_model(), self.retry, learns=shared.learns
        )
        self._engine, self._ward_rows, self._points, self.log_id, tick, self.damage = recovered
        self.patient_limit = PatientLimit(self._engine.states, shared.max_patients)
        self._stepped = time.monotonic()
        self._timer_clock, self._next_poll, self._next_report = TimerClock(tick, self._stepped), 0.0, 0.0
        self._reported: dict[Cause, str] = {}
        self._idled = self._idle_tick = 0
        self._snapshot_now = False
        """After an erasure or a retraction, since the log and the last snapshot still hold what has gone."""
        self._resent = self._read_retractions()
        self._failure: BaseException | None = None
        self.series_refusal: Callable[[], str | None] = lambda: None

    def run(self) -> None:
        with Snapshots(self._database, self.log, self._engine.states) as snapshots:
            while not self._stop.is_set():
                self.step()
                self._report_status()
                if self._failure:
                    raise self._failure
                if self._snapshot_now or snapshots.is_due():
                    self._snapshot_now = False
                    snapshots.take(self.log_id, self._timer_clock.ms)
            snapshots.take(self.log_id, self._timer_clock.ms)

    def abandon(self, failure: BaseException | None) -> None:
        """From another thread: `run` raises this, if it is anything."""
        self._failure = failure

    def causes(self) -> Causes:
        """From another thread, since this one may be what is stuck."""
        is_stuck = time.monotonic() - self._stepped > _STUCK_AFTER
        stuck = f"the engine has been stuck for over {_STUCK_AFTER} s; restart Pulseward" if is_stuck else None
        stalled = self.retry.problem or stuck
        return {
            Cause.BROKER: self._source.problem,
            Cause.STALLED: stalled,
            Cause.BACKLOG: self._timer_clock.problem,
            Cause.PATIENTS: self.patient_limit.problem,
            Cause.SERIES: self.series_refusal(),
        }

    def step(self) -> None:
        """The whole way of a reading."""
        messages = self._receive()
        began, now = time.monotonic(), clock.now()
        tick = self._timer_clock.advance(self._source.caught_up, began, listening=self._source.problem is None)
        orders = self._waiting_commands()
        if not (messages or orders) and 0 <= now - self._idled < _IDLE_FOR and tick == self._idle_tick:
            return
        posted = [each for each in orders.values() if isinstance(each, Delivery)]
        messages = self._own([*messages, *(Message(*sent) for each in posted for sent in each.messages)])
        decoded = self._exchange(self._decode(messages, now), posted)
        decoded, crowded_out = self.patient_limit.sift(decoded, now)
        self.refusal_share.note(decoded, began)
        decoded = replace(
            decoded, readings=self._resent.sift(decoded.readings), refusals=decoded.refusals + crowded_out
        )
        batch = self._batch(now, tick, decoded, [each for each in orders.values() if not isinstance(each, Delivery)])
        self._engine.work_ups.serve(self._shared.cad_model())
        result = self._engine.step(batch, self._outage_findings(tick, now))
        if not self._commit(batch, decoded, result, list(orders)):
            self._idled, self._idle_tick = now, tick
        self._source.acknowledge()
        for tell in self._shared.on_events if result.events else ():
            tell()
        self._stepped = time.monotonic()
        self._shared.metrics.count(len(messages), decoded, result, self._stepped - began)

    def _receive(self) -> Sequence[Message]:
        messages = self._source.receive(_POLL_EVERY)
        if any(map(attrgetter("retain"), messages)):
            return self._read(lambda connection: without_removed(connection, messages, clock.now()))
        return messages

    def _own(self, messages: list[Message]) -> list[Message]:
        return messages

    def _decode(self, messages: list[Message], now: int) -> Decoded:
        decoded = self._decoder.decode(messages, now)
        if not decoded.contacts:
            return decoded
        return to_borrowers(decoded, self._read(lambda connection: loans.of_devices(connection, decoded.contacts)), now)

    def _exchange(self, decoded: Decoded, posted: Sequence[Delivery]) -> Decoded:
        return decoded

    def _batch(self, now: int, tick: int, decoded: Decoded, orders: Sequence[commands.Command]) -> Batch:
        return Batch.at(now, tick, decoded.readings, decoded.updates, orders, decoded.segments)

    def _commit(self, batch: Batch, decoded: Decoded, result: Result, command_ids: list[int]) -> bool:
        """One transaction holds everything that the step changed. Returns whether there was anything."""
        self._ward_rows.advance(result.observed)
        concerned = [
            getattr(command, "patient", SYSTEM) for command in batch.commands if not isinstance(command, commands.Erase)
        ]
        self._ward_rows.hurry(
            [*concerned, *(event.alert.patient for event in result.events)], self._engine.lifecycle.active
        )
        rows = self._ward_rows.take_due()
        # A timer that ran is logged too, or it would run again after a crash.
        inputs = batch.readings, batch.updates, decoded.updates, batch.commands, batch.segments
        logged = any((*inputs, result.observed.findings, result.work_ups, result.events))
        if not (logged or rows or decoded.refusals or decoded.contacts or command_ids or result.learned):
            return False
        revising = [each for each in batch.commands if isinstance(each, _Revising)]
        changes = revised(batch, result)
        entry = (batch.pack(), series.pack([*self._points.points(result), *changes])) if logged else None

        traces = waveforms.rows_of(result.observed.heard, batch.now)

        def transaction() -> int:
            with self._database.writing() as connection:
                self.log.check(connection, hold=True)
                # A connection may be lost after the database has committed, but before it could say so.
                if self.retry.failure and (last := self.log.last_id(connection)) > self.log_id:
                    return last
                if rows:
                    patients.save_rows(connection, self.log.shard, rows)
                stays.reach_back(connection, batch.readings, batch.now)
                patients.save_work_ups(connection, result.work_ups)
                refusals.save(connection, decoded.refusals)
                devices.note_contacts(connection, decoded.contacts)
                command_queue.finish(connection, command_ids)
                log_id = self.log.append(connection, *entry) if entry else self.log_id
                alerts.save(connection, result.events, batch.now)
                alerts.save_pauses(connection, result.mutes, batch.now)
                outbox.enqueue(connection, result.calls, batch.now)
                waveforms.save(connection, traces)
                episodes.save(connection, result.observed.heard.episodes)
                strips.note(connection, result.events)
                patients.save_outcomes(connection, result.outcomes)
                self._save_besides(connection, decoded, result)
                self._save_revisions(connection, batch, result)
                return log_id

        self.log_id = self.retry.until_done(transaction)
        if revising:
            self._resent, self._snapshot_now = self._read_retractions(), True
        return True

    def _save_revisions(self, connection: Connection, batch: Batch, result: Result) -> None:
        made = iter(result.retractions)
        for command in batch.commands:
            if isinstance(command, commands.Retract):
                retractions.save(connection, *next(made), with_rhythm=not isinstance(command, commands.Correct))
            elif isinstance(command, commands.Restore):
                retractions.undo(connection, command.patient, command.retraction)
        # Last, so that nothing of this batch outlives it.
        for patient in (each.patient for each in batch.commands if isinstance(each, commands.Erase)):
            erasure.erase(connection, patient)
            erasure.note_erasure(connection, patient, max(batch.now, result.observed.obeyed.newest[patient]))

    def _read_retractions(self) -> Resent:
        return Resent(self._read(retractions.listed), lambda each: self._read(lambda c: retractions.taken_by(c, each)))

    def _save_besides(self, connection: Connection, decoded: Decoded, result: Result) -> None:
        for name, learned in result.learned.items():
            key_values.put(connection, f"learned.{name}" + f".{self.log.shard}" * (name == "forecast"), learned)

    def _waiting_commands(self) -> dict[int, Queued]:
        if time.monotonic() < self._next_poll:
            return {}
        self._next_poll = time.monotonic() + _POLL_EVERY * 0.9
        return self._read(self._poll)

    def _read(self, query: Callable[[Connection], T]) -> T:
        def attempt() -> T:
            with self._database.reading() as connection:
                return query(connection)

        return self.retry.until_done(attempt)

    def _poll(self, connection: Connection) -> dict[int, Queued]:
        return command_queue.waiting(connection)

    def _outage_findings(self, tick: int, now: int) -> list[Finding]:
        if self.log.shard != 0:
            return []
        alert = self._engine.lifecycle.active[SYSTEM].get("system")
        findings = self._shared.outages.findings(alert.holding if alert else (), tick, now)
        for each in findings:
            log.warning("%s.", f"{each.condition.name} is over" if each.turn is Turn.ENDED else each.reason)
        return findings

    def _report_status(self) -> None:
        """A single service does too: with no readings to commit, it would not notice a full disk otherwise."""
        causes = {cause: problem for cause, problem in self.causes().items() if problem}
        if self._stepped < self._next_report and causes == self._reported:
            return

        def write() -> None:
            with self._database.writing() as connection:
                report(connection, ShardStatus(self.log.shard, clock.now(), causes, self.refusal_share.tally))

        self.retry.until_done(write)
        self._next_report, self._reported = time.monotonic() + REPORT_EVERY, causes
