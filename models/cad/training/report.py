"""A study as one HTML file that needs nothing else: figures, and ROC, calibration and confusion plots."""

import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from pulseward.models.cad.metrics import METRICS, confusion
from pulseward.models.cad.training.evaluation import HeldOut
from pulseward.models.cad.training.study import FOLDS, Study, Verdict

MAIN_METRICS = ("auroc", "brier", "calibration_slope", "accuracy", "sensitivity", "specificity")
SITE_METRICS = ("auroc", "brier", "calibration_gap")
_BLUE = "#1b5f9e"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #16222e; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
th, td { border-bottom: 1px solid #d8dee5; padding: .3rem .9rem .3rem 0; text-align: left; white-space: nowrap }
details { margin: 1rem 0 }
summary { cursor: pointer; font-weight: 600 }
svg { margin-top: 1rem; width: 100%; height: auto }
"""

Rows = list[list[str]]


def figure_rows(verdicts: Sequence[Verdict], metrics: Iterable[str]) -> Rows:
    header = ["Metric (95% interval)", *(verdict.method for verdict in verdicts)]
    return [header, *([METRICS[name], *(str(v.held_out.figures[name]) for v in verdicts)] for name in metrics)]


def site_rows(verdict: Verdict) -> Rows:
    rows = [
        [
            f"{'File' if verdict.is_stored else 'Left out'} ({verdict.method})",
            "Patients",
            "Ill",
            *(METRICS[name] for name in SITE_METRICS),
        ]
    ]
    for site, held_out in verdict.by_site.items():
        counts = str(len(held_out.labels)), f"{held_out.labels.mean():.0%}"
        rows.append([site, *counts, *(str(held_out.figures[name]) for name in SITE_METRICS)])
    return rows


def summary(study: Study, verdict: Verdict) -> str:
    labels = verdict.held_out.labels
    protocol = f"{study.repeats} repeats of {FOLDS}-fold cross-validation, with every fitted step inside the fold"
    if verdict.is_stored:
        protocol = "Scored as stored, with nothing fitted, on the patients who have enough fields for a risk"
    return (
        f"{len(labels):,} patients, {labels.mean():.0%} ill; always giving the commoner answer is"
        f" {max(labels.mean(), 1 - labels.mean()):.0%} accurate. {protocol}. A risk of 0.5 or more counts as ill."
    )


def report(study: Study, verdicts: Sequence[Verdict]) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Pulseward model report</title>',
        f"<style>{_STYLE}</style>",
        f"<h1>Model report</h1><p>{escape(', '.join(study.names))}</p><p>{escape(summary(study, verdicts[0]))}</p>",
        f"<p>Outcome: {escape(study.label)}. Made on {datetime.now(UTC):%Y-%m-%d}.</p>",
    ]
    if study.giveaways:
        parts.append(f"<p><strong>The label is given away by {escape(', '.join(study.giveaways))}.</strong></p>")
    parts.append(_table(figure_rows(verdicts, MAIN_METRICS)))
    for verdict in verdicts:
        title = f"{verdict.method}: AUROC {verdict.held_out.figures['auroc']}"
        parts.append(_section(title, _plots(verdict.held_out) + _sites(verdict), is_open=len(verdicts) == 1))
    notes = "".join(f"<li>{escape(note)}" for note in study.notes)
    parts.append(_section("All metrics", _table(figure_rows(verdicts, METRICS))))
    parts.append(_section("How the files were read", f"<ul>{notes}</ul>"))
    return "\n".join(parts) + "</html>\n"


def _section(title: str, content: str, *, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{escape(title)}</summary>{content}</details>"


def _sites(verdict: Verdict) -> str:
    title = "Each file" if verdict.is_stored else "Each file, by a model fitted on the others"
    return f"<h3>{title}</h3>{_table(site_rows(verdict))}" if verdict.by_site else ""


def _table(rows: Rows) -> str:
    def line(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)

    return "<table>" + line(rows[0], "th") + "".join(line(row, "td") for row in rows[1:]) + "</table>"


def _plots(held_out: HeldOut) -> str:
    figure = Figure(figsize=(11, 3.7), layout="constrained")
    roc, calibration, counts = figure.subplots(1, 3)
    for risks in held_out.risks:
        roc.plot(*roc_curve(held_out.labels, risks)[:2], color=_BLUE, alpha=0.5, linewidth=1)
    roc.set(title="ROC, a line per repeat", xlabel="1 - specificity", ylabel="Sensitivity")
    labels = np.tile(held_out.labels, len(held_out.risks))
    observed, predicted = calibration_curve(labels, held_out.risks.ravel(), n_bins=10, strategy="quantile")
    calibration.plot(predicted, observed, "o-", color=_BLUE)
    calibration.set(title="Calibration, by tenths", xlabel="Predicted risk", ylabel="Share who were ill")
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], ":", color="grey")
    _draw_confusion(counts, held_out)
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + drawing.getvalue().partition("<svg")[2]


def _draw_confusion(axes: Axes, held_out: HeldOut) -> None:
    counts = np.mean([confusion(held_out.labels, risks) for risks in held_out.risks], axis=0).reshape(2, 2)
    axes.pcolormesh(counts, cmap="Blues", vmin=0, vmax=counts.max() * 1.6)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column + 0.5, row + 0.5, f"{count:.0f}", ha="center", va="center", size=14)
    axes.set(title="Confusion, mean of the repeats", xlabel="Predicted", ylabel="Actual", ylim=(2, 0))
    axes.set_xticks([0.5, 1.5], ["well", "ill"])
    axes.set_yticks([0.5, 1.5], ["well", "ill"])
