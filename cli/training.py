"""Commands that evaluate, fit and apply risk models."""

import io
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pulseward.cli.progress import progress_bar
from pulseward.core.errors import UserError

if TYPE_CHECKING:
    from pulseward.files.cases.case_file import Hints
    from pulseward.models.cad.training.study import Study, Verdict

Files = Annotated[list[Path], Argument(metavar="FILE...", help="Tables of patients; one per hospital, if several.")]
Target = Annotated[str | None, Option(metavar="COLUMN", help="The outcome's column, if it is not recognised.")]
Positive = Annotated[str | None, Option(metavar="VALUE", help="The outcome that means ill, if that is not evident.")]
Coding = Annotated[
    str | None, Option(metavar="uci|kaggle|uci0", help="How categories are numbered; uci0 is UCI's counted from 0.")
]
Column = Annotated[
    list[str] | None,
    Option(metavar="FIELD=HEADER", help="The file's header for a field, as in st_depression=STdepr. Repeatable."),
]
IgnoreUnknown = Annotated[
    bool, Option("--ignore-unknown", help="Go on without the columns whose headers are not recognised.")
]
Repeats = Annotated[int, Option(min=2, max=100, help="Repeats of 10-fold cross-validation.")]
Group = Annotated[str | None, Option(metavar="COLUMN", help="The patient's id, if it is not recognised.")]
AllColumns = Annotated[bool, Option("--all-columns", help="Keep columns beyond the clinical record; for predict only.")]
AllMetrics = Annotated[bool, Option("--all-metrics", help="Print every metric, as is done for a paper's method.")]
_METHOD = "See `pulseward models methods`."


def evaluate(
    files: Files,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Repeatable; `all` is the default and the five papers'. {_METHOD}"),
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="VERSION", help="Score this stored model as it is. Repeatable.")
    ] = None,
    report: Annotated[Path, Option("--report", "--out", metavar="FILE", help="The HTML report.")] = Path("report.html"),
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    target: Target = None,
    positive: Positive = None,
    coding: Coding = None,
    column: Column = None,
    ignore_unknown: IgnoreUnknown = False,
    group: Group = None,
    all_columns: AllColumns = False,
    repeats: Repeats = 5,
    all_metrics: AllMetrics = False,
) -> None:
    """See how good methods or stored models really are on your files, with no leak."""
    from pulseward.files.cases.case_file import Hints
    from pulseward.files.readings_file import parse_columns
    from pulseward.models.cad.training import methods
    from pulseward.models.cad.training import report as reporting

    if model and method:
        raise UserError("--model scores a stored model and --method fits new ones; give one of them")
    names = [name for given in method or [methods.DEFAULT] for name in (methods.MAIN if given == "all" else [given])]
    report = report / "report.html" if report.is_dir() else report
    if report.resolve() in map(Path.resolve, files):
        raise UserError(f"the report would overwrite {report}; give another --report")
    report.parent.mkdir(parents=True, exist_ok=True)
    hints = Hints(target, positive, coding, parse_columns(column or []), group, all_columns, ignore_unknown)
    study, verdicts = (
        _score(files, model, hints) if model else _evaluate(files, list(dict.fromkeys(names)), hints, repeats)
    )
    report.write_text(reporting.report(study, verdicts), "utf-8")
    if as_json:
        figures = {v.method: {"pooled": v.held_out, **v.by_site} for v in verdicts}
        plain = {
            m: {s: {n: f._asdict() for n, f in h.figures.items()} for s, h in by.items()} for m, by in figures.items()
        }
        print(json.dumps(json.loads(json.dumps(plain), parse_constant=lambda _: None), indent=1))
    else:
        _show(study, verdicts, all_metrics)
    print(f"Wrote {report}.", file=sys.stderr)


