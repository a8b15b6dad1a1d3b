"""The limits that raise physiological alerts, and how a breach is put into words."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.errors import UserError, quoted
from pulseward.core.profiles import Profile
from pulseward.core.vitals import COLUMN, NAMES, NEWS2_PARTS, NEWS2_SIGNALS, VITALS

LOW, MEDIUM, HIGH = Priority
DELAY = {HIGH: 10 * SECOND, MEDIUM: 2 * MINUTE, LOW: 5 * MINUTE}
RECOVERY = {HIGH: 20 * SECOND, MEDIUM: 45 * SECOND, LOW: 2 * MINUTE}
_MOST = 0.7
"""The share of its delay from which a breach counts, so that its alert is there when the delay is up."""
_WRIST_DELAY, _WRIST_UP_TO = 57 * SECOND, 175
"""At home, where an optical sensor can take a step rate for the pulse."""
_ECG_DELAY = 2 * SECOND
"""A rate from an ECG is the mean of some seconds of beats that were each checked, so it has lasted already."""
GAINS = {"weight_gain_3d": 3, "weight_gain_7d": 7}
"""The signals that are a gain in kg, and in how many days."""
OVER_DRY = "weight_over_dry"
"""The signal that is the kg above a patient's dry weight."""

_CONSCIOUSNESS = ("alert", "newly confused", "responding only to voice", "responding only to pain", "unresponsive")


@dataclass(frozen=True)
class Limit:
    kind: str
    priority: Priority
    signal: str
    comparison: str
    threshold: float
    sensible: tuple[float, float]
    """The thresholds that someone may set. A slip such as 0.85 for 85 would switch an alarm off."""
    margin: float = 0
    """How far back inside the limit a value must be to count as recovered."""
    in_exercise: float | None = None
    step: float = math.inf
    """How much further the value must go for the alert to count as worse."""

    @cached_property
    def above(self) -> bool:
        return self.comparison.startswith(">")

    @cached_property
    def name(self) -> str:
        return f"{self.signal}.{'above' if self.above else 'below'}.{self.priority}"

    @cached_property
    def condition(self) -> Condition:
        return Condition(self.name, self.kind, self.priority, self.name.rpartition(".")[0])

    def reason(self, value: float, threshold: float, exercising: bool, points: int) -> str:
        scored = {
            VITALS[COLUMN[part]].label.lower(): points // 4**place % 4
            for place, part in enumerate(NEWS2_PARTS if points else ())
        }
        parts = ", ".join(f"{label} {given}" for label, given in scored.items() if given)
        if self.signal == "acvpu":
            return f"Patient is {_CONSCIOUSNESS[int(value)]}"
        if self.signal == "news2_part":
            return f"One NEWS2 parameter has scored {value:g} ({parts})"
        side = ("at or " if "=" in self.comparison else "") + ("above" if self.above else "below")
        limit = f"{side} {threshold:g}" + " during exercise" * exercising
        if self.signal == "news2":
            return f"NEWS2 reached {value:g}, {limit} ({parts})"
        vital = VITALS[COLUMN[self.signal]]
        return f"{vital.label} {'reached' if self.above else 'fell to'} {value:g} {vital.unit}, {limit}"


# Snapshots refer to these by position: add new ones at the end.
BREACHABLE = (
    Limit("tachycardia", HIGH, "hr", ">", 140, sensible=(80, 250), margin=5, in_exercise=190, step=30),
    Limit("tachycardia", MEDIUM, "hr", ">", 130, sensible=(80, 250), margin=5, in_exercise=175, step=30),
    Limit("bradycardia", HIGH, "hr", "<", 40, sensible=(20, 70), margin=3, step=10),
    Limit("bradycardia", MEDIUM, "hr", "<", 40, sensible=(20, 70), margin=3, step=10),
    Limit("desaturation", HIGH, "spo2", "<", 85, sensible=(60, 96), margin=2, step=10),
    Limit("desaturation", MEDIUM, "spo2", "<", 88, sensible=(60, 96), margin=2, step=10),
    Limit("hypotension", HIGH, "sbp", "<", 80, sensible=(50, 120), margin=3, step=15),
    Limit("hypotension", MEDIUM, "sbp", "<", 90, sensible=(50, 120), margin=3, step=15),
    Limit("hypertension", HIGH, "sbp", ">=", 220, sensible=(130, 280), margin=5, step=30),
    Limit("hypertension", MEDIUM, "sbp", ">", 180, sensible=(130, 280), margin=5, step=30),
    Limit("hypertension", MEDIUM, "dbp", ">", 120, sensible=(80, 180), margin=5, step=20),
    Limit("respiration", HIGH, "resp", "<=", 5, sensible=(2, 12), margin=1, step=3),
    Limit("respiration", MEDIUM, "resp", "<=", 8, sensible=(2, 12), margin=1, step=3),
    Limit("respiration", MEDIUM, "resp", ">=", 30, sensible=(18, 60), margin=2, in_exercise=50, step=10),
    Limit("consciousness", HIGH, "acvpu", ">=", 3, sensible=(1, 4), step=1),
    Limit("consciousness", MEDIUM, "acvpu", ">=", 1, sensible=(1, 4), step=1),
    # Exercise alone can give 3 points each for pulse and respiration.
    Limit("news2", HIGH, "news2", ">=", 7, sensible=(2, 20), in_exercise=13, step=3),
    Limit("news2", MEDIUM, "news2", ">=", 5, sensible=(2, 20), in_exercise=11, step=3),
    Limit("news2", LOW, "news2_part", ">=", 3, sensible=(2, 4), in_exercise=math.inf),
)
DEFAULT_LIMITS = (
    *BREACHABLE,
    Limit("weight_gain", MEDIUM, "weight_gain_3d", ">=", 2, sensible=(0.5, 10)),
    Limit("weight_gain", MEDIUM, "weight_gain_7d", ">=", 2.3, sensible=(0.5, 10)),
    Limit("weight_gain", MEDIUM, OVER_DRY, ">=", 2.5, sensible=(1, 10), margin=0.5),
)
ABOUT = {limit.kind: "weight" if limit.kind == "weight_gain" else limit.signal for limit in reversed(DEFAULT_LIMITS)}
"""The vital or score that each kind of alert is about: that of its first limit."""
COLUMNS = np.dtype(
    [
        # `of_signal` has a bit for each limit on the same signal.
        *[(name, "i8") for name in ("signal", "of_signal")],
        # Values are multiplied by `sign`, so that a breach is always "greater than".
        *[(name, "f8") for name in ("sign", "at_rest", "in_exercise", "margin", "step")],
        *[(name, "f8") for name in ("delay", "long_delay", "long_up_to", "ecg_delay", "recovery")],
        ("spot", "?"),
    ],
    align=True,
)

