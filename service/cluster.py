"""A cluster's worker for one shard: it stands by until RabbitMQ makes it the active consumer, then runs the engine."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event

import msgspec
import numpy as np
from sqlalchemy import Connection

from pulseward.core.errors import Unavailable
from pulseward.core.readings import is_patient_id
from pulseward.engine import commands
from pulseward.engine.batch import Batch, Update
from pulseward.engine.engine import Result
from pulseward.ingest.amqp.shard_queue import ShardQueue
from pulseward.ingest.decoding import Decoded, device_number
from pulseward.ingest.source import Message
from pulseward.models.cad.site import Site
from pulseward.service.commit_loop import Service, Shared
from pulseward.service.database_retry import Stopped
from pulseward.service.health.outages import Cause, Causes
from pulseward.service.senders.series_sender import SeriesSender
from pulseward.service.warming import warm_up
from pulseward.service.worker import run_with_sender, troubles_of
from pulseward.store.log import Superseded
from pulseward.store.records import command_queue, key_values, patients
from pulseward.store.records.command_queue import Deliver, Delivery, Forward
from pulseward.store.series.interface import Series

log = logging.getLogger(__name__)

_SHARE_EVERY = 1.0
_PATIENTS = "patients/"


class ShardService(Service):
    """The same loop, with what one engine cannot know of the others passed through SQL."""

    def __init__(self, shared: Shared, queue: ShardQueue, shard: int, stop: Event) -> None:
        super().__init__(shared, queue, shard, stop)
        self._queue, self._outcomes_seen, self._next_share = queue, -1, 0.0
        self._knocked: set[str] = set()
        self._knocks: list[str] = []
        self._known = len(self._engine.states)
        self._outgoing: list[Forward] = []

    def _own(self, messages: list[Message]) -> list[Message]:
        """A restarted broker may spread the topics anew. Patients stay with their state, and their messages follow."""
        states, knocks = self._engine.states, self._queue.knocks
        whose = [
            message.topic[len(_PATIENTS) :].partition("/")[0] if message.topic.startswith(_PATIENTS) else ""
            for message in messages
        ]
        strangers = {patient for patient in (*whose, *knocks) if patient not in states and is_patient_id(patient)}
        homes = self._read(lambda c: patients.elsewhere(c, self.log.shard, strangers)) if strangers else {}
        newcomers = strangers - homes.keys()
        self._knocks, self._known = [patient for patient in knocks if patient in newcomers], len(states)
        own, by_shard, passed_on = list[Message](), defaultdict[int, list[Message]](list), list[Delivery]()
        for patient, message in zip(whose, messages, strict=True):
            if patient in homes:
                by_shard[homes[patient]].append(message)
            elif patient in newcomers and message.topic.endswith("/ecg"):
                # Their vitals come to another shard, which may be enrolling them at this moment.
                passed_on.append(Deliver(patient, message.topic, message.payload))
            else:
                own.append(message)
        if passed_on := [*passed_on, *(Forward(*each) for each in by_shard.items())]:
            self.retry.until_done(lambda: self._submit(passed_on))
            self._shared.metrics.forwarded.inc(len(messages) - len(own))
        return own

    def _exchange(self, decoded: Decoded, posted: Sequence[Delivery]) -> Decoded:
        """A lent device's topic says nothing of its patients. Their readings leave for their shards with the commit."""
        states, self._outgoing = self._engine.states, []
        if decoded.contacts:
            named = (*decoded.readings.patients, *(each.patient for each in decoded.segments))
            strangers = {patient for patient in named if patient not in states}
            homes = self._read(lambda c: patients.elsewhere(c, self.log.shard, strangers)) if strangers else {}
            for shard in set(homes.values()):
                theirs = _only(decoded, {patient for patient, home in homes.items() if home == shard}.__contains__)
                self._outgoing.append(_packed(shard, theirs))
            decoded = _only(decoded, lambda patient: patient not in homes)
            self._shared.metrics.forwarded.inc(len(self._outgoing))
        for forward in (each for each in posted if isinstance(each, Forward) and each.lent):
            # A patient who is no longer here was erased while these were on their way.
            came = _only(_unpacked(forward), states.__contains__)
            readings, segments = decoded.readings.joined(came.readings), decoded.segments + came.segments
            decoded = replace(decoded, readings=readings, segments=segments)
        return decoded

    def _submit(self, deliveries: list[Delivery]) -> None:
        with self._database.writing() as connection:
            for each in deliveries:
                command_queue.submit(connection, each)

    def _batch(self, now: int, tick: int, decoded: Decoded, orders: Sequence[commands.Command]) -> Batch:
        enrolments = [Update(patient, {}) for patient in self._knocks]
        return Batch.at(now, tick, decoded.readings, enrolments, orders, decoded.segments)

    def _save_besides(self, connection: Connection, decoded: Decoded, result: Result) -> None:
        if patients.elsewhere(connection, self.log.shard, self._engine.states.ids[self._known :]):
            raise Superseded("another shard enrolled one of its patients first")
        for forward in self._outgoing:
            command_queue.submit(connection, forward)
        # The hash covers the whole topic, so a patient's record mostly comes to another shard than their vitals.
        for update in decoded.updates:
            command_queue.submit(connection, commands.UpdateRecord(*update))
        if "site" in result.learned and _site(connection).is_ahead_of(self._engine.work_ups.site):
            result.learned.pop("site")
        super()._save_besides(connection, decoded, result)

    def _poll(self, connection: Connection) -> dict[int, command_queue.Queued]:
        self.log.check(connection)
        if time.monotonic() >= self._next_share:
            self._next_share = time.monotonic() + _SHARE_EVERY
            self._knocked.clear()
            self._share_learning(connection)
        for patient in command_queue.homeless(connection) - self._knocked if self.log.shard == 0 else ():
            self._knocked.add(patient)
            self._queue.knock(patient)
        return command_queue.waiting(connection, self.log.shard)

    def _share_learning(self, connection: Connection) -> None:
        if (count := key_values.count(connection, "outcomes")) != self._outcomes_seen:
            self._engine.work_ups.take_outcomes(patients.all_outcomes(connection))
            self._outcomes_seen = count
        self._engine.work_ups.take_site(_site(connection))


