"""Calls an outside monitor while all is well, so that it can raise the alarm when Pulseward itself is dead."""

import logging
import time
from collections.abc import Callable
from threading import Event
from urllib.parse import unquote

import urllib3

log = logging.getLogger(__name__)

BEAT_EVERY = 20.0
_TIMEOUT = 5


class Heartbeat:
    def __init__(self, call: Callable[[], str | None], is_well: Callable[[float], bool]) -> None:
        self._call, self._is_well, self._due = call, is_well, 0.0
        self.problem: str | None = None

    def run(self, stop: Event) -> None:
        while not stop.wait(0.25):
            self.beat(time.monotonic())

    def beat(self, now: float) -> None:
        if now < self._due or not self._is_well(now):
            return
        self._due, failure = now + BEAT_EVERY, self._call()
        problem = failure and f"the heartbeat was not taken ({failure}); check PULSEWARD_HEARTBEAT_URL"
        if problem and not self.problem:
            log.warning("%s.", problem)
        elif self.problem and not problem:
            log.info("The heartbeat is taken again.")
        self.problem = problem


def get(url: str) -> str | None:
    """What went wrong, in words that never hold the URL, which may be a secret."""
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote the URL.
    try:
        login = urllib3.util.parse_url(url).auth
        headers = urllib3.make_headers(basic_auth=unquote(login) if login else None)
        with urllib3.PoolManager(timeout=urllib3.Timeout(total=_TIMEOUT), retries=False) as http:
            reply = http.request("GET", url, headers=headers, redirect=False, preload_content=False)
            reply.close()
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        return type(error).__name__
    return None if 200 <= reply.status < 300 else f"HTTP {reply.status}"
