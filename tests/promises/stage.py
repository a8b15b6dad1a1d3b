"""Plays stories through the engine, each as one patient, and keeps what was shown and who was called."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
from promises.run import Call, Deed, Entry, Run
from promises.story import LOOKS
from timeline import START, seconds

from pulseward.alerts.alert import Priority
from pulseward.alerts.memory_history import MemoryHistory
from pulseward.alerts.monitoring import Policy
from pulseward.alerts.paging import Mute
from pulseward.core.profiles import Profile
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Acknowledge, Judge, SetMute, SetPolicy, SetUp
from pulseward.engine.engine import Engine, Setup
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message

DOCTOR = "doctor"
EDITED_POLICY = Policy(limits={profile: {"dbp.above.medium": 115} for profile in Profile})
"""No story has a pressure between the old limit and the new."""


def play(stories, *, escalates):
    runs = [Run(story, story.twin and Run(story.twin)) for story in stories]
    by_site = defaultdict(list)
    for run in (*runs, *(run.twin for run in runs if run.twin)):
        by_site[run.story.site].append(run)
    for site, together in by_site.items():
        Stage(site, together, escalates).play()
    return runs


class Stage:
    def __init__(self, site, runs, escalates):
        self.site, self.runs = site, {f"p{number}": run for number, run in enumerate(runs)}
        self.monitoring = {patient: run.story.monitoring for patient, run in self.runs.items()}
        self.history, self.setup = MemoryHistory(), Setup(escalates=escalates)
        self.engine = self._new_engine()

    def play(self):
        readings, arrival, order = _in_order_of_arrival(self.runs)
        scores, done = np.full((len(readings), 2), np.nan), 0
        acts, ending = defaultdict(list), defaultdict(list)
        for patient, run in self.runs.items():
            ending[run.story.end].append(patient)
            for act in run.story.acts:
                acts[act.at].append((patient, act))
        for look in LOOKS[: LOOKS.index(max(ending)) + 1]:
            now = _wall(look)
            rows = slice(done, done := int(np.searchsorted(arrival, now, "right")))
            observed = self._step(look, Batch(readings.take(rows), arrival[rows], arrival[rows], now, now)).observed
            scores[order[rows]] = np.column_stack([observed.scores["news2"], observed.forecasts.risk])
            self._act(look, acts[look])
            if look in self.site.restarts:
                self._restart()
            for patient in ending[look]:
                self.runs[patient].latest = self.engine.latest.of(self.engine.states.slots([patient]))[0, :, 0]
        for run in self.runs.values():
            run.scores, scores = np.split(scores, [len(run.story.readings)])

    def _step(self, look, batch):
        result = self.engine.step(batch)
        self.history.save(result.events, result.mutes)
        for event in result.events:
            if look <= (run := self.runs[event.alert.patient]).story.end:
                run.entries.append(Entry(look, event.change, event.alert))
                run.alerts[event.alert.id] = event.alert
        for call in result.calls:
            if look <= (run := self.runs[call.patient]).story.end:
                run.calls.append(Call(seconds(call.ts), look, call.priority, call.escalation, list(call.alerts)))
        return result

    def _act(self, look, acts):
        """In a step of its own, so that people act on the very screen that the readings have left."""
        commands = [command for patient, act in acts if (command := self._command(patient, act))]
        if look in self.site.policy_edits:
            self.setup = replace(self.setup, policy=EDITED_POLICY)
            commands.append(SetPolicy(EDITED_POLICY))
        if commands:
            self._step(look, Batch.at(_wall(look), _wall(look), Readings.none(), commands=commands))

    def _command(self, patient, act):
        run, until = self.runs[patient], _wall(act.at + act.lasting) if act.lasting else 0
        if act.monitoring:
            run.deeds.append(Deed(act, None))
            self.monitoring[patient] = act.monitoring
            return SetUp(patient, act.monitoring, DOCTOR, act.verb == "hand over", act.verb == "readmit")
        if act.verb in ("pause", "resume"):
            run.deeds.append(Deed(act, None))
            return SetMute(Mute(patient, None, Priority.HIGH, until), "procedure", DOCTOR)
        if not (alert := _chosen(run, act)):
            return None
        run.deeds.append(Deed(act, alert))
        if act.verb in ("snooze", "unmute"):
            return SetMute(Mute(patient, alert.kind, alert.priority, until), "known", DOCTOR)
        if act.verb == "acknowledge":
            return Acknowledge(alert.id, DOCTOR)
        return Judge(alert.id, act.verb == "confirm", DOCTOR)

    def _new_engine(self):
        return Engine(self.history, replace(self.setup, monitoring=dict(self.monitoring)))

    def _restart(self):
        packed, self.engine = self.engine.states.snapshot(), self._new_engine()
        self.engine.states.restore(packed)
        self.engine.resume()


def _chosen(run, act):
    """The alert that the person acts on, if there is one."""
    if act.verb == "unmute":
        last = run.deeds[-1] if run.deeds else None
        snoozing = last and last.act.verb == "snooze" and act.at < last.act.at + last.act.lasting
        # News ends a snooze, and the page then offers no Unmute.
        return alert if snoozing and (alert := run.alerts[last.alert.id]).muted_until else None
    inbox = [alert for alert in run.alerts.values() if alert.active or not alert.acknowledged]
    offered = [alert for alert in inbox if alert.priority != Priority.LOW and act.kind in (None, alert.kind)]
    return offered[-1] if offered else None


def _in_order_of_arrival(runs):
    rows = [reading for run in runs.values() for reading in run.story.readings]
    values, gaps = np.full((len(rows), len(VITALS)), np.nan), np.zeros((len(rows), len(VITALS)), bool)
    for row, reading in enumerate(rows):
        for vital, value in reading.values.items():
            if value is None:
                gaps[row, COLUMN[vital]] = True
            else:
                values[row, COLUMN[vital]] = _code(vital, value) if type(value) is str else value
    who = np.repeat(np.arange(len(runs)), [len(run.story.readings) for run in runs.values()])
    ts, arrival = (np.array([_wall(reading[part]) for reading in rows], np.int64) for part in (0, 2))
    order = np.argsort(arrival, kind="stable")
    return Readings(list(runs), who, ts, values, gaps).take(order), arrival[order], order


@cache
def _code(vital, word):
    message = Message("patients/p/vitals", json.dumps({"hr": 70, vital: word}).encode(), False)
    return Decoder().decode([message], START).readings.values[0, COLUMN[vital]]


def _wall(moment):
    return START + round(moment * 1000)
