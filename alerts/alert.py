"""What an alert is, and what the rules report to the lifecycle that keeps it."""

from enum import IntEnum, StrEnum
from typing import Literal, NamedTuple, Self

import msgspec

from pulseward.core.clock import MINUTE

SYSTEM = "*"
"""Stands in for the patient of an alert about Pulseward itself. No patient can have this id."""
ONE_EPISODE = 30 * MINUTE
"""A condition that returns this soon after clearing continues its alert."""


class Priority(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    def __init__(self, word: str) -> None:
        self.rank = ("low", "medium", "high").index(word)


class Turn(IntEnum):
    BEGAN = 0
    """Or, for a condition that holds already, went further."""
    ENDED = 1
    PASSED = 2
    """Began and ended behind newer readings. To be told so twice changes nothing."""


class Condition(NamedTuple):
    """Something that a rule looks for. An alert is active while any condition of its kind holds."""

    name: str
    kind: str
    priority: Priority
    direction: str = ""
    """Conditions that share one differ only in severity, so the graver speaks for the milder."""


class Finding(NamedTuple):
    """A condition took a turn. All times but `tick` are the patient's device time."""

    tick: int
    patient: str
    condition: Condition
    turn: Turn
    since: int
    """When the first sign of it was measured."""
    ts: int
    """When it had held long enough to count or, for `ENDED`, when it was over."""
    reason: str = ""
    until: int = 0
    """For `PASSED`, when it was over."""
    late: bool = False
    grade: float = 0
    """How far it has gone, in steps."""
    last: int = 0
    """When the last sign of it was measured."""
    joins: tuple[int, int] | None = None
    """An alert of its kind that meets this period is the same episode, even if it is more than 30 minutes away."""
    rose_from: float | None = None
    """For a condition that has just gone further, its grade until then."""


class Held(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A condition that an alert has had."""

    priority: Priority
    reason: str
    direction: str = ""
    grade: float = 0
    """The lowest since it was last news. One step above that is news again."""
    peak: float = 0
    since: int = 0
    last: int = 0
    ended: int | None = None


class Answer(msgspec.Struct, frozen=True, gc=False):
    """An acknowledgement, and what it covered."""

    ts: int
    by: str | None
    conditions: dict[str, Held]


class Why(StrEnum):
    """The values are stored, and the words are shown."""

    UNDECIDED = "", ""
    CALLED = "called", "Sent for paging"
    NAMED = "named", "Sent for paging, in one call with another alert"
    LOW = "low", "Not called: a low alert is only shown"
    ANSWERED = "answered", "Not called: it is acknowledged"
    OVER = "over", "Not called: it passed before its call was due"
    MUTED = "muted", "Not called: it is muted"
    PAUSED = "paused", "Not called: the patient is paused"
    SHARES = "shares", "Waits up to 10 minutes to share the patient's next call"
    MAY_PASS = "may_pass", "Waits 10 minutes, since a stable patient's signal mostly comes back"
    NEW_TEAM = "new_team", "Goes to those who are now on call"
    AFTER_HOURS = "after_hours", "Waits for the morning: it is outside the team's working hours"

    words: str

    def __new__(cls, value: str, words: str) -> Self:
        why = str.__new__(cls, value)
        why._value_, why.words = value, words
        return why


class Alert(msgspec.Struct, gc=False):
    id: str
    patient: str
    kind: str
    priority: Priority
    """The highest that it has reached."""
    reason: str
    onset_ts: int
    raised_ts: int
    cleared_ts: int | None = None
    late: bool = False
    conditions: dict[str, Held] = {}
    revision: int = 0
    """Goes up with each change that a person must see before they can answer it."""
    news: int = 0
    """The revision of the latest news, which no earlier call has told."""
    acknowledged_ts: int | None = None
    acknowledged_by: str | None = None
    answered: Answer | None = None
    """The acknowledgement that news has overtaken. It stands again if that news is retracted."""
    true_alarm: bool | None = None
    muted_until: int | None = None
    withdrawn: Literal["discharged", "retracted"] | None = None
    unanswered: Priority | None = None
    """The gravest news that nobody has acknowledged, if it is medium or high."""
    heard_late: bool = False
    """Whether it has untold news that came late, or has waited for the morning. That is told even if it is over."""
    page: str | None = None
    """The latest call that named it; None once it is answered or muted, or has news that no call has named."""
    paged_ts: int = 0
    """This and `due_ts` are by the wall clock."""
    escalation: int = 0
    due_ts: int | None = None
    """When to decide again whether to call."""
    why: Why = Why.UNDECIDED
    """The latest decision to call or not."""

    @property
    def active(self) -> bool:
        return self.cleared_ts is None

    @property
    def acknowledged(self) -> bool:
        return self.acknowledged_ts is not None

    @property
    def open(self) -> bool:
        """Whether it belongs in the inbox."""
        return self.active or not self.acknowledged

    @property
    def holding(self) -> dict[str, Priority]:
        """The conditions that keep it active, by name."""
        return {name: held.priority for name, held in self.conditions.items() if held.ended is None}

    @property
    def paging(self) -> str:
        return self.why.words

    def quiet_until(self, paused_until: int | None, now: int) -> int | None:
        """The end of its own mute or of its patient's pause, whichever is later."""
        until = max(self.muted_until or 0, paused_until or 0)
        return until if until > now and self.open else None


class Change(StrEnum):
    RAISED = "raised"
    WORSENED = "worsened"
    UPDATED = "updated"
    CLEARED = "cleared"
    ESCALATED = "escalated"
    REMINDED = "reminded"
    ACKNOWLEDGED = "acknowledged"
    COMMENTED = "commented"
    JUDGED = "judged"
    MUTED = "muted"
    UNMUTED = "unmuted"
    HANDED_OVER = "handed_over"


class AlertEvent(NamedTuple):
    change: Change
    alert: Alert
    """As it stood after the change."""
    notify: bool = False
    """Whether it leads a call."""
    by: str | None = None
    note: str | None = None


class Call(msgspec.Struct, frozen=True, gc=False):
    """One message about one patient."""

    id: str
    patient: str
    change: Change
    ts: int
    priority: Priority
    escalation: int
    alerts: list[Alert]
    """All that is untold, gravest first."""
    others: list[Alert]
    """The patient's other active alerts."""
