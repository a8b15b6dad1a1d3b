"""Who is on call for a team, and when nobody is."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from pulseward.alerts.week import Hours


class Shift(NamedTuple):
    user: str | None
    """None once the user is removed."""
    since: int
    until: int


class Weekly(NamedTuple):
    user: str | None
    hours: Hours


class Duty(NamedTuple):
    """A stretch in which the same people are on call. With none, it is a hole."""

    since: int
    until: int
    on_call: frozenset[str]
    absent: frozenset[str | None]
    """Those whom the rota names, but who could not answer."""
    is_cover: bool


class Rota(NamedTuple):
    shifts: Sequence[Shift] = ()
    """Cover: while one lasts, the weekly pattern does not count."""
    weekly: Sequence[Weekly] = ()
    timezone: str | None = None
    """Of the weekly pattern; None for the site's."""

    def duties(self, site_timezone: str, able: Collection[str], since: int, until: int) -> list[Duty]:
        """They fill the time from `since` up to `until`. `able` are the users who can answer a page."""
        usual = [
            Shift(user, *period)
            for user, hours in self.weekly
            for period in hours.periods(self.timezone or site_timezone, since, until)
        ]
        covering, working = Counter[str | None](), Counter[str | None]()
        turns: dict[int, list[tuple[Counter[str | None], str | None, int]]] = defaultdict(list)
        for present, shifts in ((covering, self.shifts), (working, usual)):
            for shift in shifts:
                if shift.since < until and shift.until > since:
                    turns[max(shift.since, since)].append((present, shift.user, 1))
                    turns[min(shift.until, until)].append((present, shift.user, -1))
        duties: list[Duty] = []
        for begins, ends in pairwise(sorted({since, until, *turns})):
            for present, user, step in turns[begins]:
                present[user] += step
            named = frozenset(+covering or +working)
            on_call = frozenset(user for user in named if user is not None and user in able)
            staffing = on_call, named - on_call, bool(+covering)
            goes_on = duties and duties[-1][2:] == staffing
            duties.append(Duty(duties.pop().since if goes_on else begins, ends, *staffing))
        return duties
