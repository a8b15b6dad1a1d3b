"""Has a change of who is paged reach the watchdog's memory before it is answered, as the database may fail next."""

from collections.abc import Callable

from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ROUTES = ("/api/v1/destinations", "/api/v1/users", "/api/v1/teams")


class RefreshingRecipients:
    def __init__(self, app: ASGIApp, refresh: Callable[[], None]) -> None:
        self._app, self._refresh = app, refresh

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def refresh_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 300:
                await run_in_threadpool(self._refresh)
            await send(message)

        changes = scope.get("method", "GET") != "GET" and scope["path"].startswith(_ROUTES)
        await self._app(scope, receive, refresh_and_send if changes else send)
