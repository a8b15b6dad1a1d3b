"""Crashes in process, wherever the service touches the world: SQL, the series store, the broker and a pager."""

from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import cycle, islice

import sqlalchemy as sql

from pulseward.core.errors import Unavailable
from pulseward.store.database import Database
from pulseward.store.series.sqlite import SqliteSeries

_TRANSACTION = "before the transaction", "inside the transaction", "after the transaction"
_STORING = "before the store's write", "inside the store's write", "after the store's write"
_MOMENTS = {
    # Three times, since all that the engine has done hangs on this one transaction.
    "commit": (*_TRANSACTION, "before the acknowledgement") * 3,
    "snapshot": _TRANSACTION,
    "series sender": (*_STORING, *_TRANSACTION),
    "resender": (*_STORING, *_TRANSACTION),
    "page sender": (*_TRANSACTION, "after the page"),
    "recalling": ("inside the transaction",),
    "recovery": (*_TRANSACTION, "in a query"),
}
CRASHES = [(part, moment) for part, moments in _MOMENTS.items() for moment in moments]
OUTAGES = [
    *((part, "the disk is full") for part in ("commit", "snapshot", "series sender", "resender", "page sender")),
    ("series sender", "the store fails"),
    ("broker", "the last minute comes again"),
]


class Crash(BaseException):
    """Not an `Exception`, so that the product cannot handle it."""


class Fate:
    """Each fault is due from some second, and falls at one of the next chances that its part gives it."""

    def __init__(self, random, crashes, seconds):
        self._random, self._due, self.fallen = random, defaultdict(list), Counter()
        self.second, self.part, self.is_dead = 0, None, False
        outages = islice(cycle(OUTAGES), crashes * len(OUTAGES) // len(CRASHES))
        for kind in (*islice(cycle(CRASHES), crashes), *outages):
            self._due[kind].append(random.choice(seconds))
        for due in self._due.values():
            due.sort()

    def awaits(self, part):
        return any(due and due[0] <= self.second for (own, _), due in self._due.items() if own == part)

    def strikes(self, part, moment, chance=0.6):
        due = self._due[part, moment]
        if not (due and due[0] <= self.second and self._random.random() < chance):
            return False
        due.pop(0)
        self.fallen[part, moment] += 1
        return True

    def reach(self, moment, chance=0.6):
        """A dead process does nothing more, not even in a `finally`."""
        if self.is_dead or self.strikes(self.part, moment, chance):
            self.is_dead = True
            raise Crash


class MortalDatabase(Database):
    def __init__(self, url, fate):
        super().__init__(url)
        self._fate, self._is_writing, self.on_commit = fate, False, lambda: None
        sql.event.listen(self._engine, "after_cursor_execute", self._after_statement)

    @contextmanager
    def writing(self):
        self._fate.reach("before the transaction")
        with super().writing() as connection:
            self._is_writing = True
            try:
                yield connection
            finally:
                self._is_writing = False
            self._fate.reach("inside the transaction", 0.3)
            if self._fate.strikes(self._fate.part, "the disk is full"):
                raise Unavailable("the disk is full")
        self.on_commit()
        self._fate.reach("after the transaction")

    def _after_statement(self, _connection, cursor, *_):
        try:
            self._fate.reach("inside the transaction" if self._is_writing else "in a query", 0.1)
        except Crash:
            cursor.close()  # Or its locks would outlive the process that it stands for.
            raise


class MortalSeries(SqliteSeries):
    """Like InfluxDB, it may keep a part of a write."""

    def __init__(self, path, fate):
        super().__init__(path)
        self._fate = fate

    def write(self, batches):
        fate = self._fate
        fate.reach("before the store's write")
        super().write(batches[:1])
        fate.reach("inside the store's write")
        # The resender has work only after a failure.
        if fate.strikes(fate.part, "the store fails") or (fate.part == "series sender" and fate.awaits("resender")):
            raise Unavailable("the store fails")
        super().write(batches[1:])
        fate.reach("after the store's write")

    def delete(self, *what):
        super().delete(*what)
        self._fate.reach("inside the store's write")
