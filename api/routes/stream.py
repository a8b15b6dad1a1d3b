"""The stream of changes to alerts, and the tickets with which a browser opens it."""

import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.alerts.alert import Change
from pulseward.api.access import Token, listener, signed_in
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.routes.alerts import Alert, shown
from pulseward.api.shapes import Time
from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.store.records import alerts, tickets, users

router = APIRouter(tags=["alerts"])

_LOOK_EVERY = 0.5
_KEEP_ALIVE = 10.0
_EVENTS_AT_ONCE = 500


class ChangedAlert(Alert):
    change: Change
    notify: bool = Field(description="Whether someone is being called to it.")


class Ticket(BaseModel):
    ticket: str
    expires_ts: Time = Field(description="Until then it opens the stream. A stream that is open outlasts it.")


class _EventStream(StreamingResponse):
    """FastAPI's own class sends its headers before the route has run, too early to fix where the stream starts."""

    media_type = "text/event-stream"


@router.post("/alerts/tickets", status_code=201, dependencies=[Depends(signed_in)])
async def issue_ticket(context: Ctx, token: Token) -> Ticket:
    """For a browser's `EventSource`, which cannot send a token: `/alerts/stream?ticket=`."""
    now = clock.now()
    ticket = await context.write(lambda connection: tickets.issue(connection, token, now))
    return Ticket(ticket=ticket, expires_ts=now + tickets.LIFETIME)


@router.get("/alerts/stream", response_class=_EventStream, responses={200: {"model": ChangedAlert}})
async def stream_alerts(
    request: Request,
    context: Ctx,
    hashed: Annotated[str, Depends(listener)],
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
    after: Annotated[int | None, Query(ge=0, lt=2**63, description="In place of the header; 0 gives all.")] = None,
) -> _EventStream:
    """Server-sent events; each `data` is an alert after a change. Without an id to resume from, it starts now."""
    newest = await context.read(alerts.last_event_id)
    start = next(given for given in (last_event_id, after, newest) if given is not None)
    note_shown(request, ())
    # An id from the future is from before the database was replaced, so nothing here has been seen.
    return _EventStream(_events(context, hashed, start if start <= newest else 0), headers={"X-Accel-Buffering": "no"})


async def _events(context: Context, hashed: str, cursor: int) -> AsyncIterator[bytes]:
    def look(connection: Connection) -> tuple[int, bytes] | None:
        """Who the token is, and what they may see, is asked afresh each time."""
        if (user := users.with_token_hash(connection, hashed)) is None:
            return None
        up_to = min(alerts.last_event_id(connection), cursor + _EVENTS_AT_ONCE)
        happened = alerts.events_between(connection, user, cursor, up_to) if up_to > cursor else []
        changed = shown(
            connection, [alerts.Listed(0, each.event.alert, each.patient_name, each.bed) for each in happened]
        )
        return up_to, b"".join(_frame(each, fields) for each, fields in zip(happened, changed, strict=True))

    # With an id from the start, a client that drops before its first event still misses none.
    yield format_sse_event(id=str(cursor), retry=1000)
    spoke = time.monotonic()
    while not context.bell.closed:
        rung = context.bell.rung
        try:
            seen = await context.read(look)
        except Unavailable:
            return
        if seen is None:
            return
        is_all, (cursor, frames) = seen[0] - cursor < _EVENTS_AT_ONCE, seen
        if frames or time.monotonic() - spoke > _KEEP_ALIVE:
            yield frames or KEEPALIVE_COMMENT
            spoke = time.monotonic()
        if is_all:
            await context.bell.wait(rung, _LOOK_EVERY)


def _frame(happened: alerts.Happened, fields: dict[str, Any]) -> bytes:
    changed = ChangedAlert.model_validate(fields | {"change": happened.event.change, "notify": happened.event.notify})
    return format_sse_event(id=str(happened.id), data_str=changed.model_dump_json())
