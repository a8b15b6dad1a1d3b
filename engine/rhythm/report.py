"""A recording's findings as one printable HTML page that needs no other file."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from pulseward.core.clock import SECOND, as_datetime
from pulseward.core.rhythm import BY_GRAVITY, Episode, Rhythm
from pulseward.engine.rhythm.findings import Findings
from pulseward.engine.rhythm.paper import ROW, line, strip

_NAMES = {
    Rhythm.VF: "Ventricular fibrillation",
    Rhythm.ASYSTOLE: "Asystole",
    Rhythm.VT: "Ventricular tachycardia",
    Rhythm.AF: "Atrial fibrillation",
    Rhythm.OTHER: "Other rhythm",
    Rhythm.SINUS: "Sinus rhythm",
    Rhythm.UNREADABLE: "Unreadable",
}
_FIGURES = {
    "rate": ("Mean rate", "{} /min"),
    "lowest_rate": ("Lowest rate", "{} /min"),
    "highest_rate": ("Highest rate", "{} /min"),
    "af_burden": ("AF burden", "{:.1%}"),
    "readable": ("Readable", "{:.1%}"),
    "beats": ("Beats", "{:,}"),
    "ventricular_beats": ("Ventricular beats", "{:,}"),
    "ventricular_runs": ("Ventricular runs", "{:,}"),
    "pauses": ("Pauses of 3 s or more", "{:,}"),
    "confidence": ("Model's confidence", "{:.0%}"),
}
_NOTABLE = BY_GRAVITY[:4]
_LISTED, _DRAWN = 10, 3
"""Of each kind, the longest."""
_SWATCH = '<svg width="3mm" height="3mm"><rect class="{}" width="100%" height="100%"/></svg>'
_STYLE = """
@page { margin: 12mm }
body { font: 10pt/1.4 system-ui, sans-serif; color: #111; background: #fff; max-width: 185mm; margin: 0 auto }
@media screen { body { padding: 8mm 4mm } figure { overflow-x: auto } }
h1 { font-size: 16pt; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 12pt; margin: 6mm 0 2mm; break-after: avoid }
.verdict { font-size: 14pt; font-weight: 600; margin: 3mm 0 }
.note, dt { color: #555; font-size: 9pt }
dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(34mm, 1fr)); gap: 2mm }
dd { margin: 0; font-size: 12pt }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .6mm 3mm .6mm 0; border-bottom: .2mm solid #ccc }
figure { margin: 0 0 3mm; break-inside: avoid }
svg { display: block; margin-top: 1mm; font-size: 3px }
td svg { display: inline; margin: 0 2mm 0 0 }
path { fill: none; stroke-linejoin: round }
.fine { stroke: #f6d0d0; stroke-width: .1 } .bold { stroke: #e59a9a; stroke-width: .2 }
.trace { stroke: #000; stroke-width: .25 } .rule { stroke: #ccc; stroke-width: .15 }
.strip text { text-anchor: middle } .ventricular { fill: #b00020; font-weight: 700 }
.vf { fill: #b00020 } .vt { fill: #cc79a7 } .asystole { fill: #000 } .af { fill: #e69f00 }
.other { fill: #56b4e9 } .sinus { fill: #b7dfc9 } .unreadable { fill: #888 }
"""


def report(findings: Findings) -> str:
    name, figures = escape(findings.record.name), findings.figures()
    shown = "".join(
        f"<div><dt>{label}</dt><dd>{form.format(figures[key])}</dd></div>"
        for key, (label, form) in _FIGURES.items()
        if figures[key] is not None
    )
    start, hz = findings.record.segments[0].ts, findings.record.segments[0].hz
    clock = (
        f"It starts at {_moment(start)} UTC." if findings.record.is_dated else "It has no date, so times are nominal."
    )
    strips = _whole(findings) if findings.verdict else _examples(findings)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>ECG report: {name}</title><style>{_STYLE}</style>
<h1>ECG report: {name}</h1>
<div class="note">{_length(findings.duration)} of one lead at {hz:g} Hz. {clock}
Read by Pulseward's models, and not yet by a physician.</div>
<p class="verdict">{_NAMES[findings.rhythm]}</p><dl>{shown}</dl>
{"" if findings.verdict else _course(findings)}
<h2>Strips</h2><p class="note">25 mm/s and 10 mm/mV when printed at 100%. V marks a ventricular beat, N any other.</p>
{"".join(strips)}
</html>
"""


def _course(findings: Findings) -> str:
    totals = [
        (
            _SWATCH.format(rhythm.word) + _NAMES[rhythm],
            f"{len(episodes):,}",
            _length(findings.time_in(rhythm)),
            _length(episodes[0].to_ts - episodes[0].from_ts),
        )
        for rhythm in BY_GRAVITY
        if (episodes := _longest(findings, rhythm))
    ]
    course = f"<h2>Rate and rhythm</h2>{_trend(findings)}{_table(('Rhythm', 'Episodes', 'In all', 'Longest'), totals)}"
    listed = [each for rhythm in _NOTABLE for each in _longest(findings, rhythm)[:_LISTED]]
    if not listed:
        return course
    rows = [
        (_moment(each.from_ts), _NAMES[each.rhythm], _length(each.to_ts - each.from_ts))
        for each in sorted(listed, key=lambda each: each.from_ts)
    ]
    is_cut = len(listed) < sum(each.rhythm in _NOTABLE for each in findings.episodes)
    title = f"Episodes: the {_LISTED} longest of each rhythm" if is_cut else "Episodes"
    return f"{course}<h2>{title}</h2>{_table(('Start', 'Rhythm', 'Length'), rows)}"


def _trend(findings: Findings) -> str:
    """The median rate in each of up to 350 steps, above a band of the rhythms."""
    start, end = findings.record.segments[0].ts, findings.record.segments[-1].end
    scale, (times, rates) = 175 / (end - start), findings.rates()
    edges = np.linspace(start, end, int(min((end - start) / (5 * SECOND), 350)) + 2)
    steps = np.split(rates, np.searchsorted(times, edges[1:-1]))
    medians = np.array([np.median(step) if len(step) else np.nan for step in steps])
    top = 50 * int(np.nanmax([*medians, 100]) // 50 + 1)
    rules = "".join(
        f'<path class="rule" d="M10 {y:.1f}H185"/><text x="0" y="{y + 1:.1f}">{rate}</text>'
        for rate in range(0, top + 1, 50)
        for y in [33 - 30 * rate / top]
    )
    # The gravest go on top, and wide enough to be seen in a day's recording.
    band = "".join(
        f'<rect class="{rhythm.word}" x="{10 + (each.from_ts - start) * scale:.2f}" y="35" height="4" '
        f'width="{max((each.to_ts - each.from_ts) * scale, 0.4 * (rhythm in _NOTABLE)):.2f}"/>'
        for rhythm in reversed(BY_GRAVITY)
        for each in _longest(findings, rhythm)
    )
    trace = line(10 + ((edges[1:] + edges[:-1]) / 2 - start) * scale, 33 - 30 * medians / top)
    return (
        f'<figure><svg width="185mm" height="44mm" viewBox="0 0 185 44" role="img" aria-label="Rate and rhythm">{rules}'
        f'<path class="trace" d="{trace}"/>{band}<text x="10" y="43">{_moment(start)}</text>'
        f'<text x="185" y="43" text-anchor="end">{_moment(end)}</text></svg></figure>'
    )


def _whole(findings: Findings) -> Iterator[str]:
    [segment] = findings.record.segments
    for start in range(segment.ts, int(segment.end), ROW):
        yield _figure(findings, f"From {(start - segment.ts) // SECOND} s", start, 1)


def _examples(findings: Findings) -> Iterator[str]:
    for rhythm in _NOTABLE:
        for each in _longest(findings, rhythm)[:_DRAWN]:
            caption = f"{_NAMES[rhythm]} for {_length(each.to_ts - each.from_ts)}"
            yield _example(findings, caption, each.from_ts, before=3 * SECOND, rows=2)
    for beat in findings.pauses()[:_DRAWN]:
        pause = findings.rr[beat]
        yield _example(findings, f"Pause of {pause / SECOND:.1f} s", findings.beats[beat] - pause)
    for first, count in findings.runs()[:_DRAWN]:
        yield _example(findings, f"Run of {count} ventricular beats", findings.beats[first])
    times, rates = findings.rates()
    for word, pick in (("Lowest", np.argmin), ("Highest", np.argmax)) if len(rates) else ():
        yield _example(findings, f"{word} rate, {rates[pick(rates)]:.0f} /min", times[pick(rates)], before=ROW // 2)
    for rhythm in BY_GRAVITY[len(_NOTABLE) :]:
        for each in _longest(findings, rhythm)[:1]:
            yield _example(findings, _NAMES[rhythm], (each.from_ts + each.to_ts) / 2, before=ROW // 2)


def _example(findings: Findings, caption: str, ts: float, before: int = 2 * SECOND, rows: int = 1) -> str:
    start = max(ts - before, findings.record.segments[0].ts)
    return _figure(findings, f"<b>{caption}</b>, at {_moment(ts)}", start, rows)


def _figure(findings: Findings, caption: str, start: float, rows: int) -> str:
    strips = "".join(strip(findings, start + row * ROW) for row in range(rows))
    return f"<figure><figcaption>{caption}</figcaption>{strips}</figure>\n"


def _longest(findings: Findings, rhythm: Rhythm) -> list[Episode]:
    episodes = [each for each in findings.episodes if each.rhythm == rhythm]
    return sorted(episodes, key=lambda each: each.from_ts - each.to_ts)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
    return f"<table><thead><tr><th>{'<th>'.join(headings)}<tbody>{body}</table>"


def _moment(ts: float) -> str:
    return f"{as_datetime(int(ts)):%Y-%m-%d %H:%M:%S}"


def _length(duration: float) -> str:
    minutes, seconds = divmod(round(duration / SECOND), 60)
    hours, minutes = divmod(minutes, 60)
    parts = (hours, "h"), (minutes, "min"), (seconds, "s")
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "under 1 s"
