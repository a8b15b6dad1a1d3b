"""Promise 3: one episode, one alert, in whatever order its readings arrive."""

from bisect import bisect_right
from itertools import pairwise
from math import ceil, inf
from types import SimpleNamespace as Plot

from promises.manual import DELAY, LIMITS, RECOVERY, SAME_EPISODE, calm
from promises.pace import SPACINGS, Pace
from promises.run import times_of
from promises.story import DAY, HOUR, MINUTE, Act, Story, clock, live
from promises.verdict import Property
from timeline import seconds

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile

UPLOADS = ("oldest first", "newest first", "shuffled")
ORDERS = (*UPLOADS, *UPLOADS, "each twice", "all again", "slow clock", "fast clock")


def hovering(random):
    """A vital that wanders to and fro across its limit."""
    limit = random.choice([limit for limit in LIMITS.values() if limit.vital != "dbp"])
    pace, values = Pace(random.choice(SPACINGS[3:])), [calm(random, limit.vital) for _ in range(5)]
    while len(values) < 250:
        spell = ceil(random.choice((1, 3, 6, 12, 45)) * MINUTE / pace.spacing) + random.choice((0, 0, 1, 3))
        inside = random.choice((limit.first - limit.sign * random.randint(1, 7), calm(random, limit.vital)))
        values += [limit.first + limit.sign * random.randint(0, 1) for _ in range(min(spell, 40))] + [inside] * spell
    times = pace.times(random, len(values), zero=5)
    readings = [live(ts, **{limit.vital: value}) for ts, value in zip(times, values, strict=True)]
    return Story(Plot(limit=limit, pace=pace), Monitoring(random.choice(list(Profile))), readings, times[-1])


def a_quick_return_continues_the_alert(run):
    versions = [alert for *_, alert in run.entries if alert.kind == run.story.plot.limit.kind]
    times = [each.ts for each in run.story.readings]
    for earlier, later in pairwise(versions):
        if later.active and not earlier.active:
            cleared, raised = seconds(earlier.cleared_ts), seconds(later.raised_ts)
            measured = bisect_right(times, raised) - bisect_right(times, cleared)
            apart = raised - cleared >= SAME_EPISODE and measured >= 2
            yield later.id == earlier.id or apart, f"cleared at {clock(cleared)}, and a new alert at {clock(raised)}"


def daily_af(random):
    """A device that finds atrial fibrillation at each daily check. Someone acknowledges the first report."""
    pulse = random.choice(({}, {"hr": 88}))
    times = Pace(random.choice((12 * HOUR, DAY))).times(random, random.randint(3, 8))
    readings, acts = [live(ts, event="af", **pulse) for ts in times], [Act(15 * MINUTE, "acknowledge", "event")]
    return Story(Plot(), Monitoring(random.choice(list(Profile))), readings, times[-1] + HOUR, acts)


def it_is_one_alert_and_one_call(run):
    yield len(run.of_kind("event")) == 1, f"{len(run.of_kind('event'))} alerts"
    yield len(run.calls_for("event")) == 1, f"{len(run.calls_for('event'))} calls"


def deliveries(random):
    """Clear episodes that are over by 0. The twin sends each reading as it is measured."""
    limit, pace = random.choice(list(LIMITS.values())), Pace(random.choice(SPACINGS))
    values, spans = _clear_episodes(random, limit, pace.spacing)
    times = pace.times(random, len(values), zero=len(values) - 3)
    readings = [live(ts, **{limit.vital: value}) for ts, value in zip(times, values, strict=True)]
    order, episodes = random.choice(ORDERS), [(times[first], times[last]) for first, last in spans]
    plot = Plot(limit=limit, pace=pace, episodes=episodes, order=order, comparable=True, over_by_then=False)
    story = Story(plot, Monitoring(random.choice(list(Profile))), readings, times[-1] + 15 * MINUTE)
    return story.but(readings=(_upload if order in UPLOADS else _relay)(random, plot, readings))


