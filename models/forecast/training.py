"""Fits the forecast on a recording. The inputs and the events come from the very code that serves it."""

from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from pulseward.core.clock import HOUR, spoken
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.errors import UserError
from pulseward.core.readings import Readings
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN, CONTINUOUS, HORIZON
from pulseward.models.cad.metrics import auroc, measure
from pulseward.models.exercise import Exercise
from pulseward.models.forecast.features import PER_VITAL, Features
from pulseward.models.forecast.model import Card, ForecastModel, Saved, shipped_forecast
from pulseward.models.latest import Latest
from pulseward.models.network import Matrix, Network

NETWORKS = 4
_CHUNK = 50_000
_KEPT_OUT = 0.15
_FEWEST_PATIENTS = 40
_PRECISION = 0.5
"""The alert is raised where instability becomes as likely as not."""


class Examples(NamedTuple):
    inputs: Matrix
    labels: Flags
    stable: Flags
    who: Ints

    def take(self, rows: Flags) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows], self.stable[rows], self.who[rows])


def train_forecast(recording: Readings, source: str, advance: Callable[[int], None]) -> Saved:
    """Some patients are kept out of the networks' fit, to calibrate them and to measure the card's figures."""
    random = np.random.default_rng(0)
    everyone = examples_of(recording)
    for outcome, word in ((True, "became unstable"), (False, "stayed stable")):
        count = len(np.unique(everyone.who[everyone.stable & (everyone.labels == outcome)]))
        if count < _FEWEST_PATIENTS:
            raise UserError(
                f"a forecast needs {_FEWEST_PATIENTS} patients who {word} with 4 hours of follow-up; this has {count}"
            )
    draw = random.permutation(len(recording.patients))[everyone.who] / len(recording.patients)
    fitting = everyone.take(draw >= _KEPT_OUT)
    calibrating, testing = (everyone.take(everyone.stable & (draw // (_KEPT_OUT / 2) == half)) for half in (0, 1))

    networks = []
    for seed in range(NETWORKS):
        networks.append(_fit(fitting, random, seed))
        advance(1)
    calm = fitting.inputs[fitting.stable & ~fitting.labels]
    measured = np.repeat(calm[:, :-1:PER_VITAL] > 0, PER_VITAL, axis=1)
    typical = [*pd.DataFrame(calm[:, :-1]).where(measured).median().fillna(0).round(4).tolist(), 1.0]
    card = Card(version="", fitted_on="", patients=len(recording.patients), threshold=_PRECISION, figures={})
    model = ForecastModel(card, np.array(typical, np.float32), networks)
    _calibrate(model, calibrating)

    parameters = [network.parameters() for network in networks]
    card.version = "forecast-" + sha256(msgspec.json.encode(parameters)).hexdigest()[:8]
    spacing = pd.Series(recording.ts).groupby(recording.who).diff().median()
    card.fitted_on = f"{source}, with a reading every {spoken(spacing)}"
    card.figures = _figures(testing.labels, expit(model.log_odds(testing.inputs)))
    card.figures["auroc_of_shipped"] = round(auroc(testing.labels, shipped_forecast().log_odds(testing.inputs)), 3)
    return Saved(card, typical, parameters)


def examples_of(recording: Readings) -> Examples:
    """At most one per patient and ten minutes, each followed for the whole horizon."""
    states = States()
    latest, exercise, features = Latest(states), Exercise(states), Features(states)
    slots, parts = states.slots(recording.patients)[recording.who], []
    for start in range(0, len(recording), _CHUNK):
        part = slice(start, start + _CHUNK)
        these, times = slots[part], recording.ts[part]
        placed = latest.place(these, times, recording.values[part])
        exercising = exercise.advance(these, times, placed.fresh, np.zeros(len(times), bool)).excused
        parts.append(features.advance(these, times, placed, exercising))
    due, inputs, event, unstable, after_silence = map(np.concatenate, zip(*parts, strict=True))

    ts, who = pd.Series(recording.ts), recording.who
    next_event = ts.where(event).groupby(who).shift(-1).groupby(who).bfill()
    unbroken = [who, pd.Series(after_silence).groupby(who).cumsum()]
    course = ts.groupby(unbroken).transform("max") - ts >= HORIZON
    first_in_a_while = ~pd.MultiIndex.from_arrays([who[due], recording.ts[due] // (HOUR // 6)]).duplicated()
    examples = Examples(inputs, (next_event - ts <= HORIZON).to_numpy()[due], ~unstable[due], who[due])
    return examples.take(course.to_numpy()[due] & first_in_a_while)


def _fit(examples: Examples, random: np.random.Generator, seed: int) -> Network:
    # Most wearables lack some vitals altogether, so some examples are shown again without them.
    again = examples.take(random.random(len(examples.labels)) < 0.2)
    for vital in CONTINUOUS:
        first = COLUMN[vital.name] * PER_VITAL
        again.inputs[
            random.random(len(again.labels)) < (0.05 if vital.name == "hr" else 0.5), first : first + PER_VITAL
        ] = 0
    inputs = np.vstack([examples.inputs, again.inputs])
    labels, stable = np.append(examples.labels, again.labels), np.append(examples.stable, again.stable)
    # The forecast matters most while the patient is still stable.
    weights, base_rate = np.where(stable, 1, 0.3), logit(labels.mean())

    def gradient(outputs: Matrix, rows: Ints) -> Matrix:
        return (expit(outputs + base_rate) - labels[rows, None]) * weights[rows, None]

    network = Network.fit(
        inputs, (48, 16, 1), gradient, steps=min(10_000, 300 + len(labels) // 60), decay=0.3, seed=seed
    )
    network.layers[-1][-1] += base_rate
    return network


def _calibrate(model: ForecastModel, examples: Examples) -> None:
    """Platt's scaling, folded into the last layers. With few events it would add more error than it removes."""
    if len(np.unique(examples.who[examples.labels])) >= 100 and not examples.labels.all():
        scaling = LogisticRegression().fit(model.log_odds(examples.inputs)[:, None], examples.labels)
        for network in model.networks:
            network.layers[-1][:] *= scaling.coef_[0, 0]
            network.layers[-1][-1] += scaling.intercept_[0]


def _figures(labels: Flags, risks: Floats) -> dict[str, float]:
    """Sensitivity and precision are at one half, which is the alert's threshold."""
    figures = measure(labels, risks) | {"prevalence": labels.mean(), "examples": len(labels)}
    names = "examples prevalence auroc brier calibration_slope calibration_gap sensitivity precision".split()  # noqa: SIM905
    return {name: round(float(figures[name]), 3) for name in names if np.isfinite(figures[name])}
