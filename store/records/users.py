"""Users and their tokens. Only a token's hash is stored."""

import re
import secrets
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from pulseward.core.errors import Conflict, NotFound, UserError, quoted
from pulseward.core.roles import Role
from pulseward.store.programme import rotas
from pulseward.store.records import revocations
from pulseward.store.tables import destinations, grants, members, users

NAME = r"\w[\w .@'+-]{0,63}"
_WITH_TOKEN = select(users.c.name, users.c.role).where(users.c.token_hash == bindparam("hash"))


class User(NamedTuple):
    name: str
    role: Role


def add(connection: Connection, name: str, role: Role) -> str:
    """Returns the new user's token, which cannot be had again."""
    if not re.fullmatch(NAME, name):
        raise UserError(f"user name {quoted(name)} must be 1 to 64 letters, digits, spaces or . @ ' + _ -")
    if connection.scalar(select(users.c.name).where(users.c.name == name)):
        raise Conflict(f"user {quoted(name)} exists; choose another name, or give them a new token")
    token = _new_token()
    connection.execute(insert(users).values(name=name, role=role, token_hash=token_hash(token)))
    return token


def get(connection: Connection, name: str) -> User:
    role = connection.scalar(select(users.c.role).where(users.c.name == name))
    if role is None:
        raise NotFound(f"there is no user {quoted(name)}; `pulseward user list` shows them")
    return User(name, Role(role))


def has_token(connection: Connection, name: str) -> bool:
    return connection.scalar(select(users.c.token_hash).where(users.c.name == name)) is not None


def renew_token(connection: Connection, name: str) -> str:
    """The token before it stops working."""
    token = _new_token()
    _change(connection, name, token_hash=token_hash(token))
    revocations.note(connection, "user", name)
    return token


def revoke_token(connection: Connection, name: str) -> None:
    _change(connection, name, token_hash=None)
    revocations.note(connection, "user", name)


def set_role(connection: Connection, name: str, role: Role) -> None:
    _change(connection, name, role=role)


def remove(connection: Connection, name: str) -> None:
    """With all that was theirs, so that a later user of this name inherits nothing."""
    revoke_token(connection, name)
    rotas.vacate(connection, name)
    for column in (members.c.user, grants.c.user, destinations.c.user, users.c.name):
        connection.execute(delete(column.table).where(column == name))


def everyone(connection: Connection) -> list[User]:
    return [User(row.name, Role(row.role)) for row in connection.execute(select(users).order_by(users.c.name))]


def with_token(connection: Connection, token: str) -> User | None:
    return with_token_hash(connection, token_hash(token))


def with_token_hash(connection: Connection, hashed: str) -> User | None:
    row = connection.execute(_WITH_TOKEN, {"hash": hashed}).first()
    return User(row.name, Role(row.role)) if row else None


def _new_token() -> str:
    return "pw_" + secrets.token_urlsafe(32)


def _change(connection: Connection, name: str, **values: object) -> None:
    get(connection, name)
    connection.execute(update(users).where(users.c.name == name).values(values))


def token_hash(token: str) -> str:
    """A token is 256 random bits, so it needs neither salt nor a slow hash."""
    return sha256(token.encode()).hexdigest()
