"""A broker for the demo, on loopback. It forgets what is not acknowledged, so it is not fit for real patients."""

import asyncio
import logging
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from amqtt.broker import Broker


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its URL: the usual port if that is free, else another."""
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="amqtt")
    address = f"127.0.0.1:{_free_port(1883)}"

    async def start() -> Broker:
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        broker = Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": plugins})
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # amqtt leaves tasks behind whenever a client drops.
    Thread(target=loop.run_forever, daemon=True).start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"mqtt://{address}"
    finally:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(1)
        loop.call_soon_threadsafe(loop.stop)


def _free_port(preferred: int) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])
