import subprocess
import sys

SCRIPT = """
import sys, threading

class Witness:
    def find_spec(self, name, *_):
        if name in ("scipy.linalg", "river"):
            print(name, threading.current_thread().name)

sys.meta_path.insert(0, Witness())
from pulseward.api.app import app_for
from pulseward.service.start import running
from pulseward.core.settings import Settings
with running(Settings.only({"data_dir": sys.argv[1], "mqtt_url": sys.argv[2], "http_port": 0}), app_for, lasting=False):
    pass
"""


def test_no_two_threads_can_import_scipy_at_once(tmp_path, mosquitto):
    command = [sys.executable, "-c", SCRIPT, tmp_path, mosquitto.url]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()
    assert set(lines) == {"river MainThread", "scipy.linalg MainThread"}
