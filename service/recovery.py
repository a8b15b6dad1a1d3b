"""Brings the engine back as it was: the stored records, the last snapshot, and the log since."""

import logging
from typing import NamedTuple

import msgspec
import numpy as np

from pulseward.core import clock
from pulseward.core.columns import Floats
from pulseward.core.readings import Readings
from pulseward.core.states import Damaged
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Erase
from pulseward.engine.engine import Engine, Result, Setup
from pulseward.models.cad.model import RiskModel
from pulseward.models.cad.site import Site
from pulseward.models.forecast.model import ForecastModel
from pulseward.service.database_retry import DatabaseRetry
from pulseward.service.senders.points import PointMaker
from pulseward.service.ward_rows import WardRows
from pulseward.service.warming import warm_up
from pulseward.store.database import Database
from pulseward.store.log import Log
from pulseward.store.records import admissions, alerts, erasure, key_values, patients
from pulseward.store.series.interface import Removal, pack

log = logging.getLogger(__name__)


class Recovered(NamedTuple):
    engine: Engine
    ward_rows: WardRows
    points: PointMaker
    log_id: int
    tick: int
    damage: str | None


def recover(
    database: Database,
    entries: Log,
    forecast: ForecastModel,
    cad_model: RiskModel,
    retry: DatabaseRetry,
    *,
    learns: bool = True,
) -> Recovered:
    with database.reading() as connection:
        setup = Setup(
            policy=admissions.policy(connection),
            monitoring=admissions.all_monitoring(connection, entries.shard),
            forecast_model=forecast,
            cad_model=cad_model,
            work_ups=patients.all_work_ups(connection, entries.shard),
            outcomes=patients.all_outcomes(connection),
            site=msgspec.convert(key_values.get(connection, "learned.site", None), Site | None),
            learns=learns,
            teams=admissions.teams_of(connection, entries.shard),
        )
        engine = Engine(alerts.StoredHistory(database, entries.shard, retry.until_done), setup)
        ward_rows, points = WardRows(engine), PointMaker(engine.states)
        ((_, log_id, tick), parts), damage = entries.saved(connection), None
        try:
            engine.states.restore(parts)
        except Damaged:
            damage = "the saved state was damaged, so baselines began afresh; check the disk, then restart"
            log.error("%s.", damage)
            _start_afresh(engine, patients.all_latest(connection, entries.shard), tick)
        engine.set_up()
        for log_id, packed in entries.batches_after(connection, log_id):  # noqa: B007, B020
            batch = Batch.unpack(packed)
            ward_rows.advance(observed := engine.observe(batch))
            # These points are in the log already, but which of the next ones are stored depends on them.
            points.points(Result(observed))
            tick = batch.last_tick
        listed, unfinished = patients.all_ids(connection, entries.shard), erasure.unfinished(connection)
        # In format 1 a patient could change shard, and left their state behind.
        for patient in patients.elsewhere(connection, entries.shard, set(engine.states.ids) - listed):
            engine.detector.erase(patient)
    if unfinished:
        log_id = _finish_erasures(database, entries, engine, unfinished, tick)
    ward_rows.take_as_listed(listed)
    engine.resume()
    warm_up()
    return Recovered(engine, ward_rows, points, log_id, tick, damage)


def _finish_erasures(database: Database, entries: Log, engine: Engine, removals: list[Removal], tick: int) -> int:
    """Those that a restore carried over. They come before any reading, since the id may be another patient's by now."""
    batch = Batch.at(clock.now(), tick, Readings.none(), commands=[Erase(each.patient) for each in removals])
    engine.observe(batch)
    with database.writing() as connection:
        erasure.note_finished(connection)
        return entries.append(connection, batch.pack(), pack(removals))


def _start_afresh(engine: Engine, latest: dict[str, Floats], tick: int) -> None:
    """Everyone is still watched for silence, and keeps their latest values."""
    if latest:
        engine.latest.put(engine.states.slots(list(latest)), np.array(list(latest.values())))
        engine.detector.expect(list(latest), tick, clock.now())
