"""What a score is, and which there are."""

from typing import Protocol

from pulseward.core.columns import Floats
from pulseward.core.rhythm import COUNTS
from pulseward.core.states import States
from pulseward.engine.scores.news2 import News2
from pulseward.engine.stages.placing import Placement


class Score(Protocol):
    name: str
    """Of its field in the series, the API and a backtest."""
    version: str
    """Stored beside each value."""

    def __init__(self, states: States) -> None:
        """All that it remembers of a patient must be in a table of `states`."""

    def __call__(self, placement: Placement) -> Floats:
        """A value for each reading; NaN where that brings nothing new to the score."""


# Retractions store the scores by position: add new ones at the end.
SCORES: tuple[type[Score], ...] = (News2,)

EXERCISE = "exercise"
"""Stored beside the scores: 1 while exercise is inferred from the pulse."""
FIELDS = tuple(dict.fromkeys(("news2", "forecast", "cad_risk", EXERCISE, *COUNTS, *(score.name for score in SCORES))))
"""Of the measurement `scores`. The forecast and `cad_risk` are no `Score`s, since their models learn."""
