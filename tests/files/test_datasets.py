import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from typer.testing import CliRunner

from pulseward.cli.datasets import app
from pulseward.core.errors import UserError
from pulseward.files.datasets import UCI_SHA256, download

FILES = {"north.data": b"1,2\n", "south.data": b"3,4\n"}
HASHES = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}


@pytest.fixture
def served(tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def server(served, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def url(server):
    return f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "heart"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_only_what_is_absent_or_wrong_is_fetched(url, out):
    assert [file.fetched for file in download(out, url, HASHES)] == [True, True]
    (out / "south.data").write_text("edited")
    assert [file.fetched for file in download(out, url + "/", HASHES)] == [False, True]
    assert contents(out) == FILES


def test_a_wrong_file_is_not_saved(url, served, out):
    (served / "south.data").write_text("3,")
    with pytest.raises(UserError, match=r"south\.data: is not the published file"):
        list(download(out, url, HASHES))
    assert contents(out) == {"north.data": FILES["north.data"]}


def test_a_file_that_the_server_lacks(url, out):
    with pytest.raises(UserError, match=r"answered 404.*--from"):
        list(download(out, url + "/moved", HASHES))
    assert contents(out) == {}


def test_a_server_that_hangs_up(server, url, out):
    server.RequestHandlerClass = lambda *_: None
    with pytest.raises(UserError, match="cannot be fetched"):
        list(download(out, url, HASHES))


def test_an_address_needs_its_scheme(url, out):
    with pytest.raises(UserError, match="give the http"):
        list(download(out, url.removeprefix("http://"), HASHES))


def test_a_folder_that_cannot_be_made(url, served):
    with pytest.raises(UserError, match="--out"):
        list(download(served / "north.data", url, HASHES))


def test_the_command_accepts_the_published_files(public_data, url, served, out):
    for name in UCI_SHA256:
        (served / name).write_bytes((public_data / "heart" / name).read_bytes())
    for outcome in ("downloaded", "already there"):
        result = CliRunner().invoke(app, ["--out", str(out), "--from", url])
        assert result.stdout.splitlines() == [f"{out / name}: {outcome}" for name in UCI_SHA256]
