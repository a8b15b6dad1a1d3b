"""Small named facts, such as how far the log has been sent."""

from typing import Any

from sqlalchemy import Connection, select, update

from pulseward.store.database import upsert
from pulseward.store.tables import counters, key_values


def get(connection: Connection, name: str, default: Any) -> Any:
    value = connection.scalar(select(key_values.c.value).where(key_values.c.name == name))
    return default if value is None else value


def put(connection: Connection, name: str, value: object) -> None:
    upsert(connection, key_values, [{"name": name, "value": value}])


def hold(connection: Connection, name: str) -> None:
    """Nobody else changes it until the transaction ends."""
    connection.execute(select(key_values.c.name).where(key_values.c.name == name).with_for_update())


def count(connection: Connection, name: str) -> int:
    return connection.scalar(select(counters.c.count).where(counters.c.name == name)) or 0


def count_on(connection: Connection, name: str, more: int) -> int:
    """The counter stays locked until the transaction ends, so its numbers are given out in commit order."""
    raised = update(counters).where(counters.c.name == name).values(count=counters.c.count + more)
    return int(connection.execute(raised.returning(counters.c.count)).scalar_one())


def starting(connection: Connection, prefix: str) -> list[Any]:
    return list(
        connection.scalars(
            select(key_values.c.value).where(key_values.c.name.startswith(prefix)).order_by(key_values.c.name)
        )
    )
