"""Promise 1: nothing hides a danger."""

from bisect import bisect_right
from itertools import groupby, pairwise
from math import ceil, inf
from types import SimpleNamespace as Plot

from promises import manual
from promises.manual import DELAY, LIMITS, RECOVERY, calm
from promises.pace import Pace
from promises.story import DAY, HOUR, MINUTE, Act, Reading, Story, clock, live, look_after
from promises.verdict import Property
from timeline import START, seconds

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile
from pulseward.core.vitals import COLUMN

ANOTHER_PERSON = 14.5
"""A weight this far from the last one may be somebody else's."""


def breaches(random):
    """Calm spells and breaches of one limit by turns, or only lone spikes."""
    limit, own = _any_limit(random)
    spikes = limit.vital not in manual.SPOT and random.random() < 0.2
    pace = Pace(random.choice((1, 2))) if spikes else Pace.any(random)
    delay, recovery = (ceil(table[limit.priority] / pace.spacing) for table in (DELAY, RECOVERY))
    lead = 40 if spikes or pace.burst else random.choice((0, 1, 5, 20))
    values = [calm(random, limit.vital) for _ in range(lead)]
    for _ in range(random.randint(1, 3)):
        length = 1 if spikes else random.choice((1, 3, 3, delay + 1, delay + 12, delay + 80 // pace.spacing))
        values += [limit.beyond(random) for _ in range(length)]
        rest = 30 if spikes else random.choice((0, 1, 3 * recovery + 6))
        values += [calm(random, limit.vital) for _ in range(rest)]
    interruption = 0 if spikes or not pace.steady else random.choice((0, 0, 2 * MINUTE, 20 * MINUTE))
    times = [ts + interruption * (ts > pace.spacing) for ts in pace.times(random, len(values), zero=lead)]
    pace = pace._replace(dropouts=pace.dropouts or bool(interruption))
    readings = [live(ts, **{limit.vital: value}) for ts, value in zip(times, values, strict=True)]
    monitoring = Monitoring(random.choice(list(Profile)), own)
    return Story(Plot(limit=limit, pace=pace, spikes=spikes), monitoring, readings, times[-1] + 3 * MINUTE)


def _any_limit(random):
    limit = random.choice([*LIMITS.values(), LIMITS["hr.above.high"], LIMITS["hr.above.high"], manual.SLOW_PULSE])
    if limit is manual.SLOW_PULSE:
        return limit, {limit.name: limit.first + 1}
    if limit.name in manual.OWN_THRESHOLDS and random.random() < 0.5:
        threshold = manual.OWN_THRESHOLDS[limit.name]
        return limit.moved_to(threshold), {limit.name: threshold}
    return limit, {}


def looks_in_danger(run, limit, pace):
    """The looks at which the latest readings have been in breach for long enough, exercise aside."""
    series, delay = run.story.series(limit.vital), _longest_delay(run.story, limit)
    times, in_a_row = [ts for ts, _ in series], [0]
    for _, value in series:
        in_a_row.append(in_a_row[-1] + 1 if limit.breached_by(value) else 0)
    sparse_until = next((later for earlier, later in pairwise(times) if later - earlier <= delay), inf)
    for look in run.looks:
        known = bisect_right(times, look)
        if breaching := in_a_row[known]:
            first, last = times[known - breaching], times[known - 1]
            whole_burst = 0 < pace.burst <= breaching and known > 3 * pace.burst
            none_was_due = (look < sparse_until or whole_burst) and look - last > delay
            if last - first >= delay or none_was_due:
                yield look


def _longest_delay(story, limit):
    at_the_wrist = limit.name == "hr.above.high" and story.monitoring.profile == Profile.HOME
    may_wait = at_the_wrist and any(limit.first <= hr <= manual.WRIST_CEILING for _, hr in story.series("hr"))
    return DELAY[limit.priority] + manual.WRIST_WAIT * may_wait


def a_breach_that_lasts_is_alerted(run):
    limit = run.story.plot.limit
    for look in looks_in_danger(run, limit, run.story.plot.pace):
        yield limit.shown_in(run.holding(look)), f"{limit.name} does not hold at {clock(look)}"


def a_breach_between_two_looks_leaves_its_alert(run):
    limit = run.story.plot.limit
    alerts = [alert for alert in run.of_kind(limit.kind) if alert.priority in (limit.priority, "high")]
    for breaching, spell in groupby(run.story.series(limit.vital), lambda each: limit.breached_by(each[1])):
        times = [ts for ts, _ in spell]
        if breaching and times[-1] - times[0] >= _longest_delay(run.story, limit):
            covered = any(seconds(a.onset_ts) <= times[-1] <= seconds(a.cleared_ts or inf) for a in alerts)
            yield covered, f"no alert for the breach from {clock(times[0])} to {clock(times[-1])}"


def no_alert_clears_in_breach(run):
    limit = run.story.plot.limit
    series = run.story.series(limit.vital)
    for cleared in {alert.cleared_ts for *_, alert in run.entries if alert.kind == limit.kind and not alert.active}:
        _, value = series[bisect_right(series, (seconds(cleared), inf)) - 1]
        yield not limit.breached_by(value), f"cleared at {clock(seconds(cleared))}, at {value}"


def recovery_clears_the_alert(run):
    limit, pace = run.story.plot.limit, run.story.plot.pace
    series = run.story.series(limit.vital)
    last_breach = max(ts for ts, value in series if limit.breached_by(value))
    since = [ts for ts, _ in series if ts > last_breach]
    if pace.steady and len(since) >= 4 and since[-1] - since[0] >= 2 * RECOVERY[limit.priority]:
        for alert in run.of_kind(limit.kind):
            yield not alert.active, "still active"


def a_spike_is_quiet(run):
    if run.story.plot.spikes:
        yield not run.of_kind(run.story.plot.limit.kind), "alerted"


def weighings(random):
    """A daily scale, some days skipped, with a weight that is steady, creeps up or jumps."""
    gain, jump = random.choice((0, 0, 0.2, 0.4, 0.6, 1)), random.choice((0, 0, 2.5, 5))
    away = range(6, 6 + random.choice((0, 0, 4, 9)))
    readings = [
        live(day * DAY + random.randint(HOUR, 3 * HOUR), weight=round(weight + random.uniform(-0.3, 0.3), 1))
        for day in range(18)
        if day not in away and random.random() < 0.9
        for weight in [80 + gain * min(max(day - 3, 0), 12) + jump * (day >= 6)]
    ]
    monitoring, acts = Monitoring(random.choice(list(Profile))), []
    if random.random() < 0.3:
        at = random.randint(2, 10) * DAY + 12 * HOUR
        discharged = Monitoring(monitoring.profile, discharged_ts=START + at * 1000)
        acts = [Act(at, "discharge", monitoring=discharged), Act(at + 12 * HOUR, "readmit", monitoring=monitoring)]
    return Story(Plot(daily_gain=gain, jump=jump), monitoring, readings, 18 * DAY, acts)


def a_gain_is_alerted(run):
    series = run.story.series("weight")
    for number, (ts, weight) in enumerate(series[1:], 1):
        gains = [(ts - then, weight - earlier) for then, earlier in series[:number]]
        if gains[-1][1] > ANOTHER_PERSON:
            continue
        quick = any((ago < 3 * DAY and gain > 2.05) or (ago < 7 * DAY and gain > 2.35) for ago, gain in gains)
        look = look_after(ts)
        if (quick or gains[-1][1] > 2.35) and all(act.at != look for act in run.story.acts):
            shown = any(alert.kind == "weight_gain" and alert.active for alert in run.screens[look].values())
            yield shown, f"no alert for {weight} kg at {clock(ts)}"


def a_steady_weight_is_quiet(run):
    weights = [weight for _, weight in run.story.series("weight")]
    if max(weights) - min(weights) < 1.95:
        yield not run.of_kind("weight_gain"), "alerted"


def reports(random):
    """A few different events, among the pulses of a calm patient."""
    pace, words = Pace.any(random), random.sample(list(manual.EVENTS), random.randint(1, 3))
    events = list(zip(sorted(random.sample(range(0, HOUR, MINUTE), len(words))), words, strict=True))
    readings = [live(ts, hr=calm(random, "hr")) for ts in pace.times(random, 40, zero=10)]
    readings += [live(ts, event=word) for ts, word in events]
    return Story(Plot(pace=pace), Monitoring(random.choice(list(Profile))), readings, HOUR + 15 * MINUTE)


def an_event_is_alerted_at_once(run):
    for ts, word in run.story.series("event"):
        yield f"event.{word}" in run.holding(ts), f"{word} is not shown at {clock(ts)}"


def a_grave_event_is_called_at_once(run):
    for ts, word in run.story.series("event"):
        if manual.EVENTS[word] == "high":
            called = any(0 <= call.at - ts <= 2 and call.priority == "high" for call in run.calls_for("event"))
            yield called, f"no call for {word} at {clock(ts)}"


def one_fast_clock(random):
    """One calm reading is dated minutes ahead, and then a dangerous pulse comes with the right time."""
    pace, ahead = Pace(random.choice((1, 2, 5, 15))), random.randint(150, 290)
    times = pace.times(random, 20 + 90 // pace.spacing, zero=20)
    readings = [live(ts, hr=calm(random, "hr") if ts < 0 else 180) for ts in times]
    readings.append(Reading(ahead, {"hr": 74}, -0.5))
    return Story(Plot(pace=pace, ahead=ahead), Monitoring(random.choice(list(Profile))), readings, 90)


def the_danger_is_alerted_and_shown(run):
    yield "hr.above.high" in run.holding(45), "no alert after 45 s"
    yield run.latest[COLUMN["hr"]] == 180, f"the screen shows {run.latest[COLUMN['hr']]}"


PROPERTIES = (
    Property(
        breaches,
        (
            a_breach_that_lasts_is_alerted,
            a_breach_between_two_looks_leaves_its_alert,
            no_alert_clears_in_breach,
            recovery_clears_the_alert,
            a_spike_is_quiet,
        ),
    ),
    Property(weighings, (a_gain_is_alerted, a_steady_weight_is_quiet)),
    Property(reports, (an_event_is_alerted_at_once, a_grave_event_is_called_at_once)),
    Property(one_fast_clock, (the_danger_is_alerted_and_shown,)),
)
