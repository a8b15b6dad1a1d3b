"""Every method that can be trained, by name."""

from difflib import get_close_matches

from pulseward.core.errors import UserError, quoted
from pulseward.models.cad.additive import AdditiveClassifier
from pulseward.models.cad.training.evaluation import Estimator
from pulseward.models.papers.systems import DESCRIPTIONS, HEADLINES, METHODS

DEFAULT = "additive"
MAIN = (DEFAULT, *HEADLINES)


def described() -> dict[str, str]:
    return {DEFAULT: "ridge regression and monotone stumps on multiply imputed data (the default)", **DESCRIPTIONS}


def make(name: str) -> Estimator:
    if name == DEFAULT:
        return AdditiveClassifier()
    if name not in METHODS:
        nearest = "".join(f"did you mean {match}? " for match in get_close_matches(name, described(), 1))
        raise UserError(f"there is no method {quoted(name)}; {nearest}`pulseward models methods` lists them")
    return METHODS[name]()
