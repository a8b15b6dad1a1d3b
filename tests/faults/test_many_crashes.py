"""Crashes at random points under mixed load leave what an undisturbed run does. `make faults` runs over 1,000.

`PULSEWARD_TEST_SEED=7` plays another load, with other crashes.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

import pytest
from faults.aftermath import differences
from faults.crash_points import CRASHES, Fate
from faults.mixed_load import ROUND, MixedLoad
from faults.real_site import RealSite
from faults.simulated_site import SimulatedSite
from live import now

from pulseward.core.clock import MINUTE, SECOND, parse_ts

LONG = bool(os.environ.get("PULSEWARD_TEST_LONG"))
SEED = int(os.environ.get("PULSEWARD_TEST_SEED", 0))
pytestmark = pytest.mark.timeout(1800 if LONG else 300)


def test_crashes_at_each_step_change_nothing(tmp_path, monkeypatch):
    rounds, crashes = (8, 936) if LONG else (1, len(CRASHES))
    load = MixedLoad(rounds, parse_ts("2026-03-02T09:00Z"), SEED)
    # A commit that carries people's actions is rare, so those seconds are drawn more often.
    seconds = [*range(load.seconds - 30), *list(load.actions) * 10]
    calm, fate = Fate(Random(SEED), 0, seconds), Fate(Random(SEED), crashes, seconds)
    undisturbed = SimulatedSite(tmp_path / "undisturbed", load, calm, monkeypatch).play()
    disturbed = SimulatedSite(tmp_path / "disturbed", load, fate, monkeypatch).play()
    report(fate.fallen, undisturbed)
    assert not (found := differences(undisturbed, disturbed)), found
    assert [name for name, facts in undisturbed.items() if not facts] == ["commands"], "the load proves too little"
    fallen = sum(fate.fallen[kind] for kind in set(CRASHES))
    assert fallen >= (900 if LONG else 25), "too few of the crashes found a chance to fall"


def test_real_kills_change_nothing_but_the_times_of_calls(tmp_path, mosquitto):
    """Each run has servers of its own. The fixture only skips this where there are none to be had."""
    faults = {
        RealSite.kill_service: 22 if LONG else 1,
        RealSite.kill_service_as_it_starts: 4 * LONG,
        RealSite.kill_service_on_a_full_disk: 4 * LONG,
        RealSite.kill_influxdb: 40 if LONG else 1,
        RealSite.kill_broker: 35 if LONG else 1,
        RealSite.restart_broker: 5 * LONG,
        RealSite.fill_disk: 10 if LONG else 1,
    }
    rounds = 4 if LONG else 1
    load = MixedLoad(rounds, now() - rounds * ROUND * SECOND - 10 * MINUTE, SEED)
    with ExitStack() as stack, ThreadPoolExecutor(1) as beside:
        calm, site = (RealSite(stack, tmp_path / name, load, Random(SEED)) for name in ("undisturbed", "disturbed"))
        undisturbed = beside.submit(calm.play, {})
        disturbed = site.play(faults)
    report(site.fallen, undisturbed.result())
    assert not (found := differences(undisturbed.result(), disturbed)), found
    assert all(disturbed.values()), "the load proves too little"


def report(fallen, facts):
    print(*(f"{count:5} {kind}" for kind, count in sorted(fallen.items())), sep="\n")
    print("compared:", {name: len(each) for name, each in facts.items()})
