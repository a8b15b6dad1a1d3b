"""Publishes a recording as if its devices were sending now."""

import math
from dataclasses import replace

import numpy as np

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.clock import EARLIEST, spoken
from pulseward.core.errors import UserError
from pulseward.core.readings import Readings
from pulseward.simulator.delivery import Delivery
from pulseward.simulator.publishing.pace import Pace
from pulseward.simulator.publishing.progress import Progress, unshown
from pulseward.simulator.publishing.publisher import Publisher

_GATHER = 250
"""The wall time over which a fast replay gathers a patient's readings into one message."""


def replay(recording: Readings, broker: BrokerAddress, speed: float = math.inf, progress: Progress = unshown) -> None:
    """Returns once the broker has it all. Progress is counted in readings."""
    if not len(recording):
        raise UserError("the recording holds no readings; give a file with patient, ts and at least one vital")
    with Publisher(broker) as publisher:
        pace = Pace(speed, int(np.ptp(recording.ts)))
        delivery = shifted(recording, pace)
        with progress(len(recording)) as advance:
            for message, size in zip(pace.advance(delivery.messages()), delivery.message_sizes().tolist(), strict=True):
                publisher.publish(message)
                advance(size)


def shifted(recording: Readings, pace: Pace) -> Delivery:
    elapsed = recording.ts - recording.ts.min()
    duration = int(elapsed.max())
    if pace.start < EARLIEST:
        raise UserError(f"the recording spans {spoken(duration)} and would start before the year 2000; split it")
    gather = 1 if pace.speed == 1 else int(min(_GATHER * pace.speed, duration + 1))
    sent = np.minimum((elapsed // gather + 1) * gather - 1, duration)
    return Delivery(replace(recording, ts=pace.start + elapsed), pace.start + sent).in_order()
