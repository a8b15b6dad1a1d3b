"""Places each value in its patient's time, and keeps the one estimate of how each vital is spaced."""

from typing import NamedTuple

import numpy as np

from pulseward.core.clock import MINUTE
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled, inlined
from pulseward.core.states import States
from pulseward.core.vitals import CONTINUOUS, NAMES, VITALS
from pulseward.models.network import Matrix

_VALID_FOR = np.array([vital.valid_for for vital in VITALS])
_LAST = [
    ("value", "f8"),
    # The value's time; the latest time that any device has given; and the tick at which the value came.
    *[(name, "i8") for name in ("ts", "newest", "heard")],
    # The usual spacing and the last two.
    ("usual", "f4"),
    ("spacings", "f4", 2),
    # The two longest pauses of late, and how much more signal will make each forgotten.
    *[(name, "f4") for name in ("reach", "longest", "second", "longest_lingers", "second_lingers")],
]
_TIMING = np.dtype([(name, "f4") for name in ("spacing", "pause", "elapsed", "reach")])


class Carried(NamedTuple):
    """For each reading, the last value of every vital; NaN for a vital that was never measured."""

    values: Floats
    age: Floats

    @property
    def valid(self) -> Floats:
        return np.where(self.age <= _VALID_FOR, self.values, np.nan)


class Placed(NamedTuple):
    """Row for row with the readings. A duplicate is in neither `fresh` nor `behind`."""

    fresh: Floats
    behind: Floats
    carried: Carried
    now: Ints
    """The newest time that the patient has reported, up to this reading."""
    current: Flags
    """Whether the reading says something new about that newest time."""
    is_behind: Flags
    timing: Records
    """A column per vital, and a last one for the continuous vitals together.

    `spacing` is the usual time between two values, or 0 if that is unknown, and `pause` the longest usual one: for a
    device that measures in bursts, the time between them. For a vital that the reading measured, `elapsed` is the time
    since its last value, and `reach` since the one before that.
    """

    @property
    def spacing(self) -> Matrix:
        return self.timing["spacing"]


class Latest:
    def __init__(self, states: States, prefix: str = "") -> None:
        self._last = states.table(f"{prefix}latest", _LAST, NAMES, starts_as="latest", formerly={"usual": "rhythm"})
        self._newest = states.table(f"{prefix}newest", [("ts", "i8")], starts_as="newest")

    def place(
        self,
        slots: Ints,
        ts: Ints,
        values: Floats,
        arrival: tuple[Ints, Flags] | None = None,
        *,
        waiting_is_pause: bool = False,
    ) -> Placed:
        """`arrival` is each reading's tick, and whether it is of the present though another clock is ahead.

        With `waiting_is_pause`, a device that measures each second and uploads each minute has a pause of a minute.
        """
        fresh, behind, last, age = np.empty((4, *values.shape))
        timing = np.empty((len(ts), len(VITALS) + 1), _TIMING)
        current, is_behind = np.zeros((2, len(ts)), bool)
        placed = Placed(fresh, behind, Carried(last, age), np.empty_like(ts), current, is_behind, timing)
        tick, present = arrival or (ts, np.zeros(len(ts), bool))
        tables = self._last.rows, self._newest.rows, _VALID_FOR, len(CONTINUOUS)
        _place(*tables, slots, ts, values, tick, present, waiting_is_pause, placed)
        return placed

    def of(self, slots: Ints) -> Floats:
        """Per patient and vital, the newest value and its time; the time is 0 if there is none."""
        last = self._last.rows[slots]
        return np.stack([last["value"], last["ts"]], axis=-1)

    def as_of(self, slot: int, tick: int) -> Floats:
        """One patient's, but only the values that came before a tick."""
        return self.of(np.array([slot]))[0] * (self._last.rows["heard"][slot] < tick)[:, None]

    def put(self, slots: Ints, latest: Floats) -> None:
        """The reverse of `of`."""
        rows = self._last.rows
        rows["value"][slots], rows["ts"][slots], rows["newest"][slots] = latest[..., 0], latest[..., 1], 0
        self._newest.rows["ts"][slots] = latest[..., 1].max(axis=1)

    def assume_spacing(self, slot: int, other: "Latest", theirs: int) -> None:
        """The other's, until this one's own readings show otherwise."""
        for field in ("usual", "spacings", "second"):
            self._last.rows[field][slot] = other._last.rows[field][theirs]

    def pauses(self, slot: int) -> Floats:
        """The longest usual pause of each vital; 0 if that is unknown."""
        last = self._last.rows[slot]
        return np.maximum(last["second"], last["usual"], dtype=float)

    def keep_pauses(self, slot: int, other: "Latest", theirs: int) -> None:
        """Those that the other knows to be longer. The wait between two uploads is not in the readings' own times."""
        own, known = self._last.rows[slot], other._last.rows[theirs]
        longer = (known["second"] > self.pauses(slot)) & (self.pauses(slot) > 0)
        for field in ("longest", "second", "longest_lingers", "second_lingers"):
            own[field][longer] = known[field][longer]


