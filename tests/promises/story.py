"""What happens to one patient. Times are in seconds, and the moment that matters most is 0."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

from pulseward.alerts.monitoring import Monitoring

MINUTE, HOUR, DAY = 60, 3600, 86_400
LOOKS = (
    *range(-1, 15),
    *range(15, 3 * MINUTE, 15),
    *range(3 * MINUTE, 150 * MINUTE + 1, MINUTE),
    *range(3 * HOUR, DAY, HOUR),
    *range(DAY, 30 * DAY + 1, 12 * HOUR),
)
"""When the screen is read and people act. All stories share these moments, so that one engine can play hundreds."""
COHORT = 500
"""Among this many seeds, the odd ones live through the same restarts and the even ones through none."""


class Reading(NamedTuple):
    ts: int
    values: dict
    arrival: float


class Act(NamedTuple):
    at: int
    verb: str
    """One of acknowledge, dismiss, confirm, snooze, unmute, pause, resume, amend, hand over, discharge and readmit."""
    kind: str | None = None
    """Of the alert acted on. With None the person takes the newest on their screen."""
    lasting: int = 0
    monitoring: Monitoring | None = None

    def __str__(self):
        details = self.kind, self.lasting and f"for {clock(self.lasting)}", self.verb == "amend" and self.monitoring
        return " ".join(str(part) for part in (clock(self.at), self.verb, *details) if part)


class Site(NamedTuple):
    """What befalls all the patients of an engine."""

    restarts: tuple[int, ...] = ()
    policy_edits: tuple[int, ...] = ()

    @classmethod
    def of(cls, seed):
        random = Random(seed // COHORT)
        restarts = {*random.sample(LOOKS[:30], 3), *random.sample(LOOKS, 7)}
        return cls(tuple(sorted(restarts)), (random.choice(LOOKS[:60]),)) if seed % 2 else cls()


@dataclass
class Story:
    plot: SimpleNamespace
    """The choices that made it, for the checks and for the reader of a failure."""
    monitoring: Monitoring
    readings: list[Reading]
    end: int
    acts: list[Act] = field(default_factory=list)
    twin: "Story | None" = None
    """The same patient, with nothing in the way."""
    site: Site = field(default_factory=Site)

    def __post_init__(self):
        self.end = look_after(self.end)
        self.readings = sorted((each for each in self.readings if each.arrival <= self.end), key=lambda r: r.arrival)

    def but(self, **changes):
        """A variation, with this story as its twin."""
        return replace(self, twin=self, **changes)

    def series(self, vital):
        return [(each.ts, each.values[vital]) for each in self.readings if vital in each.values]

    def __str__(self):
        lines = [", ".join(f"{name}: {value}" for name, value in vars(self.plot).items())]
        lines.append(f"{self.monitoring.profile}, own limits {self.monitoring.limits}, until {clock(self.end)}")
        for vital in sorted({vital for each in self.readings for vital in each.values}):
            lines.append(f"{vital}: " + "; ".join(_spells(sorted(dict(self.series(vital)).items()))))
        lines += map(str, self.acts)
        for name, times in self.site._asdict().items():
            if during := [clock(at) for at in times if at <= self.end]:
                lines.append(f"{name}: {', '.join(during)}")
        return "\n".join(lines)


def live(ts, **values):
    return Reading(ts, values, ts)


def look_after(moment):
    return LOOKS[min(bisect_left(LOOKS, moment), len(LOOKS) - 1)]


def clock(seconds):
    minutes, second = divmod(round(abs(seconds)), MINUTE)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{second:02}"


def _spells(series, most=14):
    """Like values that follow each other are told as one."""
    spells = []
    for ts, value in series:
        if not spells or not _alike(spells[-1][0][1], value):
            spells.append([])
        spells[-1].append((ts, value))
    told = [_spell(spell) for spell in spells]
    return told if len(told) <= most else [*told[: most - 3], "...", *told[-2:]]


def _alike(first, value):
    return value == first or (type(first) is type(value) is int and abs(value - first) <= first / 14)


def _spell(spell):
    (first, value), (last, _) = spell[0], spell[-1]
    if len(spell) == 1:
        return f"{value} at {clock(first)}"
    values = sorted({value for _, value in spell})
    span = values[0] if len(values) == 1 else f"{values[0]}–{values[-1]}"
    return f"{len(spell)}× {span} from {clock(first)} to {clock(last)}"
