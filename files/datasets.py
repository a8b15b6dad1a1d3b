"""Fetching the four UCI heart-disease files, which are not ours to ship."""

import hashlib
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from pulseward.core.errors import UserError, quoted

UCI_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/"
UCI_SHA256 = {
    "processed.cleveland.data": "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
    "processed.hungarian.data": "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796",
    "processed.switzerland.data": "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314",
    "processed.va.data": "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f",
}
_MOST_BYTES = 1_000_000
_TIMEOUT_SECONDS = 30
_ELSEWHERE = "try again later, or name a mirror with --from"


class Download(NamedTuple):
    path: Path
    fetched: bool
    """False if the file was there already, and right."""


def download(folder: Path, base_url: str, hashes: Mapping[str, str] = UCI_SHA256) -> Iterator[Download]:
    """Bring each file into `folder`, yielding as it is done. A file appears only whole and with the right hash."""
    if not base_url.lower().startswith(("http://", "https://")):
        raise UserError(f"--from is {quoted(base_url)}; give the http:// or https:// address of the files' folder")
    for name, sha256 in hashes.items():
        path = folder / name
        try:
            folder.mkdir(parents=True, exist_ok=True)
            needed = not path.exists() or _sha256(path.read_bytes()) != sha256
            if needed:
                _save(path, _fetch(f"{base_url.rstrip('/')}/{name}", sha256))
        except OSError as error:
            raise UserError(f"{path}: cannot be written ({error.strerror}); choose another folder with --out") from None
        yield Download(path, needed)


def _fetch(url: str, sha256: str) -> bytes:
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(_MOST_BYTES)
    except HTTPError as error:
        error.close()
        raise UserError(f"{url}: the server answered {error.code}; {_ELSEWHERE}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = " ".join(str(error.reason if isinstance(error, URLError) else error).split())
        raise UserError(f"{url}: cannot be fetched ({cause}); {_ELSEWHERE}") from None
    if _sha256(content) != sha256:
        raise UserError(f"{url}: is not the published file (its SHA-256 differs), so it was not saved; {_ELSEWHERE}")
    return content


def _save(path: Path, content: bytes) -> None:
    with TemporaryDirectory(dir=path.parent, prefix=".download-") as scratch:
        whole = Path(scratch, path.name)
        whole.write_bytes(content)
        whole.replace(path)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
