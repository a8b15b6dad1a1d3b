import random
from itertools import pairwise

import numpy as np
import pytest

from pulseward.core.rhythm import Segment
from pulseward.engine.rhythm.stitching import Stitcher

START = 1_772_359_200_000


def part(hz, start, end, jitter=0):
    """Each sample is its own number."""
    return Segment("p", START + round(1000 * start / hz) + jitter, hz, np.arange(start, end, dtype=np.float32))


@pytest.mark.parametrize("seed", range(60))
def test_each_sample_that_came_is_taken_once_and_at_its_time_whatever_is_late_doubled_or_overlapping(seed):
    dice = random.Random(seed)
    hz, stitcher, pieces = dice.choice([125, 250, 360, 500]), Stitcher(), []
    cuts = np.cumsum([0, *(dice.randint(hz // 2, 4 * hz) for _ in range(30))]).tolist()
    sent = [(max(0, a - dice.choice([0, 0, hz // 2, 3 * hz])), b) for a, b in pairwise(cuts)]
    sent = [each for each in sent for _ in range(dice.choice([0, 1, 1, 1, 1, 2]))]
    for _ in range(4):
        sent.insert(dice.randrange(len(sent)), sent.pop(dice.randrange(len(sent))))
    for start, end in sent:
        live, late = stitcher.stitch([part(hz, start, end)])
        pieces += [each.segment for each in (*live, *late)]
        saved, stitcher = stitcher.save(), Stitcher()
        stitcher.restore(saved)
    taken = np.concatenate([each.samples for each in pieces]).astype(int).tolist()
    assert sorted(taken) == sorted({sample for start, end in sent for sample in range(start, end)})
    assert all(abs(each.ts - START - 1000 * float(each.samples[0]) / hz) <= 150 for each in pieces)


@pytest.mark.parametrize("length", [1, 7, 250])
def test_segments_of_any_length_continue_one_another_although_their_times_are_rounded(length):
    live, late = Stitcher().stitch(part(360, start, start + length) for start in range(0, 3000, length))
    assert ([each.continues for each in live], late) == ([False] + [True] * (len(live) - 1), [])
    assert np.array_equal(np.concatenate([each.segment.samples for each in live])[:3000], np.arange(3000))


def test_a_phones_unsteady_clock_costs_no_sample_and_makes_no_break():
    dice = random.Random(0)
    sent = [part(250, start, start + 250, dice.randint(-60, 60)) for start in range(0, 25_000, 250)]
    live, late = Stitcher().stitch(each for segment in sent for each in (segment, segment))
    assert (len(live), sum(each.continues for each in live), late) == (100, 99, [])
    assert np.array_equal(np.concatenate([each.segment.samples for each in live]), np.arange(25_000))
