"""Commands that manage trained models."""

from typing import TYPE_CHECKING, Annotated

import typer

from pulseward.cli.tables import print_table
from pulseward.cli.users import transaction
from pulseward.core.errors import UserError

if TYPE_CHECKING:
    from pulseward.models.cad.model import RiskModel
    from pulseward.models.cad.model_folder import ModelFolder

app = typer.Typer(help="List, activate and roll back risk models.", no_args_is_help=True)


def model_folder() -> "ModelFolder":
    from pulseward.core.settings import Settings
    from pulseward.models.cad.model_folder import ModelFolder

    return ModelFolder(Settings.from_environment().data_dir)


def active_version() -> str:
    """With no trained model there is nothing to look up, and no data folder is made."""
    if not model_folder().versions():
        return "shipped"
    from pulseward.store.records import activations

    with transaction() as connection:
        return ["shipped", *activations.history(connection)][-1]


@app.command("list")
def list_models() -> None:
    """Show the stored models, and which one serves cad_risk."""
    rows, active = [["Version", "Method", "Label", "AUROC", "Patients", "Trained", "Use", "Files"]], active_version()
    for version in ["shipped", *model_folder().versions()]:
        try:
            manifest = model_folder().manifest(version)
        except UserError:
            rows.append([version, "", "", "", "", "", "damaged", ""])
            continue
        use = "active" if version == active else "cad_risk" if manifest.clinical else "predict only"
        facts = f"{manifest.figures['auroc'][0]:.3f}", str(manifest.patients), manifest.created[:10]
        rows.append([version, manifest.method, manifest.label, *facts, use, ", ".join(manifest.files)])
    print_table(rows)


@app.command()
def methods(
    variants: Annotated[bool, typer.Option("--all", help="Also every variant that the papers compare.")] = False,
) -> None:
    """Show the methods that `train` and `evaluate` take."""
    from pulseward.models.cad.training.methods import MAIN, described

    every = described()
    print_table([("Method", "What it is"), *((name, every[name]) for name in (every if variants else MAIN))])
    if not variants:
        print(f"\nThese are the default and the five papers' systems. --all adds {len(every) - len(MAIN)} variants.")


@app.command()
def activate(
    version: str, force: Annotated[bool, typer.Option(help="Even if it seems unfit or worse.")] = False
) -> None:
    """Serve cad_risk from this version. A running service takes it up within seconds."""
    from pulseward.models.cad.model import doubt_about
    from pulseward.store.records import activations

    if version not in ("shipped", *model_folder().versions()):
        raise UserError(f"there is no stored version '{version}'; `pulseward models list` shows them")
    candidate = model_folder().load(version)
    manifest = candidate.manifest
    if not manifest.clinical:
        raise UserError(f"{version} was not trained on the clinical record; use it with `predict --model {version}`")
    worse = _compare_with_active(candidate, version)
    if (doubt := doubt_about(manifest) or worse) and not force:
        raise UserError(
            f"{version} was not activated: {doubt}; if you are sure, `pulseward models activate {version} --force`"
        )
    if not 0.7 < (slope := manifest.figures["calibration_slope"][0] or 0) < 1.4:
        print(f"Its calibration slope is {slope:.2f}, so read its risks as an order rather than as probabilities.")
    with transaction(f"models activate {version}") as connection:
        activations.activate(connection, version)
    print(f"cad_risk is now served by {version}.")


@app.command()
def rollback() -> None:
    """Go back to the model that was active before."""
    from pulseward.store.records import activations

    with transaction("models rollback") as connection:
        activations.roll_back(connection)
    print(f"cad_risk is now served by {active_version()}.")


def _compare_with_active(candidate: "RiskModel", version: str) -> str | None:
    """Prints the comparison, and returns the doubt that it raises."""
    from pulseward.models.cad.succession import Diagnosis, against_active
    from pulseward.store.records import patients

    serving = active_version()
    try:
        active = model_folder().load(serving)
    except UserError:
        # As in the service, which falls back on it.
        serving, active = "shipped", model_folder().load("shipped")
    if serving == version:
        return None
    with transaction() as connection:
        diagnoses = [Diagnosis(each.ts, each.features, each.cad) for each in patients.all_outcomes(connection)]
    if not (comparison := against_active(candidate, active, diagnoses)):
        command = f"pulseward evaluate FILE --model {version} --model {serving}"
        print(f"There are no patients on whom to compare it with {serving}; `{command}` does so on a file.")
        return None
    print(comparison.sentence(version, serving))
    if comparison.is_at_odds:
        return f"it or {serving} has its label the wrong way round (see `train --positive`)"
    worse = f"it is clearly worse than {serving}, unless that was fitted on these very patients"
    return worse if comparison.first.is_clearly_worse else None
