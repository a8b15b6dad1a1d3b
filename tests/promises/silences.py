"""Promise 4: silence is judged against what is expected."""

from types import SimpleNamespace as Plot

from promises.manual import calm
from promises.pace import SPACINGS, Pace
from promises.story import DAY, HOUR, MINUTE, Story, clock, live, look_after
from promises.verdict import Property
from timeline import seconds

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile

SILENT_AT_HOME = 36 * HOUR
ENDINGS = ("calm", "calm", "battery goes on", "abnormal", "collapsing", "worn without a pulse")


def stops(random):
    """A device whose last pulse comes at 0."""
    ending = random.choice(ENDINGS)
    if ending in ("calm", "battery goes on"):
        pace = Pace.in_bursts(random) if random.random() < 0.3 else Pace(random.choice(SPACINGS))
    else:
        pace = Pace(random.choice((1, 2, 5, 10 * MINUTE, HOUR) if ending == "abnormal" else (1, 2, 5)))
    last = {"abnormal": [random.choice((33, 180))] * 6, "collapsing": [62, 54, 48, 44]}.get(ending, [])
    pulses = [calm(random, "hr") for _ in range(pace.burst * 10 or 40)] + last
    times = pace.times(random, len(pulses), zero=-1)
    worn = {"worn": True} if ending == "worn without a pulse" else {}
    readings = [live(ts, hr=hr, **worn) for ts, hr in zip(times, pulses, strict=True)]
    profile = random.choice(list(Profile))
    tolerated = max(10 * MINUTE if profile == Profile.WARD else SILENT_AT_HOME, 4 * pace.longest_usual_pause)
    end = look_after(tolerated + 15 * MINUTE)
    if worn:
        readings += [live(ts, hr=None, worn=True) for ts in range(pace.spacing, 2 * MINUTE, pace.spacing)]
    if ending == "battery goes on":
        readings += [live(ts, battery=80) for ts in range(1, end, end // 60)]
    dire = bool(last or worn) and pace.spacing <= 5
    return Story(Plot(ending=ending, pace=pace, dire=dire), Monitoring(profile), readings, end)


def a_stop_is_noticed_and_called(run):
    yield any(alert.active and alert.priority != "low" for alert in run.of_kind("silent")), "no alert"
    yield any(call.at > 0 for call in run.calls_for("silent")), "no call"


def a_dire_stop_is_high_within_a_minute(run):
    if run.story.plot.dire:
        yield any(call.priority == "high" and 0 < call.at <= MINUTE for call in run.calls_for("silent")), "no high call"


def no_other_silence_is_high(run):
    if not run.story.plot.dire:
        yield all(alert.priority != "high" for alert in run.of_kind("silent")), "high"


def a_usual_pause_is_no_silence(run):
    story = run.story
    if not story.plot.dire:
        learned = story.readings[5 * (story.plot.pace.burst or 1)].ts
        expected = SILENT_AT_HOME if story.monitoring.profile == Profile.HOME else story.plot.pace.longest_usual_pause
        raised = [seconds(alert.raised_ts) for alert in run.of_kind("silent")]
        early = [clock(ts) for ts in raised if learned < ts < expected]
        yield not early, f"silent at {early}"


def days_at_home(random):
    """A healthy person's resting watch, off at night, and perhaps a scale or cuff that falls out of use at 0."""
    abandoned = random.choice((None, None, "weight", "sbp"))
    spacing = random.choice((HOUR, 2 * HOUR) if abandoned else (5 * MINUTE, 10 * MINUTE, 30 * MINUTE))
    days, readings = range(-8, 10) if abandoned else range(3), []
    for day in days:
        on, off = (day * DAY + round(random.uniform(*hours) * HOUR) for hours in ((6, 10), (18, 23)))
        readings += [live(ts, hr=random.choice((54, 56, 62, 70, 80))) for ts in range(on, off, spacing)]
        if abandoned and day < 0:
            readings.append(live(on + 90, **{abandoned: 80 if abandoned == "weight" else 122}))
    return Story(Plot(spacing=spacing, abandoned=abandoned), Monitoring(Profile.HOME), readings, days.stop * DAY)


def a_night_without_the_watch_is_no_alert(run):
    until = 0 if run.story.plot.abandoned else run.story.end
    yield all(seconds(alert.raised_ts) > until for alert in run.of_kind("silent")), "silent"


def a_resting_watch_calls_nobody(run):
    if not run.story.plot.abandoned:
        yield not run.calls, "called"


def an_abandoned_device_is_noticed(run):
    if run.story.plot.abandoned:
        lasting = [alert for alert in run.of_kind("silent") if alert.active and seconds(alert.raised_ts) < 9 * DAY]
        yield bool(lasting), "no lasting alert"


PROPERTIES = (
    Property(
        stops,
        (
            a_stop_is_noticed_and_called,
            a_dire_stop_is_high_within_a_minute,
            no_other_silence_is_high,
            a_usual_pause_is_no_silence,
        ),
    ),
    Property(
        days_at_home,
        (a_night_without_the_watch_is_no_alert, a_resting_watch_calls_nobody, an_abandoned_device_is_noticed),
    ),
)
