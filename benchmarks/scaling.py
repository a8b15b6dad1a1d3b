"""Times routes and commands on a small site and on one ten times as large, to show what grows faster than its work.

PYTHONPATH=deploy python benchmarks/scaling.py [PATIENTS]
"""

import http.client
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench_rig import PULSEWARD, Rig, rig
from programme import load

_RECORD = {"age": 61, "sex": "male", "chest_pain": "atypical", "st_depression": 1.8}
_BODIES: dict[str, object] = {
    "POST /risk": _RECORD,
    "PATCH /settings": {"remind_after_minutes": 30},
    "PATCH /patients/{id}": {"bed": "7"},
    "PATCH /patients/{id}/clinical": _RECORD,
    "PATCH /patients/{id}/limits": {"hr.above.medium": 120},
    "POST /patients/{id}/limits/preview": {"hr.above.medium": 110},
    "POST /patients/{id}/outcomes": {"cad": True},
    "POST /patients/{id}/mute": {"minutes": 5},
    "POST /patients/{id}/readings": {"hr": 70},
    "POST /patients/{id}/discharge": {},
    "POST /patients/{id}/admit": {},
    "POST /alerts/{id}/ack": {},
    "POST /alerts/{id}/comments": {"text": "seen"},
    "POST /alerts/{id}/verdict": {"true_alarm": True},
    "PUT /teams/{name}": {"members": []},
    "PUT /teams/{name}/rota": {"shifts": []},
}
"""Every route that reads is timed, and these that change something."""
_QUERIES = {"/series": "?patients=home1,home2", "/fhir/Observation": "?patient=home1"}


def routes(service: Rig) -> Iterator[tuple[str, float]]:
    """The best of three."""
    link, alert = http.client.HTTPConnection("127.0.0.1", service.port), service.get("alerts")["items"][0]["id"]
    headers = {"Authorization": f"Bearer {service.token}", "Content-Type": "application/json"}
    paths = json.load(service.ask("/openapi.json"))["paths"]
    reads = [f"GET {path[7:]}" for path in paths if path.startswith("/api/") and "get" in paths[path]]
    for route in (*_BODIES, *(each for each in reads if not each.endswith("/stream"))):
        method, path = route.split()
        address = path.replace("{id}", alert if "/alerts" in path else "home1").replace("{name}", "day")
        body, times = json.dumps(_BODIES[route]) if route in _BODIES else None, []
        for _ in range(3):
            began = time.perf_counter()
            link.request(method, f"/api/v1{address}{_QUERIES.get(path, '')}", body, headers)
            (reply := link.getresponse()).read()
            times.append(time.perf_counter() - began)
        yield route + f" (answered {reply.status})" * (reply.status >= 300), min(times)


def commands(service: Rig, patients: int) -> Iterator[tuple[str, float]]:
    """CPU time."""
    service.stop()
    environment = os.environ | {f"PULSEWARD_{name}": value for name, value in service.settings.items()}
    with tempfile.TemporaryDirectory() as folder:
        rows = (f"{30 + n % 50},male,atypical,{n % 30 / 10},{100 + n % 90}\n" for n in range(20 * patients))
        Path(folder, "cases.csv").write_text("age,sex,chest_pain,st_depression,exercise_max_hr\n" + "".join(rows))
        for command in (
            "user list",
            "device list",
            "models list",
            "backup backup.zip",
            "restore backup.zip",
            "predict cases.csv",
            f"simulate --patients {patients // 10} --duration 10m --out readings.csv",
            "backtest readings.csv --out results",
            "replay readings.csv --speed 0",
        ):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([PULSEWARD, *command.split()], cwd=folder, env=environment, capture_output=True, check=True)
            yield f"pulseward {command.split()[0]}", sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    service.start()


def measure(patients: int) -> dict[str, float]:
    with rig() as service:
        load(service, patients, 30)
        return dict([*routes(service), *commands(service, patients)])


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 500
    small, large = measure(size), measure(10 * size)
    for name in sorted(large, key=large.__getitem__, reverse=True):
        print(f"{1000 * small.get(name, float('nan')):8.0f} {1000 * large[name]:8.0f} ms  {name}")
