"""The online model: a river regression that corrects a batch model's log-odds for the site where it runs.

All that it has learned is plain numbers, so it outlives any version of river.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

WINDOW = 2000
"""How many of the latest labels the running figures rest on."""
_SLOPES, _LARGEST_SHIFT = (0.5, 2.0), 2.5
"""Whatever the labels say, patients keep their order of risk, and the batch model keeps a say."""
_SUSPECT_ABOVE, _TRUSTED_BELOW = 1.0, 0.8
"""Running log loss of the batch model. Tossing a coin gives 0.69, so far more than that points to the labels."""


def load_river() -> Any:
    """It is slow to import, and most commands never need it."""
    import river.drift
    import river.linear_model
    import river.optim

    return river


@dataclass(frozen=True)
class Temperament:
    """The n-th label moves the shift by 1 / (doubt + n × information), as a Bayesian update would."""

    doubt: float
    information: float
    slowest: float
    memory: int
    """In labels: of the comparison between the online and the batch model."""
    alarm_memory: int
    """In labels: of the check for wrong ones."""
    probation: int
    """In labels: how long new weights wait to be served, so that the check for wrong labels can come first."""
    drift_delta: float
    """ADWIN's tolerance of false alarms."""


class Correction(NamedTuple):
    slope: float = 1.0
    shift: float = 0.0

    def probability(self, log_odds: float) -> float:
        return 1 / (1 + math.exp(-max(-30, min(30, self.slope * log_odds + self.shift))))


_UNCORRECTED = Correction()


class Lesson(NamedTuple):
    """A label, with what was predicted before it was known."""

    log_odds: float
    online: float
    served: float
    label: bool


class Learned(msgspec.Struct):
    model: str
    """The version of the batch model that it corrects."""
    labels: int = 0
    online: Correction = Correction()
    advantage: float = 0.0
    """The batch model's running log loss minus the online model's."""
    surprise: float = 0.5
    suspect_for: int = 0
    """For this many more labels: the latest contradict the batch model so much that they are not learned."""
    on_probation: list[Correction] = []
    """The newer weights, oldest first."""
    drift_at: int | None = None
    """The count of labels at which the batch model's error last changed."""
    recent: list[Lesson] = []
    switched_off: bool = False
    """The site serves the batch model alone. Labels are still scored, so that it can see how that does."""

    @property
    def has_drifted(self) -> bool:
        return self.drift_at is not None and self.labels - self.drift_at <= len(self.recent)

    @property
    def suspect(self) -> bool:
        return self.suspect_for > 0

    @property
    def serves_online(self) -> bool:
        return self.advantage >= 0 and not (self.suspect or self.switched_off) and self.online != _UNCORRECTED

    @property
    def served(self) -> Correction:
        return self.online if self.serves_online else _UNCORRECTED

    @property
    def version(self) -> str:
        return f"{self.model}+online.{self.labels}" if self.serves_online else self.model


class OnlineModel:
    """
    >>> online = OnlineModel(Temperament(2, 0.2, 0.02, 50, 10, 0, 0.01), Learned("v1"))
    >>> online.learn(online.lesson(0.0, True) for _ in range(5))
    >>> online.learned.served.probability(0.0) > 0.6
    True
    """

    def __init__(self, temperament: Temperament, learned: Learned) -> None:
        self._temperament, self.learned = temperament, learned
        self._regression: Any = None
        self._detectors: Any = ()

    def lesson(self, log_odds: float, label: bool) -> Lesson:
        """For a prediction that is made now."""
        learned = self.learned
        return Lesson(log_odds, learned.online.probability(log_odds), learned.served.probability(log_odds), label)

    def learn(self, lessons: Iterable[Lesson]) -> None:
        for lesson in lessons:
            if math.isfinite(lesson.log_odds):
                self._score(lesson)
                if not (self.learned.suspect or self.learned.switched_off):
                    self._update(lesson)
        del self.learned.recent[:-WINDOW]

    def _score(self, lesson: Lesson) -> None:
        learned, temperament = self.learned, self._temperament
        batch = _UNCORRECTED.probability(lesson.log_odds)
        loss, online_loss = _log_loss(batch, lesson.label), _log_loss(lesson.online, lesson.label)
        self._check_for_drift(lesson.label - batch)
        learned.labels += 1
        learned.recent.append(lesson)
        learned.surprise += (min(loss, 4) - learned.surprise) / temperament.alarm_memory
        was_suspect = learned.suspect
        doubtful = learned.surprise > (_TRUSTED_BELOW if was_suspect else _SUSPECT_ABOVE)
        learned.suspect_for = 2 * temperament.alarm_memory if doubtful else max(0, learned.suspect_for - 1)
        if learned.suspect and not was_suspect:
            # Undo what the start of the run taught.
            learned.on_probation, self._regression = [], None
        elif not learned.suspect:
            learned.advantage += (loss - online_loss - learned.advantage) / temperament.memory

    def _update(self, lesson: Lesson) -> None:
        learned, temperament = self.learned, self._temperament
        if self._regression is None:
            newest = learned.on_probation[-1] if learned.on_probation else learned.online
            river = load_river()
            self._regression = river.linear_model.LogisticRegression(
                optimizer=river.optim.SGD(1 / 8),
                intercept_lr=1,
                intercept_init=newest.shift,
                initializer=river.optim.initializers.Constant(newest.slope),
            )
        rate = max(temperament.slowest, 1 / (temperament.doubt + learned.labels * temperament.information))
        self._regression.learn_one({"log_odds": lesson.log_odds}, lesson.label, rate)
        slope, shift = self._regression.weights["log_odds"], self._regression.intercept
        newest = Correction(min(max(slope, _SLOPES[0]), _SLOPES[1]), min(max(shift, -_LARGEST_SHIFT), _LARGEST_SHIFT))
        learned.on_probation.append(newest)
        if (newest.slope, newest.shift) != (slope, shift):
            self._regression = None
        if len(learned.on_probation) > temperament.probation:
            learned.online = learned.on_probation.pop(0)

    def _check_for_drift(self, error: float) -> None:
        """The error's sign tells of a change in how many are ill, and its size of a change in who is."""
        if not self._detectors:
            self._detectors = [
                load_river().drift.ADWIN(delta=self._temperament.drift_delta, clock=16) for _ in range(2)
            ]
            for earlier in self.learned.recent:
                self._has_drifted(earlier.label - _UNCORRECTED.probability(earlier.log_odds))
        if self._has_drifted(error):
            self.learned.drift_at = self.learned.labels

    def _has_drifted(self, error: float) -> bool:
        bias, size = self._detectors
        bias.update(error)
        size.update(abs(error))
        return bias.drift_detected or size.drift_detected


def _log_loss(probability: float, label: bool) -> float:
    return -math.log((probability if label else 1 - probability) + 1e-12)
