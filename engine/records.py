"""What the engine hands over to be kept in SQL, besides alerts."""

from typing import NamedTuple

import msgspec

from pulseward.alerts.alert import Alert
from pulseward.core.clinical import Fields


class Entry(NamedTuple):
    """One patient's journal, to be stored."""

    patient: str
    month: bytes
    followed_ts: int
    readmitted_ts: int
    has_gaps: bool
    """The series hold readings that the month may lack."""


class WorkUp(msgspec.Struct, frozen=True):
    patient: str
    record: Fields
    cuff_bp: float | None = None
    """The average of recent resting cuff readings."""
    cad_risk: float | None = None
    ts: int = 0
    model: str = ""

    @property
    def known(self) -> Fields:
        """The record remembers a withdrawn field as None, so that a retained message cannot bring it back."""
        return {name: value for name, value in self.record.items() if value is not None}

    @property
    def features(self) -> Fields:
        """What a physician has recorded goes before the cuff, or typing it would seem to do nothing."""
        return ({"resting_bp": self.cuff_bp} if self.cuff_bp else {}) | self.known


class Outcome(msgspec.Struct, frozen=True):
    patient: str
    cad: bool
    by: str
    ts: int
    features: Fields
    """As they were when the diagnosis was first posted or, if they gave no risk then, when they first did."""
    log_odds: float | None
    model: str
    """The batch model that gave those log-odds."""


class Withdrawn(NamedTuple):
    """The patient's outcome no longer stands."""

    patient: str


class Retraction(msgspec.Struct, frozen=True):
    patient: str
    since: int
    until: int
    reason: str | None
    by: str | None
    ts: int | None
    readings: int | None
    """How many it took. Pulseward's first release noted only the period."""
    id: int = 0


class Taken(msgspec.Struct, frozen=True):
    vitals: bytes | None
    """An `Excerpt`; None if only the period is known."""
    scores: bytes
    alerts: list[Alert]
    """Those that it changed, as they stood before."""
