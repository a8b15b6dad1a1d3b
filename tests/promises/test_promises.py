"""The promises of docs/alerts.md and docs/paging.md, over generated timelines.

A long run, shared among the cores:

    make promises

One timeline again, by the name and seed in its failure:

    PULSEWARD_TEST_SEED=4711 pytest tests/promises -k breaches
"""

import os
from math import ceil

import pytest
from promises import answers, calls, dangers, episodes, exercise, paperwork, silences
from promises.story import COHORT

PROMISES = (dangers, exercise, episodes, silences, paperwork, answers, calls)
PROPERTIES = [each for promise in PROMISES for each in promise.PROPERTIES]
SHORT_RUN = 200
"""Timelines of each property."""
FAIR_SHARE = 0.04


def cohorts():
    if seed := os.environ.get("PULSEWARD_TEST_SEED"):
        return [range(int(seed), int(seed) + 1)]
    timelines = int(os.environ.get("PULSEWARD_TEST_TIMELINES", SHORT_RUN * len(PROPERTIES)))
    seeds = range(ceil(timelines / len(PROPERTIES)))
    return [seeds[first : first + COHORT] for first in seeds[::COHORT]]


@pytest.mark.parametrize("promised", PROPERTIES, ids=lambda each: each.name)
@pytest.mark.parametrize("seeds", cohorts(), ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_the_promises_are_kept(promised, seeds):
    verdict = promised.verify(seeds)
    if verdict.broken:
        pytest.fail(str(verdict), pytrace=False)
    if seeds[0] == 0 and len(seeds) >= SHORT_RUN:
        idle = {check: runs for check, runs in verdict.applied.items() if runs < FAIR_SHARE * len(seeds)}
        assert not idle, "these checks demand something of too few timelines"
