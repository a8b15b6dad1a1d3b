"""Runs a recording through the engine, with no services, and writes what it made of it."""

from collections import Counter
from collections.abc import Callable, Sequence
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
from pulseward.core.vitals import COLUMN, CONTINUOUS, ESTIMATES, VITALS, Vital
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.engine.scores.registry import EXERCISE, FIELDS

_SCORED = [name for name in FIELDS if name not in ("cad_risk", EXERCISE)]
_BATCH = 10_000
_LAST_WAIT = 90 * SECOND
_ALERT_COLUMNS = ("patient", "kind", "priority", "raised_ts", "cleared_ts", "reason")


def backtest(readings: Readings, setup: Setup, out: Path, advance: Callable[[int], None]) -> list[Alert]:
    """The readings must be in order of time; each is taken to arrive at its own time."""
    history = MemoryHistory()
    engine = Engine(history, replace(setup, escalates=False))
    pages: Counter[str] = Counter()
    sent = np.count_nonzero(~np.isnan(readings.values) | readings.gaps, axis=0)
    vitals = [vital for vital in VITALS if vital in CONTINUOUS or sent[COLUMN[vital.name]]]
    out.mkdir(parents=True, exist_ok=True)
    with (out / "readings.csv").open("wb") as file:
        header = ["patient", "ts", *(vital.name for vital in vitals), *ESTIMATES, *_SCORED]
        file.write(",".join(header).encode() + b"\n")
        start = 0
        while start < len(readings):
            # Rows with one time stay in one batch, so that those of one patient can be merged.
            end = int(np.searchsorted(readings.ts, readings.ts[min(start + _BATCH, len(readings)) - 1], "right"))
            part = readings.take(slice(start, end))
            result = engine.step(Batch.recorded(part, part.ts))
            history.save(result.events)
            pages.update(event.alert.id for event in result.events if event.notify)
            scored = result.observed.scores | {"forecast": result.observed.forecasts.risk}
            scores = np.column_stack([scored[name] for name in _SCORED])
            file.write(_rows(part, vitals, result.observed.estimates, scores))
            advance(end - start)
            start = end
    if len(readings):
        # A last reading that counts once nothing has followed it. The end of the recording itself is no silence.
        after = int(readings.ts[-1]) + _LAST_WAIT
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
