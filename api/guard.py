"""What holds for every request and response, whichever the route."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2**20
_LARGER_BODIES = {("POST", "/api/v1/patients/import"): 8 * 2**20}
"""These routes read their body only once they know who sends it."""
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, limit = 0, _LARGER_BODIES.get((scope.get("method", ""), scope.get("path", "")), MAX_BODY)

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise HTTPException(413, f"the body is over the limit of {limit // 2**20} MiB")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cache-Control"] = "no-store" if scope["path"].startswith("/api/") else "no-cache"
                if scope["path"] == "/":
                    headers["Content-Security-Policy"] = _PAGE_POLICY
            await send(message)

        await self._app(scope, receive_within_limit, send_with_headers)
