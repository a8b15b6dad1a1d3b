"""The beats and rhythms of a whole recording, as the engine would find them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pulseward.core.rhythm import Beats, Episode, Segment
from pulseward.engine.rhythm.lanes import WaveformLane
from pulseward.engine.rhythm.stitching import Stitcher


class Analysis(NamedTuple):
    beats: Beats
    episodes: list[Episode]


def analyse(segments: Sequence[Segment]) -> Analysis:
    """Of one patient's segments."""
    lane, (pieces, _) = WaveformLane(), Stitcher().stitch(sorted(segments, key=lambda each: each.ts))
    read = lane.read(pieces)
    return Analysis(read.beats, standing([*read.episodes, *lane.chronicle.under_way()]))


def standing(episodes: Iterable[Episode]) -> list[Episode]:
    """Each as it was last told, by patient and time."""
    last = {(each.patient, each.from_ts): each for each in episodes}
    return [last[key] for key in sorted(last) if last[key].to_ts > last[key].from_ts]
