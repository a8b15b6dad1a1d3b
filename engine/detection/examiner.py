"""Puts readings that are in order before the rules about the patient."""

from typing import Any

import numpy as np

from pulseward.alerts.evidence import Evidence
from pulseward.alerts.rules.breaches import Breaches
from pulseward.alerts.rules.dry_weight import DryWeight
from pulseward.alerts.rules.pulse import Pulse
from pulseward.alerts.rules.reports import Reports
from pulseward.alerts.rules.rule import Rule
from pulseward.alerts.rules.weight import WeightGain
from pulseward.alerts.setups import Setups
from pulseward.core.columns import Flags, Ints
from pulseward.core.states import States
from pulseward.engine.detection.recent import Ordered
from pulseward.models.exercise import Exercise
from pulseward.models.latest import Latest
from pulseward.models.news2 import news2_signals

RULES: tuple[type[Rule[Evidence]], ...] = (Breaches, Pulse, Reports, WeightGain, DryWeight)


class Examiner:
    """It has its own latest values, since the models take a late reading as it comes and cannot wait for the rest."""

    def __init__(self, states: States, setups: Setups) -> None:
        self._setups = setups
        self.latest, self.exercise = Latest(states, "examined_"), Exercise(states, "examined_")
        self.rules: list[Rule[Any]] = [rule(states, setups) for rule in RULES]

    def evidence(self, readings: Ordered, patients: Ints) -> tuple[Evidence, Flags]:
        """Also which readings came too late to be part of it.

        `patients` are the slots by which they are set up, which for a review are not the readings' own.
        """
        slots, tick, ts, sent, gaps, device, lag, in_step, awaited = readings
        placed, setups = self.latest.place(slots, ts, sent, (tick, in_step)), self._setups
        values, is_present = placed.fresh, in_step | (ts == placed.now)
        if len(rows := np.flatnonzero(placed.is_behind & is_present)):
            values[rows] = np.fmax(values[rows], placed.behind[rows])
        missed = placed.is_behind & ~is_present
        missed[~is_present] |= gaps[~is_present].any(axis=1)
        news2 = news2_signals(values, placed.carried, setups.on_scale_2(patients))
        exercising = self.exercise.advance(slots, ts, values, setups.at_home(patients)).excused
        measured = slots, ts, lag, tick, values, placed.timing, device, news2, gaps, *placed.carried
        set_up = setups.limit_sets(patients), setups.dry_weights(patients), setups.has_known_af(patients)
        return Evidence(*measured, awaited, exercising, *set_up), missed
