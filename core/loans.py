"""A device that is lent to a patient, and what is heard of it."""

from dataclasses import dataclass, field

import msgspec

from pulseward.core import clock

DEVICE_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}"


class Loan(msgspec.Struct, frozen=True):
    """From `since` up to, but not including, `until`."""

    id: int
    device: str
    patient: str
    since: int
    until: int | None = None
    last_ts: int | None = None
    """Of the newest reading that went to the patient under this loan."""

    @property
    def end(self) -> int:
        return clock.LATEST if self.until is None else self.until

    def holds(self, ts: int) -> bool:
        return self.since <= ts < self.end


@dataclass
class Contact:
    """What one batch tells of one device. A time is 0 where it tells nothing."""

    ts: int = 0
    battery: float | None = None
    battery_ts: int = 0
    unlent_ts: int = 0
    """Of the newest reading from a time when nobody had it."""
    used: dict[int, int] = field(default_factory=dict)
    """By loan, the time of the newest reading."""
    patient: str | None = None
    """Who has it now."""
