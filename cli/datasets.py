"""Commands that fetch public data."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Fetch public data sets.", no_args_is_help=True)


@app.command()
def download(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put the files.")] = Path("pulseward-data/heart"),
    mirror: Annotated[
        str | None, typer.Option("--from", metavar="URL", help="A mirror of the files' folder in the UCI archive.")
    ] = None,
) -> None:
    """Download the four UCI heart-disease files and check their hashes."""
    from pulseward.files import datasets

    for path, fetched in datasets.download(out, datasets.UCI_URL if mirror is None else mirror):
        print(f"{path}: {'downloaded' if fetched else 'already there'}")
