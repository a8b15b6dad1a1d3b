"""Writes each change, and each read of patient data, to the audit trail before it is answered."""

from collections.abc import Iterable
from typing import Any

import msgspec
from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pulseward.api.audit_queue import AuditQueue
from pulseward.api.context import Context
from pulseward.core import clock
from pulseward.store.records import audit

_SAME_READ = 5 * clock.MINUTE
"""A client that polls is reading the same thing, and is noted once in this time."""
_LONGEST_DETAIL = 2000
_BODY_KEPT_OUT = ("/destinations", "/risk", "/readings", "/ecg", "/patients/import")
"""Their bodies hold secrets, readings, or the details of many patients, which erasing one could not take out."""


def note_shown(request: Request, patients: Iterable[str | None]) -> None:
    """For a route that lists patients' data."""
    request.state.shown = set(filter(None, patients))


class Auditing:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._queue = app, AuditQueue(context)
        self._noted: set[tuple[object, ...]] = set()
        self._period = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()

        async def receive_and_keep() -> Message:
            message = await receive()
            body.extend(message.get("body", b"")[: _LONGEST_DETAIL - len(body)])
            return message

        async def note_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and "user" in scope.get("state", ()):
                await self._note(scope, message["status"], bytes(body))
            await send(message)

        await self._app(scope, receive_and_keep, note_and_send)

    async def _note(self, scope: Scope, status: int, body: bytes) -> None:
        state: dict[str, Any] = scope["state"]
        now, action, detail = clock.now(), f"{scope['method']} {scope['path']!a:.200}".replace("'", ""), None
        action += "?dry_run=true" * state.get("dry_run", False)
        route = scope["route"].path  # With no id filled in, since a patient may be called `risk`.
        if scope["method"] != "GET" and not route.endswith("/risk"):
            if body and not any(part in route for part in _BODY_KEPT_OUT):
                detail = body.decode(errors="backslashreplace").replace("\0", "")
            elif state.get("shown"):
                detail = msgspec.json.encode(sorted(state["shown"])).decode()
        elif "patient" in state or "shown" in state or status == 403:
            if self._period != now // _SAME_READ:
                self._period, self._noted = now // _SAME_READ, set()
            reads = {(state["user"], action, status, patient) for patient in state.get("shown") or [None]} - self._noted
            if not reads:
                return
            self._noted |= reads
            detail = msgspec.json.encode(sorted(read[3] for read in reads)).decode() if state.get("shown") else None
        else:
            return
        await self._queue.put(audit.Entry(now, state["user"], action, state.get("patient"), status, detail))
