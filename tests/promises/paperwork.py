"""Promise 5: paperwork changes no physiology. The twin has no paperwork, and lives through no restart."""

from types import SimpleNamespace as Plot

import numpy as np
from msgspec.structs import replace
from promises.manual import calm
from promises.run import times_of
from promises.story import HOUR, MINUTE, Act, Story, clock, live
from promises.verdict import Property
from timeline import START

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.profiles import Profile

LARGEST_DRIFT = 0.05
"""Of the forecast from the twin's."""


def admissions(random):
    """A pulse and a saturation, with a cuff and a nurse every half hour."""
    spacing, ill = random.choice((1, 5, 15, MINUTE, 5 * MINUTE)), random.random() < 0.35
    lasting = min(300 * spacing, HOUR)
    readings = [
        live(ts, hr=calm(random, "hr"), spo2=82 if ill and ts > -lasting // 2 else calm(random, "spo2"))
        for ts in range(-lasting, lasting + 1, spacing)
    ]
    rounds = range(-2 * HOUR - min(lasting // 3, 10 * MINUTE), lasting, 30 * MINUTE)
    readings += [live(ts, sbp=calm(random, "sbp"), dbp=76, resp=calm(random, "resp"), temp=36.8) for ts in rounds]
    monitoring = Monitoring(random.choice(list(Profile)))
    paper = random.choice(("limit", "move", "hand over", *(() if ill else ("readmit", "readmit"))))
    story = Story(Plot(spacing=spacing, ill=ill, paper=paper), monitoring, readings, lasting)
    return story.but(acts=_acts(paper, monitoring))


def _acts(paper, monitoring):
    if paper == "readmit":
        discharged = replace(monitoring, discharged_ts=START)
        return [Act(0, "discharge", monitoring=discharged), Act(0, "readmit", monitoring=monitoring)]
    if paper == "hand over":
        return [Act(0, "hand over", monitoring=monitoring)]
    elsewhere = Profile.HOME if monitoring.profile == Profile.WARD else Profile.WARD
    changes = {"profile": elsewhere} if paper == "move" else {"limits": {"hr.above.medium": 120}}
    return [Act(0, "amend", monitoring=replace(monitoring, **changes))]


def no_score_jumps(run):
    for column, (score, drift) in enumerate((("NEWS2", 0), ("the forecast", LARGEST_DRIFT))):
        found, expected = run.scores[:, column], run.twin.scores[:, column]
        row = np.argmin(close := np.isclose(found, expected, rtol=0, atol=drift, equal_nan=True))
        at = clock(run.story.readings[row].ts)
        yield close.all(), f"{score} is {found[row]:.2f} at {at}, and the twin's {expected[row]:.2f}"


def no_alert_comes_or_goes(run):
    found, expected = (_alerts_since_the_paperwork(each) for each in (run, run.twin))
    yield found == expected, f"{found}, but the twin has {expected}"


def _alerts_since_the_paperwork(run):
    """A silence that the sparse first hours raised may end with a discharge or a move."""
    alerts = (alert for alert in run.alerts.values() if alert.kind != "silent" or alert.raised_ts >= START)
    return sorted((alert.kind, str(alert.priority), times_of(alert)) for alert in alerts)


def no_value_is_lost(run):
    yield np.array_equal(run.latest, run.twin.latest, equal_nan=True), f"the screen shows {run.latest}"


PROPERTIES = (Property(admissions, (no_score_jumps, no_alert_comes_or_goes, no_value_is_lost)),)
