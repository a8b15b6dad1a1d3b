"""What people ask of the engine, which alone changes live state."""

from typing import TypeAlias

import msgspec

from pulseward.alerts.alert import Alert
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.core.clinical import Fields


class Tagged(msgspec.Struct, tag=True):
    """Stored under the name of its class, in the queue and in the log."""


class Acknowledge(Tagged):
    alert: str
    by: str
    seen: int | None = None
    """The alert's revision as the person saw it. If there has been news since, the command does nothing."""


class Comment(Tagged):
    alert: str
    text: str
    by: str


class Judge(Tagged):
    alert: str
    true_alarm: bool | None
    by: str
    seen: int | None = None


class SetMute(Tagged):
    mute: Mute
    note: str | None
    by: str
    alert: str | None = None
    seen: int | None = None


class SetPolicy(Tagged):
    policy: Policy


class SetUp(Tagged):
    """Also enrols, discharges and admits."""

    patient: str
    monitoring: Monitoring
    by: str
    handed_over: bool = False
    readmitted: bool = False
    """Said here, since an engine that replays its log after a crash knows only the newest setup."""
    team: str | None = None


class Retract(Tagged):
    """The engine reads no store, so this carries `Excerpt`s of the series. One of the first release has none."""

    patient: str
    since: int
    until: int
    reason: str
    by: str
    past: bytes = b""
    """What is left of the patient's readings."""
    vitals: bytes | None = None
    scores: bytes = b""


class Correct(Retract):
    """Retracts only the values in `vitals`, and leaves the rest of the period."""

    right: bytes = b""
    """What is to stand at their times: any new values, and the other vitals."""
    added: bytes = b""
    """New values that replace none. `right` covers their times too."""
    around: bytes = b""
    """The stored vitals from which NEWS2 is worked out again."""


class Restore(Tagged):
    """Undoes a retraction."""

    patient: str
    retraction: int
    since: int
    until: int
    by: str
    past: bytes
    vitals: bytes
    scores: bytes
    alerts: list[Alert]
    """As they stood before it."""
    still_retracted: bytes = b""
    """What other retractions took from the same period."""
    around: bytes | None = None
    """The stored vitals from which NEWS2 is worked out again; None if that in `scores` is still right."""


class UpdateRecord(Tagged):
    patient: str
    fields: Fields
    retained: bool = False


class RecordOutcome(Tagged):
    patient: str
    cad: bool
    by: str


class WithdrawOutcome(Tagged):
    patient: str


class Erase(Tagged):
    patient: str


Command: TypeAlias = (
    Acknowledge
    | Comment
    | Judge
    | SetMute
    | SetPolicy
    | SetUp
    | Retract
    | Correct
    | Restore
    | UpdateRecord
    | RecordOutcome
    | WithdrawOutcome
    | Erase
)
