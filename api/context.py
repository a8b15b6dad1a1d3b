"""What the routes work with."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request
from prometheus_client import CollectorRegistry
from sqlalchemy import Connection

from pulseward.api.lanes import Lane
from pulseward.models.cad.model import RiskModel
from pulseward.models.forecast.model import ForecastModel
from pulseward.store import commands
from pulseward.store.database import Database
from pulseward.store.series import Series

_PATIENCE = 10.0

T = TypeVar("T")


class Bell:
    """Wakes the event streams. They also look by themselves, so an engine on another machine need not ring."""

    def __init__(self) -> None:
        self.closed = False
        self.rung = asyncio.Event()
        """Take this before looking for events, and wait on it after, so that no ring falls between the two."""
        self._loop: asyncio.AbstractEventLoop | None = None

    def ring(self) -> None:
        """From any thread."""
        if self._loop:
            with suppress(RuntimeError):  # The server has shut down.
                self._loop.call_soon_threadsafe(self._wake)

    def close(self) -> None:
        self.closed = True
        self.ring()

    async def wait(self, rung: asyncio.Event, seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            await asyncio.wait_for(rung.wait(), seconds)

    def _wake(self) -> None:
        rung, self.rung = self.rung, asyncio.Event()
        rung.set()


@dataclass
class Context:
    database: Database
    series: Series
    registry: CollectorRegistry
    blockers: Callable[[], list[str]]
    """Why readings are not being taken in at the moment."""
    troubles: Callable[[], list[str]]
    """What is wrong besides, while readings are still judged."""
    cad_model: Callable[[], RiskModel]
    forecast_model: ForecastModel
    public_url: str
    bell: Bell = field(default_factory=Bell)
    history: Lane = field(default_factory=lambda: Lane("reads of history", 6))
    """For whatever asks the series store for some thousands of rows at most."""
    long_history: Lane = field(default_factory=lambda: Lane("long reads of history", 2))
    """For the rest. One may take 150 MB."""
    _reads: Lane = field(default_factory=lambda: Lane("reads", 40))
    _writes: Lane = field(default_factory=lambda: Lane("changes", 16))

    async def read(self, query: Callable[[Connection], T]) -> T:
        """Run a query without holding up the other requests."""

        def run() -> T:
            with self.database.reading() as connection:
                return query(connection)

        return await self._reads.run(run)

    async def write(self, change: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.database.writing() as connection:
                return change(connection)

        return await self._writes.run(run)

    async def command(self, command: commands.Command | Callable[[Connection], commands.Command]) -> None:
        """Hand a command to the engine, and return once its effect is committed.

        Given a function, what that writes and the command that it returns go in one transaction.
        """
        ids = await self.write(lambda c: commands.submit(c, command(c) if callable(command) else command))
        if not await self.comes_true(lambda connection: commands.are_done(connection, ids)):
            raise HTTPException(503, "the request is stored, and takes effect when the engine catches up")

    async def comes_true(self, check: Callable[[Connection], bool]) -> bool:
        """Within the time that a client can be kept waiting."""
        deadline = asyncio.get_running_loop().time() + _PATIENCE
        while not await self.read(check):
            if asyncio.get_running_loop().time() > deadline:
                return False
            await asyncio.sleep(0.005)
        return True


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Ctx = Annotated[Context, Depends(_context)]
