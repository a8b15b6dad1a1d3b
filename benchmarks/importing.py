"""Times the import of a long patient list, and alerts that are raised meanwhile.

PYTHONPATH=deploy:tests python benchmarks/importing.py [PATIENTS]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from live import Live
from local_servers import Mosquitto


def main(patients: int) -> None:
    text = "id,name,mrn,phone,profile,dry weight,expect\n" + "".join(
        f"p{n},Patient {n},M{n:06},555{n:07},home,{60 + n % 400 / 10},weight daily\n" for n in range(patients)
    )
    with TemporaryDirectory() as folder:
        broker = Mosquitto(Path(folder) / "broker")
        broker.start()
        try:
            with Live(Path(folder), broker) as live, ThreadPoolExecutor(1) as pool:
                events, server, probes = live.start().stream(), psutil.Process(live.process.pid), count()

                def alert_delay() -> float:
                    began = time.monotonic()
                    live.publish((f"probe{next(probes)}/vitals", {"event": "syncope"}))
                    events.get(timeout=30)
                    return time.monotonic() - began

                def post(dry_run: bool) -> float:
                    address = f"/api/v1/patients/import?dry_run={dry_run}"
                    return live.http.post(address, content=text, timeout=300).raise_for_status().elapsed.total_seconds()

                print(f"idle: alerts {told([alert_delay() for _ in range(20)])}")
                for name, dry_run in (("preview", True), ("import", False), ("again", False)):
                    cpu, posted, delays = sum(server.cpu_times()[:2]), pool.submit(post, dry_run), []
                    while not posted.done():
                        delays.append(alert_delay())
                        time.sleep(0.1)
                    cpu = sum(server.cpu_times()[:2]) - cpu
                    print(f"{name}: {posted.result():.1f} s, {cpu:.1f} s of CPU; alerts {told(delays)}")
        finally:
            broker.stop()


def told(delays: list[float]) -> str:
    return f"median {median(delays) * 1000:.0f} ms, longest {max(delays) * 1000:.0f} ms"


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
