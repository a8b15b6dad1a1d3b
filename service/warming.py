"""Loads the compiled loops at the start, rather than while readings wait."""

import gc
import logging
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from threading import Timer

import numpy as np

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.alerts.monitoring import Monitoring
from pulseward.alerts.rules.silence import overdue_after
from pulseward.core import clock
from pulseward.core.profiles import Profile
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.core.states import States
from pulseward.core.vitals import NAMES
from pulseward.engine.batch import Batch
from pulseward.engine.commands import SetUp
from pulseward.engine.engine import Engine
from pulseward.engine.stages.hearing import Hearing
from pulseward.models.news2 import news2
from pulseward.service.senders.points import PointMaker
from pulseward.service.ward_rows import WardRows
from pulseward.store.rhythm import waveforms
from pulseward.store.series.interface import Points, pack, unpack
from pulseward.store.series.line_protocol import lines

log = logging.getLogger(__name__)

_LOADED_WITHIN = 3.0


@cache
def warm_up() -> None:
    """If that takes long they are being compiled, and a second process does those of the rhythm meanwhile."""
    sharing = Timer(_LOADED_WITHIN, _share_the_work)
    sharing.start()
    try:
        _run_engine(_batches(with_rhythm=False))
    finally:
        sharing.cancel()
    sharing.join()
    _run_engine(_batches(with_rhythm=True))
    news2(np.zeros((2, len(NAMES))), np.zeros(2, bool))
    # All that is loaded by now stays, so the collector need never go over it again.
    gc.freeze()


def _share_the_work() -> None:
    log.info("Compiling the engine, as after each installation. Readings wait at the broker.")
    # Whatever it fails to put in the cache is compiled here afterwards.
    subprocess.run([sys.executable, "-P", "-m", __name__], stdin=subprocess.DEVNULL, capture_output=True, check=False)


def _run_engine(batches: Iterator[Batch]) -> None:
    engine = Engine(MemoryHistory())
    ward_rows, maker = WardRows(engine), PointMaker(engine.states)
    engine.step(Batch.at(clock.now(), 1, Readings.none(), commands=[SetUp("nobody", Monitoring(Profile.HOME), "")]))
    overdue_after(clock.DAY)
    for batch in batches:
        result = engine.step(batch)
        waveforms.rows_of(result.observed.heard, 0)
        ward_rows.advance(result.observed)
        list(lines([each for each in unpack(pack(maker.points(result))) if isinstance(each, Points)], 1))


def _batches(*, with_rhythm: bool) -> Iterator[Batch]:
    for ago, value in ((2000, 1.0), (1000, 2.0), (0, np.nan), (3000, 1.0)):
        values = np.where(np.array(NAMES) == "rr", 800 if with_rhythm else np.nan, value)
        ecg = Segment("someone", clock.now() - 20 * ago, 250.0, (np.arange(2500) % 200 < 5).astype(np.float32))
        segments = [ecg, ecg._replace(spot=True)] if with_rhythm else []
        batch = Batch.at(clock.now(), 1, Readings.of(["nobody"], [clock.now() - ago], values[None]), segments=segments)
        yield Batch.unpack(batch.pack())


if __name__ == "__main__":
    for each in _batches(with_rhythm=True):
        Hearing(States())(each)
