"""The commands that publish readings: `simulate` and `replay`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pulseward.cli.ecg import Lead
from pulseward.cli.progress import progress_bar
from pulseward.cli.recording import Columns, Dates, Patient, Timezone, load_recording
from pulseward.core.errors import UserError

if TYPE_CHECKING:
    from pulseward.core.broker_address import BrokerAddress

MqttUrl = Annotated[
    str | None, Option(metavar="URL", help="The broker, in place of PULSEWARD_MQTT_PUBLISH_URL or _MQTT_URL.")
]
Speed = Annotated[
    str, Option(metavar="FACTOR", help="1 is real time, 60 is a minute each second, max is as fast as possible.")
]


def simulate(
    patients: Annotated[int, Option(min=1, help="How many patients.")] = 10,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same patients.")] = 0,
    duration: Annotated[
        str | None, Option(metavar="TIME", help="Simulated time: seconds, or 10m, 2h, 7d. Without it, until Ctrl-C.")
    ] = None,
    interval: Annotated[str, Option(metavar="TIME", help="Time between a patient's readings.")] = "1s",
    speed: Speed = "1",
    faults: Annotated[bool, Option(help="Dropouts, spikes, duplicates, buffered uploads and clock skew.")] = True,
    episode_rate: Annotated[float, Option(help="Random episodes for each patient-day.")] = 0.25,
    episode: Annotated[
        list[str] | None,
        Option(metavar="PATIENT:KIND:AFTER:DURATION", help="Script one, as in sim-001:bradycardia:30s:2m. Repeatable."),
    ] = None,
    patches: Annotated[int, Option(min=0, metavar="N", help="The first N patients wear an ECG patch.")] = 0,
    straps: Annotated[int, Option(min=0, metavar="N", help="The next N wear a chest strap, which sends rr.")] = 0,
    truth: Annotated[Path | None, Option(metavar="FILE", help="Write what really happened to this CSV file.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a readings file, and publish nothing.")] = None,
    mqtt_url: MqttUrl = None,
) -> None:
    """Publish synthetic patients over MQTT, or write them to a readings file."""
    from pulseward.simulator.notation import hand_out, read_duration, read_episode, read_speed
    from pulseward.simulator.publishing.simulation import FILE_START, Simulation
    from pulseward.simulator.spells import FAULTS
    from pulseward.simulator.ward import Ward

    script = [read_episode(text, FILE_START) for text in episode or ()]
    sensors, failing = hand_out(patients, patches, straps, script), FAULTS if faults else frozenset()
    ward = Ward(
        patients, FILE_START, seed, read_duration(interval), episode_rate, script, faults=failing, sensors=sensors
    )
    length, factor = None if duration is None else read_duration(duration), read_speed(speed)
    simulation = Simulation(ward, length, truth, partial(progress_bar, "Simulated seconds"))
    if out:
        simulation.write(out)
    else:
        # Ctrl-C is the ordinary way to end a live ward.
        with suppress(KeyboardInterrupt):
            simulation.publish(_broker(mqtt_url), factor)


def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="A readings file, a WFDB header (.hea) or an EDF file.")],
    speed: Speed = "max",
    patient: Patient = None,
    columns: Columns = None,
    timezone: Timezone = None,
    dates: Dates = None,
    lead: Lead = None,
    spot: Annotated[bool, Option("--spot", help="Send an ECG record whole, as a handheld device does.")] = False,
    mqtt_url: MqttUrl = None,
) -> None:
    """Publish a readings file or an ECG record over MQTT, shifted to end now, or to start now with --speed 1."""
    from pulseward.files.ecg_file import is_ecg_file, read_ecg
    from pulseward.simulator.notation import read_speed
    from pulseward.simulator.publishing.replay import replay as publish
    from pulseward.simulator.publishing.replay import replay_ecg

    broker, factor = _broker(mqtt_url), read_speed(speed)
    if is_ecg_file(file):
        record = [each._replace(spot=spot) for each in read_ecg(file, patient, lead, timezone)]
        replay_ecg(record, broker, factor, partial(progress_bar, "Segments"))
    elif lead or spot:
        raise UserError(f"--lead and --spot are for a .hea or .edf file; leave them out for {file}")
    else:
        recording = load_recording(file, columns, timezone, dates, patient)
        publish(recording, broker, factor, partial(progress_bar, "Readings"))


def _broker(url: str | None) -> "BrokerAddress":
    from pulseward.core.broker_address import BrokerAddress
    from pulseward.core.settings import Settings

    return BrokerAddress.parse(url) if url else Settings.from_environment().broker_for_publishing
