"""Keeps each patient's clinical record and `cad_risk` current, and learns from the site's records and diagnoses."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pulseward.core.clinical import Fields
from pulseward.core.clock import HOUR, parse_ts
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN
from pulseward.engine.records import Outcome, Withdrawn, WorkUp
from pulseward.engine.stages.placing import Placement
from pulseward.models.cad.model import RiskModel, as_table
from pulseward.models.cad.site import TEMPERAMENT, Site, records_to_learn_from
from pulseward.models.online import Learned, OnlineModel
from pulseward.models.resting_pressure import RestingPressure


class Pressure(NamedTuple):
    """A patient's resting systolic pressure, as of a time."""

    slot: int
    ts: int
    mmhg: float


class WorkUps:
    """Changes gather through a step, and `settle` scores them with one call to the model."""

    def __init__(
        self,
        states: States,
        model: RiskModel,
        work_ups: Iterable[WorkUp],
        outcomes: Iterable[Outcome],
        site: Site | None,
        *,
        learns: bool = True,
    ) -> None:
        self._states, self._learns = states, learns
        self._pressure = RestingPressure(states)
        self._work_ups = {work_up.patient: work_up for work_up in work_ups}
        self._outcomes = {outcome.patient: outcome for outcome in outcomes}
        self._changed: list[WorkUp] = []
        self._outcome_changes: list[Outcome | Withdrawn] = []
        self._next_sweep = 0
        self.site: Site
        self._start(model, site if learns else None)
        for patient in list(self._outcomes):
            self._learn_waiting_outcome(patient)

    @property
    def learned(self) -> Learned:
        return self._online.learned

    def serve(self, model: RiskModel) -> None:
        if model is not self._batch_model:
            self._start(model, None)

    def resting_pressures(self, placement: Placement) -> list[Pressure]:
        """Wherever a resting pressure has moved."""
        slots, ts, sbp = placement.slots, placement.batch.readings.ts, placement.placed.fresh[:, COLUMN["sbp"]].copy()
        moved = self._pressure.advance(slots, ts, sbp, placement.exertion.excused)
        rows = np.flatnonzero(~np.isnan(moved))
        return list(map(Pressure, slots[rows].tolist(), ts[rows].tolist(), moved[rows].tolist()))

    def take_pressure(self, slot: int, ts: int, pressure: float) -> None:
        if work_up := self._work_ups.get(self._states.ids[slot]):
            self._change(replace(work_up, cuff_bp=pressure), ts)

    def refresh_pressure(self, patient: str, now: int) -> None:
        if work_up := self._work_ups.get(patient):
            self._change(replace(work_up, cuff_bp=self._pressure.recent(self._states.slot(patient), now)), now)

    def forget(self, patient: str) -> None:
        self._work_ups.pop(patient, None)
        self._changed = [work_up for work_up in self._changed if work_up.patient != patient]
        self.take_outcomes([outcome for outcome in self._outcomes.values() if outcome.patient != patient])

    def take_outcomes(self, outcomes: list[Outcome]) -> None:
        """In place of those that it has: in a cluster, those of all shards."""
        if outcomes != list(self._outcomes.values()):
            self._outcomes, self._is_stale = {outcome.patient: outcome for outcome in outcomes}, True
            self._learn_all_outcomes()

    def take_site(self, site: Site) -> None:
        """What another shard has learned of missing fields, if that rests on more records."""
        if self._learns and site.is_ahead_of(self.site):
            self.site, self._model, self._is_stale = site, site.adapt(self._batch_model), True

    def is_diagnosed(self, patient: str) -> bool:
        return patient in self._outcomes

    def update(self, patient: str, fields: Fields, now: int, *, keep_known: bool = False) -> None:
        work_up = self._work_ups.get(patient, WorkUp(patient, {}))
        record = fields | work_up.record if keep_known else work_up.record | fields
        if record != work_up.record:
            cuff_bp = self._pressure.recent(self._states.slot(patient), now)
            self._change(replace(work_up, record=record, cuff_bp=cuff_bp), now)
            self._learn_records()

    def learn(self, patient: str, cad: bool, by: str, now: int) -> None:
        """A corrected diagnosis replaces the first, as if that had not been."""
        earlier = self._outcomes.get(patient)
        if earlier is None or earlier.log_odds is None:
            self._add_outcome(self._with_record(patient, cad, by, now))
        elif earlier.cad != cad:
            self._outcomes[patient], self._is_stale = replace(earlier, cad=cad, by=by), True
            self._outcome_changes.append(self._outcomes[patient])
            self._learn_all_outcomes()

    def withdraw(self, patient: str) -> None:
        if self._outcomes.pop(patient, None):
            self._outcome_changes.append(Withdrawn(patient))
            self._is_stale = True
            self._learn_all_outcomes()

    def take_outcome_changes(self) -> list[Outcome | Withdrawn]:
        changes, self._outcome_changes = self._outcome_changes, []
        return changes

    def risk_of(self, patient: str) -> float | None:
        return self._work_ups[patient].cad_risk if patient in self._work_ups else None

    def settle(self, now: int) -> tuple[list[WorkUp], bool]:
        """The work-ups that have changed, scored; and whether what serves them has changed too."""
        if now >= self._next_sweep:
            self._next_sweep = now + HOUR
            for work_up in [each for each in self._work_ups.values() if each.cuff_bp]:
                if self._pressure.recent(self._states.slot(work_up.patient), now) is None:
                    self.refresh_pressure(work_up.patient, now)
        is_stale, self._is_stale = self._is_stale, False
        if is_stale:
            everyone = list(self._work_ups.values())
            for work_up, risk in zip(everyone, self._risks(everyone), strict=True):
                if risk != work_up.cad_risk:
                    self._change(work_up, now)
        changed, self._changed = self._changed, []
        risks = self._risks(changed) if changed else []
        scored = [
            replace(each, cad_risk=risk, model=self.learned.version) for each, risk in zip(changed, risks, strict=True)
        ]
        self._work_ups |= {work_up.patient: work_up for work_up in scored}
        return scored, is_stale

    def _start(self, model: RiskModel, site: Site | None) -> None:
        self._batch_model, self.site = model, site if site and site.model == model.version else Site(model.version)
        self._model, self._is_stale = self.site.adapt(model), True
        self._learn_records()
        self._learn_all_outcomes()

    def _change(self, work_up: WorkUp, ts: int) -> None:
        # A cuff on a slow clock must not file the newest risk before an older one.
        self._work_ups[work_up.patient] = work_up = replace(work_up, ts=max(ts, work_up.ts + 1))
        self._changed.append(work_up)
        self._learn_waiting_outcome(work_up.patient)

    def _learn_waiting_outcome(self, patient: str) -> None:
        """One that came before the record counts as soon as the record gives a risk."""
        if (waiting := self._outcomes.get(patient)) and waiting.log_odds is None and patient in self._work_ups:
            outcome = self._with_record(patient, waiting.cad, waiting.by, waiting.ts)
            if outcome.log_odds is not None:
                self._add_outcome(outcome)

    def _with_record(self, patient: str, cad: bool, by: str, ts: int) -> Outcome:
        features = self._work_ups[patient].features if patient in self._work_ups else {}
        return Outcome(patient, cad, by, ts, features, self._model.score([features])[0], self._model.version)

    def _add_outcome(self, outcome: Outcome) -> None:
        # It takes the last place, so that a restart learns the outcomes in the same order.
        if self._outcomes.pop(outcome.patient, None):
            self._outcome_changes.append(Withdrawn(outcome.patient))
        self._outcomes[outcome.patient], self._is_stale = outcome, True
        self._outcome_changes.append(outcome)
        if outcome.log_odds is not None:
            self._online.learn([self._online.lesson(outcome.log_odds, outcome.cad)])

    def _risks(self, work_ups: list[WorkUp]) -> list[float | None]:
        answers, served = self._model.score([work_up.features for work_up in work_ups]), self.learned.served
        return [None if log_odds is None else round(served.probability(log_odds), 3) for log_odds in answers]

    def _learn_records(self) -> None:
        if self._learns and self.site.is_due(len(self._work_ups)):
            records = as_table([each.record for each in records_to_learn_from(self._work_ups.values())])
            self.site = Site.of(self._batch_model, records, len(self._work_ups))
            self._model, self._is_stale = self.site.adapt(self._batch_model), True

    def _learn_all_outcomes(self) -> None:
        """Each is stored with the record as it then was. One older than the model may be in its training data."""
        self._online = OnlineModel(TEMPERAMENT, Learned(self._model.version, switched_off=not self._learns))
        outcomes, made = list(self._outcomes.values()), parse_ts(self._model.manifest.created)
        for outcome, afresh in zip(outcomes, self._model.score([each.features for each in outcomes]), strict=True):
            log_odds = (
                outcome.log_odds if outcome.model == self._model.version else afresh if outcome.ts > made else None
            )
            if log_odds is not None:
                self._online.learn([self._online.lesson(log_odds, outcome.cad)])
