"""One run of a ward, to a broker or to a readings file."""

import csv
import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.clock import EARLIEST, SECOND, as_datetime, spoken
from pulseward.core.errors import UserError
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import NAMES
from pulseward.simulator.delivery import COUNTS_PER_MV, as_counts, spelled
from pulseward.simulator.heart.rhythms import Sensor
from pulseward.simulator.publishing.pace import Pace
from pulseward.simulator.publishing.progress import Progress, unshown
from pulseward.simulator.publishing.publisher import Publisher
from pulseward.simulator.truth import write_truth
from pulseward.simulator.ward import Ward

FILE_START = 1_735_689_600_000
"""The first moment of 2025. A file starts at a fixed time so that a seed always gives the same bytes."""

_IN_FILE = {None: "null", True: "true", False: "false"}


@dataclass(frozen=True)
class Simulation:
    ward: Ward
    duration: int | None
    truth: Path | None = None
    progress: Progress = unshown
    """Counted in simulated seconds."""

    def publish(self, broker: BrokerAddress, speed: float = 1) -> None:
        """Moves the ward and its script to the present. Without a duration it runs until it is interrupted."""
        pace = Pace(speed, self.duration)
        if pace.start < EARLIEST:
            raise UserError(f"a run of {spoken(self.duration or 0)} would start before the year 2000; shorten it")
        shift = pace.start - self.ward.start
        script = [replace(episode, start=episode.start + shift) for episode in self.ward.script]
        ward = replace(self.ward, start=pace.start, script=script)
        with Publisher(broker) as publisher, self._running(ward) as (until, done):
            for message in pace.advance(ward.messages(until)):
                publisher.publish(message)
                done(message.send_at)

    def write(self, path: Path) -> None:
        """The readings in order of arrival, gzipped if the name ends in .gz; and any ECG in a folder beside them."""
        if self.duration is None:
            raise UserError("a file must have an end; give --duration with --out")
        opened = gzip.open(path, "wt", 3, newline="") if path.suffix == ".gz" else path.open("w", newline="")  # noqa: SIM115
        with opened as file, self._running(self.ward) as (until, done):
            writer = csv.writer(file, lineterminator="\n")
            columns = ("ts", *(name for name in NAMES if name != "rr" or self.ward.wearing(Sensor.STRAP)))
            writer.writerow(("patient", *columns))
            for readings, arrival in self.ward.deliveries(until):
                for who, reading in zip(readings.who.tolist(), spelled(readings), strict=True):
                    writer.writerow([readings.patients[who], *[_cell(reading.get(name, "")) for name in columns]])
                done(int(arrival[-1]))
            for patient in self.ward.wearing(Sensor.PATCH):
                segments = (segment for _, segment in self.ward.segments(until, [patient]))
                _write_record(path.with_name(f"{path.name.partition('.')[0]}-ecg"), segments)

    @contextmanager
    def _running(self, ward: Ward) -> Iterator[tuple[int | None, Callable[[int], None]]]:
        """Gives the run's end and a function to call with each moment done; then writes the truth that far."""
        until = None if self.duration is None else ward.start + self.duration
        elapsed = 0

        def done(moment: int) -> None:
            nonlocal elapsed
            before, elapsed = elapsed, moment + 1 - ward.start
            if seconds := elapsed // SECOND - before // SECOND:
                advance(seconds)

        if self.truth:
            # A wrong path should fail now, and not after hours.
            self.truth.write_text("")
        try:
            with self.progress(self.duration and self.duration // SECOND) as advance:
                yield until, done
                if until is not None:
                    done(until - 1)
        finally:
            if self.truth:
                with self.truth.open("w", newline="") as file:
                    write_truth(ward, ward.start + elapsed, file)


def _write_record(folder: Path, segments: Iterable[Segment]) -> None:
    """As WFDB, with each segment in its place whenever it arrived, and those that never did as invalid samples."""
    if not (arrived := sorted(segments, key=lambda segment: segment.ts)):
        return
    name, start, hz, *_ = arrived[0]
    samples = np.full(round((arrived[-1].end - start) * hz / SECOND), np.nan, np.float32)
    for segment in arrived:
        samples[round((segment.ts - start) * hz / SECOND) :][: len(segment.samples)] = segment.samples
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.dat").write_bytes(as_counts(samples, COUNTS_PER_MV))
    (folder / f"{name}.hea").write_text(
        f"{name} 1 {hz:g} {len(samples)} {as_datetime(start):%H:%M:%S.%f %d/%m/%Y}\n"
        f"{name}.dat 16 {COUNTS_PER_MV}/mV 16 0 0 0 0 ECG\n"
    )


def _cell(value: object) -> object:
    return _IN_FILE[value] if value is None or isinstance(value, bool) else value
