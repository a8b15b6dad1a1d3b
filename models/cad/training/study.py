"""Evaluates methods on a user's files, by the leak-free protocol alone, and fits the chosen one on all of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pulseward.core.columns import Flags, Floats
from pulseward.core.errors import UserError
from pulseward.files.cases.case_file import Cases, columns_of, join_cases, patient_ids
from pulseward.models.cad.comparison import Comparison, are_enough, compare
from pulseward.models.cad.model import SHIPPED, Manifest, RiskModel, Shipped
from pulseward.models.cad.population import Population
from pulseward.models.cad.training import evaluation, methods
from pulseward.models.cad.training.evaluation import Estimator, HeldOut
from pulseward.models.cad.training.giveaways import giveaways

FOLDS = 10


@dataclass(frozen=True)
class Verdict:
    method: str
    held_out: HeldOut
    by_site: dict[str, HeldOut]
    """Each file, by a model fitted on the others; empty with one file."""
    is_stored: bool = False
    """Whether `method` is a stored model, which was scored as it is."""


class Study:
    def __init__(self, files: Sequence[Path], parts: Sequence[Cases], repeats: int, group: str | None = None) -> None:
        cases = join_cases(parts)
        assert cases.labels is not None
        self.files, self.repeats, self.clinical = files, repeats, cases.clinical
        self.features, self.labels = cases.features, cases.labels
        unique = len({file.name for file in files}) == len(files)
        self.names = [file.name if unique else str(file) for file in files]
        self.notes = [f"{name}: {note}" for name, part in zip(self.names, parts, strict=True) for note in part.notes]
        self._sites = pd.Series(np.repeat(self.names, [len(part.features) for part in parts]))
        self.label, self.is_cad = parts[0].label, all(part.is_cad for part in parts)
        named = [(site, patient) for site, part in enumerate(parts) for patient in patient_ids(part, group)]
        self._ids = pd.factorize(pd.Series(named))[0]
        if (people := self._ids.max() + 1) < len(named):
            self.notes.append(f"The {len(named):,} rows are of {people:,} patients, each of whom stays in one fold.")
        self._distinct: Flags = evaluation.distinct(self.features, self.labels)
        if repeated := int((~self._distinct).sum()):
            self.notes.append(f"{repeated:,} rows repeat an earlier patient, and are left out.")
        self._hashes = {
            name: sha256(file.read_bytes()).hexdigest() for name, file in zip(self.names, files, strict=True)
        }
        self.giveaways = giveaways(self.features[self._distinct], self.labels[self._distinct])
        self.notes += [
            f"Warning: {name!r} alone gives the label away. If it is known only after the diagnosis, "
            "these figures will not hold for new patients; remove the column."
            for name in self.giveaways
        ]

    def evaluate(self, method: str, advance: Callable[[int], None]) -> Verdict:
        estimator, data = methods.make(method), (self.features, self.labels)
        try:
            held_out = evaluation.cross_validate(estimator, *data, FOLDS, self.repeats, advance, ids=self._ids)
            by_site = evaluation.leave_site_out(estimator, *data, self._sites) if len(self.files) > 1 else {}
        except ValueError as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(f"{method} cannot be fitted on this table ({cause}); choose another --method") from None
        return Verdict(method, held_out, by_site)

    def score(self, model: RiskModel) -> Verdict:
        """A stored model as it is, on the patients to whom it gives a risk."""
        if seen := self._seen_by(model):
            raise UserError(
                f"model {model.version} was fitted on {seen[0]}, which would flatter it; give a file of new patients"
            )
        rows = self._distinct & model.answerable(self.features)
        if len(set(self.labels[rows])) < 2:
            raise UserError(f"model {model.version} needs both ill and well patients with enough fields to be scored")
        labels, risks, ids = self.labels[rows], self._risks(model, rows), self._ids[rows]
        sites = self._sites[rows].to_numpy()
        at = {site: sites == site for site in dict.fromkeys(sites) if len(self.files) > 1}
        by_site = {site: HeldOut(labels[here], risks[None, here], ids[here]) for site, here in at.items()}
        return Verdict(model.version, HeldOut(labels, risks[None], ids), by_site, is_stored=True)

    def fit(self, verdict: Verdict, rivals: Iterable[RiskModel] = ()) -> tuple[Manifest, Estimator]:
        features, labels = self.features[self._distinct], self.labels[self._distinct]
        # A fold's model lacks one part in FOLDS, so repeats differ by that much of a jackknife's variance.
        answers = logit(verdict.held_out.risks.clip(0.001, 0.999))
        manifest = Manifest(
            method=verdict.method,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            files=self._hashes,
            patients=len(labels),
            prevalence=round(float(labels.mean()), 4),
            clinical=self.clinical,
            label=self.label,
            is_cad=self.is_cad,
            columns=columns_of(features),
            figures={name: tuple(np.round(figure, 4).tolist()) for name, figure in verdict.held_out.figures.items()},
            instability=round(float(np.sqrt((FOLDS - 1) * np.median(answers.var(axis=0, ddof=1)))), 4),
            population=Population.of(features).parameters() if self.clinical else {},
            giveaways=self.giveaways,
            comparisons={
                rival.manifest.identity: comparison
                for rival in (rivals if self.clinical else ())
                if (comparison := self._compare(verdict, rival))
            },
        )
        return manifest, evaluation.fit(methods.make(verdict.method), features, labels)

    def _compare(self, verdict: Verdict, rival: RiskModel) -> Comparison | None:
        """By one repeat's held-out risks, since their mean would be a better model than the one that is stored."""
        rows, described = self._distinct & rival.answerable(self.features), f"patients of {', '.join(self.names)}"
        unseen = rows & ~self._sites.isin(self._seen_by(rival)).to_numpy()
        if are_enough(self.labels[unseen]):
            rows = unseen
        elif are_enough(self.labels[rows]):
            described += f" (who flatter {rival.version}, which was fitted on them)"
        else:
            return None
        held_out = verdict.held_out.risks[0, rows[self._distinct]]
        return compare(self.labels[rows], held_out, self._risks(rival, rows), described)

    def _risks(self, model: RiskModel, rows: Flags) -> Floats:
        return expit(model.log_odds(self.features[rows]))

    def _seen_by(self, model: RiskModel) -> list[str]:
        return [name for name, digest in self._hashes.items() if digest in model.manifest.files.values()]


def as_shipped(manifest: Manifest, estimator: Estimator) -> bytes:
    """The default method as plain parameters, in the form of `models/shipped/cad.json`."""
    digest = sha256(msgspec.json.encode(estimator.parameters_)).hexdigest()[:8]
    manifest = msgspec.structs.replace(manifest, version=f"{SHIPPED}-{digest}")
    return msgspec.json.encode(Shipped(manifest, estimator.parameters_)) + b"\n"
