"""Promises 6 to 9, over a ward where conditions come and go and people act at random."""

import re
from itertools import pairwise
from types import SimpleNamespace as Plot

from promises import cover
from promises.answers import bedside
from promises.manual import CALM, ESCALATION, ESCALATIONS, EVENTS, MEDIUM_WAIT, REPEAT
from promises.story import HOUR, MINUTE, Act, Story, clock, live
from promises.verdict import Property
from timeline import START, seconds

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile

LEVELS = {"hr": (135, 150, 200, 33), "spo2": (86, 86, 82, 70), "resp": (32, 32, 7, 4)}
MEDIUM_LEVELS = {"hr": (135,), "spo2": (86,), "resp": (32, 7)}
VERBS = (*cover.ANSWERS, "acknowledge", "snooze", "snooze", "pause", "hand over", "readmit")
END = 2 * HOUR
SLACK = MINUTE
"""A timer may run as late as the next look."""


def shifts(random):
    spacing, monitoring = random.choice((15, 30, MINUTE)), Monitoring(random.choice(list(Profile)))
    changes = {}
    levels = random.choice((LEVELS, LEVELS, LEVELS, MEDIUM_LEVELS))
    for _ in range(random.randint(1, 5)):
        vital, begins = random.choice(list(LEVELS)), random.randrange(0, 80 * MINUTE, MINUTE)
        changes.setdefault(begins, {})[vital] = random.choice(levels[vital])
        changes.setdefault(begins + random.choice((1, 4, 15, 45, 120)) * MINUTE, {})[vital] = CALM[vital]
    readings = bedside(changes, spacing, END, offset=random.randrange(spacing))
    if random.random() < 0.3:
        readings.append(live(random.randrange(HOUR), event=random.choice(list(EVENTS))))
    return Story(Plot(spacing=spacing), monitoring, readings, END, _acts(random, monitoring))


def _acts(random, monitoring):
    acts = {}
    for _ in range(random.choice((0, 0, 2, 5, 9))):
        at, verb = random.randrange(3 * MINUTE, 100 * MINUTE, MINUTE), random.choice(VERBS)
        if verb in ("snooze", "pause"):
            acts[at] = [Act(at, verb, lasting=random.choice((5, 20, 8 * 60 if verb == "snooze" else 40)) * MINUTE)]
            if random.random() < 0.6:
                undone = at + random.choice((3, 3, 15)) * MINUTE
                acts[undone] = [Act(undone, "unmute" if verb == "snooze" else "resume")]
        elif verb == "readmit":
            discharged = Monitoring(monitoring.profile, discharged_ts=START + at * 1000)
            acts[at] = [Act(at, "discharge", monitoring=discharged), Act(at, verb, monitoring=monitoring)]
        else:
            acts[at] = [Act(at, verb, monitoring=monitoring if verb == "hand over" else None)]
    return [act for at in sorted(acts) for act in acts[at]]


def every_condition_is_told(run):
    waiting = {}
    for look, conditions in cover.uncovered(run).items():
        untold = [each for each in conditions if not _in_a_call(run, each, look)]
        waiting = {each.name: waiting.get(each.name, look) for each in untold}
        late = [each.name for each in untold if each.priority == "high" or look - waiting[each.name] > MEDIUM_WAIT]
        if conditions:
            yield not late, late and f"{late} untold at {clock(look)}"


def _in_a_call(run, condition, look):
    """Whether a call that has not been answered, and is not overdue for its repeat, named it."""
    answers = [a.at for a, seen in run.deeds if a.verb in cover.ANSWERS and seen.id == condition.alert.id]
    earliest = max(condition.first_shown, look - REPEAT, *(at for at in answers if at <= look))
    if condition.priority == "high":
        earliest = max(earliest, condition.since - ESCALATION)
    return any(earliest <= call.look <= look and call.names(condition.alert) for call in run.calls)


def a_call_names_all_that_is_untold(run):
    uncovered = cover.uncovered(run)
    previous = {later: earlier for earlier, later in pairwise(run.looks)}
    for call in run.calls:
        before = {(each.alert.id, each.name) for each in uncovered[previous[call.look]]}
        for each in uncovered[call.look]:
            if (each.alert.id, each.name) in before:
                yield call.names(each.alert), f"the call at {clock(call.at)} leaves out {each.name}"


def the_gravest_comes_first(run):
    for call in run.calls:
        if len(call.alerts) > 1:
            ranks = [alert.priority.rank for alert in call.alerts]
            # Once its high condition is answered, a high alert may be named for a medium one.
            in_order = ranks[0] >= call.priority.rank if run.deeds else ranks == sorted(ranks, reverse=True)
            yield in_order, f"out of order at {clock(call.at)}"


