"""The forms that all routes share: times, text and listings."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, StringConstraints, WithJsonSchema

from pulseward.core import clock
from pulseward.core.errors import Refused
from pulseward.core.vitals import MEASURED

_PRINTABLE = r"^[^\x00-\x08\x0b-\x1f]*$"


def _instant(sent: object) -> int:
    # In a query, a plus sign that was not escaped reaches us as a space.
    sent = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", sent) if isinstance(sent, str) else sent
    try:
        return clock.parse_ts(sent)
    except Refused as refused:
        raise ValueError(str(refused).removeprefix("ts ")) from None


def _seconds(sent: object) -> float:
    if (length := clock.parse_duration(str(sent))) is None or (length < clock.SECOND and sent not in (0, "0")):
        raise ValueError("give 0, or a length from a second to a year, such as 30s, 5m, 1h or 1d")
    return length / clock.SECOND


def _measured(name: str) -> str:
    if name not in MEASURED:
        raise ValueError(f"give one of {', '.join(MEASURED)}")
    return name


Interval = Annotated[float, BeforeValidator(_seconds), WithJsonSchema({"type": ["string", "number"]})]
Measurement = Annotated[str, BeforeValidator(_measured)]
Time = Annotated[int, PlainSerializer(clock.iso), WithJsonSchema({"type": "string", "format": "date-time"})]
Instant = Annotated[
    int,
    BeforeValidator(_instant),
    WithJsonSchema(
        {"type": ["string", "number"], "description": "Unix milliseconds or seconds, or ISO 8601 with a zone."}
    ),
]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=120, pattern=r"^[^\x00-\x1f]*$")]
Name = Annotated[Line, StringConstraints(min_length=1)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=_PRINTABLE)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Position = Annotated[int | None, Query(ge=0, lt=2**63, description="`next` from the listing before.")]

Item = TypeVar("Item")
Row = TypeVar("Row")


class Body(BaseModel):
    """A mistyped key is an error, and not a change that silently did not happen."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None
    """Pass it as `cursor` for the next listing; null on the last."""


def listing_of(rows: Sequence[tuple[object, Row]], limit: int, show: Callable[[Row], Item]) -> Listing[Item]:
    """From up to `limit + 1` rows, each with its cursor."""
    more = len(rows) > limit
    return Listing(items=[show(row) for _, row in rows[:limit]], next=str(rows[limit - 1][0]) if more else None)
