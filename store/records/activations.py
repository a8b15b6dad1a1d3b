"""Which trained model serves `cad_risk`, and which did before it. With none, the shipped model does."""

from sqlalchemy import Connection

from pulseward.core.errors import UserError
from pulseward.store.records import key_values


def history(connection: Connection) -> list[str]:
    return list(key_values.get(connection, "cad_activations", []))


def activate(connection: Connection, version: str) -> None:
    if (versions := history(connection))[-1:] != [version]:
        key_values.put(connection, "cad_activations", [*versions, version])


def roll_back(connection: Connection) -> None:
    if not (versions := history(connection)):
        raise UserError("no model has been activated, so there is nothing to roll back")
    key_values.put(connection, "cad_activations", versions[:-1])
