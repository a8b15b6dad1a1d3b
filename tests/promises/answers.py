"""Promises 6 and 9: an acknowledgement, mute or verdict covers only the condition that the person saw."""

from types import SimpleNamespace as Plot

from promises.manual import CALM, DELAY, MEDIUM_WAIT, REPEAT, WRIST_WAIT
from promises.story import HOUR, MINUTE, Act, Story, clock, live
from promises.verdict import Property

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile

SEEN = {
    ("tachycardia", "high", "hr", 150): (("hr", 200, "tachycardia", "high"), ("hr", 30, "bradycardia", "high")),
    ("tachycardia", "medium", "hr", 135): (("hr", 180, "tachycardia", "high"), ("hr", 30, "bradycardia", "high")),
    ("desaturation", "high", "spo2", 83): (("spo2", 65, "desaturation", "high"), ("hr", 180, "tachycardia", "high")),
    ("desaturation", "medium", "spo2", 86): (
        ("spo2", 78, "desaturation", "high"),
        ("resp", 33, "respiration", "medium"),
    ),
    ("respiration", "medium", "resp", 32): (("resp", 7, "respiration", "medium"), ("resp", 4, "respiration", "high")),
}
"""What the person sees, and what may follow that they have not seen."""
ANY_OTHER = ("spo2", 70, "desaturation", "high")


def answered(random):
    """A condition begins at 0 and is answered. Then it stays, comes back, or gives way to something unseen."""
    seen = kind, priority, vital, value = random.choice(list(SEEN))
    verb, sequel = (
        random.choice(("acknowledge", "dismiss", "snooze")),
        random.choice(("stays", "returns", "new", "new")),
    )
    answer = random.randint(4, 14) * MINUTE
    turn = answer + random.choice((1, 1, 3, 4, 12)) * MINUTE
    spacing = random.choice((5, 10, 20, 30, *[150, 150] * (sequel == "new")))
    changes, unseen = {0: {vital: value}}, None
    if sequel == "returns":
        changes |= {turn: {vital: CALM[vital]}, turn + 4 * MINUTE: {vital: value}}
        turn += 4 * MINUTE
    elif sequel == "new":
        unseen = random.choice([*SEEN[seen], *[ANY_OTHER] * (vital != "spo2")])
        changes[turn] = {unseen[0]: unseen[1]}
    end = answer + REPEAT + 3 * MINUTE if sequel == "stays" else turn + 18 * MINUTE
    plot = Plot(kind=kind, priority=priority, verb=verb, answer=answer, sequel=sequel, turn=turn, unseen=unseen)
    plot.spacing = spacing
    acts = [Act(answer, verb, kind, 8 * HOUR * (verb == "snooze"))]
    return Story(plot, Monitoring(random.choice(list(Profile))), bedside(changes, spacing, end), end, acts)


def bedside(changes, spacing, end, offset=0):
    """A monitor's readings, calm until `changes` gives new values from some moment."""
    now, readings = {vital: CALM[vital] for vital in ("hr", "spo2", "resp")}, []
    to_come = sorted(changes, reverse=True)
    for ts in range(-5 * MINUTE, end + 1, spacing):
        while to_come and to_come[-1] <= ts:
            now |= changes[to_come.pop()]
        readings.append(live(ts + offset, **now))
    return readings


def _is_called(run, kind, priority, since):
    """Allows for the delay, the wait at home, and the time until the next reading."""
    deadline = since + DELAY[priority] + run.story.plot.spacing + (WRIST_WAIT if priority == "high" else MEDIUM_WAIT)
    calls = [call for call in run.calls_for(kind) if priority in (call.priority, "medium")]
    return any(since <= call.at <= deadline for call in calls), f"no {kind} call by {clock(deadline)}"


def what_was_not_seen_is_called(run):
    if unseen := run.story.plot.unseen:
        yield _is_called(run, *unseen[2:], since=run.story.plot.turn)


def what_was_not_seen_is_not_shown_as_answered(run):
    plot = run.story.plot
    if plot.unseen and plot.unseen[2] == plot.kind:
        for alert in run.of_kind(plot.kind):
            yield not (alert.active and alert.acknowledged), "shown as acknowledged"
            yield not (alert.active and alert.true_alarm is False), "shown as a false alarm"


def a_high_condition_that_returns_is_called(run):
    plot = run.story.plot
    if plot.sequel == "returns" and plot.priority == "high" and plot.verb != "snooze":
        yield _is_called(run, plot.kind, "high", since=plot.turn)


def an_acknowledged_high_condition_is_called_again(run):
    plot = run.story.plot
    if plot.sequel == "stays" and plot.priority == "high" and plot.verb != "snooze":
        yield any(call.at > plot.answer for call in run.calls_for(plot.kind)), "never called again"


def what_was_seen_calls_nobody(run):
    plot = run.story.plot
    if plot.sequel != "new" and plot.priority == "medium":
        until = run.story.end
    elif plot.sequel == "stays":
        until = run.story.end if plot.verb == "snooze" else REPEAT
    else:
        until = plot.turn
    calls = [clock(call.at) for call in run.calls_for(plot.kind) if plot.answer < call.at < until]
    yield not calls, f"called at {calls}"


PROPERTIES = (
    Property(
        answered,
        (
            what_was_not_seen_is_called,
            what_was_not_seen_is_not_shown_as_answered,
            a_high_condition_that_returns_is_called,
            an_acknowledged_high_condition_is_called_again,
            what_was_seen_calls_nobody,
        ),
        escalates=True,
    ),
)
