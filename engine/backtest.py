"""Runs a recording through the engine, with no services, and writes what it made of it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pulseward.alerts.alert import Alert, AlertEvent
from pulseward.alerts.memory_history import MemoryHistory
from pulseward.core.clock import SECOND
from pulseward.core.columns import Floats
from pulseward.core.readings import Readings
from pulseward.core.rhythm import COUNTS, Episode, Segment
from pulseward.core.vitals import COLUMN, CONTINUOUS, ESTIMATES, VITALS, Vital
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.engine.rhythm.recording import standing
from pulseward.engine.scores.registry import EXERCISE, FIELDS
from pulseward.engine.stages.hearing import Traced

_SCORED = [name for name in FIELDS if name not in ("cad_risk", EXERCISE, *COUNTS)]
_BATCH = 10_000
_ECG_AT_ONCE = 60 * SECOND
_LAST_WAIT = 90 * SECOND
_ALERT_COLUMNS = ("patient", "kind", "priority", "raised_ts", "cleared_ts", "reason")


def backtest(
    readings: Readings, setup: Setup, out: Path, advance: Callable[[int], None], segments: Sequence[Segment] = ()
) -> list[Alert]:
    """The readings must be in order of time. Each reading and sample is taken to arrive at its own time."""
    history, last = MemoryHistory(), 0
    engine = Engine(history, replace(setup, escalates=False))
    pages: Counter[str] = Counter()
    sent = np.count_nonzero(~np.isnan(readings.values) | readings.gaps, axis=0)
    vitals = [vital for vital in VITALS if vital in CONTINUOUS or sent[COLUMN[vital.name]]]
    out.mkdir(parents=True, exist_ok=True)
    beats, episodes = list[pd.DataFrame](), list[Episode]()

    def keep(events: Sequence[AlertEvent]) -> None:
        history.save(events)
        pages.update(event.alert.id for event in events if event.notify)

    def run(batch: Batch) -> bytes:
        """Gives its rows. The rest of its result is let go here, before the next is made."""
        result = engine.step(batch)
        keep(result.events)
        observed = result.observed
        beats.extend(map(_beats, observed.heard.traced))
        episodes.extend(observed.heard.episodes)
        scored = observed.scores | {"forecast": observed.forecasts.risk}
        scores, taken = np.column_stack([scored[name] for name in _SCORED]), observed.batch.readings
        return _rows(taken, vitals, observed.estimates, scores) if len(taken) else b""

    with (out / "readings.csv").open("wb") as file:
        header = ["patient", "ts", *(vital.name for vital in vitals), *ESTIMATES, *_SCORED]
        file.write(",".join(header).encode() + b"\n")
        for batch in _batches(readings, segments):
            file.write(run(batch))
            last = batch.now
            advance(len(batch.readings) + sum(len(each.samples) for each in batch.segments))
    if segments or sent[COLUMN["rr"]]:
        _write_rhythm(out, beats, standing([*episodes, *engine.hear.under_way()]))
    if last:
        # A last reading that counts once nothing has followed it. The end of the recording itself is no silence.
        after = last + _LAST_WAIT
        events = engine.step(Batch.at(after, after, Readings.none())).events
        keep([each for each in events if each.alert.kind != "silent"])
    alerts = sorted(history.alerts.values(), key=attrgetter("raised_ts", "patient", "kind"))
    _write_alerts(out, alerts, pages)
    return alerts


def _batches(readings: Readings, segments: Sequence[Segment]) -> Iterator[Batch]:
    """Each holds all that there is of a period, so that rows of one patient and time can be merged."""
    start, left = 0, sorted(segments, key=lambda each: each.ts)
    while start < len(readings) or left:
        ends = [int(readings.ts[min(start + _BATCH, len(readings)) - 1])] if start < len(readings) else []
        until = min([*ends, *(each.ts + _ECG_AT_ONCE for each in left[:1])])
        parts = [each.split(until) for each in left]
        left = sorted((rest for _, rest in parts if len(rest.samples)), key=lambda each: each.ts)
        end = int(np.searchsorted(readings.ts, until, "right"))
        part, start = readings.take(slice(start, end)), end
        yield Batch.recorded(part, part.ts, [first for first, _ in parts if len(first.samples)])


def _write_alerts(out: Path, alerts: Sequence[Alert], pages: Counter[str]) -> None:
    with (out / "alerts.csv").open("w", encoding="utf-8", newline="") as file:
        writer, cells = csv.writer(file, lineterminator="\n"), attrgetter(*_ALERT_COLUMNS)
        writer.writerow([*_ALERT_COLUMNS, "notifications"])
        writer.writerows((*cells(alert), pages[alert.id]) for alert in alerts)


def _beats(traced: Traced) -> pd.DataFrame:
    patients, labels = np.array(traced.patients)[traced.beats.slots], np.array(["normal", "ventricular"])
    return pd.DataFrame({"patient": patients, "ts": traced.beats.ts, "label": labels[traced.beats.ventricular * 1]})


def _write_rhythm(out: Path, beats: Sequence[pd.DataFrame], episodes: Sequence[Episode]) -> None:
    table = pd.concat(beats) if beats else pd.DataFrame(columns=["patient", "ts", "label"])
    table.sort_values(["patient", "ts"]).to_csv(out / "beats.csv", index=False)
    rows = [(patient, rhythm.word, *period) for patient, rhythm, *period in episodes]
    pd.DataFrame(rows, columns=Episode._fields).to_csv(out / "rhythms.csv", index=False)


def _rows(readings: Readings, vitals: Sequence[Vital], estimates: Floats, scores: Floats) -> bytes:
    who, ts, measured = readings.who, readings.ts, readings.values[:, [COLUMN[vital.name] for vital in vitals]]
    derived = np.hstack([estimates, scores])
    if pd.MultiIndex.from_arrays([who, ts]).has_duplicates:
        first = pd.DataFrame(measured).groupby([who, ts], sort=False).first()
        derived = pd.DataFrame(derived).groupby([who, ts], sort=False).last().to_numpy(copy=True)
        who, ts, measured = *(first.index.get_level_values(level).to_numpy() for level in (0, 1)), first.to_numpy()
        derived[:, : len(ESTIMATES)][~np.isnan(measured[:, : len(CONTINUOUS)]).repeat(3, axis=1)] = np.nan
    columns = [_cells(who, readings.patients.__getitem__), _cells(ts)]
    for vital, values in zip(vitals, measured.T, strict=True):
        columns.append(_cells(values, None if type(vital) is Vital else vital.spell))
    columns += map(_cells, derived.T)
    columns[-1][:, -1] = ord("\n")
    return np.hstack(columns).tobytes().translate(None, b"\0")


def _cells(column: NDArray[Any], spell: Callable[[Any], object] | None = None) -> NDArray[np.uint8]:
    """A row of bytes for each value: its text, zeros up to the width of the longest, and a comma."""
    # A column has few distinct values, so only those are spelled. They are told by their bits, as -0.0 is from 0.0.
    codes, distinct = pd.factorize(column.view(np.int64))
    values = distinct.view(column.dtype).tolist()
    if spell:
        values = [spell(value) if value == value else None for value in values]
    # No cell needs quoting, and a JSON encoder writes numbers ten times faster than pandas does.
    listed = b"," + msgspec.json.encode(values)[1:-1]
    texts = np.array(listed.replace(b",null", b",").replace(b'"', b"").split(b",")[1:])
    cells = texts.astype(f"S{texts.itemsize + 1}").view(np.uint8).reshape(len(texts), -1)
    cells[:, -1] = ord(",")
    return cells.take(codes, axis=0)
