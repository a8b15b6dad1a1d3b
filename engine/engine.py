"""The one engine: impute, score and examine a batch. How the inputs are cut into batches changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pulseward.alerts import notices
from pulseward.alerts.alert import Alert, AlertEvent, Call, Finding
from pulseward.alerts.clocks import Clocks, Timed
from pulseward.alerts.evidence import NO_CLOCK, STREAMED, Arrivals
from pulseward.alerts.lifecycle import AlertHistory, Lifecycle
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.alerts.rebuilding import Rebuilding
from pulseward.alerts.rules.early_warning import Outlook
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine import commands
from pulseward.engine.batch import Batch
from pulseward.engine.detection.detector import Detector
from pulseward.engine.detection.recent import Incoming
from pulseward.engine.records import Outcome, Retraction, Taken, Withdrawn, WorkUp
from pulseward.engine.retraction.hindsight import Moment
from pulseward.engine.retraction.reviser import Reviser, Revision
from pulseward.engine.work_ups import WorkUps
from pulseward.models.cad.model import RiskModel, shipped
from pulseward.models.cad.site import Site
from pulseward.models.exercise import Exercise
from pulseward.models.forecast.forecaster import Forecaster, Forecasts
from pulseward.models.forecast.model import ForecastModel, shipped_forecast
from pulseward.models.imputation.imputer import Imputer
from pulseward.models.latest import Latest, Placed
from pulseward.models.news2 import news2_signals


@dataclass(frozen=True)
class Observed:
    """What the engine made of a batch's readings, row for row."""

    slots: Ints
    placed: Placed
    estimates: Floats
    news2: Floats
    forecasts: Forecasts
    exercise_inferred: Flags
    findings: list[Finding]
    pressures: list[tuple[int, int, float]]
    newest: dict[str, int]
    """For each patient whose readings the batch removes, the time of their newest one until then."""
    revisions: dict[int, Revision]
    """What each retraction or undoing did, by its place among the commands."""


@dataclass(frozen=True)
class Result:
    observed: Observed
    events: list[AlertEvent] = field(default_factory=list)
    mutes: list[Mute] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    work_ups: list[WorkUp] = field(default_factory=list)
    outcomes: list[Outcome | Withdrawn] = field(default_factory=list)
    learned: dict[str, object] = field(default_factory=dict)
    """What the online models have learned, by name, where that has changed."""
    retractions: list[tuple[Retraction, Taken]] = field(default_factory=list)


@dataclass(frozen=True)
class Setup:
    """What the engine starts from, beside its snapshot and the stored alerts."""

    policy: Policy = field(default_factory=Policy)
    monitoring: Mapping[str, Monitoring] = field(default_factory=dict)
    forecast_model: ForecastModel = field(default_factory=shipped_forecast)
    cad_model: RiskModel = field(default_factory=shipped)
    work_ups: Sequence[WorkUp] = ()
    outcomes: Sequence[Outcome] = ()
    site: Site | None = None
    escalates: bool = True
    """False for a recording, in which nobody is there to acknowledge."""
    learns: bool = True


