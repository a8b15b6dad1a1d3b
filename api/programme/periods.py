"""The period that a summary or a report is about."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Query

from pulseward.api.routes.rhythm import checked_period
from pulseward.api.shapes import Instant
from pulseward.core import clock

_USUAL, _LONGEST = 30 * clock.DAY, 367 * clock.DAY


class _Period(NamedTuple):
    start: int
    end: int


async def _period(
    start: Annotated[Instant | None, Query(alias="from", description="Default: 30 days before `to`.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="Included. Default, and at the latest: now.")] = None,
) -> _Period:
    now = clock.now()
    first, last = checked_period(start or min(end or now, now) - _USUAL, end or max(start or now, now), clock.LATEST)
    return _Period(*checked_period(min(first, now), min(last, now), _LONGEST))


Period = Annotated[_Period, Depends(_period)]
