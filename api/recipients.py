"""Has a change of who is paged take effect before it is answered.

Calls that are under way go to those who are new. And the watchdog learns of it, as the database may fail next.
"""

from contextlib import suppress

from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pulseward.api.context import Context
from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.store.records import outbox

_ROUTES = ("/api/v1/destinations", "/api/v1/users", "/api/v1/teams")


class RefreshingRecipients:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._context = app, context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def refresh_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 300:
                await run_in_threadpool(self._context.refresh_call_list)
                with suppress(Unavailable):  # The change itself is stored, and the call's next repeat follows it.
                    await self._context.write(lambda connection: outbox.readdress(connection, clock.now()))
            await send(message)

        changes = scope.get("method", "GET") != "GET" and scope["path"].startswith(_ROUTES)
        await self._app(scope, receive, refresh_and_send if changes else send)
