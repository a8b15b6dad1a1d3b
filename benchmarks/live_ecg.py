"""The service under live ECG: `live_ecg.py [PATIENTS [SECONDS [json]]]`, at 250 Hz in segments of one second."""

import struct
import sys
import time
from multiprocessing import Process
from pathlib import Path

import msgspec
import numpy as np
from bench_rig import packet, publisher, rig, until

from pulseward.simulator.heart.sensors import patch_segments
from pulseward.simulator.patient import Patient

_HEARTS, _WARM_UP, _PARTS = 20, 15, 50


def bodies(seconds: int, as_json: bool) -> list[list[bytes]]:
    """By second and simulated heart: all of the payload but its time."""
    hearts = [Patient.draw(1, number) for number in range(_HEARTS)]
    by_heart: dict[str, list[bytes]] = {heart.id: [] for heart in hearts}
    for _, segment in patch_segments(hearts, 10**12, 10**12 + 1000 * (seconds + 3), lambda *_: []):
        rest = {"hz": 250, "samples": segment.samples.astype(float).round(3).tolist()}
        binary = struct.pack("<ffH", 250, 1000, 0) + (segment.samples * 1000).round().astype("<i2").tobytes()
        by_heart[segment.patient].append(msgspec.json.encode(rest)[1:] if as_json else binary)
    return [list(each) for each in zip(*by_heart.values(), strict=False)][:seconds]


def stream(port: int, patients: int, start: float, made: list[list[bytes]], as_json: bool) -> None:
    """Patient n's segments end at their own share of each second, and are published then."""
    with publisher(port) as publish:
        for second, hearts in enumerate(made):
            for part in range(_PARTS):
                ts = round(1000 * (start + second + part / _PARTS))
                head = b'{"ts":%d,' % ts if as_json else b"ECG1" + struct.pack("<q", ts)
                packets = [
                    packet(f"p{n}", head + hearts[n // _PARTS % _HEARTS], "ecg") for n in range(part, patients, _PARTS)
                ]
                time.sleep(max(0, ts / 1000 + 1 - time.time()))
                publish(packets)


def main(patients: int, seconds: int, as_json: bool) -> None:
    made, delays, memory = bodies(seconds, as_json), [], []
    with rig() as service:
        start, before = time.time() + 1, service.cpu_seconds()
        load = Process(target=stream, args=(service.broker.port, patients, start, made, as_json))
        load.start()
        # From when a segment is due to be published until the API serves it, for three patients each second.
        for third in range(3 * _WARM_UP, 3 * (seconds - 1)):
            part = third % 3 * _PARTS // 3
            ts = round(1000 * (start + third // 3 + part / _PARTS))
            time.sleep(max(0, ts / 1000 + 1 - time.time()))
            until(lambda: "samples" in service.get(f"patients/p{part}/ecg?from={ts + 500}&to={ts + 510}"))  # noqa: B023
            delays.append(time.time() - ts / 1000 - 1)
            memory.append(service.megabytes)
        load.join()
        own, influx = (service.cpu_seconds() - before) / seconds
        stored = Path(service.settings["DATA_DIR"], "records.db").stat().st_size / 2**20
        alerts = len(service.get("alerts")["items"])
        median, p99 = np.percentile(delays, [50, 99])
        print(f"{patients:,} patients: delay median {median:.2f} s, p99 {p99:.2f} s; {alerts} alerts")
        print(f"cores used: {own:.2f}, and {influx:.2f} by InfluxDB; records.db: {stored:,.0f} MB")
        print("peak MB in each quarter:", *(int(each.max()) for each in np.array_split(memory, 4)))


if __name__ == "__main__":
    patients, seconds = (*map(int, sys.argv[1:3]), *(2000, 180)[len(sys.argv[1:3]) :])
    main(patients, seconds, sys.argv[3:] == ["json"])
