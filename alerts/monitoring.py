"""How each patient is monitored: their profile, their own limits, and whether they are discharged."""

from collections.abc import Mapping

import msgspec

from pulseward.alerts.limits import Limit, changed_limits
from pulseward.alerts.week import WorkingHours
from pulseward.core.clock import MINUTE
from pulseward.core.profiles import Profile


class Monitoring(msgspec.Struct, frozen=True):
    profile: Profile | None = None
    """None for the site's default."""
    limits: dict[str, float] = {}
    """Thresholds by name. The others stay as the profile has them."""
    news2_scale: int = 1
    discharged_ts: int | None = None
    expect: dict[str, float] = {}
    """Every how many seconds a vital is due, where someone has said so; 0 if it is not due at all."""
    known_af: bool = False
    dry_weight: float | None = None
    away_until: int | None = None


class Policy(msgspec.Struct, frozen=True):
    """What a site decides for all its patients."""

    default_profile: Profile = Profile.WARD
    limits: dict[Profile, dict[str, float]] = {}
    escalate_after_minutes: float = 5
    remind_after_minutes: float = 30
    timezone: str = "UTC"
    working_hours: dict[str, WorkingHours] = {}
    """By team."""

    @property
    def escalate_after(self) -> int:
        return round(self.escalate_after_minutes * MINUTE)

    @property
    def remind_after(self) -> int:
        return round(self.remind_after_minutes * MINUTE)

    def profile_of(self, monitoring: Monitoring) -> Profile:
        return monitoring.profile or self.default_profile

    def closed_until(self, monitoring: Monitoring, team: str | None, now: int) -> int | None:
        """The time for which a patient's medium alerts wait, if they are at home and their team is not at work."""
        hours = self.working_hours.get(team) if team and self.profile_of(monitoring) is Profile.HOME else None
        return hours.closed_until(self.timezone, now) if hours else None

    def limits_of(self, monitoring: Monitoring) -> tuple[Limit, ...]:
        site: Mapping[str, float] = self.limits.get(self.profile_of(monitoring), {})
        return changed_limits(site, monitoring.limits, monitoring.news2_scale)