_ON_SCALE_2 = {"spo2.below.medium": 85, "spo2.below.high": 82}
"""The target of a patient on NEWS2's scale 2 is 88 to 92%, so the usual limits would never be quiet."""


def changed_limits(site: Mapping[str, float], own: Mapping[str, float], news2_scale: int = 1) -> tuple[Limit, ...]:
    """The default limits with some thresholds changed, by name. No exercise lifts a patient's own."""
    return _changed(tuple({**(_ON_SCALE_2 if news2_scale == 2 else {}), **site, **own}.items()), frozenset(own))


@lru_cache(maxsize=1000)
def _changed(changes: tuple[tuple[str, float], ...], own: frozenset[str]) -> tuple[Limit, ...]:
    thresholds = dict(changes)
    # Unless it is set, the medium bradycardia limit lies at the high one, and so adds nothing.
    if "hr.below.high" in thresholds:
        thresholds.setdefault("hr.below.medium", thresholds["hr.below.high"])
    return tuple(
        replace(
            limit,
            threshold=thresholds.get(limit.name, limit.threshold),
            in_exercise=None if limit.name in own else limit.in_exercise,
        )
        for limit in DEFAULT_LIMITS
    )


def as_row(limit: Limit, profile: Profile) -> tuple[float, ...]:
    """In the order of `COLUMNS`."""
    sign, inclusive = 1 if limit.above else -1, 1e-6 if "=" in limit.comparison else 0
    signal = (*NAMES, *NEWS2_SIGNALS, *GAINS, OVER_DRY).index(limit.signal)
    on_wrist = profile is Profile.HOME and limit.name == "hr.above.high"
    return (
        signal,
        sum(1 << index for index, other in enumerate(DEFAULT_LIMITS) if other.signal == limit.signal),
        sign,
        sign * limit.threshold - inclusive,
        max(sign * limit.threshold, limit.in_exercise or -math.inf) - inclusive,
        limit.margin - 2 * inclusive * bool(limit.margin),
        limit.step,
        *(_MOST * DELAY[limit.priority], _WRIST_DELAY, _WRIST_UP_TO if on_wrist else -math.inf),
        _ECG_DELAY if (limit.signal, limit.priority) == ("hr", HIGH) else _MOST * DELAY[limit.priority],
        RECOVERY[limit.priority],
        signal < len(VITALS) and VITALS[signal].spot,
    )


def check_thresholds(thresholds: Mapping[str, float | None]) -> None:
    limits = {limit.name: limit for limit in DEFAULT_LIMITS}
    for name, threshold in thresholds.items():
        if name not in limits:
            raise UserError(f"limit {quoted(name)} is not one of {', '.join(limits)}")
        lowest, highest = limits[name].sensible
        if threshold is not None and not lowest <= threshold <= highest:
            raise UserError(f"limit {name} is {threshold:g}, but must be from {lowest} to {highest}")


def check_order(limits: Iterable[Limit], chosen: Collection[str], changed: Collection[str]) -> None:
    """A medium limit that someone chose must not lie beyond the high one, where it would never be reached first."""
    by_name = {limit.name: limit for limit in limits}
    for medium in (by_name[name] for name in chosen if name.endswith(MEDIUM)):
        high = by_name.get(medium.name.removesuffix(MEDIUM) + HIGH)
        beyond = high and (medium.threshold - high.threshold) * (1 if medium.above else -1) > 0
        if high and beyond and (medium.name in changed or high.name in changed):
            raise UserError(
                f"limit {medium.name} is {medium.threshold:g}, beyond {high.name} at {high.threshold:g},"
                " so it would do nothing; change the two together"
            )
