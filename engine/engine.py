"""The one engine: impute, score and examine a batch. How the inputs are cut into batches changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pulseward.alerts import notices
from pulseward.alerts.alert import AlertEvent, Call, Finding
from pulseward.alerts.lifecycle import AlertHistory, Lifecycle
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.core.columns import Floats
from pulseward.core.states import States
from pulseward.engine.batch import Batch
from pulseward.engine.detection.detector import Detector
from pulseward.engine.records import Outcome, Retraction, Taken, Withdrawn, WorkUp
from pulseward.engine.retraction.reviser import Reviser
from pulseward.engine.stages.hearing import Heard, Hearing
from pulseward.engine.stages.imputing import Imputing
from pulseward.engine.stages.obeying import Obeyed, Obeying
from pulseward.engine.stages.placing import Placing
from pulseward.engine.stages.receiving import Receiving
from pulseward.engine.stages.scoring import Scored, Scoring
from pulseward.engine.work_ups import Pressure, WorkUps
from pulseward.models.cad.model import RiskModel, shipped
from pulseward.models.cad.site import Site
from pulseward.models.forecast.model import ForecastModel, shipped_forecast


@dataclass
class Observed(Scored):
    """What the engine made of a batch."""

    heard: Heard
    estimates: Floats
    findings: list[Finding]
    pressures: list[Pressure]
    obeyed: Obeyed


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
    teams: Mapping[str, str] = field(default_factory=dict)
    """By patient."""


class Engine:
    def __init__(self, history: AlertHistory, setup: Setup | None = None) -> None:
        self._setup = setup = setup or Setup()
        self.states = states = States()
        self.detector = Detector(states, setup.policy)
        self.lifecycle = Lifecycle(history, setup.policy, escalates=setup.escalates)
        for patient, team in setup.teams.items():
            self.lifecycle.assign(patient, setup.monitoring.get(patient, Monitoring()), team)
        self.work_ups = WorkUps(
            states, setup.cad_model, setup.work_ups, setup.outcomes, setup.site, learns=setup.learns
        )
        self.hear = Hearing(states)
        self._receive, self._place = Receiving(states, self.detector.setups), Placing(states)
        self._impute, self._score = Imputing(states), Scoring(states, setup.forecast_model, learns=setup.learns)
        self.latest, self.forecaster = self._place.latest, self._score.forecaster
        reviser = Reviser(states, self.latest, self.forecaster, self.detector)
        self._obey = Obeying(self.hear, self.detector, reviser, self.lifecycle, self.work_ups)
        self._forecast_labels = -1
        self.set_up()

    def observe(self, batch: Batch) -> Observed:
        """The part of a step that changes `states`. After a crash it runs again, over the log since the snapshot."""
        heard = self.hear(batch)
        received = self._receive(heard.batch)
        placement = self._place(received)
        estimates = self._impute(placement)
        scored = self._score(placement)
        findings = self.detector.detect(scored) + self.detector.detect_arrhythmias(heard)
        pressures = self.work_ups.resting_pressures(placement)
        obeyed = self._obey(batch)
        return Observed(
            **vars(scored), heard=heard, estimates=estimates, findings=findings, pressures=pressures, obeyed=obeyed
        )

    def step(self, batch: Batch, findings: Iterable[Finding] = ()) -> Result:
        """Readings first, then timers, clinical updates and commands. Store the result before the next step."""
        observed = self.observe(batch)
        self.lifecycle.apply([*observed.findings, *findings], lambda tick: batch.now - (batch.last_tick - tick))
        self.lifecycle.run_timers(batch.now)
        for pressure in observed.pressures:
            self.work_ups.take_pressure(*pressure)
        for finish in observed.obeyed.remaining:
            finish()
        outcomes = self.work_ups.take_outcome_changes()
        work_ups, has_learned = self.work_ups.settle(batch.now)
        self._review_risks(batch, work_ups, outcomes)
        learned = self._newly_learned(of_cad=has_learned)
        changes = self.lifecycle.take_changes()
        return Result(observed, *changes, work_ups, outcomes, learned, observed.obeyed.retractions)

    def set_up(self) -> None:
        """Also after a snapshot is restored, since the setup is the newer of the two."""
        self.detector.setups.set_policy(self._setup.policy, self._setup.monitoring)

    def resume(self) -> None:
        self.detector.resume(alert for alerts in self.lifecycle.active.values() for alert in alerts.values())

    def _review_risks(self, batch: Batch, work_ups: list[WorkUp], outcomes: list[Outcome | Withdrawn]) -> None:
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

    def _newly_learned(self, *, of_cad: bool) -> dict[str, object]:
        learned: dict[str, object] = {}
        if of_cad:
            learned |= {"cad_risk": self.work_ups.learned, "site": self.work_ups.site}
        if self._forecast_labels != self.forecaster.learned.labels:
            learned["forecast"], self._forecast_labels = self.forecaster.learned, self.forecaster.learned.labels
        return learned
