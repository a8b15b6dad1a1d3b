"""The CPU time that a message takes to become a patient's reading: on a patient's topic, and from a lent device."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing

from pulseward.core import clock
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.lending import to_borrowers
from pulseward.ingest.source import Message
from pulseward.store.database import Database
from pulseward.store.records import devices, loans

NAMES = [f"n{number}" for number in range(2000)]


def report(what: str, work: Callable[[], object]) -> None:
    times = []
    for _ in range(20):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    print(f"{what}: {min(times) / len(NAMES) * 1e6:.1f} µs a message")


def main(database: Database) -> None:
    database.migrate()
    with database.writing() as connection:
        for name in NAMES:
            devices.add(connection, name)
            loans.lend(connection, name, name)
    now = clock.now()
    payload = b'{"ts": %d, "hr": 72, "spo2": 97}' % now
    own, lent = ([Message(f"{kind}/{name}/vitals", payload) for name in NAMES] for kind in ("patients", "devices"))

    def lend() -> None:
        decoded = Decoder().decode(lent, now)
        with database.writing() as connection:
            to_borrowers(decoded, loans.of_devices(connection, decoded.contacts), now)
            devices.note_contacts(connection, decoded.contacts)

    report("patients/", lambda: Decoder().decode(own, now))
    report("devices/, with the loans read and the contact stored", lend)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Database(f"sqlite:///{folder}/records.db")) as records:
        main(records)
