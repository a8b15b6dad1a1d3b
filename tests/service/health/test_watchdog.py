"""When Pulseward cannot watch, it says so: generated sequences of faults, on an injected clock."""

import os
import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest

from pulseward.alerts.alert import Turn
from pulseward.alerts.delivery.destination import Destination, Receipt
from pulseward.core.errors import Refusal, UserError
from pulseward.core.readings import Readings
from pulseward.core.settings import Settings
from pulseward.core.vitals import VITALS
from pulseward.ingest.decoding import Decoded
from pulseward.ingest.liveness import Liveness
from pulseward.ingest.refusal_share import RefusalShare, Tally
from pulseward.service.health.heartbeat import Heartbeat
from pulseward.service.health.lifeline import Lifeline
from pulseward.service.health.outages import Cause, Outages
from pulseward.service.health.watchdog import Watchdog
from pulseward.service.timer_clock import TimerClock

SEEDS = range(2000 if os.environ.get("PULSEWARD_TEST_LONG") else 30)
TICK, MINUTE, CALM = 0.5, 60, 90
NOTICED_AFTER = {"disk full": 3, "database hangs": 10, "engine stuck": 15}
CONDITIONS = dict.fromkeys(NOTICED_AFTER, "system.stalled") | {
    "broker away": "system.broker",
    "broker flaps": "system.broker",
    "broker frozen": "system.broker",
    "broker drops": "system.drops",
    "clock set back": "system.refusals",
    "backlog": "system.backlog",
}
HARMLESS = ["faulty device", "pager fails"]


class Fault(NamedTuple):
    name: str
    since: float
    until: float


def decoded(taken=(), refused=(), reason="bad_json"):
    readings = Readings.of(taken, [1] * len(taken), np.ones((len(taken), len(VITALS))))
    return Decoded(readings, refusals=[Refusal(1, f"patients/{each}/vitals", reason, "", "") for each in refused])


ORDINARY, ONE_FAULTY, ALL_REFUSED = decoded("abc"), decoded("abc", "z" * 50), decoded(refused="abc")


class Ward:
    """The real detectors and watchdog around a stand-in for the engine's loop, its broker and its alerts."""

    def __init__(self, faults):
        self.faults, self.now, self.present, self.felt = faults, 0.0, {}, {}
        self.outages, self.timer_clock, self.share = Outages(), TimerClock(0, 0), RefusalShare()
        self.liveness, self.caught_up, self.no_broker = Liveness(lambda: None, TICK), 0.0, False
        lifeline = Lifeline(lambda: [Destination(name="pager", kind="webhook", url="")], self.send, lambda work: work())
        self.watchdog = Watchdog([self], self.outages, lifeline, 0)
        self.heartbeat = Heartbeat(lambda: self.beats.append(self.now), self.watchdog.is_well)
        self.holding, self.history, self.attempts, self.raised, self.beats = {}, [], [], [], []

    def causes(self):
        stalled = any(self.now - self.present.get(name, np.inf) >= delay for name, delay in NOTICED_AFTER.items())
        return {
            Cause.BROKER: "no broker" * self.no_broker,
            Cause.STALLED: "no commits" * stalled,
            Cause.BACKLOG: self.timer_clock.problem,
            Cause.REFUSALS: self.share.tally.problem,
            Cause.DROPS: "drops" * ("broker drops" in self.present),
        }

    def can_alert(self):
        return not self.causes()[Cause.STALLED]

    def send(self, *_):
        self.attempts.append((self.now, delivered := "pager fails" not in self.present))
        return Receipt(delivered, "")

    @property
    def is_stalled(self):
        return not self.present.keys().isdisjoint(NOTICED_AFTER)

    def run(self):
        while self.now < max(fault.until for fault in self.faults) + CALM:
            self.now += TICK
            names = {fault.name for fault in self.faults if fault.since <= self.now < fault.until}
            self.present = {name: self.present.get(name, self.now) for name in names}
            # A fault is felt unless one further up the path hides it.
            upstream = set(NOTICED_AFTER) if self.is_stalled else {"broker away", "broker frozen", "broker flaps"}
            self.felt = {name: self.felt.get(name, self.now) for name in names & upstream or names & CONDITIONS.keys()}
            if not self.is_stalled:
                self.step()
            self.watchdog.look(self.now)
            self.heartbeat.beat(self.now)
            yield self.now

    def step(self):
        away = "broker away" in self.present or ("broker flaps" in self.present and self.now % 2 < 1)
        heard = not away and "broker frozen" not in self.present
        self.no_broker = away or self.liveness.is_frozen(self.now, heard=heard)
        self.caught_up = self.now if heard and "backlog" not in self.present else self.caught_up
        self.timer_clock.advance(self.caught_up, self.now, listening=not self.no_broker)
        sent = ONE_FAULTY if "faulty device" in self.present else ORDINARY
        self.share.note(Decoded() if not heard else ALL_REFUSED if "clock set back" in self.present else sent, self.now)
        for finding in self.outages.findings(self.holding, self.timer_clock.ms, round(self.now * 1000)):
            name = finding.condition.name
            assert (name in self.holding) == (finding.turn is Turn.ENDED)
            if finding.turn is Turn.BEGAN:
                self.holding[name] = finding.since
            else:
                self.history.append((name, self.holding.pop(name, finding.since) / 1000, self.now))
            self.raised += [self.now] * (finding.turn is not Turn.ENDED)