def _clear_episodes(random, limit, spacing):
    values, spans = [calm(random, limit.vital) for _ in range(12)], []
    for number in range(random.randint(1, 2) if spacing >= 15 else 1):
        values += [calm(random, limit.vital) for _ in range(bool(number) * (ceil(1.3 * SAME_EPISODE / spacing) + 4))]
        length = ceil((DELAY[limit.priority] + 80) / spacing) + random.randint(1, 10)
        spans.append((len(values), len(values) + length - 1))
        values += [limit.beyond(random) for _ in range(length)]
    return values + [calm(random, limit.vital) for _ in range(ceil(3 * RECOVERY["medium"] / spacing) + 7)], spans


def _relay(random, plot, readings):
    if plot.order == "all again":
        return readings + [each._replace(arrival=0.5) for each in readings if each.ts <= 0]
    if plot.order == "each twice":
        return readings + [each._replace(arrival=each.ts + 0.3) for each in readings]
    plot.lag = random.randint(20, 540) if plot.order == "slow clock" else -random.randint(5, 280)
    return [each._replace(arrival=each.ts + plot.lag) for each in readings]


def _upload(random, plot, readings):
    """The device loses its connection, and at 0 sends what it has buffered."""
    first, last = plot.episodes[0]
    plot.offline_from = random.choice((readings[0].ts, readings[8].ts, readings[8].ts, random.randint(first, last)))
    plot.current_first, plot.between_messages = random.random() < 0.5, random.choice((0, 0, 0.002, 0.002, 0.2))
    newest = -1 if plot.current_first else 0
    buffered = [each for each in readings if plot.offline_from <= each.ts <= newest]
    if plot.order == "shuffled":
        random.shuffle(buffered)
    elif plot.order == "newest first":
        buffered.reverse()
    begins = random.choice((0, 0.5)) * plot.current_first
    sent = {each.ts: each._replace(arrival=begins + n * plot.between_messages) for n, each in enumerate(buffered)}
    # What was judged live, or from part of a slow upload, cannot be taken back.
    plot.over_by_then = plot.offline_from < first
    plot.comparable = plot.over_by_then and len(buffered) * plot.between_messages < 1.5
    return [each for each in readings if each.ts not in sent] + list(sent.values())


def _alerts_during(run, first, last):
    alerts = run.of_kind(run.story.plot.limit.kind)
    return [each for each in alerts if seconds(each.onset_ts) <= last and seconds(each.cleared_ts or inf) >= first]


def no_episode_is_missed(run):
    for first, last in run.story.plot.episodes:
        priorities = [alert.priority for alert in _alerts_during(run, first, last)]
        yield run.story.plot.limit.priority in priorities, f"no alert for the episode from {clock(first)}"


def no_episode_is_doubled(run):
    episodes = run.story.plot.episodes
    yield len(run.of_kind(run.story.plot.limit.kind)) <= len(episodes), "more alerts than episodes"
    for first, last in episodes:
        yield len(_alerts_during(run, first, last)) <= 1, f"several alerts for the episode from {clock(first)}"


def distant_episodes_have_an_alert_each(run):
    plot = run.story.plot
    if plot.comparable and len(plot.episodes) > 1:
        yield len(run.of_kind(plot.limit.kind)) >= len(plot.episodes), "fewer alerts than episodes"


def what_is_over_is_not_left_active(run):
    for alert in run.of_kind(run.story.plot.limit.kind):
        yield not alert.active, f"still active: {times_of(alert)}"


def the_times_are_those_of_a_live_device(run):
    if run.story.plot.comparable:
        found, expected = ([times_of(a) for a in each.of_kind(run.story.plot.limit.kind)] for each in (run, run.twin))
        yield found == expected, f"{found}, but live {expected}"


def only_an_upload_is_marked_late(run):
    plot = run.story.plot
    if plot.comparable and plot.order != "slow clock":
        for alert in run.of_kind(plot.limit.kind):
            yield alert.late == plot.over_by_then, f"late is {alert.late}"


PROPERTIES = (
    Property(hovering, (a_quick_return_continues_the_alert,)),
    Property(daily_af, (it_is_one_alert_and_one_call,)),
    Property(
        deliveries,
        (
            no_episode_is_missed,
            no_episode_is_doubled,
            distant_episodes_have_an_alert_each,
            what_is_over_is_not_left_active,
            the_times_are_those_of_a_live_device,
            only_an_upload_is_marked_late,
        ),
    ),
)
