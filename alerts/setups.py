"""How each patient is monitored, as columns for the rules."""

from collections.abc import Mapping

import numpy as np

from pulseward.alerts.limits import COLUMNS, Limit, as_row
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.core.clock import SECOND
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.profiles import Profile
from pulseward.core.states import States
from pulseward.core.vitals import NAMES

# Zeros stand for the site's default, so `other_profile` is whichever that is not.
_SETUP = [
    *[("limits", "i8"), ("away_until", "i8"), ("dry_weight", "f8")],
    *[(name, "?") for name in ("other_profile", "scale_2", "discharged", "known_af", "followed")],
]
UNDECLARED, NOT_EXPECTED = 0, -1


def is_followed(monitoring: Monitoring, policy: Policy) -> bool:
    """Whether the worklist is for this patient."""
    return policy.profile_of(monitoring) is Profile.HOME or bool(monitoring.dry_weight or monitoring.expect)


class Setups:
    def __init__(self, states: States, policy: Policy) -> None:
        self._states = states
        self._table = states.table("monitoring", _SETUP)
        self.expected = states.table("expected", [("every", "f4")], NAMES)
        self.monitoring: dict[str, Monitoring] = {}
        self.set_policy(policy)

    def set_policy(self, policy: Policy, everyone: Mapping[str, Monitoring] | None = None) -> None:
        self._policy = policy
        self._sets: dict[tuple[tuple[Limit, ...], Profile], int] = {}
        self.limits: Records = np.empty((0, len(policy.limits_of(Monitoring()))), COLUMNS)
        """A row for each set of limits. Patients whose limits are alike share one."""
        self._set_of(Monitoring())
        self._table.rows[:] = 0
        for patient, monitoring in dict(self.monitoring if everyone is None else everyone).items():
            self.set_up(patient, monitoring)

    def set_up(self, patient: str, monitoring: Monitoring) -> None:
        slot, other = self._states.slot(patient), self._policy.profile_of(monitoring) != self._policy.default_profile
        self.monitoring[patient] = monitoring
        flags = other, monitoring.news2_scale == 2, monitoring.discharged_ts is not None, monitoring.known_af
        figures = self._set_of(monitoring), monitoring.away_until or 0, monitoring.dry_weight or 0
        self._table.rows[slot] = *figures, *flags, is_followed(monitoring, self._policy)
        declared = {name: seconds * SECOND or NOT_EXPECTED for name, seconds in monitoring.expect.items()}
        self.expected.rows["every"][slot] = [declared.get(name, UNDECLARED) for name in NAMES]

    def at_home(self, slots: Ints) -> Flags:
        return np.asarray(self._table.rows["other_profile"][slots] ^ (self._policy.default_profile is Profile.HOME))

    def followed(self, slots: Ints) -> Flags:
        return np.asarray(self.at_home(slots) | self._table.rows["followed"][slots])

    def dry_weights(self, slots: Ints) -> Floats:
        return self._table.rows["dry_weight"][slots]

    def away_until(self, slots: Ints) -> Ints:
        return self._table.rows["away_until"][slots]

    def on_scale_2(self, slots: Ints) -> Flags:
        return self._table.rows["scale_2"][slots]

    def has_known_af(self, slots: Ints) -> Flags:
        return self._table.rows["known_af"][slots]

    def limit_sets(self, slots: Ints) -> Ints:
        return self._table.rows["limits"][slots]

    def discharged(self, slots: Ints) -> Flags:
        return self._table.rows["discharged"][slots]

    def discharged_ts(self, patient: str) -> int | None:
        return self.monitoring[patient].discharged_ts if patient in self.monitoring else None

    def _set_of(self, monitoring: Monitoring) -> int:
        limits, profile = key = self._policy.limits_of(monitoring), self._policy.profile_of(monitoring)
        if key not in self._sets:
            self._sets[key] = len(self.limits)
            self.limits = np.vstack([self.limits, np.array([[as_row(limit, profile) for limit in limits]], COLUMNS)])
        return self._sets[key]
