"""Stored values that a FHIR Observation amends or withdraws. Each is a retraction of just those values."""

from collections.abc import Iterable, Sequence

import numpy as np

from pulseward.api.context import Context
from pulseward.api.routes.retractions import carry_out, measured_in, settled
from pulseward.core.vitals import COLUMN, NAMES, VITALS, Gap, crossed_pressures
from pulseward.engine import commands
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.ingest.formats.translation import Correction
from pulseward.store.series.past import read_past, read_period

_REASON = "corrected by a FHIR Observation"


async def correct(context: Context, patient: str, corrections: Sequence[Correction], by: str) -> int:
    """Returns how many stored values were replaced or taken out."""
    series, run, earlier = context.series, context.long_history.run, await settled(context, patient)
    times = [each.ts for each in corrections]
    stored = await measured_in(context, patient, min(times), max(times))
    amended = await run(_as_excerpt, (each for each in corrections if not each.withdrawn))
    withdrawn = await run(_as_excerpt, (each for each in corrections if each.withdrawn))
    # A withdrawal goes by its value too. Sent twice, it must not take the right one that has come since.
    wrong = stored.where(amended.fills(stored.ts) | withdrawn.has(stored.ts, stored.values)).without(amended)
    if not len(wrong):
        return 0
    ends = int(wrong.ts[0]), int(wrong.ts[-1])
    command = commands.Correct(
        *(patient, *ends, _REASON, by),
        past=(await run(read_past, series, patient)).pack(),
        vitals=wrong.pack(),
        scores=(await run(read_period, series, "scores", patient, *ends)).at(wrong.ts).pack(),
        right=stored.without(wrong).joined(amended).at(wrong.ts).measured().pack(),
    )
    await carry_out(context, command, earlier)
    return int(np.isfinite(wrong.values).sum())


def _as_excerpt(corrections: Iterable[Correction]) -> Excerpt:
    """A value that cannot be true corrects nothing. The decoder refuses it."""
    listed = list(corrections)
    values = np.full((len(listed), len(NAMES)), np.nan)
    for row, each in zip(values, listed, strict=True):
        (value,), (gap,) = VITALS[COLUMN[each.vital]].read([each.value])
        row[COLUMN[each.vital]] = np.inf if gap == Gap.NO_SIGNAL else value
    merged = Excerpt.of(np.array([each.ts for each in listed], np.int64), values)
    crossed = crossed_pressures(np.where(np.isinf(merged.values), np.nan, merged.values))
    return merged.where(~np.outer(crossed, np.isin(NAMES, ("sbp", "dbp"))))
