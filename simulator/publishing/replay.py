"""Publishes a recording as if its devices were sending now."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.clock import EARLIEST, SECOND, spoken
from pulseward.core.errors import UserError
from pulseward.core.readings import Readings
from pulseward.core.rhythm import LONGEST_SEGMENT, Segment
from pulseward.simulator.delivery import Delivery, Message, segment_message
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


def replay_ecg(
    record: Sequence[Segment], broker: BrokerAddress, speed: float = math.inf, progress: Progress = unshown
) -> None:
    """One patient's segments, in order. Progress is counted in messages."""
    if any(each.spot and each.end - each.ts > LONGEST_SEGMENT for each in record):
        raise UserError(f"a handheld recording lasts {LONGEST_SEGMENT // SECOND} s at most; leave out --spot")
    with Publisher(broker) as publisher:
        pace = Pace(speed, math.ceil(record[-1].end - record[0].ts))
        with progress(sum(len(_cuts(each)) - 1 for each in record)) as advance:
            for message in pace.advance(by_second(record, pace)):
                publisher.publish(message)
                advance(1)


def by_second(record: Sequence[Segment], pace: Pace) -> Iterator[Message]:
    """Each is sent as it ends."""
    for whole in record:
        start = pace.start + whole.ts - record[0].ts
        for first, last in pairwise(_cuts(whole)):
            part = whole._replace(ts=start + round(first * SECOND / whole.hz), samples=whole.samples[first:last])
            yield segment_message(math.ceil(part.end), part)


def _cuts(segment: Segment) -> list[int]:
    length = len(segment.samples)
    return [*range(0, length, length if segment.spot else round(segment.hz)), length]


def shifted(recording: Readings, pace: Pace) -> Delivery:
    elapsed = recording.ts - recording.ts.min()
    duration = int(elapsed.max())
    if pace.start < EARLIEST:
        raise UserError(f"the recording spans {spoken(duration)} and would start before the year 2000; split it")
    gather = 1 if pace.speed == 1 else int(min(_GATHER * pace.speed, duration + 1))
    sent = np.minimum((elapsed // gather + 1) * gather - 1, duration)
    return Delivery(replace(recording, ts=pace.start + elapsed), pace.start + sent).in_order()
