"""Tells a device developer how a message would be read, by running the service's own decoder on it."""

import json
import math

import numpy as np

from pulseward.core import clock
from pulseward.core.errors import Refusal, quoted
from pulseward.core.vitals import VITALS
from pulseward.ingest.decoding import Decoded, Decoder
from pulseward.ingest.source import Message


def explain(topic: str, payload: bytes) -> tuple[list[str], bool]:
    """Lines to show, and whether the whole message would be used."""
    now = clock.now()
    decoded = Decoder().decode([Message(topic, payload)], now)
    readings, lines = decoded.readings, []
    for ts, values, gaps in zip(readings.ts.tolist(), readings.values.tolist(), readings.gaps.tolist(), strict=True):
        parts = [
            f"{vital.name} is a gap" if gap else f"{vital.name} = {json.dumps(vital.spell(value))} {vital.unit}".strip()
            for vital, value, gap in zip(VITALS, values, gaps, strict=True)
            if gap or not math.isnan(value)
        ]
        when = "on arrival" if ts == now else f"{clock.spoken(abs(now - ts))} {'ago' if ts < now else 'ahead'}"
        lines.append(f"reading at {clock.iso(ts)} ({when}): {', '.join(parts)}")
    for each in decoded.segments:
        what = f"{len(each.samples):,} samples at {each.hz:g} Hz, {np.isnan(each.samples).sum():,} of them lost"
        lines.append(f"{'handheld recording' if each.spot else 'segment'} from {clock.iso(each.ts)}: {what}")
    lines += [f"clinical update: {json.dumps(update.fields)}" for update in decoded.updates]
    lines += [f"ignored: {quoted(key)} is not a vital" for key in decoded.ignored]
    refusals = faults_of(decoded)
    lines += [f"refused ({refusal.reason}): {refusal.detail}" for refusal in refusals]
    return lines, not refusals


def faults_of(decoded: Decoded) -> list[Refusal]:
    """The refusals of one message, less those that only name an ignored key."""
    return [each for each in decoded.refusals if each.reason != "unknown_field" or not decoded.ignored]
