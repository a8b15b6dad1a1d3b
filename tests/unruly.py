"""A ward that gives every rule something to find."""

import numpy as np
from timeline import START

from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, VITALS

SIZE = 900
LEVELS = {"hr": (72, 72, 135, 170, 30), "spo2": (97, 97, 87, 80), "resp": (15, 15, 32), "sbp": (120, 120, 75, 190)}


def unruly_ward(seed):
    """Three patients in and out of every kind of trouble, with pauses, gaps, late readings and repeats."""
    random = np.random.default_rng(seed)

    def spells(choices, length):
        return random.choice(choices, SIZE // length + 1).repeat(length)[:SIZE]

    arrival = START + random.choice([0, 300, 1000, 90_000], SIZE, p=[0.3, 0.4, 0.29, 0.01]).cumsum()
    ts = (arrival - spells([0, 0, 0, 0, 45_000, 600_000, 7_200_000], 70)) // 500 * 500
    values = np.full((SIZE, len(VITALS)), np.nan)
    for name, levels in LEVELS.items():
        values[:, COLUMN[name]] = np.where(
            random.random(SIZE) < 0.8, spells(levels, 110) + random.normal(size=SIZE), np.nan
        )
    values[:, COLUMN["active"]], values[:, COLUMN["worn"]] = spells([0, 0, 0, 1], 200), spells([0, 1], 90)
    values[random.random(SIZE) < 0.01, COLUMN["event"]] = random.integers(6)
    values[:, COLUMN["weight"]] = np.where(random.random(SIZE) < 0.03, spells([80, 80, 83], 120), np.nan)
    values[spells([False] * 6 + [True], 30), COLUMN["hr"]] = np.nan
    ids = random.choice(["a", "b", "c"], SIZE).tolist()
    return Readings.of(ids, ts, values, np.isnan(values) & (random.random(values.shape) < 0.5)), arrival
