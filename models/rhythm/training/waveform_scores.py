"""Scores the analysis of annotated recordings, by the alerts that would follow from it."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.rhythm import Beats, Rhythm, Seconds
from pulseward.models.rhythm.training.annotated import LETHAL, Annotated

TOLERANCE = 0.15
"""Seconds between a beat and its annotation, as in ANSI/AAMI EC57."""
VENTRICULAR_SYMBOLS = ["V", "E"]
_DANGER = [Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE]
_RECOVERY_SECONDS = 10
_HOLDS = 7, 3, 2, 1, 0
"""Seconds for which a rate must stay beyond its limit. The first is the limits' own; the rest show its cost."""


def tally(recording: Annotated, beats: Beats, seconds: Seconds) -> Counter[str]:
    """The recording is taken to have begun at time 0."""
    if recording.source == "mitdb":
        return _tally_beats(recording, beats, seconds)
    if recording.source == "vfdb":
        return _tally_episodes(recording, seconds)
    return _tally_alarm(recording, seconds) if recording.source == "icu_alarms" else Counter()


def figures(tallies: Iterable[Counter[str]]) -> dict[str, float]:
    total = sum(tallies, Counter[str]())
    shares = {
        "beat_sensitivity": ("matched", "beats"),
        "beat_precision": ("matched", "found"),
        "ventricular_sensitivity": ("ventricular matched", "ventricular"),
        "ventricular_precision": ("ventricular matched", "ventricular found"),
        "unreadable_in_mitdb": ("unreadable", "seconds"),
        **{f"true_alarms_kept_at_{hold}_s": (f"true kept {hold}", "true") for hold in _HOLDS},
        **{f"false_alarms_dropped_at_{hold}_s": (f"false dropped {hold}", "false") for hold in _HOLDS},
    }
    return {
        "beat_errors": total["beats"] + total["found"] - 2 * total["matched"],
        **{name: round(total[part] / max(total[whole], 1), 4) for name, (part, whole) in shares.items()},
        "false_high_alerts": total["false alerts"],
        "mitdb_hours": round(total["seconds"] / 3600, 1),
        "lethal_episodes": total["episodes"],
        "lethal_alerted": total["alerted"],
        "lethal_within_10_s": total["in time"],
    }


def matches(truth: Floats, found: Floats) -> Ints:
    """Pairs of positions, one to one."""
    pairs, one, other = [], 0, 0
    while one < len(truth) and other < len(found):
        if abs(found[other] - truth[one]) <= TOLERANCE:
            pairs.append((one, other))
            one, other = one + 1, other + 1
        elif found[other] < truth[one]:
            other += 1
        else:
            one += 1
    return np.array(pairs, np.int64).reshape(-1, 2)


def _tally_beats(recording: Annotated, beats: Beats, seconds: Seconds) -> Counter[str]:
    true, found = matches(recording.beats, beats.ts / 1000).T
    is_ventricular, called = np.isin(recording.symbols, VENTRICULAR_SYMBOLS), beats.ventricular[found]
    undecided = np.isin(recording.symbols[true], list("FQ")) & called
    gaps = np.flatnonzero(np.diff(recording.beats) >= 4)
    excused = recording.spans(LETHAL) + [(recording.beats[gap], recording.beats[gap + 1]) for gap in gaps]
    raised = np.flatnonzero(np.diff(_lethal_alert(seconds), prepend=False) & _lethal_alert(seconds)) + 1
    counts = {
        "beats": len(recording.beats),
        "found": len(beats.ts),
        "matched": len(true),
        "ventricular": is_ventricular.sum(),
        "ventricular found": beats.ventricular.sum() - undecided.sum(),
        "ventricular matched": (is_ventricular[true] & called).sum(),
        "false alerts": sum(not any(since <= at <= until + 15 for since, until in excused) for at in raised),
        "seconds": len(seconds.ts),
        "unreadable": (seconds.rhythm == Rhythm.UNREADABLE).sum(),
    }
    return Counter({name: int(count) for name, count in counts.items()})


def _tally_episodes(recording: Annotated, seconds: Seconds) -> Counter[str]:
    alerting, counts = seconds.ts[_lethal_alert(seconds)] / 1000, Counter[str]()
    for since, until in recording.spans(LETHAL):
        if until - since >= 10:
            delays = alerting[(alerting >= since) & (alerting <= until + 5)] - since
            counts.update({"episodes": 1, "alerted": int(len(delays) > 0), "in time": int((delays <= 10).any())})
    return counts


def _tally_alarm(recording: Annotated, seconds: Seconds) -> Counter[str]:
    sounded = {hold: int(_sounded(recording.label, seconds, hold)) for hold in _HOLDS}
    if recording.true:
        return Counter({"true": 1} | {f"true kept {hold}": sounded[hold] for hold in _HOLDS})
    return Counter({"false": 1} | {f"false dropped {hold}": 1 - sounded[hold] for hold in _HOLDS})


def _sounded(alarm: str, seconds: Seconds, hold: int) -> bool:
    """The monitor sounded at 100 s. An alert of a kind that answers it must be open at some time from 85 to 110 s."""
    rate, rhythm = seconds.rate, seconds.rhythm
    slow, fast = _alert(_held(rate < 40, hold), rate >= 43), _alert(_held(rate > 140, hold), rate <= 135)
    answering = {
        "Asystole": slow | _lethal_alert(seconds),
        "Bradycardia": slow | _alert(rhythm == Rhythm.ASYSTOLE, rhythm == Rhythm.SINUS),
        "Tachycardia": fast | _alert(np.isin(rhythm, _DANGER[:2]), rhythm == Rhythm.SINUS),
    }.get(alarm, _lethal_alert(seconds))
    return bool(answering[84:110].any())


def _lethal_alert(seconds: Seconds) -> Flags:
    return _alert(np.isin(seconds.rhythm, _DANGER), seconds.rhythm == Rhythm.SINUS)


def _held(breached: Flags, hold: int) -> Flags:
    return np.convolve(breached, np.ones(hold + 1))[: len(breached)] > hold


def _alert(raising: Flags, recovering: Flags) -> Flags:
    """Whether an alert is open at each second."""
    recovered = np.cumsum(recovering)
    return np.asarray(recovered - np.maximum.accumulate(np.where(raising, recovered, -np.inf)) < _RECOVERY_SECONDS)
