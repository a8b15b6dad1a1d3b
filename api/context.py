"""What the routes work with."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request
from sqlalchemy import Connection

from pulseward.api.lanes import Lane
from pulseward.service.parts import Parts
from pulseward.store.records import command_queue

_LONGEST_WAIT = 10.0

T = TypeVar("T")


@dataclass
class Context(Parts):
    history: Lane = field(default_factory=lambda: Lane("reads of history", 6))
    """For whatever asks the series store for some thousands of rows at most."""
    long_history: Lane = field(default_factory=lambda: Lane("long reads of history", 2))
    """For the rest. One may take 150 MB."""
    previews: Lane = field(default_factory=lambda: Lane("previews of limits", 2))
    """One may go over a million readings, and must not keep a retraction waiting."""
    reports: Lane = field(default_factory=lambda: Lane("reports", 2))
    _reads: Lane = field(default_factory=lambda: Lane("reads", 40))
    _writes: Lane = field(default_factory=lambda: Lane("changes", 16))

    async def read(self, query: Callable[[Connection], T], lane: Lane | None = None) -> T:
        """Run a query without holding up the other requests."""

        def run() -> T:
            with self.database.reading() as connection:
                return query(connection)

        return await (lane or self._reads).run(run)

    async def write(self, change: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.database.writing() as connection:
                return change(connection)

        return await self._writes.run(run)

    async def command(self, command: command_queue.Queued | Callable[[Connection], command_queue.Queued]) -> None:
        """Hand a command to the engine, and return once its effect is committed.

        Given a function, what that writes and the command that it returns go in one transaction.
        """
        ids = await self.write(lambda c: command_queue.submit(c, command(c) if callable(command) else command))
        if not await self.comes_true(lambda connection: command_queue.are_done(connection, ids)):
            raise HTTPException(503, "the request is stored, and takes effect when the engine catches up")

    async def comes_true(self, check: Callable[[Connection], bool]) -> bool:
        """Within the time that a client can be kept waiting."""
        deadline = asyncio.get_running_loop().time() + _LONGEST_WAIT
        while not await self.read(check):
            if asyncio.get_running_loop().time() > deadline:
                return False
            await asyncio.sleep(0.005)
        return True


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Ctx = Annotated[Context, Depends(_context)]
