"""Listens for HTTP, and serves an app on a thread."""

import errno
import socket
import ssl
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from pulseward.core.errors import UserError
from pulseward.core.settings import Settings
from pulseward.service.parts import Bell
from pulseward.service.worker import on_thread


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            remedy = "stop what uses it, or choose another with PULSEWARD_HTTP_PORT (for the demo, --port)"
            raise UserError(f"port {port} is in use; {remedy}") from None
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"cannot listen on {host}:{port} ({cause}); check PULSEWARD_HTTP_HOST and _PORT") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(app: ASGIApp, bell: Bell, listener: socket.socket, settings: Settings) -> Iterator[Future[None]]:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # Paths hold patient ids.
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise UserError(f"cannot use PULSEWARD_TLS_CERTIFICATE and _KEY ({error.strerror}); give a PEM pair") from None
    server = uvicorn.Server(config)
    with on_thread(lambda _: server.run([listener])) as thread:
        try:
            yield thread
        finally:
            bell.close()
            server.should_exit = True