def one_moment_has_one_call(run):
    for earlier, later in pairwise(run.calls):
        if all(act.at != later.at for act in run.story.acts):
            yield earlier.at != later.at, f"two calls at {clock(later.at)}"


def a_paused_patient_calls_nobody(run):
    if any(act.verb == "pause" for act in run.story.acts):
        acted = {act.at for act in run.story.acts}
        discharged = min((act.at for act in run.story.acts if act.verb == "discharge"), default=END)
        calls = [call.at for call in run.calls if call.at < discharged and call.at not in acted]
        during = [clock(at) for at in calls if cover.paused(run.deeds, at)]
        yield not during, f"called at {during}"


def an_unanswered_high_call_escalates_and_then_repeats(run):
    high = [call for call in run.calls if call.priority == "high"]
    if high and not run.deeds:
        for step in range(1, ESCALATIONS + 1):
            due = high[0].at + step * ESCALATION
            reached = next((call.at for call in high if call.escalation >= step), END)
            on_time = min(due, END) - 1 <= reached <= due + step * SLACK
            yield on_time, f"escalation {step} is due at {clock(due)}"
        for earlier, later in pairwise([*(call.at for call in high), END]):
            yield later - earlier <= REPEAT + SLACK, f"no high call from {clock(earlier)} to {clock(later)}"


def an_unanswered_medium_call_repeats_while_it_is_active(run):
    if not run.deeds:
        for call, following in pairwise([*run.calls, None]):
            due = call.at + REPEAT + SLACK
            if call.priority == "medium" and due < END:
                screens = [run.screens[look] for look in run.looks if call.look <= look <= due]
                if any(all(screen[alert.id].active for screen in screens) for alert in call.alerts):
                    yield following and following.at <= due, f"the call at {clock(call.at)} is not repeated"


def nobody_is_called_without_news_or_a_timer(run):
    if not run.deeds:
        news = list(_looks_with_news(run))
        for earlier, later in pairwise(run.calls):
            escalating = later.priority == "high" and later.escalation > earlier.escalation
            repeating = any(-1 <= later.at - call.at - REPEAT <= SLACK for call in run.calls)
            called_for = escalating or repeating or any(earlier.look <= look <= later.look for look in news)
            yield called_for, f"called at {clock(earlier.at)}, and again at {clock(later.at)}"


def _looks_with_news(run):
    held = {}
    for look, change, alert in run.entries:
        holding = set(alert.holding) if alert.active else set()
        if change == "worsened" or holding - held.get(alert.id, set()):
            yield look
        held[alert.id] = holding


def each_decision_stands_on_the_timeline(run):
    written = {(look, alert.id) for look, _, alert in run.entries}
    for call in run.calls:
        for alert in call.alerts:
            yield (call.look, alert.id) in written, f"{alert.kind} has no entry for the call at {clock(call.at)}"
    for look, alert_id in written:
        if (alert := run.screens[look][alert_id]).priority != "low":
            yield bool(alert.paging), f"{alert.kind} does not say at {clock(look)} whether it calls"


def a_reason_states_no_duration(run):
    for alert in run.alerts.values():
        yield not re.search(r"for \d+ (s|min|h)\b", alert.reason), alert.reason


def a_snooze_is_shown_as_it_is(run):
    for act, seen in run.deeds:
        if act.verb == "snooze" and seen.active:
            until = run.screens[act.at][seen.id].muted_until
            yield until and seconds(until) >= act.at + act.lasting, f"the snooze at {clock(act.at)} is not shown"
        elif act.verb == "unmute" and not cover.paused(run.deeds, act.at):
            changes = [change for look, change, alert in run.entries if look == act.at and alert.kind == seen.kind]
            yield "unmuted" in changes, f"the unmute at {clock(act.at)} is written as {[str(c) for c in changes]}"
            yield not run.screens[act.at][seen.id].muted_until, f"still shown as muted at {clock(act.at)}"


PROPERTIES = (
    Property(
        shifts,
        (
            every_condition_is_told,
            a_call_names_all_that_is_untold,
            the_gravest_comes_first,
            one_moment_has_one_call,
            a_paused_patient_calls_nobody,
            an_unanswered_high_call_escalates_and_then_repeats,
            an_unanswered_medium_call_repeats_while_it_is_active,
            nobody_is_called_without_news_or_a_timer,
            each_decision_stands_on_the_timeline,
            a_reason_states_no_duration,
            a_snooze_is_shown_as_it_is,
        ),
        escalates=True,
    ),
)
