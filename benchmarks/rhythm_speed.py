"""Samples a second of the whole waveform analysis, beside two libraries that only find the beats.

    uv run --with neurokit2 --with sleepecg python benchmarks/rhythm_speed.py FOLDER

FOLDER holds WFDB records, such as the unpacked `mitdb`. Times are processor time, the best of three.
"""

import argparse
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import wfdb

from pulseward.core.rhythm import Segment
from pulseward.core.states import States
from pulseward.models.rhythm.waveform import WaveformAnalysis

LIVE_PATIENTS, LIVE_SECONDS = 2000, 20


def pulseward(recording: Segment) -> object:
    states = States()
    return WaveformAnalysis(states).advance(states.slots([recording.patient]), [recording], np.array([False]))


def neurokit(recording: Segment) -> object:
    """Its detector expects a signal that it has cleaned."""
    library = import_module("neurokit2")
    cleaned = library.ecg_clean(recording.samples, sampling_rate=recording.hz)
    return library.ecg_findpeaks(cleaned, sampling_rate=recording.hz)


def sleepecg(recording: Segment) -> object:
    return import_module("sleepecg").detect_heartbeats(recording.samples, recording.hz)


def seconds_for(analyse: Callable[[Segment], object], recording: Segment) -> float:
    started = time.process_time()
    analyse(recording)
    return time.process_time() - started


def live_share_of_a_core(recordings: list[Segment]) -> float:
    """Each patient sends a segment a second, and all come in one call."""
    states, spent = States(), 0.0
    analysis, slots = WaveformAnalysis(states), states.slots([str(patient) for patient in range(LIVE_PATIENTS)])
    for second in range(LIVE_SECONDS):
        segments = []
        for patient in range(LIVE_PATIENTS):
            whole = recordings[patient % len(recordings)]
            size = round(whole.hz)
            start = (patient // len(recordings) + second) * size
            segments.append(whole._replace(samples=whole.samples[start : start + size]))
        started = time.process_time()
        analysis.advance(slots, segments, np.full(LIVE_PATIENTS, second > 0))
        spent += time.process_time() - started
    return spent / LIVE_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    headers = sorted(parser.parse_args().folder.glob("*.hea"))
    records = [wfdb.rdrecord(str(header.with_suffix("")), channels=[0]) for header in headers]
    recordings = [Segment("a", 0, record.fs, record.p_signal[:, 0].astype(np.float32)) for record in records]
    samples = sum(len(recording.samples) for recording in recordings)
    for analyse in pulseward, neurokit, sleepecg:
        spent = sum(min(seconds_for(analyse, recording) for _ in range(3)) for recording in recordings)
        print(f"{analyse.__name__:10} {samples / spent / 1e6:5.1f} million samples a second")
    print(f"{LIVE_PATIENTS} live patients take {live_share_of_a_core(recordings):.1%} of a core")


if __name__ == "__main__":
    main()
