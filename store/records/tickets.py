"""Short-lived stand-ins for a token, fit to appear in a URL. Only a ticket's hash is stored."""

import secrets

from sqlalchemy import Connection, delete, insert, select

from pulseward.core.clock import MINUTE
from pulseward.store.records.users import token_hash
from pulseward.store.tables import tickets

LIFETIME = MINUTE


def issue(connection: Connection, token: str, now: int) -> str:
    connection.execute(delete(tickets).where(tickets.c.until <= now))
    ticket = "pwt_" + secrets.token_urlsafe(32)
    row = {"ticket_hash": token_hash(ticket), "token_hash": token_hash(token), "until": now + LIFETIME}
    connection.execute(insert(tickets), row)
    return ticket


def stands_for(connection: Connection, ticket: str, now: int) -> str | None:
    """The hash of the token, so that revoking that also ends what the ticket opened."""
    valid = tickets.c.ticket_hash == token_hash(ticket), tickets.c.until > now
    hashed: str | None = connection.scalar(select(tickets.c.token_hash).where(*valid))
    return hashed