def generate(seed, names):
    chance, faults, since = random.Random(seed), [], 1.0
    for _ in range(chance.randint(1, 6)):
        since += chance.choice([0, 2, 9, 30, 200]) * chance.random()
        faults.append(Fault(chance.choice(names), since, since + chance.choice([2, 15, 130, 800]) * chance.random()))
    return faults


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_fails_someone_is_told_within_a_minute_by_one_route_and_it_stands_in_the_history(seed):
    ward, lasting, last_fault = Ward(generate(seed, [*CONDITIONS, *HARMLESS])), set(), -CALM
    for now in ward.run():
        last_fault = now if ward.felt else last_fault
        tried, delivered = ward.attempts[-1] if ward.attempts else (-np.inf, False)
        for name, since in ward.felt.items():
            if now - since >= MINUTE:
                lasting.add((CONDITIONS[name], now))
                if ward.is_stalled:
                    assert now - tried <= (5 * MINUTE if delivered else 16), "a page repeats, and a failure is retried"
                else:
                    assert CONDITIONS[name] in ward.holding
                assert not ward.beats or now - ward.beats[-1] > 15
        if tried == now:
            assert ward.is_stalled, "the outbox serves whenever it can"
            assert now not in ward.raised
        if now - last_fault >= MINUTE:
            assert not ward.holding
            assert now - ward.beats[-1] <= 20
    for condition, moment in lasting:
        assert any(name == condition and since <= moment <= until for name, since, until in ward.history)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_faulty_device_and_passing_faults_call_nobody(seed):
    chance = random.Random(seed)
    blips = [Fault(chance.choice(list(CONDITIONS)), since, since + 8 * chance.random()) for since in range(9, 400, 45)]
    ward = Ward([*blips, *generate(seed, HARMLESS)])
    list(ward.run())
    assert (ward.attempts, ward.raised) == ([], [])
    assert max(later - earlier for earlier, later in pairwise(ward.beats)) < 35


@pytest.mark.parametrize("fault", ["broker frozen", "broker away", "backlog", "disk full"])
def test_timers_stand_still_while_readings_could_not_have_been_heard(fault):
    ward = Ward([Fault(fault, 10, 110)])
    *_, now = ward.run()
    assert ward.timer_clock.ms / 1000 == pytest.approx(now - 100, abs=2)


def test_a_start_is_no_outage_unless_it_never_ends():
    for lasts, paged in ((35, False), (70, True)):
        ward = Ward([Fault("disk full", 0, lasts)])
        ward.present = {"disk full": -10}
        list(ward.run())
        assert ([at < MINUTE for at, _ in ward.attempts], len(ward.raised)) == ([True] * paged, paged)


@pytest.mark.parametrize(
    ("second_by_second", "is_cause"),
    [
        pytest.param(lambda second: decoded(refused="a" * 500 * (second == 0)), False, id="one burst"),
        pytest.param(lambda second: decoded(refused="abcde"[second : second + 1]), False, id="a handful"),
        pytest.param(lambda second: decoded("ab" * (second % 600 == 0), "z"), False, id="one among slow ones"),
        pytest.param(lambda second: decoded(refused="a"), True, id="the only patient"),
        pytest.param(lambda second: decoded("a", "bc"), True, id="two of three"),
        pytest.param(lambda second: decoded(refused=[f"p{second}"] * (second % 60 == 0)), True, id="all, seldom"),
    ],
)
def test_which_refusals_are_a_cause(second_by_second, is_cause):
    share, verdicts = RefusalShare(), []
    for second in range(900):
        share.note(second_by_second(second), second)
        verdicts.append(bool(share.tally.problem))
    assert all(verdicts[600:]) if is_cause else not any(verdicts)


def test_a_faulty_device_alone_on_its_shard_does_not_speak_for_the_cluster():
    assert Tally.total([Tally(refused=1), Tally(taken=1)]).problem is None
    assert Tally.total([Tally(refused=1), Tally(refused=1), Tally(taken=1)]).problem


def test_a_wrong_heartbeat_address_is_refused_without_being_quoted(monkeypatch):
    monkeypatch.setenv("PULSEWARD_HEARTBEAT_URL", "ftp://127.0.0.1/s3cret")
    with pytest.raises(UserError, match=r"^PULSEWARD_HEARTBEAT_URL is wrong: give an http or https URL$"):
        Settings.from_environment()


@pytest.mark.parametrize(("resting", "is_cause"), [("", True), ("xyz", False)])
def test_most_patients_being_dated_ahead_is_a_cause_at_their_first_readings(resting, is_cause):
    share = RefusalShare()
    share.note(decoded("ab" + resting), 0)
    share.note(decoded(refused="ab", reason="future_time"), 1800)
    share.note(decoded(), 1812)
    assert bool(share.tally.problem) == is_cause
