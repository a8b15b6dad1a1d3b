"""Carries out a batch's commands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import assert_never

from pulseward.alerts.alert import Alert
from pulseward.alerts.lifecycle import Lifecycle
from pulseward.alerts.rebuilding import Rebuilding
from pulseward.engine import commands
from pulseward.engine.batch import Batch, Moment
from pulseward.engine.detection.detector import Detector
from pulseward.engine.records import Retraction, Taken
from pulseward.engine.retraction.reviser import Reviser, Revision
from pulseward.engine.stages.hearing import Hearing
from pulseward.engine.work_ups import WorkUps


@dataclass
class Obeyed:
    newest: dict[str, int]
    """For each patient whose readings the batch removes, the time of their newest one until then."""
    revisions: dict[int, Revision] = field(default_factory=dict)
    """What each retraction or undoing did, by its place among the commands."""
    remaining: list[Callable[[], object]] = field(default_factory=list)
    """What the commands do to alerts and clinical records. These are in SQL, so a replay of the log skips it."""
    retractions: list[tuple[Retraction, Taken]] = field(default_factory=list)
    """Once that has been done."""


class Obeying:
    def __init__(
        self, hearing: Hearing, detector: Detector, reviser: Reviser, lifecycle: Lifecycle, work_ups: WorkUps
    ) -> None:
        self._hearing, self._detector, self._reviser = hearing, detector, reviser
        self._lifecycle, self._work_ups = lifecycle, work_ups

    def __call__(self, batch: Batch) -> Obeyed:
        removed = (each.patient for each in batch.commands if isinstance(each, commands.Retract | commands.Erase))
        obeyed = Obeyed({patient: self._reviser.newest(patient) for patient in removed})
        if batch.updates:
            self._detector.expect([update.patient for update in batch.updates], *batch.end)
        for patient, fields, retained in batch.updates:
            obeyed.remaining.append(partial(self._work_ups.update, patient, fields, batch.now, keep_known=retained))
        for place, command in enumerate(batch.commands):
            self._obey(command, batch.end, place, obeyed)
        return obeyed

    def _obey(self, command: commands.Command, at: Moment, place: int, obeyed: Obeyed) -> None:
        """The patients' state changes now, and the rest `later`."""
        lifecycle, work_ups, later, now = self._lifecycle, self._work_ups, obeyed.remaining.append, at.now
        match command:
            case commands.Acknowledge(alert, by, seen):
                later(lambda: lifecycle.acknowledge(alert, seen, by, now))
            case commands.Comment(alert, text, by):
                later(lambda: lifecycle.comment(alert, text, by, now))
            case commands.Judge(alert, true_alarm, by, seen):
                later(lambda: lifecycle.judge(alert, seen, true_alarm, by, now))
            case commands.SetMute(mute, note, by, muted, seen):
                later(lambda: lifecycle.mute(mute, muted, seen, note, by, now))
            case commands.SetPolicy(policy):
                self._detector.set_policy(policy, *at)
                later(lambda: lifecycle.set_policy(policy, now))
            case commands.SetUp(patient, monitoring, by, handed_over, readmitted, team):
                self._detector.set_up(patient, monitoring, *at, readmitted=readmitted)
                later(lambda: lifecycle.assign(patient, monitoring, team))
                if monitoring.discharged_ts:
                    later(lambda: lifecycle.discharge(patient, by, now))
                elif handed_over:
                    later(lambda: lifecycle.hand_over(patient, by, now))
                else:
                    later(lambda: lifecycle.reconsider(patient, now))
            case commands.Erase(patient):
                self._hearing.erase(patient)
                self._detector.erase(patient)
                later(lambda: lifecycle.forget(patient))
                later(lambda: work_ups.forget(patient))
            case commands.Retract(patient):
                if not isinstance(command, commands.Correct):
                    self._hearing.retract(patient, command.until)
                revision = obeyed.revisions[place] = self._reviser.retract(command, at)
                later(lambda: obeyed.retractions.append(self._retract(command, revision, obeyed.newest[patient], now)))
            case commands.Restore():
                revision = obeyed.revisions[place] = self._reviser.restore(command, at)
                later(lambda: self._rebuild(command, revision, "retraction undone", command.alerts, now))
            case commands.UpdateRecord(patient, fields, retained):
                later(lambda: work_ups.update(patient, fields, now, keep_known=retained))
            case commands.RecordOutcome(patient, cad, by):
                later(lambda: work_ups.learn(patient, cad, by, now))
            case commands.WithdrawOutcome(patient):
                later(lambda: work_ups.withdraw(patient))
            case _:
                assert_never(command)

    def _retract(
        self, command: commands.Retract, revision: Revision, newest: int, now: int
    ) -> tuple[Retraction, Taken]:
        were = self._rebuild(command, revision, f"readings retracted: {command.reason}", [], now)
        # The period ends now at the latest, or with the last reading of a fast clock.
        until, vitals = min(command.until, max(command.since, now, newest)), revision.vitals
        count, packed = (None, None) if command.vitals is None else (len(vitals.measured()), vitals.pack())
        retraction = Retraction(command.patient, command.since, until, command.reason, command.by, now, count)
        return retraction, Taken(packed, command.scores, were)

    def _rebuild(
        self, command: commands.Retract | commands.Restore, revision: Revision, note: str, were: list[Alert], now: int
    ) -> list[Alert]:
        patient = command.patient
        is_discharged = self._detector.setups.discharged_ts(patient) is not None
        rebuilding = Rebuilding(revision.difference, is_discharged, command.by, note, now)
        changed = self._lifecycle.rebuild(patient, rebuilding, were)
        # A condition that held with no alert would never be told, and an alert with no condition would never clear.
        self._detector.resume(self._lifecycle.active[patient].values(), revision.slot)
        self._work_ups.refresh_pressure(patient, now)
        return changed
