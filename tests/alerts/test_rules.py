"""What every rule must do, whatever it watches for."""

from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from unruly import SIZE, unruly_ward

from pulseward.alerts.alert import Turn
from pulseward.alerts.memory_history import MemoryHistory
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.rules.early_warning import Outlook
from pulseward.alerts.rules.rule import Rule
from pulseward.alerts.setups import Setups
from pulseward.core.columns import rows_of
from pulseward.core.rhythm import Segment
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup

PATIENTS = ["a", "b", "c"]
each_rule = pytest.mark.parametrize("rule", Rule.__subclasses__(), ids=lambda rule: rule.name)


@cache
def shown_to_rules():
    """By rule: the evidence that the engine gives it of some unruly wards, each with its last tick."""
    shown, detect = defaultdict(list), Rule.detect

    def note(rule, evidence, until):
        shown[type(rule)].append((evidence, until))
        return detect(rule, evidence, until)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rule, "detect", note)
        for seed in range(12):
            readings, arrival = unruly_ward(seed)
            # In order, by a clock that is an hour slow, and slowly enough for the forecast to have its say.
            readings.ts[:] = arrival[0] + (arrival - arrival[0]) * (1, 60)[seed % 2]
            readings.values[:, COLUMN["rr"]] = np.random.default_rng(seed).choice([800, 3500], SIZE, p=[0.99, 0.01])
            ecg = Segment("a", int(arrival[0]), 250, np.zeros(500, np.float32))
            engine = Engine(MemoryHistory(), Setup(monitoring={"a": Monitoring(dry_weight=80)}))
            engine.step(Batch.recorded(readings, readings.ts + 3_600_000 * (seed == 0), [ecg]))
    return shown


def fresh(rule):
    states = States()
    states.slots(PATIENTS)
    return rule(states, Setups(states, Policy())), states


def some(evidence, rows):
    if not isinstance(evidence, Outlook):
        return rows_of(evidence, rows)
    return Outlook(
        rows_of(evidence.arrivals, rows), evidence.risks[rows], evidence.unstable[rows], evidence.threshold, str
    )


def rows(evidence):
    return getattr(evidence, "arrivals", evidence)


def by_patient(findings):
    return sorted((each._replace(reason=bool(each.reason)) for each in findings), key=lambda each: each[:3])


@each_rule
def test_a_condition_ends_only_after_it_began_and_holds_in_between(rule):
    turns = 0
    for evidence, until in shown_to_rules()[rule]:
        (own, _), holding = fresh(rule), set()
        for finding in own.detect(evidence, until):
            key, turns = (finding.patient, finding.condition), turns + 1
            assert bool(finding.reason) == (finding.turn is Turn.BEGAN)
            (holding.add if finding.turn is Turn.BEGAN else holding.remove)(key)
        for slot, patient in enumerate(PATIENTS):
            for index, condition in enumerate(rule.conditions):
                assert own.holds(slot, index) == ((patient, condition) in holding)
    assert turns


@each_rule
def test_neither_a_cut_nor_a_restart_nor_another_patient_changes_a_finding(rule):
    for evidence, until in shown_to_rules()[rule]:
        whole, (own, states), found = fresh(rule)[0].detect(evidence, until), fresh(rule), []
        for slot in range(len(PATIENTS)):
            for part in np.array_split(np.flatnonzero(rows(evidence).slots == slot), 3):
                found += own.detect(some(evidence, part), 0)
                saved, (own, states) = states.snapshot(), fresh(rule)
                states.restore(saved)
        found += own.detect(some(evidence, np.arange(0)), until)
        assert by_patient(found) == by_patient(whole)


@each_rule
def test_the_stored_alerts_decide_what_holds(rule):
    own, _ = fresh(rule)
    own.resume([(0, each.name) for each in rule.conditions])
    own.resume([(1, rule.conditions[-1].name), (2, "another rule's")])
    holding = [(slot, index) for slot in range(3) for index in range(len(rule.conditions)) if own.holds(slot, index)]
    assert holding == [(1, len(rule.conditions) - 1)]


def test_each_condition_has_a_name_of_its_own():
    names = [condition.name for rule in Rule.__subclasses__() for condition in rule.conditions]
    assert len(set(names)) == len(names)
