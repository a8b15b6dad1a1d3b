"""The tutorial's own commands, typed into one shell, must print what the tutorial shows."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from conftest import unavailable
from live import PULSEWARD, eventually, now
from local_servers import ServerMissing, environment, find, free_port

ROOT = Path(__file__).parents[1]
ONLY_LOOKS = ("api GET", "ls ", "missing")
"""A reader who is too quick asks again."""


def steps(ports):
    """Each command with the lines shown under it, but for the first block, which installs from the internet."""
    text = re.sub("|".join(ports), lambda usual: str(ports[usual[0]]), (ROOT / "docs/tutorial.md").read_text())
    installation, *blocks = re.findall("```console\n(.*?)```", text, re.DOTALL)
    assert "pip install" in installation
    for step in re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        yield command, shown


def shows(printed, shown):
    """These lines come in this order. Programs in the background may print others between them."""
    lines = iter(printed.splitlines())
    patterns = (".*".join(map(re.escape, line.split("…"))) for line in shown)
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


class Terminal:
    def __init__(self, folder, variables):
        self._screen, self._status = folder / "screen", folder / "status"
        with self._screen.open("ab") as screen:
            self.shell = subprocess.Popen(
                ["bash", "-o", "pipefail"],
                cwd=folder,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=screen,
                stderr=screen,
                text=True,
                start_new_session=True,
            )

    @property
    def screen(self):
        return self._screen.read_text()

    def enter(self, command):
        self._status.write_text("")
        print(f"{command}\necho $? > '{self._status}'", file=self.shell.stdin, flush=True)
        assert eventually(self._status.read_text) == "0\n", f"{command}\n{self.screen}"

    def follow(self, command, shown):
        start, deadline = len(self.screen), time.monotonic() + 90
        self.enter(command)
        while not shows(self.screen[start:], shown):
            assert time.monotonic() < deadline, f"{command} did not print {shown}:\n{self.screen}"
            time.sleep(0.2)
            if command.startswith(ONLY_LOOKS):
                self.enter(command)


@pytest.fixture
def terminal(tmp_path):
    if not shutil.which("jq"):
        unavailable("the tutorial needs jq on PATH")
    try:
        programs = [Path(PULSEWARD).parent, Path(find("mosquitto")).parent]
    except ServerMissing as missing:
        unavailable(str(missing))
    for folder in ("examples", "deploy"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    opened = Terminal(tmp_path, environment() | {"PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]])})
    with opened.shell:
        yield opened
        with suppress(ProcessLookupError):
            os.killpg(opened.shell.pid, signal.SIGKILL)


def test_a_newcomer_is_paged_acknowledges_and_loses_no_reading(terminal, tmp_path):
    ports = {"1884": free_port(), "8000": free_port(), "9000": free_port()}
    terminal.enter(f"export PULSEWARD_HTTP_PORT={ports['8000']} no_proxy=127.0.0.1")
    *lesson, stop, tidy = steps(ports)
    began = {}
    for command, shown in lesson:
        began[command.split()[0]] = now()
        terminal.follow(command, shown)

    def ask(path):
        terminal.enter(f"api GET '{path}' > answer.json")
        return json.loads((tmp_path / "lesson/answer.json").read_text())

    assert terminal.screen.count("PAGE high, bed-7") == 1
    (alert,) = ask("alerts?kind=tachycardia")["items"]
    assert (alert["acknowledged_by"], alert["delivery"]) == ("ward-admin", "delivered")

    taken = {
        each["ts"]: each["hr"] for each in map(json.loads, (tmp_path / "lesson/taken.log").read_text().splitlines())
    }
    assert sum(began["kill"] < ts < began["mosquitto"] for ts in taken) >= 2

    def all_are_stored():
        series = ask("patients/bed-7/series?fields=hr")
        return taken.items() <= set(zip(series["ts"], series["hr"], strict=True))

    eventually(all_are_stored)
    eventually(lambda: all(int(file.stem) not in taken for file in tmp_path.glob("lesson/outbox/bed-7/*.json")))

    forged = {"webhook-id": "msg_1", "webhook-timestamp": str(now() // 1000), "webhook-signature": "v1,AAAA"}
    reply = httpx.post(f"http://127.0.0.1:{ports['9000']}", json={"type": "test"}, headers=forged, trust_env=False)
    assert (reply.status_code, terminal.screen.count("PAGE test")) == (401, 1)

    terminal.follow(*stop)
    terminal.follow(*tidy)


def test_the_device_keeps_what_a_frozen_broker_took_and_sends_it_after_its_own_restart(mosquitto, tmp_path):
    command = [sys.executable, ROOT / "examples/device.py", "bed-7", "no-sensor", "--port", str(mosquitto.port)]

    def waiting():
        return set(tmp_path.glob("outbox/bed-7/*.json"))

    with ExitStack() as devices:

        def start():
            device = devices.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE))
            devices.callback(device.kill)
            return device

        first = start()
        first.stdout.readline()
        eventually(lambda: not waiting())
        mosquitto.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: len(waiting()) >= 2)
            first.kill()
        finally:
            mosquitto.process.send_signal(signal.SIGCONT)
        left = waiting()
        start()
        eventually(lambda: not left & waiting())
