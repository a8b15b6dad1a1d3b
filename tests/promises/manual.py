"""The figures of docs/alerts.md and docs/paging.md, copied so that no oracle leans on the code that it judges."""

from typing import NamedTuple

from promises.story import MINUTE

DELAY = {"high": 10, "medium": 2 * MINUTE}
RECOVERY = {"high": 20, "medium": 45}
WRIST_WAIT, WRIST_CEILING = MINUTE, 175
LONGEST_INFERRED_EXERCISE = 90 * MINUTE
SAME_EPISODE = 30 * MINUTE
ESCALATION, ESCALATIONS, REPEAT, MEDIUM_WAIT = 5 * MINUTE, 4, 30 * MINUTE, 10 * MINUTE
EVENTS = dict.fromkeys(("chest_pain", "syncope", "asystole", "vt", "vf", "icd_shock"), "high")
EVENTS |= dict.fromkeys(("palpitations", "breathless", "af"), "medium")
CALM = {"hr": 72, "spo2": 97, "resp": 15, "sbp": 122, "dbp": 76}
SPOT = ("sbp", "dbp")


class Limit(NamedTuple):
    name: str
    kind: str
    first: int
    """The mildest whole value that is in breach."""
    reach: int
    """How much further the stories go, which is short of the next limit or step."""

    def __str__(self):
        return f"{self.name} from {self.first}"

    @property
    def vital(self):
        return self.name.split(".")[0]

    @property
    def priority(self):
        return self.name.split(".")[2]

    @property
    def sign(self):
        return 1 if ".above." in self.name else -1

    def breached_by(self, value):
        return (value - self.first) * self.sign >= 0

    def beyond(self, random):
        return self.first + self.sign * random.randint(0, self.reach)

    def shown_in(self, holding):
        return self.name in holding or self.name.replace("medium", "high") in holding

    def moved_to(self, threshold):
        return self._replace(first=threshold + self.sign)


LIMITS = {
    limit.name: limit
    for limit in (
        Limit("hr.above.high", "tachycardia", 141, 25),
        Limit("hr.above.medium", "tachycardia", 131, 8),
        Limit("hr.below.high", "bradycardia", 39, 8),
        Limit("spo2.below.high", "desaturation", 84, 8),
        Limit("spo2.below.medium", "desaturation", 87, 2),
        Limit("sbp.below.high", "hypotension", 79, 12),
        Limit("sbp.below.medium", "hypotension", 89, 8),
        Limit("sbp.above.high", "hypertension", 220, 25),
        Limit("sbp.above.medium", "hypertension", 181, 30),
        Limit("dbp.above.medium", "hypertension", 121, 15),
        Limit("resp.below.high", "respiration", 5, 1),
        Limit("resp.below.medium", "respiration", 8, 2),
        Limit("resp.above.medium", "respiration", 30, 8),
    )
}
OWN_THRESHOLDS = {"hr.above.medium": 120, "hr.below.high": 48, "spo2.below.medium": 92, "sbp.above.medium": 160}
SLOW_PULSE = Limit("hr.below.medium", "bradycardia", 49, 8)
"""Off unless it is set."""


def calm(random, vital):
    return CALM[vital] + random.randint(-1, 1)
