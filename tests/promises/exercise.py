"""Promise 2: exercise needs evidence, and excuses only so much."""

from types import SimpleNamespace as Plot

from promises.dangers import looks_in_danger
from promises.manual import LIMITS, LONGEST_INFERRED_EXERCISE, calm
from promises.pace import Pace
from promises.story import HOUR, MINUTE, Story, clock, live
from promises.verdict import Property

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile

HIGH, MEDIUM = LIMITS["hr.above.high"], LIMITS["hr.above.medium"]
STARTS = ("declared", "declared", "climb", "climb", "climb", "sparse climb", "leap", "put on", "gap", "during an alert")


def workouts(random):
    """A pulse that reaches its plateau at 0, in one of several ways."""
    start, lasting = random.choice(STARTS), random.choice((10 * MINUTE, 10 * MINUTE, 110 * MINUTE))
    spacings = (1, 5, 15, 30, 55) if lasting < HOUR else (15, 30, 55)
    spacing = random.choice((2 * MINUTE, 5 * MINUTE) if start == "sparse climb" else spacings)
    plateau = random.choice((150, 160, 168, 200))
    pulses = _approach(random, start, spacing, plateau)
    first, away = -len(pulses) * spacing, random.choice((10 * MINUTE, 8 * HOUR)) * (start == "gap")
    series = [(first - away + number * spacing, pulse) for number, pulse in enumerate(pulses)]
    series += [(ts, plateau + random.randint(-2, 2)) for ts in range(0, lasting + 1, spacing)]
    readings = [live(ts, hr=hr, **({"active": hr > 75} if start == "declared" else {})) for ts, hr in series]
    own = random.choice(({}, {}, {}, {MEDIUM.name: 120}, {MEDIUM.name: 120, HIGH.name: 135}))
    monitoring = Monitoring(random.choice((Profile.HOME, Profile.HOME, Profile.WARD)), own)
    return Story(Plot(start=start, pace=Pace(spacing), plateau=plateau), monitoring, readings, lasting)


def _approach(random, start, spacing, plateau):
    rest = [] if start == "put on" else [calm(random, "hr") for _ in range(20)]
    if start in ("leap", "gap", "put on"):
        return rest
    if start == "during an alert":
        rest += [135] * (4 * MINUTE // spacing + 2)
    rise = min(random.uniform(10, 20) * spacing / MINUTE, 20)
    return rest + [round(rest[-1] + rise * step) for step in range(1, int((plateau - rest[-1]) / rise) + 1)]


def _has_evidence(story):
    return story.plot.start == "declared" or (story.plot.start == "climb" and story.monitoring.profile == Profile.HOME)


def _alerted(run, limit, since=0):
    for look in looks_in_danger(run, limit, run.story.plot.pace):
        if look >= since:
            yield limit.shown_in(run.holding(look)), f"{limit.name} does not hold at {clock(look)}"


def without_evidence_nothing_is_excused(run):
    if not _has_evidence(run.story):
        yield from _alerted(run, HIGH)


def an_own_limit_is_never_lifted(run):
    if _has_evidence(run.story):
        for name, threshold in run.story.monitoring.limits.items():
            yield from _alerted(run, LIMITS[name].moved_to(threshold))


def exercise_has_its_own_limit(run):
    if _has_evidence(run.story) and run.story.plot.plateau > 190:
        yield from _alerted(run, HIGH.moved_to(190))


def inferred_exercise_ends(run):
    if _has_evidence(run.story) and run.story.plot.start == "climb":
        yield from _alerted(run, HIGH, since=LONGEST_INFERRED_EXERCISE + 3 * MINUTE)


def a_workout_is_quiet(run):
    story = run.story
    if _has_evidence(story) and story.plot.plateau < 175 and not story.monitoring.limits:
        until = story.end if story.plot.start == "declared" else min(story.end, 75 * MINUTE)
        yield all(alert.kind != "tachycardia" for alert in run.screens[until].values()), "alerted"


PROPERTIES = (
    Property(
        workouts,
        (
            without_evidence_nothing_is_excused,
            an_own_limit_is_never_lifted,
            exercise_has_its_own_limit,
            inferred_exercise_ends,
            a_workout_is_quiet,
        ),
    ),
)