def train(
    files: Files,
    method: Annotated[str, Option(metavar="NAME", help=_METHOD)] = "additive",
    activate: Annotated[bool, Option(help="Serve it as cad_risk at once.")] = False,
    parameters: Annotated[
        Path | None, Option(metavar="FILE", help="Write it as plain parameters, as it ships, and store nothing.")
    ] = None,
    target: Target = None,
    positive: Positive = None,
    coding: Coding = None,
    column: Column = None,
    ignore_unknown: IgnoreUnknown = False,
    group: Group = None,
    all_columns: AllColumns = False,
    repeats: Repeats = 5,
    all_metrics: AllMetrics = False,
) -> None:
    """Evaluate a method, fit it on all rows, and store it in the data folder as a new version."""
    from pulseward.cli import models
    from pulseward.files.cases.case_file import Hints
    from pulseward.files.readings_file import parse_columns
    from pulseward.models.cad.training.methods import DEFAULT
    from pulseward.models.cad.training.report import report
    from pulseward.models.cad.training.study import as_shipped

    if parameters and (method != DEFAULT or activate):
        raise UserError(f"--parameters is for the {DEFAULT} method, and does not go with --activate")
    model_folder = models.model_folder()
    hints = Hints(target, positive, coding, parse_columns(column or []), group, all_columns, ignore_unknown)
    study, (verdict,) = _evaluate(files, [method], hints, repeats)
    _show(study, [verdict], all_metrics)
    manifest, estimator = study.fit(verdict, () if parameters else model_folder.servable())
    if parameters:
        parameters.write_bytes(as_shipped(manifest, estimator))
        print(f"Wrote {parameters}.")
        return
    folder = model_folder.save(manifest, estimator, report(study, [verdict]))
    print(f"Stored model {folder.name}; its report is {folder / 'report.html'}.")
    if activate:
        models.activate(folder.name)


def predict(
    file: Annotated[Path, Argument(help="A table of patients.")],
    model: Annotated[
        str | None, Option(metavar="VERSION", help="Or a model's folder. Default: the active one.")
    ] = None,
    coding: Coding = None,
    column: Column = None,
    ignore_unknown: IgnoreUnknown = False,
) -> None:
    """Print the file's rows with a `risk` column, as CSV."""
    from pulseward.cli import models
    from pulseward.files.cases.case_file import Hints, read_cases
    from pulseward.files.readings_file import parse_columns
    from pulseward.models.cad.prediction import write_risks

    chosen = models.model_folder().load(model or models.active_version())
    hints = Hints(coding=coding, columns=parse_columns(column or []), ignore_unknown=ignore_unknown)
    cases = read_cases(file, hints, labelled=False, like=chosen.manifest.columns)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        # A saved table must keep its names, whatever the console's code page.
        sys.stdout.reconfigure(encoding="utf-8")
    unanswered = write_risks(chosen, cases, sys.stdout)
    notes = [*cases.notes, f"Risks are from model {chosen.version}."]
    if unanswered:
        needs = ": each needs three fields, one an exercise or imaging result" * chosen.manifest.clinical
        notes.append(f"{unanswered:,} rows have too little to go on, and get no risk{needs}.")
    print(*notes, sep="\n", file=sys.stderr)


def _evaluate(files: list[Path], names: list[str], hints: "Hints", repeats: int) -> tuple["Study", list["Verdict"]]:
    from pulseward.files.cases.case_file import read_cases
    from pulseward.models.cad.training import methods
    from pulseward.models.cad.training.study import FOLDS, Study

    for name in names:
        methods.make(name)
    study = Study(files, [read_cases(file, hints) for file in files], repeats, hints.group)
    sys.stderr.writelines(f"{note}\n" for note in study.notes)
    with progress_bar("Cross-validation", len(names) * FOLDS * repeats) as advance:
        return study, [study.evaluate(name, advance) for name in names]


def _score(files: list[Path], versions: list[str], hints: "Hints") -> tuple["Study", list["Verdict"]]:
    from pulseward.cli import models
    from pulseward.files.cases.case_file import read_cases
    from pulseward.models.cad.training.study import Study

    first, *others = stored = [models.model_folder().load(version) for version in dict.fromkeys(versions)]
    if any(list(other.manifest.columns) != list(first.manifest.columns) for other in others):
        raise UserError("these models take different columns; evaluate them one at a time")
    if not first.manifest.is_cad:
        hints = replace(hints, target=hints.target or first.manifest.label)
    study = Study(files, [read_cases(file, hints, like=first.manifest.columns) for file in files], 1, hints.group)
    sys.stderr.writelines(f"{note}\n" for note in study.notes)
    return study, [study.score(each) for each in stored]


def _show(study: "Study", verdicts: Sequence["Verdict"], all_metrics: bool) -> None:
    from pulseward.cli.tables import print_table
    from pulseward.models.cad.metrics import METRICS
    from pulseward.models.cad.training import report
    from pulseward.models.papers.systems import METHODS

    # Whoever names a paper's method will want to compare it with the figures that the paper gives.
    metrics = METRICS if all_metrics or any(each.method in METHODS for each in verdicts) else report.MAIN_METRICS
    print(report.summary(study, verdicts[0]))
    for first in range(0, len(verdicts), 2):
        print_table(report.figure_rows(verdicts[first : first + 2], metrics))
    for verdict in verdicts:
        if verdict.by_site:
            print_table(report.site_rows(verdict))
    if others := len(METRICS) - len(metrics):
        print(f"\n{others} more metrics are in the report; --all-metrics prints them.")
