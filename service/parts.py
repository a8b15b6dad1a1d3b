"""What a running service shows of itself to the HTTP app that it serves."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry

from pulseward.ingest.mqtt.logins import BrokerLogins
from pulseward.models.cad.model import RiskModel
from pulseward.models.forecast.model import ForecastModel
from pulseward.store.database import Database
from pulseward.store.series.interface import Series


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
class Parts:
    database: Database
    series: Series
    registry: CollectorRegistry
    blockers: Callable[[], list[str]]
    """Why readings are not being taken in at the moment."""
    troubles: Callable[[], list[str]]
    """What is wrong besides, while readings are still examined."""
    cad_model: Callable[[], RiskModel]
    forecast_model: ForecastModel
    public_url: str
    refresh_call_list: Callable[[], None]
    """To be called when destinations or teams have changed."""
    broker_logins: Callable[[], AbstractContextManager[BrokerLogins | None]] = nullcontext
    bell: Bell = field(default_factory=Bell)
