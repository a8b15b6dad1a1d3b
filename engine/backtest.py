"""Runs a recording through the engine, with no services, and writes what it made of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from pulseward.alerts.alert import Alert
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
    with (out / "readings.csv").open("wb") as file:
        header = ["patient", "ts", *(vital.name for vital in vitals), *ESTIMATES, *_SCORED]
        file.write(",".join(header).encode() + b"\n")
        for batch in _batches(readings, segments):
            result, last = engine.step(batch), batch.now
            observed = result.observed
            history.save(result.events)
            pages.update(event.alert.id for event in result.events if event.notify)
            scored = observed.scores | {"forecast": observed.forecasts.risk}
            scores = np.column_stack([scored[name] for name in _SCORED])
            if len(observed.batch.readings):
                file.write(_rows(observed.batch.readings, vitals, observed.estimates, scores))
            beats += map(_beats, observed.heard.traced)
            episodes += observed.heard.episodes
            advance(len(batch.readings) + sum(len(each.samples) for each in batch.segments))
    if segments or sent[COLUMN["rr"]]:
        _write_rhythm(out, beats, standing([*episodes, *engine.hear.under_way()]))
    if last:
        # A last reading that counts once nothing has followed it. The end of the recording itself is no silence.
        after = last + _LAST_WAIT
        events = [
            each for each in engine.step(Batch.at(after, after, Readings.none())).events if each.alert.kind != "silent"
        ]
        history.save(events)
        pages.update(event.alert.id for event in events if event.notify)
    alerts = sorted(history.alerts.values(), key=lambda alert: (alert.raised_ts, alert.patient, alert.kind))
    table = pd.DataFrame(
        [[getattr(alert, name) for name in _ALERT_COLUMNS] for alert in alerts], columns=_ALERT_COLUMNS
    )
    table["notifications"] = [pages[alert.id] for alert in alerts]
    table.astype({"cleared_ts": "Int64"}).to_csv(out / "alerts.csv", index=False)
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
    columns = [[readings.patients[position] for position in who.tolist()], ts.tolist()]
    for vital, values in zip(vitals, measured.T.tolist(), strict=True):
        columns.append(values if type(vital) is Vital else [vital.spell(v) if v == v else None for v in values])
    # No cell needs quoting, and a JSON encoder writes numbers ten times faster than pandas does.
    rows = msgspec.json.encode(list(zip(*columns, *derived.T.tolist(), strict=True)))
    return rows[2:-2].replace(b"],[", b"\n").replace(b",null", b",").replace(b'"', b"") + b"\n"
