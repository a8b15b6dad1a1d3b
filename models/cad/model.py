"""A fitted risk model with its manifest, whichever method made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from scipy.special import logit

from pulseward.core.clinical import FIELDS, WORK_UP, Fields
from pulseward.core.columns import Flags, Floats
from pulseward.models.cad.comparison import Comparison
from pulseward.models.cad.curves import Curves
from pulseward.models.cad.population import Population, Table

FEWEST_FIELDS = 3
SHIPPED = "shipped"


class Manifest(msgspec.Struct, kw_only=True):
    format: int = 1
    version: str = ""
    method: str
    created: str
    files: dict[str, str]
    """Each file that it was fitted on, with its SHA-256."""
    patients: int
    prevalence: float
    clinical: bool
    """Whether it takes the clinical record, and so can serve `cad_risk`."""
    label: str = ""
    is_cad: bool = True
    """Whether the label's header says that it is heart disease."""
    columns: dict[str, list[str] | None]
    figures: dict[str, tuple[float | None, float | None, float | None]]
    """Cross-validated, with 95% intervals."""
    instability: float
    """How far its log-odds would differ had it been fitted on other patients, as a standard deviation."""
    population: dict[str, Any]
    libraries: dict[str, str] = {}
    sha256: str = ""
    giveaways: list[str] = []
    """Columns that tell the label by themselves."""
    comparisons: dict[str, Comparison] = {}
    """With each model that there was when this one was trained, by its `identity`."""

    @property
    def identity(self) -> str:
        """A version's number is given again if its folder is removed."""
        return f"{self.version} {self.created}"


def doubt_about(manifest: Manifest) -> str | None:
    """Why a model should not serve `cad_risk` unless someone insists."""
    if not manifest.is_cad:
        return f"it predicts {manifest.label!r}, which may not be coronary artery disease"
    if manifest.giveaways:
        return f"{' and '.join(manifest.giveaways)} gave the label away in its training data"
    return "it may be no better than chance" if (manifest.figures["auroc"][1] or 0) <= 0.5 else None


class Shipped(msgspec.Struct):
    manifest: Manifest
    curves: dict[str, Any]


@dataclass(frozen=True, eq=False)
class RiskModel:
    manifest: Manifest
    estimator: Any

    @property
    def version(self) -> str:
        return self.manifest.version

    @cached_property
    def population(self) -> Population:
        if isinstance(self.estimator, Curves):
            return self.estimator.population
        return Population.from_parameters(self.manifest.population)

    def log_odds(self, table: Table) -> Floats:
        """Bounded, since some methods answer exactly 0 or 1."""
        if not isinstance(self.estimator, Curves):
            import pandas as pd

            kinds = {name: float if words is None else object for name, words in self.manifest.columns.items()}
            table = pd.DataFrame({name: pd.Series(np.asarray(table[name]), dtype=kinds[name]) for name in kinds})
            table = table.where(table.notna(), np.nan)
        answers: Floats = logit(np.clip(self.estimator.predict_proba(table)[:, 1], 0.001, 0.999))
        return answers

    def answerable(self, table: Table) -> Flags:
        """Which rows give enough to go on."""
        columns = {name: np.asarray(table[name]) for name in self.manifest.columns}
        known = {name: (column == column) & (column != None) for name, column in columns.items()}  # noqa: E711
        count = np.sum(list(known.values()), axis=0)
        if not self.manifest.clinical:
            return np.asarray(count > 0)
        return np.asarray((count >= FEWEST_FIELDS) & np.any([known[name] for name in WORK_UP], axis=0))

    def score(self, records: Sequence[Fields]) -> list[float | None]:
        """Log-odds of clinical records; None where there is too little to go on."""
        answers: list[float | None] = [None] * len(records)
        rows = np.flatnonzero(self.answerable(as_table(records))).tolist()
        if rows:
            for row, answer in zip(rows, self.log_odds(as_table([records[row] for row in rows])).tolist(), strict=True):
                answers[row] = answer
        return answers


def as_table(records: Sequence[Fields]) -> Table:
    return {name: np.array([record.get(name) for record in records], object) for name in FIELDS}


@cache
def shipped() -> RiskModel:
    saved = msgspec.json.decode(files("pulseward.models").joinpath("shipped/cad.json").read_bytes(), type=Shipped)
    return RiskModel(saved.manifest, Curves.from_parameters(saved.curves))
