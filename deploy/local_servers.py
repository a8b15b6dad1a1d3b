"""A real Mosquitto and InfluxDB on loopback, without Docker, root or a system service.

The tests and benchmarks import this; `make stack` runs it to put the demo on these servers.
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from filelock import FileLock

HERE = Path(__file__).resolve().parent
UNPACKED = HERE.parent / ".tools" / "servers"
PACKAGES = {
    "mosquitto": ["mosquitto", "mosquitto-clients"],
    "mosquitto_pub": ["mosquitto", "mosquitto-clients"],
    "influxd": ["influxdb"],
    "promtool": ["prometheus"],
}


class ServerMissing(Exception):
    """The program is neither on PATH nor to be had from Debian's packages."""


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def find(program: str) -> str:
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", f"{UNPACKED}/usr/bin", f"{UNPACKED}/usr/sbin"])
    UNPACKED.mkdir(parents=True, exist_ok=True)
    with FileLock(UNPACKED / "lock"):
        if not shutil.which(program, path=search):
            try:
                _unpack(PACKAGES[program])
            except (OSError, subprocess.CalledProcessError) as error:
                raise ServerMissing(f"{program} is not on PATH and apt could not fetch it; install it") from error
    found = shutil.which(program, path=search)
    if found is None:
        raise ServerMissing(f"{program} is not on PATH or in this system's packages; install it")
    return found


def _unpack(packages: list[str]) -> None:
    """Fetch the packages and the libraries that this system lacks, with package lists of our own to need no root."""
    with tempfile.TemporaryDirectory() as folder:
        for part in ("lists/partial", "archives/partial"):
            Path(folder, part).mkdir(parents=True)
        options = [f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=1"]
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        subprocess.run([*apt, "update"], check=True, capture_output=True)
        fetch = ["install", "--download-only", "--no-install-recommends", "--yes", *packages]
        subprocess.run([*apt, *fetch], check=True, capture_output=True)
        for package in Path(folder, "archives").glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, UNPACKED], check=True)


def environment() -> dict[str, str]:
    """This process's environment, plus what the unpacked programs need."""
    libraries = [*map(str, UNPACKED.glob("**/lib/*-linux-gnu*")), os.environ.get("LD_LIBRARY_PATH", "")]
    return os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "PATH": os.pathsep.join([os.environ["PATH"], f"{UNPACKED}/usr/bin"]),
    }


class Server:
    """A process that listens on `port`, keeps its files in `folder`, and can be stopped and started again."""

    scheme: str

    def __init__(self, folder: Path, port: int = 0) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = free_port(port)

    @property
    def url(self) -> str:
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def command(self) -> list[str]:
        raise NotImplementedError

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("ab") as output:
            # Its own session, so that Ctrl-C reaches its clients first and they can finish their writes.
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, env=environment(), stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        self.stop()
        raise RuntimeError(f"{type(self).__name__} did not start: {log.read_text()[-1000:]}")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Mosquitto(Server):
    scheme = "mqtt"
    configuration = (HERE / "mosquitto.conf").read_text() + "allow_anonymous true\n"

    def command(self) -> list[str]:
        local = f"listener {self.port} 127.0.0.1\nuser {getpass.getuser()}\n"
        (self.folder / "mosquitto.conf").write_text(local + self.configuration)
        return [find("mosquitto"), "-c", "mosquitto.conf"]


class InfluxDB(Server):
    """InfluxDB 1, the version that Debian has."""

    scheme = "http"

    def command(self) -> list[str]:
        (self.folder / "influxdb.conf").write_text(
            f'reporting-disabled = true\nreporting-enabled = false\nbind-address = "127.0.0.1:{free_port()}"\n'
            '[meta]\ndir = "meta"\n'
            '[data]\ndir = "data"\nwal-dir = "wal"\nquery-log-enabled = false\n'
            "[monitor]\nstore-enabled = false\n"
            f'[http]\nbind-address = "127.0.0.1:{self.port}"\nlog-enabled = false\n'
        )
        program = find("influxd")
        version = subprocess.run([program, "version"], capture_output=True, text=True, check=False).stdout
        if "v2." in version:
            raise ServerMissing(f"{program} is InfluxDB 2, which needs setting up; put InfluxDB 1 first on PATH")
        return [program, "-config", "influxdb.conf"]


def run_demo(arguments: list[str]) -> int:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pulseward-stack-")))
        broker = stack.enter_context(Mosquitto(folder / "mosquitto", 1883))
        influx = stack.enter_context(InfluxDB(folder / "influxdb", 8086))
        pulseward = Path(sys.executable).with_name("pulseward")
        command = [str(pulseward), "demo", "--mqtt-url", broker.url, "--influx-url", influx.url, *arguments]
        demo = subprocess.Popen(command, start_new_session=True)
        try:
            return demo.wait()
        except KeyboardInterrupt:
            demo.terminate()
            return demo.wait()


if __name__ == "__main__":
    try:
        sys.exit(run_demo(sys.argv[1:]))
    except ServerMissing as missing:
        sys.exit(f"make stack: {missing}")
