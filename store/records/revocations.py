"""When access was last taken from each user and device, so that restoring a backup does not give it back."""

import re
from typing import Literal

from sqlalchemy import Connection, or_, select

from pulseward.core import clock
from pulseward.store.records import key_values
from pulseward.store.tables import audit

Holder = Literal["user", "device"]

_AUDITED = {
    "user": r"user (?:revoke|remove|token) (.+)|DELETE /api/v1/users/([^/]+)(?:/token)?|POST /api/v1/users/(.+)/token",
    "device": r"device revoke (.+)",
}


def note(connection: Connection, holder: Holder, name: str, ts: int | None = None) -> None:
    key_values.put(connection, f"revoked.{holder}.{name}", [name, ts or clock.now()])


def times(connection: Connection, holder: Holder, names: list[str]) -> dict[str, int]:
    """For all whose token was ever revoked or replaced. `names` are those that an audited path may stand for."""
    # The first release noted it only in the audit trail, which escapes a path, and which a site may trim.
    spelled = {ascii(name).replace("'", "").strip('"'): name for name in names} | {name: name for name in names}
    found = key_values.starting(connection, f"revoked.{holder}.")
    about = audit.c.action.startswith(f"{holder} ") | audit.c.action.contains("/api/v1/users/")
    succeeded = or_(audit.c.status.is_(None), audit.c.status < 300)
    for ts, action in connection.execute(select(audit.c.ts, audit.c.action).where(about, succeeded)):
        if match := re.fullmatch(_AUDITED[holder], action.replace('"', "")):
            name = next(filter(None, match.groups()))
            found.append([spelled.get(name, name), ts])
    return dict(sorted(found, key=lambda pair: pair[1]))
