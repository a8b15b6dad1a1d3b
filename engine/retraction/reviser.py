"""Takes readings out of a patient's live state, or puts them back, by building that state again from their past."""

from typing import NamedTuple

import numpy as np

from pulseward.alerts.rebuilding import Difference
from pulseward.alerts.retelling import Retelling
from pulseward.alerts.rules.arrhythmia import Arrhythmia
from pulseward.alerts.rules.weight import WeightGain
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN, NAMES
from pulseward.engine.batch import Moment
from pulseward.engine.commands import Correct, Restore, Retract
from pulseward.engine.detection.detector import Detector
from pulseward.engine.detection.examiner import RULES
from pulseward.engine.detection.recent import Ordered
from pulseward.engine.retraction.excerpt import Excerpt, remembered
from pulseward.engine.retraction.hindsight import Rescored, reexamine, rescore
from pulseward.models.forecast.forecaster import Forecaster
from pulseward.models.latest import Latest

_EXAMINED = {each.name for rule in RULES for each in rule.conditions} | {each.name for each in Arrhythmia.conditions}


class Revision(NamedTuple):
    slot: int
    vitals: Excerpt
    """What was taken out, or put back."""
    difference: Difference
    rescored: Rescored
    rewritten: Excerpt | None = None
    """What a correction leaves at the times that it takes out of the series."""


class Reviser:
    def __init__(self, states: States, latest: Latest, forecaster: Forecaster, detector: Detector) -> None:
        self._states, self._latest, self._forecaster, self._detector = states, latest, forecaster, detector

    def newest(self, patient: str) -> int:
        return int(self._latest.of(self._states.slots([patient]))[0, :, 1].max())

    def retract(self, command: Retract, at: Moment) -> Revision:
        return self._correct(command, at) if isinstance(command, Correct) else self._retract_period(command, at)

    def _retract_period(self, command: Retract, at: Moment) -> Revision:
        slot, period = self._states.slot(command.patient), (command.since, command.until)
        own = self._own(slot)
        taken = Excerpt.unpack(command.vitals or b"").joined(own.within(*period))
        left = remembered(Excerpt.unpack(command.past).joined(own).outside(*period))
        rescored, retold = self._rescore(slot, left, at), self._reexamine(slot, left.joined(taken), left, at)
        self._detector.recent.forget(slot, *period)
        ended = self._unfounded(slot, taken, command.since, at)
        return Revision(slot, taken, Difference(*retold, _EXAMINED, ended, period), rescored)

    def _correct(self, command: Correct, at: Moment) -> Revision:
        slot, wrong = self._states.slot(command.patient), Excerpt.unpack(command.vitals or b"")
        known = Excerpt.unpack(command.past).joined(self._own(slot))
        others = known.where(~wrong.fills(known.ts))
        right = Excerpt.unpack(command.right).joined(others.at(wrong.ts))
        left = right.joined(remembered(others))
        rescored, retold = (
            self._rescore(slot, remembered(left), at),
            self._reexamine(slot, wrong.joined(left), left, at),
        )
        self._detector.recent.correct(slot, wrong, right)
        # No period is named, so an alert that the rules cannot see again stands: it may rest on another vital.
        difference = Difference(*retold, _EXAMINED, self._unfounded(slot, wrong, command.since, at))
        return Revision(slot, wrong, difference, rescored, right.measured())

    def restore(self, command: Restore, at: Moment) -> Revision:
        slot, returned = self._states.slot(command.patient), Excerpt.unpack(command.vitals)
        left = remembered(Excerpt.unpack(command.past).joined(self._own(slot)))
        whole = left.joined(returned)
        rescored, retold = self._rescore(slot, remembered(whole), at), self._reexamine(slot, left, whole, at)
        ended = {name: alert.conditions[name].last for alert in command.alerts for name in alert.holding}
        again = self._detector.silence.expect_again(slot, self._latest.pauses(slot), ended)
        again += ["forecast"] * self._is_warned(slot)
        return Revision(slot, returned, Difference(*retold, _EXAMINED, dict.fromkeys(again, True)), rescored)

    def _unfounded(self, slot: int, taken: Excerpt, since: int, at: Moment) -> dict[str, bool]:
        """The silences and the forecast's warning that held only because of what was taken."""
        times = self._latest.of(np.array([slot]))[0, :, 1]
        ended = self._detector.silence.expect_as_before(slot, times, self._latest.pauses(slot), at.tick)
        if len(taken) and times.max() < since and not self._is_warned(slot):
            self._detector.warning.restart(slot)
            ended.append("forecast")
        return dict.fromkeys(ended, False)

    def _own(self, slot: int) -> Excerpt:
        """What the engine itself knows, which includes whatever came after the series were read."""
        recent, (values, times) = self._detector.recent, self._latest.of(np.array([slot]))[0].T
        latest = Excerpt.of(times.astype(np.int64), np.where(np.diag(times > 0), values, np.nan))
        ts, kg = next(rule for rule in self._detector.live.rules if isinstance(rule, WeightGain)).weighings(slot)
        weighings = Excerpt.of(ts, np.where(np.arange(len(NAMES)) == COLUMN["weight"], kg[:, None], np.nan))
        return _as_excerpt(recent.of(slot, recent.last_number(slot))).joined(latest, weighings)

    def _rescore(self, slot: int, past: Excerpt, at: Moment) -> Rescored:
        rescored = rescore(past, slot, self._detector.setups, self._forecaster, at)
        rescored.latest.keep_pauses(0, self._latest, slot)
        self._states.adopt(slot, rescored.states, 0)
        return rescored

    def _reexamine(self, slot: int, before: Excerpt, after: Excerpt, at: Moment) -> tuple[Retelling, Retelling]:
        """The live rules go on from the past as it is now."""
        # A reading that waits would pass for a repeat when its turn came.
        waiting, patient = _as_excerpt(self._detector.recent.waiting(slot)), self._states.ids[slot]
        (_, was), (states, retold) = (
            reexamine(past.without(waiting), patient, slot, self._detector.setups, at) for past in (before, after)
        )
        self._states.adopt(slot, states, 0)
        return was, retold

    def _is_warned(self, slot: int) -> bool:
        return bool(self._forecaster.latest(np.array([slot]))["risk"][0] >= self._forecaster.model.card.threshold)


def _as_excerpt(readings: Ordered) -> Excerpt:
    return Excerpt.of(readings.ts, np.where(readings.gaps, np.inf, readings.values))
