"""The needs that show in a month's weights, pulses and pressures. All patients are worked out at once."""

from collections.abc import Callable, Iterator

import numpy as np

from pulseward.core.clock import DAY
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.vitals import COLUMN
from pulseward.core.weighings import are_own
from pulseward.engine.worklist.month import DAYS
from pulseward.engine.worklist.needs import Caseload, Need

_IN_A_WEEK, _IN_A_MONTH, _OVER_DRY, _UNDER_DRY = 1.5, 2.5, 1.5, 2.5
"""In kg. They lie inside the limits of alerts, so that a call may come before one."""
_PULSE_RISE, _PULSE_BASELINE_DAYS = 10, 4
_SETTLED = 3
"""So many measured days in a row without a sign end a finding."""
_SLACK = 1e-3
_PRESSURES = (
    # The kind, the month's column, the limit that replaces the bound, the bound, the step, and the words.
    ("low_pressure", "sbp_low", "sbp.below.medium", 90, -10, "Systolic pressure fell to"),
    ("high_pressure", "sbp_high", "sbp.above.medium", 160, 15, "Systolic pressure reached"),
    ("high_diastolic", "dbp_high", "dbp.above.medium", 100, 10, "Diastolic pressure reached"),
)


def weights(cases: Caseload) -> Floats:
    """Of the patient's own weighings: each day's lightest, but the latest for its own day."""
    months, (latest, ts) = cases.months, cases.latest[:, COLUMN["weight"]].T
    lightest, heaviest = (
        np.where(are_own(kg, months.heaviest), kg, np.nan) for kg in (months.lightest, months.heaviest)
    )
    is_latest = (_days(cases) == (ts // DAY * DAY)[:, None]) & are_own(latest[:, None], months.heaviest)
    return np.where(is_latest, latest[:, None], np.fmin(lightest, heaviest))


def of_weight(cases: Caseload, kg: Floats) -> Iterator[Need]:
    rows, last, days = np.arange(len(kg)), _last(~np.isnan(kg)), _days(cases)
    lowest, now = kg.copy(), kg[rows, last]
    for back in range(1, 8):
        lowest[:, back:] = np.fmin(lowest[:, back:], kg[:, :-back])
    quickly = kg - lowest > _bounds(cases, "weight_gain_7d.above.medium", _IN_A_WEEK)[:, None] - _SLACK
    gained = kg - np.fmin.accumulate(kg, axis=1)
    dry = np.array([each.dry_weight or np.nan for each in cases.monitoring])
    over = kg - dry[:, None]

    def gain(row: int) -> str:
        first = max(last[row] - 7, 0) if quickly[row, last[row]] else 0
        start = last[row] - int(np.nanargmin(kg[row, first : last[row] + 1][::-1]))
        period = "a day" if last[row] - start == 1 else f"{last[row] - start} days"
        rise = f"Weight up {now[row] - kg[row, start]:.1f} kg in {period}"
        return f"{rise}, to {now[row]:.1f} kg{_how_old(days[last[row]], cases.now)}"

    def distance(row: int) -> str:
        side = f"{abs(now[row] - dry[row]):.1f} kg {'above' if now[row] > dry[row] else 'below'}"
        return f"{side} the dry weight of {dry[row]:.1f} kg{_how_old(days[last[row]], cases.now)}"

    is_over = over > _bounds(cases, "weight_over_dry.above.medium", _OVER_DRY)[:, None] - _SLACK
    for kind, signs, urgency, grade, words in (
        ("weight_gain", quickly | (gained > _IN_A_MONTH - _SLACK), 25 + 10 * (kg - lowest)[rows, last], now, gain),
        ("over_dry_weight", is_over, 25 + 10 * (now - dry), now, distance),
        ("under_dry_weight", -over > _UNDER_DRY - _SLACK, 15 + 5 * (dry - now), -now, distance),
    ):
        yield from _needs(kind, signs[rows, last], urgency, grade, days[last], words, _well(signs, kg, days))


def of_pulse(cases: Caseload) -> Iterator[Need]:
    """The middle of the last three days against that of the others, since one may be partial, or hold an artefact."""
    pulse, days = cases.months.pulse, _days(cases)
    is_late = _last_days(pulse)
    now, usual = _median(np.where(is_late, pulse, np.nan)), _median(np.where(is_late, np.nan, pulse))
    is_known = (~np.isnan(pulse)).sum(axis=1) >= _SETTLED + _PULSE_BASELINE_DAYS
    rise, well = now - usual, _well(pulse >= usual[:, None] + _PULSE_RISE, pulse, days)

    def words(row: int) -> str:
        return f"Resting pulse up from {usual[row]:.0f} to {now[row]:.0f} /min"

    found = is_known & (rise >= _PULSE_RISE)
    yield from _needs("rising_pulse", found, 25 + rise, now / _PULSE_RISE, days[_last(is_late)], words, well)


def of_pressure(cases: Caseload) -> Iterator[Need]:
    for pressure in _PRESSURES:
        yield from _of_pressure(cases, *pressure)


def _of_pressure(
    cases: Caseload, kind: str, column: str, limit: str, bound: float, step: float, said: str
) -> Iterator[Need]:
    """The worst of the last three days on which it was measured."""
    values, bounds, days = getattr(cases.months, column), _bounds(cases, limit, bound), _days(cases)
    rows, beyond = np.arange(len(values)), (values - bounds[:, None]) / step
    late = np.where(_last_days(values), beyond, -np.inf)
    day = _last(late == late.max(axis=1, keepdims=True))
    worst, steps = values[rows, day], late[rows, day]

    def words(row: int) -> str:
        side = "above" if step > 0 else "below"
        return f"{said} {worst[row]:.0f} mmHg{_how_old(days[day[row]], cases.now)}, {side} {bounds[row]:g}"

    urgency = (25 if step > 0 else 45) + 12 * steps
    return _needs(kind, steps > 0, urgency, worst / step, days[day], words, _well(beyond > 0, values, days))


def _needs(
    kind: str, found: Flags, urgency: Floats, grade: Floats, ts: Ints, words: Callable[[int], str], well: Ints
) -> Iterator[Need]:
    columns = np.flatnonzero(found), np.minimum(urgency[found], 79), grade[found], ts[found], well[found]
    for row, pressing, steps, day, well_ts in zip(*(each.tolist() for each in columns), strict=True):
        yield Need(row, kind, pressing, steps, day, words, well_ts)


def _well(signs: Flags, values: Floats, days: Ints) -> Ints:
    """The last day that ended a run of measured days without a sign; 0 if there is none."""
    run, well = np.zeros((2, len(signs)), np.int64)
    for day, has_sign, is_measured in zip(days, signs.T, ~np.isnan(values.T), strict=True):
        run = (run + is_measured) * ~has_sign
        well[is_measured & (run >= _SETTLED)] = day
    return well


def _bounds(cases: Caseload, limit: str, usual: float) -> Floats:
    """Whoever set a patient's own limit has said what is out of range for them."""
    return np.array([each.limits.get(limit, usual) for each in cases.monitoring], float)


def _days(cases: Caseload) -> Ints:
    return (cases.now // DAY + np.arange(1 - DAYS, 1)) * DAY


def _last(flags: Flags) -> Ints:
    return np.asarray(DAYS - 1 - flags[:, ::-1].argmax(axis=1))


def _last_days(values: Floats) -> Flags:
    is_measured = ~np.isnan(values)
    return np.asarray(is_measured & (is_measured[:, ::-1].cumsum(axis=1)[:, ::-1] <= _SETTLED))


def _median(values: Floats) -> Floats:
    """Of each row, and always one of its values: the higher of two middle ones."""
    middle = np.minimum((~np.isnan(values)).sum(axis=1) // 2, DAYS - 1)
    return np.asarray(np.sort(values, axis=1)[np.arange(len(values)), middle])


def _how_old(ts: int, now: int) -> str:
    """Days are by UTC, so "yesterday" could be wrong where the reader is. Only what is older has its age said."""
    days = now // DAY - ts // DAY
    return f" ({days} days ago)" if days > 1 else ""
