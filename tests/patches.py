"""A simulated patch, as the messages that it sends."""

import struct

import numpy as np

from pulseward.simulator.heart.sensors import patch_segments
from pulseward.simulator.patient import Patient
from pulseward.simulator.spells import Kind, Spell


def ecg(start, seconds, *spells, seed=1):
    """One-second segments. A spell is (kind, from, length), in seconds."""
    patient = Patient.draw(seed, 0)
    planned = [Spell(patient.id, Kind(kind), start + 1000 * at, 1000 * length) for kind, at, length in spells]
    made = patch_segments([patient], start, start + 1000 * (seconds + 2), lambda *_: planned)
    return [each._replace(patient="p", ts=start + 1000 * second) for second, (_, each) in enumerate(made)][:seconds]


def payload(segment):
    counts = np.where(np.isnan(segment.samples), -32768, segment.samples * 1000).round().astype("<i2")
    return struct.pack("<4sqffH", b"ECG1", segment.ts, segment.hz, 1000, segment.spot) + counts.tobytes()


def whole(segments, **changes):
    return segments[0]._replace(samples=np.concatenate([each.samples for each in segments]), **changes)