class ShardWorker:
    def __init__(self, shared: Shared, series: Series, queue: ShardQueue, shard: int) -> None:
        self._shared, self._series, self._queue, self._shard = shared, series, queue, shard
        self._parts: tuple[Service, SeriesSender] | None = None
        self._problem: str | None = None

    def run(self, stop: Event) -> None:
        warm_up()
        with closing(self._queue), suppress(Stopped):
            while not stop.is_set():
                if self._queue.wait_until_active(0.5) and not stop.is_set():
                    self._serve(stop)

    def causes(self) -> Causes:
        parts = self._parts
        return parts[0].causes() if parts else {Cause.BROKER: self._queue.problem, Cause.STALLED: self._problem}

    def can_alert(self) -> bool:
        """Shard 0 may be served elsewhere, which only the shards' statuses tell."""
        return True

    def troubles(self) -> list[str | None]:
        parts = self._parts
        return troubles_of(*parts) if parts else []

    def _serve(self, stop: Event) -> None:
        serving = self._shared.metrics.serving.labels(self._shard)
        try:
            # Loading a large shard may take longer than the broker waits for a heartbeat.
            with ThreadPoolExecutor(1) as loader:
                loading = loader.submit(ShardService, self._shared, self._queue, self._shard, stop)
                while not loading.done():
                    self._queue.pump(0.02)
            service, self._problem = loading.result(), None
            self._parts = service, SeriesSender(self._shared.database, service.log, self._series)
            log.info("Took over shard %d.", self._shard)
            serving.set(1)
            run_with_sender(*self._parts)
        except Superseded as reason:
            log.info("Let go of shard %d: %s.", self._shard, reason)
            self._queue.close()
        except Unavailable as error:
            self._problem = str(error)
            self._queue.close()
            stop.wait(1)
            # Another worker may take the shard now. If none does, its status grows old.
            self._problem = None
        finally:
            self._parts = None
            serving.set(0)


def _only(decoded: Decoded, is_kept: Callable[[str], bool]) -> Decoded:
    rows = np.array([is_kept(patient) for patient in decoded.readings.patients], bool)[decoded.readings.who]
    segments = [each for each in decoded.segments if is_kept(each.patient)]
    return replace(decoded, readings=decoded.readings.take(rows), segments=segments)


def _packed(shard: int, decoded: Decoded) -> Forward:
    readings = decoded.readings
    names = [readings.device_names.get(number, "") for number in set(readings.device.tolist())]
    return Forward(shard, [], Batch.at(0, 0, readings, segments=decoded.segments).pack(), names)


def _unpacked(forward: Forward) -> Decoded:
    batch, names = Batch.unpack(forward.lent), {device_number(name): name for name in forward.device_names}
    return Decoded(replace(batch.readings, device_names=names), segments=list(batch.segments))


def _site(connection: Connection) -> Site:
    return msgspec.convert(key_values.get(connection, "learned.site", {"model": ""}), Site)
