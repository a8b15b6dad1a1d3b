"""What each kind of rule is shown of a scored batch."""

import numpy as np

from pulseward.alerts.evidence import NO_CLOCK, STREAMED, Arrivals
from pulseward.alerts.rules.early_warning import Outlook
from pulseward.core.columns import Flags
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine.detection.recent import Incoming
from pulseward.engine.stages.scoring import Scored


def incoming_of(scored: Scored) -> Incoming:
    """To be put in order, for the rules about the patient."""
    batch, readings, timed, placed = scored.batch, scored.batch.readings, scored.timed, scored.placed
    lead = np.isnan(readings.values[:, :STREAMED]).argmin(axis=1)
    awaited = placed.timing["pause"][np.arange(len(readings)), lead].astype(float)
    when = batch.arrival, batch.tick, timed.lag, timed.in_step.copy(), readings.ts == placed.now
    return Incoming(scored.slots, readings.ts, readings.values, readings.gaps, readings.device, *when, awaited)


def arrivals_of(scored: Scored, in_step: Flags) -> Arrivals:
    readings, timed, placed = scored.batch.readings, scored.timed, scored.placed
    heard = np.where(in_step[:, None], readings.values, placed.fresh) if in_step.any() else placed.fresh
    slowness = timed.slowness if readings.clockless is None else np.where(readings.clockless, NO_CLOCK, timed.slowness)
    when = readings.ts, timed.lag, scored.batch.tick
    return Arrivals(scored.slots, *when, heard, placed.timing, readings.device, slowness)


def outlook_of(scored: Scored, arrivals: Arrivals) -> Outlook:
    forecasts = scored.forecasts

    def drivers(row: int) -> str:
        vitals = list(forecasts.model.drivers(forecasts.inputs_at(row)))[:3]
        return f", driven by {' and '.join(VITALS[COLUMN[name]].label.lower() for name in vitals)}" * bool(vitals)

    return Outlook(arrivals, forecasts.made, forecasts.course.unstable, forecasts.model.card.threshold, drivers)