class Engine:
    def __init__(self, history: AlertHistory, setup: Setup | None = None) -> None:
        self._setup = setup = setup or Setup()
        self.states = states = States()
        self.latest, self._exercise, self._clocks = Latest(states), Exercise(states), Clocks(states)
        self._imputer, self.forecaster = Imputer(states), Forecaster(states, setup.forecast_model, learns=setup.learns)
        self.work_ups = WorkUps(
            states, setup.cad_model, setup.work_ups, setup.outcomes, setup.site, learns=setup.learns
        )
        self.detector = Detector(states, setup.policy)
        self.lifecycle = Lifecycle(history, setup.policy, escalates=setup.escalates)
        self._reviser = Reviser(states, self.latest, self.forecaster, self.detector)
        self._forecast_labels = -1
        self.set_up()

    def step(self, batch: Batch, findings: Iterable[Finding] = ()) -> Result:
        """Readings first, then timers, clinical updates and commands. Store the result before the next step."""
        observed = self.observe(batch)
        self.lifecycle.apply([*observed.findings, *findings], lambda tick: batch.now - (batch.last_tick - tick))
        self.lifecycle.run_timers(batch.now)
        for pressure in observed.pressures:
            self.work_ups.take_pressure(*pressure)
        for update in batch.updates:
            self.work_ups.update(update.patient, update.fields, batch.now, keep_known=update.retained)
        retractions = []
        for place, command in enumerate(batch.commands):
            if isinstance(command, commands.Retract):
                retractions.append(self._retract(command, observed.revisions[place], observed.newest, batch.now))
            elif isinstance(command, commands.Restore):
                self._rebuild(command, observed.revisions[place], "retraction undone", batch.now)
            else:
                self._obey(command, batch.now)
        outcomes = self.work_ups.take_outcome_changes()
        work_ups, learned = self._settle(batch, outcomes)
        return Result(observed, *self.lifecycle.take_changes(), work_ups, outcomes, learned, retractions)

    def observe(self, batch: Batch) -> Observed:
        """The part of a step that changes `states`. After a crash it runs again, over the log since the snapshot."""
        readings, ts = batch.readings, batch.readings.ts
        slots = self.states.slots(readings.patients)[readings.who]
        timed = self._clocks.time(slots, ts, batch.arrival)
        placed = self.latest.place(slots, ts, readings.values, (batch.tick, timed.on_time), waiting_is_pause=True)
        estimates = self._imputer.impute(slots, ts, placed.fresh, placed.spacing, placed.current)
        exercising, inferred = self._exercise.advance(slots, ts, placed.fresh, self.detector.setups.at_home(slots))
        news2 = news2_signals(placed.fresh, placed.carried, self.detector.setups.on_scale_2(slots))[:, 0]
        forecasts = self.forecaster.forecast(slots, ts, placed, exercising)
        findings = self._detect(batch, slots, timed, placed, forecasts)
        pressures = self.work_ups.resting_pressures(slots, ts, placed.fresh[:, COLUMN["sbp"]].copy(), exercising)
        removed = (each.patient for each in batch.commands if isinstance(each, commands.Retract | commands.Erase))
        newest = {patient: self._newest(patient) for patient in removed}
        revisions = self._change_states(batch)
        return Observed(slots, placed, estimates, news2, forecasts, inferred, findings, pressures, newest, revisions)

    def set_up(self) -> None:
        """Also after a snapshot is restored, since the setup is the newer of the two."""
        self.detector.setups.set_policy(self._setup.policy, self._setup.monitoring)

    def resume(self) -> None:
        self.detector.resume(alert for alerts in self.lifecycle.active.values() for alert in alerts.values())

    def drop_state(self, patient: str) -> None:
        self.detector.erase(patient)
        self.states.remove(patient)

    def _detect(self, batch: Batch, slots: Ints, timed: Timed, placed: Placed, forecasts: Forecasts) -> list[Finding]:
        readings, ts, device = batch.readings, batch.readings.ts, batch.readings.device
        heard = np.where(timed.in_step[:, None], readings.values, placed.fresh) if timed.in_step.any() else placed.fresh
        slowness = (
            timed.slowness if readings.clockless is None else np.where(readings.clockless, NO_CLOCK, timed.slowness)
        )
        arrivals = Arrivals(slots, ts, timed.lag, batch.tick, heard, placed.timing, device, slowness)
        forecast = forecasts.made, forecasts.course.unstable, self.forecaster.model.card.threshold
        outlook = Outlook(arrivals, *forecast, lambda row: self._drivers(forecasts, row))
        lead = np.isnan(readings.values[:, :STREAMED]).argmin(axis=1)
        awaited = placed.timing["pause"][np.arange(len(ts)), lead].astype(float)
        when = batch.arrival, batch.tick, timed.lag, timed.in_step, ts == placed.now
        incoming = Incoming(slots, ts, readings.values, readings.gaps, device, *when, awaited)
        return self.detector.detect(incoming, outlook, readings.device_names, batch.now, batch.last_tick)

    def _change_states(self, batch: Batch) -> dict[int, Revision]:
        when, revisions = Moment(batch.last_tick, batch.now), {}
        if batch.updates:
            self.detector.expect([update.patient for update in batch.updates], *when)
        for place, command in enumerate(batch.commands):
            match command:
                case commands.SetPolicy(policy):
                    self.detector.set_policy(policy, *when)
                case commands.SetUp(patient, monitoring):
                    self.detector.set_up(patient, monitoring, *when, readmitted=command.readmitted)
                case commands.Erase(patient):
                    self.drop_state(patient)
                case commands.Correct():
                    revisions[place] = self._reviser.correct(command, when)
                case commands.Retract():
                    revisions[place] = self._reviser.retract(command, when)
                case commands.Restore():
                    revisions[place] = self._reviser.restore(command, when)
        return revisions

    def _newest(self, patient: str) -> int:
        return int(self.latest.of(self.states.slots([patient]))[0, :, 1].max())

    def _retract(
        self, command: commands.Retract, revision: Revision, newest: Mapping[str, int], now: int
    ) -> tuple[Retraction, Taken]:
        patient, since, note = command.patient, command.since, f"readings retracted: {command.reason}"
        were = self._rebuild(command, revision, note, now)
        # The period ends now at the latest, or with the last reading of a fast clock.
        until, vitals = min(command.until, max(since, now, newest[patient])), revision.vitals
        count, packed = (None, None) if command.vitals is None else (len(vitals.measured()), vitals.pack())
        return Retraction(patient, since, until, command.reason, command.by, now, count), Taken(
            packed, command.scores, were
        )

    def _rebuild(
        self, command: commands.Retract | commands.Restore, revision: Revision, note: str, now: int
    ) -> list[Alert]:
        patient, were = command.patient, command.alerts if isinstance(command, commands.Restore) else []
        is_discharged = self.detector.setups.discharged_ts(patient) is not None
        rebuilding = Rebuilding(revision.difference, is_discharged, command.by, note, now)
        changed = self.lifecycle.rebuild(patient, rebuilding, were)
        # A condition that held with no alert would never be told, and an alert with no condition would never clear.
        self.detector.resume(self.lifecycle.active[patient].values(), revision.slot)
        self.work_ups.refresh_pressure(patient, now)
        return changed

    def _obey(self, command: commands.Command, now: int) -> None:
        match command:
            case commands.Acknowledge(alert, by, seen):
                self.lifecycle.acknowledge(alert, seen, by, now)
            case commands.Comment(alert, text, by):
                self.lifecycle.comment(alert, text, by, now)
            case commands.Judge(alert, true_alarm, by, seen):
                self.lifecycle.judge(alert, seen, true_alarm, by, now)
            case commands.SetMute(mute, note, by):
                self.lifecycle.mute(mute, command.alert, command.seen, note, by, now)
            case commands.SetPolicy(policy):
                self.lifecycle.policy = policy
            case commands.SetUp(patient, monitoring, by) if monitoring.discharged_ts:
                self.lifecycle.discharge(patient, by, now)
            case commands.SetUp(patient, _, by, handed_over=True):
                self.lifecycle.hand_over(patient, by, now)
            case commands.Erase(patient):
                self.lifecycle.forget(patient)
                self.work_ups.forget(patient)
            case commands.UpdateRecord(patient, fields, retained):
                self.work_ups.update(patient, fields, now, keep_known=retained)
            case commands.RecordOutcome(patient, cad, by):
                self.work_ups.learn(patient, cad, by, now)
            case commands.WithdrawOutcome(patient):
                self.work_ups.withdraw(patient)

    def _settle(self, batch: Batch, outcomes: list[Outcome | Withdrawn]) -> tuple[list[WorkUp], dict[str, object]]:
        work_ups, has_learned = self.work_ups.settle(batch.now)
        risks = {each.patient: each.cad_risk for each in work_ups}
        risks |= {each.patient: self.work_ups.risk_of(each.patient) for each in outcomes}
        findings = []
        for patient, risk in risks.items():
            settled = self.work_ups.is_diagnosed(patient) or self.detector.setups.discharged_ts(patient) is not None
            active = "cad_risk" in self.lifecycle.active.get(patient, ())
            findings += notices.of_cad_risk(
                patient, None if settled else risk, batch.last_tick, batch.now, active=active
            )
        if findings:
            self.lifecycle.apply(findings, lambda _: batch.now)
        learned: dict[str, object] = {}
        if has_learned:
            learned |= {"cad_risk": self.work_ups.learned, "site": self.work_ups.site}
        if self._forecast_labels != self.forecaster.learned.labels:
            learned["forecast"], self._forecast_labels = self.forecaster.learned, self.forecaster.learned.labels
        return work_ups, learned

    def _drivers(self, forecasts: Forecasts, row: int) -> str:
        vitals = list(self.forecaster.model.drivers(forecasts.inputs_at(row)))[:3]
        return f", driven by {' and '.join(VITALS[COLUMN[name]].label.lower() for name in vitals)}" * bool(vitals)
