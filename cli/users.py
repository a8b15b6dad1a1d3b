"""Commands that manage users. They work on the service's database, whether or not it is running."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from pulseward.core.roles import Role

if TYPE_CHECKING:
    from sqlalchemy import Connection

app = typer.Typer(help="Manage users and their tokens.", no_args_is_help=True)


@contextmanager
def transaction(action: str | None = None) -> Iterator["Connection"]:
    """`action` is what the audit trail says of a change."""
    from pulseward.core import clock
    from pulseward.core.settings import Settings
    from pulseward.store.opening import open_records
    from pulseward.store.records import audit

    with closing(open_records(Settings.from_environment())) as database, database.writing() as connection:
        yield connection
        if action:
            audit.record(connection, audit.Entry(clock.now(), "(command line)", action))


@app.command()
def add(name: str, role: Annotated[Role, typer.Option(case_sensitive=False)]) -> None:
    """Add a user and print their token, which cannot be shown again."""
    from pulseward.store.records import users

    with transaction(f"user add {name} --role {role}") as connection:
        token = users.add(connection, name, role)
    print(token)


@app.command()
def remove(name: str) -> None:
    """Remove a user. Their token stops working at once."""
    from pulseward.store.records import users

    with transaction(f"user remove {name}") as connection:
        users.remove(connection, name)


@app.command()
def token(name: str) -> None:
    """Print a new token for a user. The one before stops working at once."""
    from pulseward.store.records import users

    with transaction(f"user token {name}") as connection:
        renewed = users.renew_token(connection, name)
    print(renewed)


@app.command()
def revoke(name: str) -> None:
    """Revoke a user's token, which also ends their open streams."""
    from pulseward.store.records import users

    with transaction(f"user revoke {name}") as connection:
        users.revoke_token(connection, name)


@app.command("list")
def list_users() -> None:
    """Show each user and their role."""
    from pulseward.store.records import users

    with transaction() as connection:
        for user in users.everyone(connection):
            print(f"{user.name}\t{user.role}")
