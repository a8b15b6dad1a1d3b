"""A device that sends a pulse each second, and keeps on disk what the broker has not acknowledged."""

import argparse
import json
import os
import time
from pathlib import Path
from threading import Event, Thread

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def measure(sensor: Path) -> dict[str, int | None]:
    """Put your own sensor here. The time is taken now, so that a reading that is sent late still says when it was."""
    try:
        pulse = int(sensor.read_text())
    except (OSError, ValueError):
        pulse = None  # No signal is a gap, never the last value again.
    return {"ts": time.time_ns() // 1_000_000, "hr": pulse}


def keep(reading: dict[str, int | None], outbox: Path) -> None:
    """The file gets its name only once it is whole, so a power cut leaves no half reading to be sent."""
    with (outbox / ".unfinished").open("w") as file:
        json.dump(reading, file)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).rename(outbox / f"{reading['ts']}.json")


def send_for_ever(outbox: Path, topic: str, host: str, port: int) -> None:
    """One message is under way at a time, and paho sends it again after each reconnection until its PUBACK comes."""
    acknowledged = Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_publish = lambda *_: acknowledged.set()
    client.reconnect_delay_set(max_delay=2)
    client.connect_async(host, port, keepalive=10)
    client.loop_start()
    while True:
        if oldest := sorted(outbox.glob("*.json"))[:500]:
            acknowledged.clear()
            client.publish(topic, f"[{','.join(file.read_text() for file in oldest)}]", qos=1)
            acknowledged.wait()
            for file in oldest:  # A crash here sends them twice, which is safe: Pulseward knows a reading by its ts.
                file.unlink()
        time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patient")
    parser.add_argument("sensor", type=Path, help="a file that holds the pulse")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    options = parser.parse_args()
    # A folder for each patient, so that what is left over never goes out as the next patient's.
    outbox, topic = Path("outbox", options.patient), f"patients/{options.patient}/vitals"
    outbox.mkdir(parents=True, exist_ok=True)
    Thread(target=send_for_ever, args=(outbox, topic, options.host, options.port), daemon=True).start()
    while True:
        reading = measure(options.sensor)
        keep(reading, outbox)
        print(json.dumps(reading), flush=True)
        time.sleep(1)


if __name__ == "__main__":
    main()
