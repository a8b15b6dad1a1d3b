"""Threads for blocking work, set apart by what it waits for, so that one stuck store holds up only its own requests."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from pulseward.core.errors import Unavailable

T = TypeVar("T")

_LONGEST_WAIT = 30.0


class Lane:
    def __init__(self, work: str, width: int) -> None:
        self._work = work
        # The semaphore's wait can be given up. The limiter only keeps these threads out of the shared count.
        self._places, self._threads = asyncio.Semaphore(width), CapacityLimiter(width)

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        try:
            async with asyncio.timeout(_LONGEST_WAIT):
                await self._places.acquire()
        except TimeoutError:
            raise Unavailable(f"too many {self._work} are waiting; try again, and see `/healthz`") from None
        try:
            return await to_thread.run_sync(work, *arguments, limiter=self._threads)
        finally:
            self._places.release()