@compiled
def _place(
    table: Records,
    patients: Records,
    valid_for: Ints,
    continuous: int,
    slots: Ints,
    times: Ints,
    values: Floats,
    ticks: Ints,
    present: Flags,
    waiting_is_pause: bool,
    out: Placed,
) -> None:
    fresh, behind, (carried, age), nows, currents, is_behind, timing = out
    for row in range(len(times)):
        slot, ts, tick = slots[row], times[row], ticks[row]
        currents[row] = ts > patients[slot].ts
        now = nows[row] = patients[slot].ts = max(ts, patients[slot].ts)
        pace = pause = reach = np.float32(0)
        elapsed = np.float32(np.inf)
        for vital in range(values.shape[1]):
            last, value, own = table[slot, vital], values[row, vital], timing[row, vital]
            fresh[row, vital] = behind[row, vital] = np.nan
            own.elapsed = now - last.ts
            if not np.isnan(value):
                newest = max(last.newest, last.ts)
                if ts > newest:
                    fresh[row, vital], last.newest = value, ts
                    currents[row] |= ts == now
                    if newest:
                        _learn_spacing(last, ts - newest)
                elif ts != last.ts or value != last.value:
                    behind[row, vital], is_behind[row], own.elapsed = value, True, 0
                if ts > newest or (present[row] and ts != last.ts):
                    # Between two clocks, only the time of arrival tells how long it has been.
                    waited = tick - last.heard if last.heard else 0
                    own.elapsed = (waited if min(ts, last.ts) < newest else ts - last.ts) if newest else 0
                    _learn_pause(last, max(own.elapsed, waited * waiting_is_pause))
                    last.value, last.ts, last.heard = value, ts, tick
            carried[row, vital], age[row, vital] = last.value if last.ts else np.nan, now - last.ts
            own.spacing, own.reach, own.pause = last.usual, last.reach, max(last.second, last.usual)
            if vital < continuous and now - last.ts <= valid_for[vital]:
                elapsed = min(elapsed, own.elapsed)
                if own.spacing and not 0 < pace <= own.spacing:
                    pace, pause, reach = own.spacing, own.pause, own.reach
        together = timing[row, values.shape[1]]
        together.spacing, together.pause, together.elapsed, together.reach = (
            pace,
            pause,
            elapsed if elapsed < np.inf else 0,
            reach,
        )


@inlined
def _learn_spacing(last: Record, spacing: int) -> None:
    """The median of the last three spacings, which one dropout or one quick repeat cannot move."""
    first, second, third = np.float32(spacing), last.spacings[0], last.spacings[1]
    last.spacings[0], last.spacings[1], last.reach = first, second, first + second
    usual = max(min(first, second), min(max(first, second), third)) if second else first
    # After a long break the device may be another one, spaced in another way.
    last.usual = 0 if spacing > max(MINUTE, 20 * usual) else usual


@inlined
def _learn_pause(last: Record, pause: float) -> None:
    """A pause is usual once it has come twice, and until the signal has gone on for a good while without its like."""
    if pause > last.longest:
        last.longest, last.second, last.second_lingers = pause, last.longest, last.longest_lingers
    elif pause > last.second:
        last.second = pause
    a_while = max(5.0 * MINUTE, 10.0 * last.usual)
    last.longest_lingers = max(a_while, last.longest / 2) if 2 * pause >= last.longest else last.longest_lingers - pause
    last.second_lingers = max(a_while, last.second / 2) if 2 * pause >= last.second else last.second_lingers - pause
    if last.second_lingers < 0:
        last.second = pause
    if last.longest_lingers < 0:
        last.longest, last.longest_lingers, last.second = last.second, last.second_lingers, pause
